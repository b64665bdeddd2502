"""Scores stops and trips on real trucks and parked devices, with no fences. See benchmarks/README.md.

python benchmarks/stops.py TRUCKS_FOLDER PARKED_FOLDER
"""

import json
import sys
from pathlib import Path

import pandas as pd

import steadfence
from steadfence.tables.places import Stop, suggested
from udfs.geometry.earth import distance_m


def covered(stays, stops):
    """The share of stays of which stops cover at least half."""
    both = stays.reset_index().merge(stops, on="device_id", suffixes=("", "_stop"))
    ends = both[["departure", "departure_stop"]].min(axis=1)
    shared = (ends - both[["arrival", "arrival_stop"]].max(axis=1)).clip(lower=pd.Timedelta(0))
    shares = shared.groupby(both["index"]).sum() / (stays.departure - stays.arrival)
    return (shares >= 0.5).mean()


def distances_apart(trips):
    """Of each trip that both rates find, with its ends within five minutes, how far the two distances differ."""
    trips = trips.assign(truck=trips.device_id.str.partition("@")[0]).dropna(subset="distance_m")
    often, seldom = (trips[trips.device_id.str.endswith(kind)] for kind in ("@15s", "@60s"))
    both = often.merge(seldom, on="truck")
    for end in ("departure", "arrival"):
        both = both[(both[f"{end}_x"] - both[f"{end}_y"]).abs() < pd.Timedelta(minutes=5)]
    return (both.distance_m_y / both.distance_m_x - 1).abs()


def yards_found(stays, stops, fences):
    """Of each yard with three stays or more, whether a suggested place lies within its circle of 100 m."""
    stays, stops = (rows[rows.device_id.str.endswith("@15s")] for rows in (stays, stops))
    places = suggested([Stop(*row) for row in stops[list(Stop._fields)].itertuples(index=False)], 3)
    spots = [place["geometry"]["coordinates"][::-1] for place in places]
    counts = stays.fence_id.value_counts()
    yards = (one for one in fences if one["id"].endswith("/100m") and counts.get(one["id"], 0) >= 3)
    return [
        any(distance_m(*yard["geometry"]["coordinates"][::-1], *spot) < 100 for spot in spots)
        for yard in yards
    ]


def main(trucks, parked):
    results = steadfence.judge(trucks / "fixes.csv.gz", None)
    stays = pd.read_csv(trucks / "stays.csv", parse_dates=["arrival", "departure"])
    stops = results.stops()
    for kind in ("@15s", "@60s"):
        own = stays[stays.device_id.str.endswith(kind)]
        print(f"{kind}: stops cover {covered(own, stops):.1%} of {len(own)} stays")
    apart = distances_apart(results.trips())
    print(f"The distances of {len(apart)} trips differ by {apart.median():.1%} in the median")
    found = yards_found(stays, stops, json.loads((trucks / "fences.geojson").read_text())["features"])
    print(f"places finds {sum(found)} of {len(found)} yards")
    for path in sorted(parked.glob("*.csv")):
        results = steadfence.judge(path, None)
        print(f"{path.name}: {len(results.stops())} stops, {len(results.trips())} trips")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:] or sys.exit(__doc__)))

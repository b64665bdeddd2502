"""Visits from a frame, as in a notebook: python examples/library/notebook.py"""

import pandas

import steadfence


def main() -> None:
    # A van drives east along a street, stands at the bakery for ten minutes, and drives on. One row has no position.
    longitudes = (
        [11.5700 + step * 0.0004 for step in range(14)]
        + [11.5756] * 60
        + [11.5760 + step * 0.001 for step in range(9)]
    )
    fixes = pandas.DataFrame({"vehicle": "van-7", "lat": 48.1372, "lon": longitudes})
    fixes["time"] = pandas.date_range("2024-03-21 08:00", periods=len(fixes), freq="10s")
    fixes.loc[30, "lat"] = None
    sites = pandas.DataFrame({"name": ["bakery"], "lat": [48.1372], "lon": [11.5756], "radius_m": [100]})

    results = steadfence.judge(fixes, sites, tz="Europe/Berlin")
    print(results.visits()[["device_id", "fence_id", "arrival", "length_s"]].to_string(index=False))
    print(results.rejected()[["row", "reason"]].to_string(index=False))


if __name__ == "__main__":
    main()

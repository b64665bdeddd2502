"""The fleet that the speed benchmarks use, in a town of 500 m blocks with a fence in each.

A tenth of the devices wander to and fro across a fence's line, three tenths are parked in a fence, and the rest
drive the streets. At any moment 2% are in a dropout of 20 s. Every fix has 3 m of noise, which drifts.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from math import cos, isqrt, radians
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from state_schemas.times import to_iso

BLOCK_M, RADIUS_M, SPEED_MPS, DROPOUT_S = 500, 80, 12, 20
LAT, LON, DEGREE_M = 20.0, 5.0, 111_000


def degrees(x, y):
    return LON + x / (DEGREE_M * cos(radians(LAT))), LAT + y / DEGREE_M


@dataclass(frozen=True)
class Fleet:
    devices: int = 2000
    fences: int = 10_000
    seconds: int = 300
    dark_share: float = 0.02
    corners: int = 8
    """Every other fence is a polygon with this many. The rest are circles."""
    zones: int = 0
    """More fences, each of which covers the whole town."""
    outage: range = range(0)
    """Seconds in which 30% of the fleet, all driving, is dark."""
    driving: float = 0.6
    every_s: int = 1
    """Between a device's fixes."""

    @property
    def side(self):
        return isqrt(self.fences - 1) + 1

    def crowd(self):
        """How many devices report just now."""
        return self.devices

    def feature(self, block, radius_m=RADIUS_M):
        x, y = (block % self.side + 0.5) * BLOCK_M, (block // self.side + 0.5) * BLOCK_M
        geometry, properties = {"type": "Point", "coordinates": degrees(x, y)}, {"radius_m": radius_m}
        if block % 2:
            turn = np.arange(self.corners + 1) % self.corners * 2 * np.pi / self.corners
            ring = np.transpose(degrees(x + radius_m * np.cos(turn), y + radius_m * np.sin(turn)))
            geometry, properties = {"type": "Polygon", "coordinates": [ring.round(8).tolist()]}, {}
        return {"type": "Feature", "id": f"fence-{block}", "geometry": geometry, "properties": properties}

    def features(self):
        zones = [self.feature(0, 2 * self.side * BLOCK_M) | {"id": f"zone-{n}"} for n in range(self.zones)]
        return [self.feature(block) for block in range(self.fences)] + zones

    def ticks(self, start_ms: int) -> Iterator[tuple[np.ndarray, ...]]:
        """Each second's device numbers, times, latitudes and longitudes, in order of time."""
        random, count = np.random.default_rng(1), self.devices
        kind, phase = random.permutation(count) / count, random.random(count)
        driving, wandering = kind < self.driving, kind >= max(0.9, self.driving)
        block = random.integers(self.fences, size=count)
        home_x, home_y = (block % self.side + 0.5) * BLOCK_M, (block // self.side + 0.5) * BLOCK_M
        heading = random.integers(4, size=count) * np.pi / 2
        east, north = np.cos(heading), np.sin(heading)
        cycle_s = DROPOUT_S * self.driving / self.dark_share if self.dark_share else np.inf
        dark_from = random.random(count) * min(cycle_s, 1e9)
        noise, numbers = random.normal(0, 3, (2, count)), np.arange(count)
        rank = np.random.default_rng(2).permutation(count)
        for second in range(self.seconds):
            noise = 0.95 * noise + random.normal(0, 3 * (1 - 0.95**2) ** 0.5, (2, count))
            swing = np.sin(2 * np.pi * (second / 120 + phase))
            # Drivers go up and down 4 km of street, and brake before they turn.
            lap = np.sin(second * SPEED_MPS * np.pi / 4000 + 2 * np.pi * phase)
            along = np.where(driving, 2000 * lap, np.where(wandering, RADIUS_M + 40 * swing, 0))
            aside = driving * BLOCK_M / 2
            lon, lat = degrees(
                home_x + east * along + north * aside + noise[0],
                home_y + north * along + east * aside + noise[1],
            )
            dark = driving & ((second + dark_from) % cycle_s < DROPOUT_S * bool(self.dark_share))
            heard = ~(dark | ((kind < 0.3) & (second in self.outage)))
            heard &= (numbers % self.every_s == second % self.every_s) & (rank < self.crowd())
            ts = start_ms + second * 1000 + numbers * 1000 // count
            yield numbers[heard], ts[heard], lat[heard].round(7), lon[heard].round(7)

    def messages(self, start_ms: int) -> Iterator[tuple[int, bytes]]:
        """Each fix's time, and its JSON."""
        for tick in self.ticks(start_ms):
            stamps = {ts: to_iso(ts) for ts in np.unique(tick[1]).tolist()}
            for number, ts, lat, lon in zip(*(column.tolist() for column in tick), strict=True):
                yield ts, message(f"device-{number:06}", stamps[ts], lat, lon)

    def write(self, folder: Path, start_ms: int) -> int:
        """Writes fixes.csv and fences.geojson, and counts the fixes."""
        collection = {"type": "FeatureCollection", "features": self.features()}
        (folder / "fences.geojson").write_text(json.dumps(collection))
        names = pa.array([f"device-{number:06}" for number in range(self.devices)])
        tables = (
            pa.table(
                {
                    "device_id": names.take(numbers),
                    "ts": np.datetime_as_string(ts.astype("datetime64[ms]"), timezone="UTC"),
                    "lat": lat,
                    "lon": lon,
                    "accuracy_m": np.full(len(ts), 5),
                }
            )
            for numbers, ts, lat, lon in self.ticks(start_ms)
        )
        first = next(tables)
        count, plain = len(first), pyarrow.csv.WriteOptions(quoting_style="none")
        with pyarrow.csv.CSVWriter(folder / "fixes.csv", first.schema, write_options=plain) as writer:
            writer.write(first)
            for table in tables:
                writer.write(table)
                count += len(table)
        return count


def message(device_id, ts, lat, lon):
    return f'{{"device_id":"{device_id}","ts":"{ts}","lat":{lat},"lon":{lon},"accuracy_m":5}}'.encode()

"""Fleets that do what the usual one does not: stop at fences, have friends or places, or speak a phone app's JSON."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from fleet import BLOCK_M, Fleet, degrees

from state_schemas.times import to_iso

LINKS_EACH = 10
_ID = slice(14, 27)
"""Where the device's id is in a message."""


@dataclass(frozen=True)
class Couriers(Fleet):
    """Each drives for a minute to the next block, and stays in its fence for three, all day."""

    def ticks(self, start_ms):
        random, count = np.random.default_rng(1), self.devices
        block, phase_s = random.integers(self.fences, size=count), random.random(count) * 240
        numbers = np.arange(count)
        for second in range(self.seconds):
            stops, into_s = np.divmod(second + phase_s, 240)
            x = (block % (self.side // 2) + 0.5 + stops + np.minimum(into_s / 60, 1)) * BLOCK_M
            noise = random.normal(0, 3, (2, count))
            lon, lat = degrees(x + noise[0], (block // self.side + 0.5) * BLOCK_M + noise[1])
            heard, ts = (
                numbers % self.every_s == second % self.every_s,
                start_ms + second * 1000 + numbers * 1000 // count,
            )
            yield numbers[heard], ts[heard], lat[heard].round(7), lon[heard].round(7)


@dataclass(frozen=True)
class Phones(Fleet):
    """The usual fleet, as OwnTracks publishes it."""

    def messages(self, start_ms):
        for ts, value in super().messages(start_ms):
            fix = json.loads(value)
            location = {
                "_type": "location",
                "topic": f"owntracks/{fix['device_id']}/phone",
                "tst": ts // 1000,
            }
            more = {
                "lat": fix["lat"],
                "lon": fix["lon"],
                "acc": 5,
                "alt": 40,
                "batt": 80,
                "conn": "m",
                "tid": "ph",
            }
            yield ts, json.dumps(location | more, separators=(",", ":")).encode()


@dataclass(frozen=True)
class Families(Fleet):
    """Each device is a person's, who has two private places besides the town's fences."""

    def features(self):
        _, _, lats, lons = next(Fleet(self.devices, self.fences, dark_share=0).ticks(0))
        places = [
            {
                "type": "Feature",
                "id": name,
                "geometry": {"type": "Point", "coordinates": [lons[number] + east_deg, lats[number]]},
                "properties": {"radius_m": 100, "owner": f"device-{number:06}"},
            }
            for number in range(self.devices)
            for name, east_deg in (("home", 0), ("school", 0.01))
        ]
        return super().features() + json.loads(json.dumps(places))

    def messages(self, start_ms):
        for ts, value in super().messages(start_ms):
            yield ts, value[:-1] + b',"person_id":"%s"}' % value[_ID]


@dataclass(frozen=True)
class Friends(Fleet):
    """A file's fleet, in which each device is linked to ten others."""

    def write(self, folder: Path, start_ms: int) -> int:
        pairs = (
            (a, (a + step) % self.devices)
            for a in range(self.devices)
            for step in range(1, LINKS_EACH // 2 + 1)
        )
        (folder / "links.csv").write_text(
            "a,b\n" + "".join(f"device-{a:06},device-{b:06}\n" for a, b in pairs)
        )
        return super().write(folder, start_ms)


@dataclass(frozen=True)
class Dispatched(Fleet):
    """A file's fleet with every rule set, and an appointment for each device that is forecast throughout."""

    def features(self):
        limits = {"speed_limit_kmh": 50, "max_inside": 2, "warn_s": 600}
        return [one | {"properties": one["properties"] | limits} for one in super().features()]

    def write(self, folder: Path, start_ms: int) -> int:
        names, fences = [f"device-{number:06}" for number in range(self.devices)], self.features()
        slot = ",".join(to_iso(start_ms + minutes * 60_000) for minutes in (30, 60))
        jobs = (f"{name},{name},{fences[n % len(fences)]['id']},{slot}\n" for n, name in enumerate(names))
        (folder / "appointments.csv").write_text("id,device_id,fence_id,from,by\n" + "".join(jobs))
        rows = (f"{name},600,300\n" for name in names)
        (folder / "devices.csv").write_text("device_id,max_stop_s,silent_s\n" + "".join(rows))
        return super().write(folder, start_ms)


@dataclass(frozen=True)
class Recorded:
    """A real fleet's CSV among real fences. Its first column is the device, and each device is taken twice."""

    fixes: Path
    fences: Path
    seconds: int = 0
    """With 1, it has only a few rows, to time the start."""

    def write(self, folder: Path, start_ms: int) -> int:
        (folder / "fences.geojson").write_bytes(self.fences.read_bytes())
        with self.fixes.open(newline="") as given, (folder / "fixes.csv").open("w", newline="") as copy:
            header, *rows = csv.reader(given)
            rows = [
                [f"{device}-{n}", *rest]
                for device, *rest in rows[: 20 if self.seconds else None]
                for n in (1, 2)
            ]
            csv.writer(copy).writerows([header, *rows])
        return len(rows)

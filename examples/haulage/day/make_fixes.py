"""Prints a made-up day of three trucks as CSV. Each reports once a minute while its ignition is on."""

from datetime import datetime, timedelta
from itertools import pairwise
from math import dist

DEPOT, MILL, CAFE, LAY_BY, FAR_AWAY = (0, 0), (30_000, 0), (12_000, 0), (20_000, 4000), (-140_000, 0)

# Where each truck was, in metres east and north of the depot, at each minute after 06:00.
DAYS = {
    "truck-1": [
        (0, DEPOT),
        (15, DEPOT),
        (27, CAFE),
        (42, CAFE),
        (60, MILL),
        (390, MILL),
        (420, DEPOT),
        (480, DEPOT),
    ],
    "truck-2": [
        *[(0, DEPOT), (60, DEPOT), (72, CAFE), (82, CAFE), (90, (20_000, 0)), (95, LAY_BY), (150, LAY_BY)],
        *[(155, (20_000, 0)), (165, MILL), (200, MILL), (218, CAFE), (240, CAFE), (252, DEPOT), (300, DEPOT)],
    ],
    "truck-3": [(0, FAR_AWAY), (150, FAR_AWAY), (320, MILL), (480, MILL)],
}

print("device_id,ts,lat,lon,speed_kmh")
for truck, day in DAYS.items():
    for (since, start), (until, end) in pairwise(day):
        for minute in range(since, until):
            share = (minute - since) / (until - since)
            east, north = (a + share * (b - a) for a, b in zip(start, end, strict=True))
            ts = datetime(2024, 3, 21, 6) + timedelta(minutes=minute)
            kmh = dist(start, end) / (until - since) * 0.06 if share else 0
            print(
                f"{truck},{ts:%Y-%m-%dT%H:%M:%SZ},{52 + north / 111_267:.6f},{5 + east / 68_678:.6f},{kmh:.0f}"
            )

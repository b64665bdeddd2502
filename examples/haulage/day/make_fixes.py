"""Prints a made-up day of three trucks as CSV. Each reports once a minute while its ignition is on."""

from datetime import datetime, timedelta
from itertools import pairwise
from math import dist

DEPOT, CAFE, TURNING, MILL = (0, 0), (12_000, 0), (20_000, 0), (30_000, 0)
LAY_BY, FAR_AWAY = (20_000, 4000), (-140_000, 0)

# Where each truck was, in metres east and north of the depot, at each minute after 06:00.
DAYS = {
    "truck-1": [
        *[(0, DEPOT), (18, DEPOT), (27, CAFE), (42, CAFE), (60, MILL), (390, MILL)],
        *[(408, CAFE), (428, CAFE), (440, DEPOT), (480, DEPOT)],
    ],
    "truck-2": [
        *[(0, DEPOT), (60, DEPOT), (80, TURNING), (85, LAY_BY), (150, LAY_BY), (155, TURNING)],
        *[(165, MILL), (200, MILL), (230, DEPOT), (300, DEPOT)],
    ],
    "truck-3": [(0, FAR_AWAY), (150, FAR_AWAY), (302, CAFE), (312, CAFE), (330, MILL), (480, MILL)],
}


def main():
    print("device_id,ts,lat,lon,speed_kmh")
    for truck, day in DAYS.items():
        for (since, start), (until, end) in pairwise(day):
            for minute in range(since, until):
                share = (minute - since) / (until - since)
                east, north = (a + share * (b - a) for a, b in zip(start, end, strict=True))
                ts = datetime(2024, 3, 21, 6) + timedelta(minutes=minute)
                kmh = dist(start, end) / (until - since) * 0.06 if share else 0
                place = f"{52 + north / 111_267:.6f},{5 + east / 68_678:.6f}"
                print(f"{truck},{ts:%Y-%m-%dT%H:%M:%SZ},{place},{kmh:.0f}")


if __name__ == "__main__":
    main()

"""How far estimates drift from the truth during gaps cut from drives. See benchmarks/README.md.

python benchmarks/dropout.py DRIVES_FOLDER
"""

import argparse
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from drives import Drive, real_drives, simulated_drives

from state_schemas.config import Clock, Config, Retune, Roads
from state_schemas.device import Device
from state_schemas.estimate import Seed
from state_schemas.fixes import Fix
from state_schemas.outputs import Event
from state_schemas.record import replace
from state_schemas.settings import Settings
from state_schemas.times import NEVER
from steadfence.simulate import Fleet, Scenario
from udfs.config.in_force import InForce, in_force
from udfs.device.scheduler import Scheduler
from udfs.dropout.tiers import RADIUS_95_SIGMAS, Estimate, Network, estimate, fill, seed_of
from udfs.dropout.tiers.lines import line_of, wkb_of
from udfs.fences.parse import parse_fence
from udfs.storage.pages import Draft

GAPS_S = (5, 10, 20, 30)
SETTINGS = Settings()
RECENT = 10
HEARD_S = 30
"""How long a device is heard between two gaps, where events are counted."""


class Gap(NamedTuple):
    drive: Drive
    recent: list[Fix]
    seed: Seed | None


class Tier(NamedTuple):
    name: str
    settings: Settings = SETTINGS
    roads_wkb: bytes = b""


class Point(NamedTuple):
    drift_m: float
    covered: bool
    cost_us: float


DEFAULTS = Tier("defaults")
TIERS = [
    Tier("dead reckoning", replace(SETTINGS, kalman_s=3600)),
    Tier("Kalman", replace(SETTINGS, kalman_s=0)),
    DEFAULTS,
]


def gaps_in(drives: list[Drive]) -> tuple[list[Gap], list[float]]:
    """One after every third fix, and the microseconds that each seed took."""
    gaps, costs_us = [], []
    for drive in drives:
        for stop in range(RECENT, len(drive.fixes), 3):
            recent = drive.fixes[stop - RECENT : stop]
            if recent[-1].ts + 1000 * max(GAPS_S) <= drive.truth_ts[-1]:
                began = time.perf_counter()
                gaps.append(Gap(drive, recent, seed_of(recent, SETTINGS)))
                costs_us.append(1e6 * (time.perf_counter() - began))
    return gaps, costs_us


def measured(drive: Drive, ts: int, guess: Callable[[], Estimate]) -> Point:
    began = time.perf_counter()
    found = guess()
    cost_us = 1e6 * (time.perf_counter() - began)
    drift_m = drive.miss_m(found.lat, found.lon, ts)
    return Point(drift_m, drift_m <= RADIUS_95_SIGMAS * found.sigma_m, cost_us)


def estimated(gaps: list[Gap], gap_s: int, tier: Tier) -> Iterator[Point]:
    """At each gap's end. With roads, each point pays for finding its road and walking it."""
    roads = Network(tier.roads_wkb) if tier.roads_wkb else None
    for drive, recent, seed in gaps:
        if seed:
            guess = partial(estimate, seed, 1000 * gap_s, tier.settings, roads)
            yield measured(drive, recent[-1].ts + 1000 * gap_s, guess)


def filled(gaps: list[Gap], gap_s: int) -> Iterator[Point]:
    """In each gap's middle."""
    for drive, recent, seed in gaps:
        start = recent[-1]
        after = bisect_left(drive.fixes, start.ts + 1000 * gap_s, key=lambda fix: fix.ts)
        if seed and after < len(drive.fixes):
            end = drive.fixes[after]
            middle = (start.ts + end.ts) // 2
            yield measured(drive, middle, partial(fill, start, end, middle, SETTINGS))


def held_m(gaps: list[Gap], gap_s: int) -> list[float]:
    """The drift of staying at the last fix."""
    return [drive.miss_m(last.lat, last.lon, last.ts + 1000 * gap_s) for drive, (*_, last), _ in gaps]


def events_of(drive: Drive, gap_s: int, config: InForce) -> list[Event]:
    scheduler = Scheduler(config)
    scheduler.turn_to(drive.name, Device(), Draft({}), config)
    outputs = []
    for fix in drive.fixes:
        if (fix.ts - drive.fixes[0].ts) % (1000 * (HEARD_S + gap_s)) <= 1000 * HEARD_S:
            outputs += scheduler.advance(fix.received_at - 1, [replace(fix)])
    # The gap after the last fix has no truth, so its events are never made.
    outputs += scheduler.advance(fix.received_at + round(1000 * SETTINGS.reorder_s), [])
    return [output for output in outputs if isinstance(output, Event) and output.stream == "events"]


def retracted(drives: list[Drive], gap_s: int, tier: Tier, seed: int) -> str:
    rng = np.random.default_rng(seed)
    resolved = wrong = 0
    for drive in drives:
        config: list[Config] = [Retune(tier.settings), Roads(tier.roads_wkb)]
        config += [parse_fence(fence["id"], [fence]).fence for fence in drive.fences(rng)]
        events = events_of(drive, gap_s, in_force([*config, Clock(NEVER)]))
        provisional = {event.id for event in events if event.provisional}
        wrong += len(provisional & {event.retracts for event in events})
        resolved += len(provisional & {event.retracts or event.confirms for event in events})
    return f"{wrong} of {resolved} ({wrong / resolved:.1%})" if resolved else "none made"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def figures(points: Iterator[Point]) -> list[str]:
    drift_m, covered, cost_us = np.array(list(points)).T
    median_m, p95_m = np.percentile(drift_m, [50, 95])
    return [f"{median_m:.1f}", f"{p95_m:.0f}", f"{covered.mean():.1%}", f"{np.percentile(cost_us, 95):.0f}"]


def tier_table(title: str, drives: list[Drive], gaps: list[Gap], tiers: list[Tier], seed: int | None) -> None:
    moving = sum(gap.seed is not None for gap in gaps)
    columns = "tier", "gap, s", "median, m", "p95, m", "in the 95% radius", "p95 cost, µs", "retracted"
    heading(f"{title}: the {moving:,} of {len(gaps):,} gaps that begin in motion", *columns)
    for gap_s in GAPS_S:
        row("linear", gap_s, *figures(filled(gaps, gap_s)), "")
    for tier in tiers:
        for gap_s in GAPS_S:
            share = "" if seed is None else retracted(drives, gap_s, tier, seed)
            row(tier.name, gap_s, *figures(estimated(gaps, gap_s, tier)), share)


def overall_table(gaps: list[Gap]) -> None:
    standing = [gap for gap in gaps if gap.seed is None]
    heading("Real drives, every gap: median (p95) drift, m", "", *(f"{gap_s} s" for gap_s in GAPS_S))
    drifts_m = {
        "holding still": [held_m(gaps, gap_s) for gap_s in GAPS_S],
        "defaults": [
            held_m(standing, gap_s) + [point.drift_m for point in estimated(gaps, gap_s, DEFAULTS)]
            for gap_s in GAPS_S
        ],
    }
    for name, columns in drifts_m.items():
        row(name, *(f"{np.median(column):.1f} ({np.percentile(column, 95):.0f})" for column in columns))


def drive_table(drives: list[Drive], gaps: list[Gap]) -> None:
    heading("Each drive, in motion: median drift, m, and coverage", "drive", *(f"{s} s" for s in GAPS_S))
    for drive in drives:
        if own := [gap for gap in gaps if gap.drive is drive and gap.seed]:
            cells = (figures(estimated(own, gap_s, DEFAULTS)) for gap_s in GAPS_S)
            row(drive.name, *(f"{median_m}, {covered}" for median_m, _, covered, _ in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drives", type=Path, help="a folder of NAME.csv, each with a NAME.truth.csv")
    parser.add_argument("--seed", type=int, default=0, help="for the fences and the simulated fleet")
    parser.add_argument("--no-events", action="store_true", help="leave out the slow count of retractions")
    args = parser.parse_args()
    seed = None if args.no_events else args.seed
    if not (drives := real_drives(args.drives)):
        parser.error(f"{args.drives} holds no NAME.truth.csv")

    gaps, costs_us = gaps_in(drives)
    overall_table(gaps)
    tier_table("Real drives", drives, gaps, TIERS, seed)
    drive_table(drives, gaps)
    print(f"\nSeeding, once a gap: p95 {np.percentile(costs_us, 95):.0f} µs")

    scenario = Scenario(
        devices=12, fences=50, intervals_s=(1,), edge_share=0, dropout_share=0, seed=args.seed
    )
    fleet = Fleet(scenario)
    streets = wkb_of([line_of(road["geometry"]["coordinates"]) for road in fleet.town.roads()])
    drives = simulated_drives(fleet)
    tiers = [DEFAULTS, Tier("road", roads_wkb=streets)]
    tier_table("A SIMULATED street grid", drives, gaps_in(drives)[0], tiers, seed)


if __name__ == "__main__":
    main()

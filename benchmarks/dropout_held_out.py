"""Fits the motion model's constants without each route in turn, and scores it on the route left out.

STEADFENCE_UNCOMPILED=1 python benchmarks/dropout_held_out.py DRIVES_FOLDER
"""

import argparse
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from drives import real_drives
from dropout import DEFAULTS, GAPS_S, Gap, estimated, gaps_in, heading, held_m, row

from state_schemas.compiled import IS_COMPILED
from steadfence.simulate.scenario import Floats
from udfs.dropout.tiers import motion

DRIFT = {"MANOEUVRE_S": (1, 3, 6), "_TOWN_MEMORY_S": (5, 10, 30), "_OPEN_ROAD_MPS": (8, 13, 20)}
SPREAD = {"_SPREAD_MPS": (4, 5, 6, 7, 8), "_SPREAD_PER_MPS": (0, 0.04, 0.1), "_SPREAD_ONSET_S": (10, 15, 25)}

Constants = dict[str, float]


def route_of(gap: Gap) -> str:
    """Receivers that rode together have names that start alike, and are left out together."""
    return "_".join(gap.drive.name.split("_")[:2])


def scored(gaps: list[Gap], constants: Constants) -> Floats:
    """Indexed by the gap's length, the gap, and then drift or coverage."""
    with patch.multiple(motion, **constants):  # type: ignore[call-overload]
        return np.array([[point[:2] for point in estimated(gaps, gap_s, DEFAULTS)] for gap_s in GAPS_S])


def choices(grid: Mapping[str, tuple[float, ...]]) -> list[Constants]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def fitted(gaps: list[Gap]) -> Constants:
    drift = min(choices(DRIFT), key=lambda c: np.log(np.median(scored(gaps, c)[..., 0], axis=1)).sum())
    spreads = [drift | spread for spread in choices(SPREAD)]
    return min(spreads, key=lambda c: np.abs(scored(gaps, c)[..., 1].mean(axis=1) - 0.95).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drives", type=Path)
    if IS_COMPILED:
        parser.error("compiled constants cannot be changed. Set STEADFENCE_UNCOMPILED=1.")
    gaps = gaps_in(real_drives(parser.parse_args().drives))[0]
    moving, standing = [gap for gap in gaps if gap.seed], [gap for gap in gaps if not gap.seed]
    scores = []
    for route in sorted({route_of(gap) for gap in moving}):
        constants = fitted([gap for gap in moving[::2] if route_of(gap) != route])
        print("without", route, constants)
        scores.append(scored([gap for gap in moving if route_of(gap) == route], constants))
    drift_m, covered = np.concatenate(scores, axis=1).transpose(2, 0, 1)
    every_m = np.hstack([drift_m, [held_m(standing, gap_s) for gap_s in GAPS_S]])
    heading("On the routes left out", "", *(f"{gap_s} s" for gap_s in GAPS_S))
    row("median drift, every gap, m", *np.median(every_m, axis=1).round(1))
    row("median drift in motion, m", *np.median(drift_m, axis=1).round(1))
    row("in the 95% radius", *(f"{share:.1%}" for share in covered.mean(axis=1)))


if __name__ == "__main__":
    main()

"""How right the visits are on real tracks with known stays. It needs no JVM.

python benchmarks/accuracy.py FOLDER
STEADFENCE_UNCOMPILED=1 python benchmarks/accuracy.py FOLDER --rules
STEADFENCE_UNCOMPILED=1 python benchmarks/accuracy.py FOLDER --held-out
"""

import argparse
from collections import Counter
from contextlib import ExitStack
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

from labelled import Labelled, sets_in
from verdicts import FAULTS, plain, score

from state_schemas.compiled import IS_COMPILED
from state_schemas.times import NEVER
from udfs.crossing import waiting


def _always(value):
    return lambda *_, **__: value


Changes = dict[str, object]
"""What to put in place of some names of `udfs.crossing`."""

WEIGHTS = "LAST_MOTION", "NEXT_MOTION", "OUT_OF_REACH", "FENCED", "USUAL_PLACE", "HABIT"
TRIED = 0.0, 1.0, 2.0, 4.0

WITHOUT: dict[str, Changes] = {
    **{f"the sign {name.lower()}": {f"waiting.{name}": 0.0} for name in WEIGHTS},
    "learned scatter": {"scatter.note": _always(None)},
    "roughness": {"motion._ROUGHNESS_RATE": 0.0},
    "halts in small fences": {"pair.SMALL_BANDS": 0},
    "paths across thin fences": {"gate.went_across": _always(False)},
    "detours": {"path.Leg.detour_m": _always(0.0)},
    "rests": {"pair.Machine._is_backed": _always(False)},
    "rests settled in a silence": {"pair.Machine._rest_deadline": _always(NEVER)},
    "rests settled on leaving": {"pair.Machine.set_off": _always(None)},
    "rests settled on waking": {"pair.Machine.slept": _always(None)},
    "dating by the rest": {"pair.Machine._date_by_rest": _always(None)},
    "strays": {"belief.leap_to": _always(None)},
    "cold starts": {"belief._is_starting_cold": _always(False)},
    "probation": {"belief._probation_ms": _always(0)},
}

SETS: dict[str, list[Labelled]] = {}


def total_with(name: str, changes: Changes) -> Counter[str]:
    with ExitStack() as stack:
        for target, value in changes.items():
            stack.enter_context(patch(f"udfs.crossing.{target}", value))
        return sum(score(SETS[name]).values(), Counter())


def cells(counts: Counter[str]) -> list[str]:
    faults = sum(counts[fault] for fault in FAULTS)
    if not counts["stays"]:
        return ["", str(faults), "", ""]
    shares = (counts[part] / counts["true_ms"] for part in ("billed_ms", "overbilled_ms"))
    return [f"{counts['right'] / counts['stays']:.1%}", str(faults), *(f"{share:.1%}" for share in shares)]


def show(*row: object) -> None:
    print("|", " | ".join(map(str, row)), "|", flush=True)


def show_scores() -> None:
    show(
        "set",
        "stays",
        "right",
        "faults",
        "billed",
        "overbilled",
        "plain: right",
        "faults",
        "billed",
        "overbilled",
    )
    for name, devices in SETS.items():
        theirs = score(devices, plain)
        for kind, ours in sorted(score(devices).items()):
            show(f"{name}, {kind}", ours["stays"], *cells(ours), *cells(theirs[kind]))


def _without(rule: str) -> list[Counter[str]]:
    return [total_with(name, WITHOUT.get(rule, {})) for name in SETS]


def show_rules() -> None:
    """Each cell is the change in the stays that are right, and in the faults."""
    show("without", *SETS)
    with get_context("fork").Pool() as pool:
        results = pool.imap(_without, ["", *WITHOUT])
        whole = next(results)
        for rule, totals in zip(WITHOUT, results, strict=True):
            changes = [
                (less["right"] - full["right"], sum(less[fault] - full[fault] for fault in FAULTS))
                for full, less in zip(whole, totals, strict=True)
            ]
            show(rule, *(f"{right:+}, {faults:+}" if right or faults else "" for right, faults in changes))


@cache
def _weighted(name: str, weights: tuple[float, ...]) -> Counter[str]:
    return total_with(name, {f"waiting.{one}": weight for one, weight in zip(WEIGHTS, weights, strict=True)})


def _fitted_without(left_out: str) -> tuple[tuple[float, ...], Counter[str]]:
    """From no weight at all, each in turn takes the least value that does best on the other sets."""

    def merit(weights: tuple[float, ...]) -> float:
        totals = [_weighted(name, weights) for name in _sets_with_silences() if name != left_out]
        return sum((one["right"] - one["false"]) / one["stays"] for one in totals)

    weights = (0.0,) * len(WEIGHTS)
    for place in [*range(len(WEIGHTS))] * 2:
        weights = max(((*weights[:place], value, *weights[place + 1 :]) for value in TRIED), key=merit)
    return weights, _weighted(left_out, weights)


@cache
def _sets_with_silences() -> list[str]:
    """Those on which the weights make any difference."""
    none = (0.0,) * len(WEIGHTS)
    return [name for name in SETS if _weighted(name, none) != _weighted(name, _shipped())]


def _shipped() -> tuple[float, ...]:
    return tuple(getattr(waiting, name) for name in WEIGHTS)


def show_held_out() -> None:
    show("left out", "weights", "right", "faults", "billed", "overbilled", "as shipped: right", "faults")
    names = _sets_with_silences()
    with get_context("fork").Pool() as pool:
        for name, (weights, total) in zip(names, pool.imap(_fitted_without, names), strict=True):
            show(
                name,
                " ".join(f"{one:g}" for one in weights),
                *cells(total),
                *cells(_weighted(name, _shipped()))[:2],
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rules", action="store_true", help="take each rule out in turn")
    parser.add_argument(
        "--held-out", action="store_true", help="fit the weights on all sets but one, in turn"
    )
    args = parser.parse_args()
    if (args.rules or args.held_out) and IS_COMPILED:
        parser.error("compiled rules cannot be changed. Set STEADFENCE_UNCOMPILED=1.")
    SETS.update(sets_in(args.folder))
    if not SETS:
        parser.error(f"{args.folder} holds no set in a layout that benchmarks/README.md describes.")
    (show_rules if args.rules else show_held_out if args.held_out else show_scores)()

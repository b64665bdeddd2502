"""From a fleet's fixes and fences to everything that `steadfence tune` has to say."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from msgspec import Struct, to_builtins

from state_schemas.config import Listing, fence_id_in, owner_in
from steadfence.tune.bench import Bench
from steadfence.tune.diagnosis import Diagnosis, Flapper, Vote
from steadfence.tune.histogram import percentile
from steadfence.tune.hourly import FLAPPING_P99
from steadfence.tune.misses import Miss, misses
from steadfence.tune.noise import Tier
from steadfence.tune.scores import Figures, Outcome, total
from steadfence.tune.search import Plan, search
from steadfence.tune.setups import Change, Setup
from steadfence.tune.trace import Devices
from udfs.crossing.band import half_width

Verdict = Literal["no_device_near", "no_flapping", "busy", "flapping"]


class Limited(Struct):
    fence_id: str
    inradius_m: float
    band_m: float


class Advice(Struct):
    """Each fence goes by its key."""

    verdict: Verdict
    devices: int
    devices_near_a_fence: int
    tiers: list[Tier]
    vote: Vote | None
    flappers: list[Flapper]
    misses: list[Miss]
    accuracy_limited: list[Limited]
    settings: dict[str, float]
    fences: dict[str, Change]
    before: dict[str, Figures]
    after: dict[str, Figures]


def published(advice: Advice) -> dict[str, Any]:
    """As JSON has it: a private place goes by its id and its owner."""
    found: dict[str, Any] = to_builtins(advice)
    for one in (*found["flappers"], *found["misses"], *found["accuracy_limited"]):
        if owner := owner_in(key := one["fence_id"]):
            one.update(fence_id=fence_id_in(key), owner=owner)
    for key in advice.fences:
        if owner := owner_in(key):
            found.setdefault("places", {}).setdefault(owner, {})[fence_id_in(key)] = found["fences"].pop(key)
    return found


def advise(devices: Devices, setup: Setup, ends_at: int, roster: Iterable[Listing] = ()) -> Advice:
    bench, diagnosis = Bench(devices, setup, ends_at, roster), Diagnosis()
    before = after = _compare(bench, setup, diagnosis)
    now, plan = before["as_set"], Plan({}, {})
    sigmas_m = {
        fence_id: percentile(diagnosis.sigmas_m[fence_id], 50) or bench.sigma_m(None)
        for fence_id in setup.latest()
    }
    verdict = _verdict(bench, now)
    flapping = now.flapping_fences() if verdict == "flapping" else set()
    if (found := search(bench, setup, now, diagnosis.vote(), flapping)) != plan:
        measured = _compare(bench, found.applied_to(setup))
        if not _is_worse(measured["as_set"], now):
            plan, after = found, measured
    for flapper in diagnosis.flappers:
        pair = flapper.device_id, flapper.fence_id
        flapper.flaps_before, flapper.flaps_after = now.flaps[pair], after["as_set"].flaps[pair]
    return Advice(
        verdict=verdict,
        devices=bench.devices,
        devices_near_a_fence=len(bench.near),
        tiers=bench.tiers,
        vote=diagnosis.vote(),
        flappers=sorted(diagnosis.flappers, key=lambda one: (-one.flaps_before, -one.flaps_undamped)),
        misses=misses(now, after["as_set"]),
        accuracy_limited=list(_limited(bench, plan.applied_to(setup), sigmas_m)),
        settings=plan.settings,
        fences=plan.fences,
        before={name: outcome.figures() for name, outcome in before.items()},
        after={name: outcome.figures() for name, outcome in after.items()},
    )


def _compare(bench: Bench, setup: Setup, diagnosis: Diagnosis | None = None) -> dict[str, Outcome]:
    setups = setup.comparisons()
    return dict(zip(setups, bench.run(list(setups.values()), diagnosis), strict=True))


def _verdict(bench: Bench, now: Outcome) -> Verdict:
    if not bench.near:
        return "no_device_near"
    if now.hourly.percentile(99) < FLAPPING_P99:
        return "no_flapping"
    return "flapping" if now.flapping_fences() else "busy"


def _is_worse(new: Outcome, old: Outcome) -> bool:
    """The search saw to each fence. This is for the fleet as a whole."""
    ours, theirs = total(new.fences.values()), total(old.fences.values())
    # Crossings that are no longer missed make the hours busier, rightly.
    busier = new.hourly.percentile(99) > old.hourly.percentile(99) and ours.misses_over(theirs) == 0
    return busier or ours.is_worse_than(theirs)


def _limited(bench: Bench, setup: Setup, sigmas_m: dict[str, float]) -> Iterator[Limited]:
    for fence_id, fence in sorted(setup.latest().items()):
        rules, shape = setup.rules(fence), bench.shapes.of(fence)
        if (band_m := half_width(sigmas_m[fence_id], rules)) and shape.is_narrow(band_m):
            yield Limited(fence_id, round(shape.inradius_m, 1), round(band_m, 1))

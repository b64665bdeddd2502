"""Holds the visits that the crossing logic finds, or that plain containment does, against the true stays."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from labelled import PARKED, Labelled, Span

from state_schemas.config import Retune
from state_schemas.crossing import Crossing
from state_schemas.settings import Settings
from steadfence.tune.judging import judged
from udfs.fences.catalog import Catalog

FAULTS = "missed", "split", "merged", "false"
_BESIDE_MS = 30_000
"""A thin track may date a short stay just beside its true time."""


class Found(NamedTuple):
    span: Span
    billable_ms: int


Finder = Callable[[Labelled, Catalog], dict[str, list[Found]]]


def steadfence(device: Labelled, catalog: Catalog) -> dict[str, list[Found]]:
    """A visit that is still open ends at the last fix."""
    last_ts, found = device.fixes[-1].ts, defaultdict(list)
    for fence_id, findings in judged("", device.fixes, catalog, last_ts + 86_400_000).items():
        crossings = [finding.crossing for finding in findings]
        for enter, leaving in zip_longest(crossings[::2], crossings[1::2]):
            end = leaving.ts if leaving else max(last_ts, enter.ts)
            sure_from = enter.latest if _is_guess(enter) else enter.ts
            sure_until = leaving.earliest if _is_guess(leaving) else end
            found[fence_id].append(Found((enter.ts, end), max(sure_until - sure_from, 0)))
    return found


def plain(device: Labelled, catalog: Catalog) -> dict[str, list[Found]]:
    """From the first fix inside to the first outside."""
    since, found = dict[str, int](), defaultdict(list)
    for fix in device.fixes:
        near = catalog.near(fix.lat, fix.lon, 1) if fix is not device.fixes[-1] else ()
        inside = {key for key in near if catalog.drawn_at(key, fix.ts).shape.depth(fix.lat, fix.lon) > 0}
        for key in since.keys() - inside:
            found[key].append(Found((since[key], fix.ts), fix.ts - since.pop(key)))
        since |= dict.fromkeys(inside - since.keys(), fix.ts)
    return found


def score(devices: list[Labelled], find: Finder = steadfence) -> dict[str, Counter[str]]:
    """By kind of device: the count of each verdict, and the milliseconds that were true, billed and overbilled."""
    catalogs, scores = dict[int, Catalog](), defaultdict[str, Counter[str]](Counter)
    for device in devices:
        if id(device.fences) not in catalogs:
            catalogs[id(device.fences)] = Catalog([Retune(Settings()), *device.fences])
        found, counts = find(device, catalogs[id(device.fences)]), scores[device.kind]
        if device.kind == PARKED:
            counts["false"] += sum(len(visits[1:]) for visits in found.values())
            continue
        for fence_id in {*found, *device.stays}:
            stays, visits = device.stays.get(fence_id, []), found.get(fence_id, [])
            counts.update(_verdicts(stays, [visit.span for visit in visits], device.tolerance_ms))
            counts.update(stays=len(stays), true_ms=sum(end - start for start, end in stays))
            for span, billable_ms in visits:
                counts["billed_ms"] += min(billable_ms, _covered_ms(span, stays))
                if device.passes is not None:
                    there = stays + device.passes.get(fence_id, [])
                    counts["overbilled_ms"] += max(billable_ms - _covered_ms(span, there), 0)
                    counts["false"] += _is_false(span, stays, there, device.tolerance_ms)
    return scores


def _verdicts(stays: list[Span], visits: list[Span], tolerance_ms: int) -> Iterator[str]:
    for stay in stays:
        own = [visit for visit in visits if _meet(visit, stay)]
        own = own or [visit for visit in visits if _meet(visit, stay, min(tolerance_ms, _BESIDE_MS))][:1]
        if len(own) != 1:
            yield "split" if own else "missed"
        elif any(_meet(own[0], other) for other in stays if other != stay):
            yield "merged"
        else:
            off_ms = max(abs(ours - true) for ours, true in zip(own[0], stay, strict=True))
            yield "right" if off_ms <= tolerance_ms else "misdated"


def _is_false(visit: Span, stays: list[Span], there: list[Span], tolerance_ms: int) -> bool:
    if any(_meet(visit, stay) for stay in stays):
        return False
    elsewhere_ms = visit[1] - visit[0] - _covered_ms(visit, there)
    return elsewhere_ms > tolerance_ms or not any(_meet(visit, span, tolerance_ms) for span in there)


def _meet(one: Span, other: Span, slack_ms: int = 0) -> bool:
    return one[0] < other[1] + slack_ms and other[0] < one[1] + slack_ms


def _covered_ms(span: Span, others: list[Span]) -> int:
    covered_ms, (at, end) = 0, span
    for since, until in sorted(others):
        if min(until, end) > max(since, at):
            covered_ms, at = covered_ms + min(until, end) - max(since, at), min(until, end)
    return covered_ms


def _is_guess(crossing: Crossing | None) -> bool:
    return bool(crossing and crossing.silence and crossing.silence.doubtful)

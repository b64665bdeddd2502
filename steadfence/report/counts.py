"""What happened at each fence, counted from the whole run and not from what is drawn of it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sized

from msgspec import Struct

from steadfence.fence_names import label_of
from steadfence.report.devices import FenceNumbers, ShownDevice
from steadfence.report.limits import Limits
from steadfence.report.run import Passage, Run
from steadfence.tune.hourly import HOUR_MS


class FenceCounts(Struct, array_like=True):
    """Of all a fence's versions together."""

    id: str
    visits: int
    transitions: int
    raw_transitions: int
    name: str | None
    busiest_hour: int
    """The most enters and exits of one device in a clock hour, ours or plain containment's."""


def add_counts(
    run: Run, devices: dict[str, ShownDevice], fences: FenceNumbers, limits: Limits, notes: list[str]
) -> None:
    def by_pair(passages: Mapping[Passage, Sized]) -> Counter[tuple[str, str]]:
        counts = Counter[tuple[str, str]]()
        for (name, key, _), each in passages.items():
            if name in devices:
                counts[name, key] += len(each)
        return counts

    ours, raw = by_pair(run.transitions), by_pair(run.raw)
    pairs = ours + raw
    for (name, key), _ in pairs.most_common(limits.pairs):
        devices[name].counts.append((fences[key], ours[name, key], raw[name, key]))
    if len(pairs) > limits.pairs:
        notes.append(
            f"Only the {limits.pairs:,} busiest pairs of a device and a fence have their own counts."
        )


def fence_counts(run: Run, fences: FenceNumbers) -> list[FenceCounts]:
    """In the order of their numbers."""

    def by_fence(passages: Mapping[Passage, Sized]) -> Counter[str]:
        counts = Counter[str]()
        for (_, key, _), each in passages.items():
            counts[key] += len(each)
        return counts

    visits = Counter(visit.fence_key for visit in run.visits)
    ours, raw = by_fence(run.transitions), by_fence(run.raw)
    busiest = _busiest_hours(
        {passage: [edge.ts for edge in edges] for passage, edges in run.transitions.items()}
    )
    busiest |= _busiest_hours(run.raw)
    return [
        FenceCounts(label_of(key), visits[key], ours[key], raw[key], run.fence_names.get(key), busiest[key])
        for key in fences
    ]


def _busiest_hours(passages: Mapping[Passage, Iterable[int]]) -> Counter[str]:
    busiest = Counter[str]()
    for name, key in {passage[:2] for passage in passages}:
        hours = Counter(
            ts // HOUR_MS for kind in ("enter", "exit") for ts in passages.get((name, key, kind), ())
        )
        busiest[key] = max(busiest[key], *hours.values(), 0)
    return busiest

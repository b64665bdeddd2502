"""What other fences would have made of the same fixes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from state_schemas.config import Fence, Logged, fence_key
from state_schemas.record import replace
from state_schemas.times import BEGINNING_OF_TIME, NEVER, to_iso
from steadfence.fence_names import label_of
from steadfence.tables import Visit


class Stay(Struct):
    """No arrival means that it was before the replay, and no departure that the visit is still open."""

    arrival: str | None
    departure: str | None

    def __str__(self) -> str:
        return f"{self.arrival or 'earlier'} to {self.departure or 'still there'}"


class Change(Struct, omit_defaults=True):
    change: Literal["added", "removed", "changed"]
    device_id: str
    fence_id: str
    was: list[Stay]
    would_be: list[Stay]
    owner: str | None = None

    def __str__(self) -> str:
        was, would_be = (" and ".join(map(str, stays)) or "no visit" for stays in (self.was, self.would_be))
        fence = label_of(fence_key(self.fence_id, self.owner))
        return f"{self.device_id!r} at {fence!r}: {was} would be {would_be}"


def redrawn(
    known: Sequence[Logged], new: Sequence[Logged], fences: Sequence[Fence], since: int
) -> list[Logged]:
    """The `new` config, in which `fences` alone say what their keys mean from their start or `since` on."""
    ordered = sorted(fences, key=lambda fence: fence.starts_at)
    keys = {fence.key for fence in ordered}
    # A version that the restored state has scheduled can only be replaced.
    scheduled = [(edit.starts_at, edit.key) for edit in known if isinstance(edit, Fence) and edit.key in keys]
    moments = {(max(at, since), key) for at, key in scheduled + [(f.starts_at, f.key) for f in fences]}
    versions = defaultdict(list)
    for fence in ordered:
        versions[fence.key].append(fence)
    edits: list[Logged] = [
        replace(in_force[-1], starts_at=at)
        for at, key in sorted(moments)
        if (in_force := [fence for fence in versions[key] if fence.starts_at <= at])
    ]
    kept = [
        edit
        for edit in new
        if not (isinstance(edit, Fence) and edit.key in keys)
        or edit.starts_at < versions[edit.key][0].starts_at
    ]
    return kept + edits


class Group(NamedTuple):
    """The visits of one device to one fence that overlap one another, as they were and as they would be."""

    was: list[Visit]
    would_be: list[Visit]

    @property
    def change(self) -> Change:
        [named, *_] = *self.was, *self.would_be
        kind: Literal["added", "removed", "changed"] = (
            "changed" if all(self) else "removed" if self.was else "added"
        )
        was, would_be = ([_stay(*span_of(one)) for one in side] for side in self)
        return Change(kind, named.device_id, named.fence_id, was, would_be, named.owner)

    def differs(self, by_ms: int = 0) -> bool:
        pairs = zip(map(span_of, self.was), map(span_of, self.would_be), strict=False)
        moved = (abs(one - other) for old, new in pairs for one, other in zip(old, new, strict=True))
        return len(self.was) != len(self.would_be) or max(moved) > by_ms


def span_of(visit: Visit) -> tuple[int, int]:
    return visit.enter.ts if visit.enter else BEGINNING_OF_TIME, visit.exit.ts if visit.exit else NEVER


def groups_of(was: Iterable[Visit], would_be: Iterable[Visit]) -> Iterator[Group]:
    """Ids part ways at the first difference, so visits are matched by their overlap in time."""
    pairs: dict[tuple[str, str], list[tuple[Visit, int]]] = defaultdict(list)
    for side, visits in enumerate((was, would_be)):
        for visit in visits:
            pairs[visit.device_id, visit.fence_key].append((visit, side))
    for _, own in sorted(pairs.items()):
        group, reach = Group([], []), BEGINNING_OF_TIME
        for visit, side in sorted(own, key=lambda one: span_of(one[0])):
            if span_of(visit)[0] > reach and any(group):
                yield group
                group = Group([], [])
            reach = max(reach, span_of(visit)[1])
            group[side].append(visit)
        yield group


def changes(was: Iterable[Visit], would_be: Iterable[Visit]) -> Iterator[Change]:
    """Of two replays from one savepoint."""
    sides = list(was), list(would_be)
    begun_before = [{(one.device_id, one.fence_key): one for one in side if not one.enter} for side in sides]
    for side, own, others in zip(sides, begun_before, reversed(begun_before), strict=True):
        # On this side, such a visit simply goes on, and has no event to show for it.
        side += [replace(visit, exit=None) for pair, visit in others.items() if pair not in own]
    return (group.change for group in groups_of(*sides) if group.differs())


def _stay(start: int, end: int) -> Stay:
    return Stay(*(to_iso(time) if BEGINNING_OF_TIME < time < NEVER else None for time in (start, end)))

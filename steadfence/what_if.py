"""What other fences would have made of the same fixes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from state_schemas.config import Fence, Logged, fence_id_in, fence_key, owner_in
from state_schemas.record import replace
from state_schemas.times import ALWAYS, NEVER, to_iso
from steadfence.fence_names import label_of
from steadfence.visits import Visit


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


def changes(was: Iterable[Visit], would_be: Iterable[Visit]) -> Iterator[Change]:
    """Ids part ways at the first difference, so visits are matched by their overlap in time."""
    pairs: dict[tuple[str, str], list[tuple[int, int, int]]] = defaultdict(list)
    for side, visits in enumerate((was, would_be)):
        for visit in visits:
            span = visit.enter.ts if visit.enter else ALWAYS, visit.exit.ts if visit.exit else NEVER
            pairs[visit.device_id, visit.fence_key].append((*span, side))
    for (device_id, key), spans in sorted(pairs.items()):
        begun_before = {side for start, _, side in spans if start == ALWAYS}
        if len(begun_before) == 1:
            # On the other side, that visit simply goes on, and has no event to show for it.
            spans.append((ALWAYS, NEVER, 1 - begun_before.pop()))
        for old, new in _overlapping(spans):
            if old != new:
                yield Change(
                    "changed" if old and new else "added" if new else "removed",
                    device_id,
                    fence_id_in(key),
                    old,
                    new,
                    owner_in(key),
                )


def _overlapping(spans: list[tuple[int, int, int]]) -> list[tuple[list[Stay], list[Stay]]]:
    groups: list[tuple[list[Stay], list[Stay]]] = []
    reach = ALWAYS - 1
    for start, end, side in sorted(spans):
        if start > reach:
            groups.append(([], []))
        reach = max(reach, end)
        groups[-1][side].append(
            Stay(*(to_iso(time) if ALWAYS < time < NEVER else None for time in (start, end)))
        )
    return groups

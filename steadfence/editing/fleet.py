"""Whose each device is, and in which groups, as far as the roster and the fixes tell."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from state_schemas.config import Fence, Link, Listing, fence_key
from state_schemas.record import replace
from state_schemas.times import BEGINNING_OF_TIME
from udfs.admission.values import Refusal
from udfs.fences.errors import quoted


class NamesHeard(NamedTuple):
    """Whom the fixes and the roster name."""

    devices: set[str]
    people: set[str]
    groups: set[str]
    """Case-folded, as fences match them."""
    has_roster: bool = False


class Fleet:
    def __init__(self, roster: Iterable[Listing], fixes: Sequence[Path] = ()) -> None:
        """`fixes` are as `Inputs` keeps them. Without them, a device may be whatever its row leaves open."""
        self._roster = {row.device_id: row for row in roster if not row.removed}
        self._knows_fixes = bool(fixes)
        self._carried: dict[str, set[tuple[str | None, str | None]]] = {}
        for path in fixes:
            self._hear(path)

    def names(self) -> NamesHeard:
        devices = {*self._roster, *self._carried}
        people = {person for device_id in devices for person in self.people_of(device_id)}
        groups = {group for device_id in devices for group in self._groups_of(device_id)}
        return NamesHeard(devices, people, groups, bool(self._roster))

    def people_of(self, device_id: str) -> set[str]:
        """All whose it may be at some time."""
        row, carried = self._row(device_id), self._carried.get(device_id, [(None, None)])
        usual = device_id if row.stands_in and not row.person_id else row.person_id
        return set(filter(None, (person or usual for person, _ in carried)))

    def fence_for(self, fences: dict[str, Fence], device_id: str, fence_id: str) -> Fence:
        """Of those by key, the one at which the device can have an appointment; or `Refusal`."""
        keys = (fence_key(fence_id, owner) for owner in [*sorted(self.people_of(device_id)), None])
        fence = next((fences[key] for key in keys if key in fences), None)
        if fence is None:
            raise Refusal(
                "",
                f"there is no fence {quoted(fence_id)} for {quoted(device_id)}. Correct the id, or add the fence. "
                "For a private place, give the device its owner as person_id in the roster",
            )
        if not self._may_apply(fence, device_id):
            raise Refusal(
                "",
                f"the fence {quoted(fence_id)} does not apply to {quoted(device_id)}. Add it to the fence's "
                "devices, or give it one of the fence's groups or people in the roster",
            )
        return fence

    def _may_apply(self, fence: Fence, device_id: str) -> bool:
        if fence.is_for_everyone or device_id in (fence.devices or ()):
            return True
        row = self._row(device_id)
        if not self._knows_fixes and (
            (fence.groups and not row.groups) or (fence.people and not row.person_id)
        ):
            return True
        groups = {group.casefold() for group in fence.groups or ()}
        return bool(
            groups & self._groups_of(device_id) or self.people_of(device_id) & (fence.people or set())
        )

    def _groups_of(self, device_id: str) -> set[str]:
        carried = (group for _, group in self._carried.get(device_id, ()) if group)
        return {group.casefold() for group in (*carried, *self._row(device_id).groups)}

    def _row(self, device_id: str) -> Listing:
        return self._roster.get(device_id) or Listing(device_id)

    def _hear(self, fixes: Path) -> None:
        import pyarrow as pa  # it would slow the push of one place
        import pyarrow.dataset as ds

        columns = ["device_id", "person_id", "group"]
        for batch in ds.dataset(fixes).to_batches(columns=columns):
            for one in pa.table(batch).group_by(columns).aggregate([]).to_pylist():
                self._carried.setdefault(one["device_id"], set()).add((one["person_id"], one["group"]))


def roster_with_stand_ins(records: Sequence[object], fixes: Sequence[Path]) -> list[Listing]:
    """The records' rows of the roster, marked where a link or a fence names a device in a person's place.

    Files of trackers often have no people at all, and `a,b` in their links can then only mean two devices. That is
    safe only where the whole input is known to have no person of that id.
    """
    rows: dict[str, list[Listing]] = {}
    named: set[str | None] = set()
    for record in records:
        if isinstance(record, Listing):
            rows.setdefault(record.device_id, []).append(replace(record, stands_in=False))
        elif isinstance(record, Link):
            named.update((record.a, record.b))
        elif isinstance(record, Fence):
            named.update((record.owner, *(record.people or ())))
    if named - {None}:
        fleet = Fleet((row for own in rows.values() for row in own), fixes)
        names = fleet.names()
        for device_id in sorted((names.devices & named) - names.people):
            if not fleet.people_of(device_id):
                rows[device_id] = as_stand_in(device_id, rows.get(device_id, []))
    return [row for own in rows.values() for row in own]


def as_stand_in(device_id: str, rows: list[Listing]) -> list[Listing]:
    first = [] if rows and rows[0].starts_at == BEGINNING_OF_TIME else [Listing(device_id)]
    return [replace(row, stands_in=True) for row in (*first, *rows)]

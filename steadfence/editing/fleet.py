"""Whose each device is, and in which groups, as far as the roster and the fixes tell."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from state_schemas.config import Fence, Listing, fence_key
from udfs.admission.values import Refusal
from udfs.fences.errors import quoted


class NamesHeard(NamedTuple):
    """Whom the fixes and the roster name."""

    devices: set[str]
    people: set[str]
    """A device that has no person is its own."""
    groups: set[str]
    """Case-folded, as fences match them."""
    has_roster: bool = False


class Fleet:
    def __init__(self, roster: Iterable[Listing], fixes: Path | None = None) -> None:
        """`fixes` are as `Inputs` keeps them. Without them, a device may be whatever its row leaves open."""
        self._roster = {row.device_id: row for row in roster if not row.removed}
        self._knows_fixes = fixes is not None
        self._carried: dict[str, set[tuple[str | None, str | None]]] = {}
        if fixes:
            self._hear(fixes)

    def names(self) -> NamesHeard:
        devices = {*self._roster, *self._carried}
        people = {person for device_id in devices for person in self.people_of(device_id)}
        groups = {group for device_id in devices for group in self._groups_of(device_id)}
        return NamesHeard(devices, people, groups, bool(self._roster))

    def people_of(self, device_id: str) -> set[str]:
        usual = self._row(device_id).person_id or device_id
        return {person or usual for person, _ in self._carried.get(device_id, [(None, None)])}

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
        import pyarrow.parquet as pq

        columns = ["device_id", "person_id", "group"]
        with pq.ParquetFile(fixes) as file:
            for batch in file.iter_batches(columns=columns):
                for one in pa.table(batch).group_by(columns).aggregate([]).to_pylist():
                    self._carried.setdefault(one["device_id"], set()).add((one["person_id"], one["group"]))

"""Which messages take the fences in the config log to those that the user wants."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from job.readers.fences import FenceFile
from state_schemas.config import Edit, Fence, Link, Retune
from state_schemas.outputs import Rejected
from state_schemas.settings import Settings
from state_schemas.times import to_iso
from udfs.config_messages import Message, fence_message
from udfs.crossing.band import half_width, sigma_of
from udfs.fences.catalog import Catalog
from udfs.fences.parse import rules_of
from udfs.geometry.shape import Shape

_REMOVAL = [{"type": "Feature", "geometry": None, "properties": {"removed": True}}]


class Step(NamedTuple):
    """What one message does to a fence. None stands for no fence."""

    id: str
    scheduled_at: int | None
    before: Fence | None
    after: Fence | None
    message: Message
    cancels: bool
    """It only overwrites a record that was logged for the same time, so that nothing happens then."""


class _Wanted(NamedTuple):
    fence: Fence | None
    features: list[dict[str, Any]]


class Schedule:
    """The fences as the job knows them, from `now` on."""

    def __init__(self, records: Iterable[Edit | Link | Rejected], now: int, settings: Settings) -> None:
        """`settings` stand in until the log has its own."""
        self.now = now
        self._settings = settings
        self._catalog = Catalog()
        self._starts: dict[str, set[int]] = {}
        for record in records:
            if isinstance(record, Retune):
                self._settings = record.settings
            elif isinstance(record, Fence) and self._catalog.changes_anything(record):
                self._catalog.add(record)
                self._starts.setdefault(record.id, set()).add(record.starts_at)

    def ids(self) -> list[str]:
        """The fences that are in force or yet to come."""
        return sorted(
            fence_id
            for fence_id in self._starts
            if self.at(fence_id, self.now) or any(self.changes(fence_id).values())
        )

    def at(self, fence_id: str, time: int) -> Fence | None:
        version = self._catalog.at(fence_id, time)
        return version.fence if version and version.fence.parts else None

    def changes(self, fence_id: str) -> dict[int, Fence | None]:
        """What is scheduled, in order, without the records that were cancelled."""
        return {
            start: self.at(fence_id, start)
            for start in self._later(fence_id)
            if _differ(self.at(fence_id, start - 1), self.at(fence_id, start))
        }

    def push(self, found: FenceFile, prune: bool) -> list[Step]:
        wanted: dict[str, dict[int, _Wanted]] = {}
        versions = zip((parsed.fence for parsed in found.fences), found.features, strict=True)
        for fence, features in sorted(versions, key=lambda version: version[0].starts_at):
            # The past cannot be edited, so of the versions that have begun only the last counts.
            start = max(fence.starts_at, self.now)
            wanted.setdefault(fence.id, {})[start] = _Wanted(fence if fence.parts else None, features)
        steps = [step for name in sorted(wanted) for step in self._steps(name, wanted[name], prune)]
        if prune:
            steps += [step for name in self.ids() if name not in wanted for step in self.remove(name)]
        return steps

    def remove(self, fence_id: str, at: int = 0) -> list[Step]:
        return list(self._steps(fence_id, {max(at, self.now): _Wanted(None, _REMOVAL)}, cancel_others=True))

    def _later(self, fence_id: str) -> list[int]:
        return sorted(start for start in self._starts.get(fence_id, ()) if start > self.now)

    def _steps(self, fence_id: str, wanted: dict[int, _Wanted], cancel_others: bool) -> Iterator[Step]:
        """A record cannot be taken back, only overwritten with the version that should then hold.

        So a cancelled record is overwritten again at each later edit, or it would undo that edit.
        """
        kept = {} if cancel_others else self.changes(fence_id)
        logged = self._later(fence_id)
        holding: _Wanted | None = None
        known = before = self.at(fence_id, self.now)
        for time in sorted({*wanted, *logged}):
            if time in logged:
                known = self.at(fence_id, time)
            if time in wanted:
                holding = wanted[time]
            elif time in kept:
                holding = None
            if holding and _differ(known, holding.fence):
                scheduled_at = time if time > self.now else None
                message = self._message(fence_id, holding, scheduled_at)
                cancels = not _differ(before, holding.fence)
                replaced = known if cancels or (known and time in logged and holding.fence) else before
                yield Step(fence_id, scheduled_at, replaced, holding.fence, message, cancels)
                known = holding.fence
            before = known

    def _message(self, fence_id: str, wanted: _Wanted, scheduled_at: int | None) -> Message:
        timing = {} if scheduled_at is None else {"effective_at": to_iso(scheduled_at)}
        features = [{**feature, "properties": _untimed(feature) | timing} for feature in wanted.features]
        if wanted.fence is None:
            return fence_message(fence_id, features)
        rules = rules_of(wanted.fence.overrides, self._settings.defaults)
        band_m = half_width(sigma_of(None, self._settings), rules)
        return fence_message(fence_id, features, Shape(wanted.fence.parts).is_narrow(band_m))


def _untimed(feature: dict[str, Any]) -> dict[str, Any]:
    properties = feature.get("properties") or {}
    return {key: value for key, value in properties.items() if key.strip().lower() != "effective_at"}


def _differ(a: Fence | None, b: Fence | None) -> bool:
    return (a and a.version) != (b and b.version)

"""Which messages take the fences in the config log to those that the user wants."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from job.kafka.config_log import Entry
from job.kafka.erasure import forgotten_offsets
from job.kafka.logged_config import decoded
from state_schemas.config import Fence, Part, Retune, fence_id_in, owner_in
from state_schemas.settings import Settings
from state_schemas.times import to_iso
from steadfence.readers.fences import FenceFile
from udfs.config.messages import Message, fence_message
from udfs.crossing.band import half_width, sigma_of
from udfs.fences.parse import rules_of
from udfs.geometry.shape import Shape

ASKED_FOR = "steadfence:scheduled"
"""A member of the features of a scheduled version, which tells it from a record that only cancels another."""
_START = attrgetter("starts_at")
_NUMBER = re.compile("#*[1-9][0-9]*").fullmatch


class Step(NamedTuple):
    """What one message does to a fence. None stands for no fence."""

    key: str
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
    """The fences as the job knows them, from `now` on. Each goes by its `Fence.key`."""

    def __init__(self, entries: Iterable[Entry], now: int, settings: Settings) -> None:
        """`settings` stand in until the log has its own."""
        self.now = now
        self._settings = settings
        self._versions: dict[str, list[Fence]] = {}
        """In order of start. As in the job, every record counts, and replaces one with the same start."""
        self._cancelled: set[tuple[str, int]] = set()
        log = list(decoded(entries))
        forgotten = forgotten_offsets(log)
        for entry, record in log:
            if isinstance(record, Retune):
                self._settings = record.settings
            elif isinstance(record, Fence) and entry.offset not in forgotten:
                self._add(record, f'"{ASKED_FOR}":'.encode() in (entry.payload or b""))

    def _add(self, fence: Fence, asked_for: bool) -> None:
        versions = self._versions.setdefault(fence.key, [])
        place = bisect_left(versions, fence.starts_at, key=_START)
        replaces = place < len(versions) and versions[place].starts_at == fence.starts_at
        versions[place : place + replaces] = [fence]
        if replaces and not asked_for and not self._differs_at(fence.key, fence.starts_at):
            self._cancelled.add((fence.key, fence.starts_at))
        else:
            self._cancelled.discard((fence.key, fence.starts_at))

    def add_standing(self, fence: Fence, asked_for: bool) -> None:
        """From a source that keeps only the last record for each start, in order of start."""
        self._add(fence, asked_for)
        if not asked_for and not self._differs_at(fence.key, fence.starts_at):
            self._cancelled.add((fence.key, fence.starts_at))

    def ids(self, owners: Collection[str | None] | None = None) -> list[str]:
        """The fences that are in force, or for which something is scheduled. The owner None has the shared ones."""
        names = (name for name in self._versions if owners is None or owner_in(name) in owners)
        return sorted(name for name in names if self.at(name, self.now) or self.changes(name))

    def at(self, key: str, time: int) -> Fence | None:
        versions = self._versions.get(key, [])
        begun = bisect_right(versions, time, key=_START)
        return versions[begun - 1] if begun and versions[begun - 1].parts else None

    def changes(self, key: str) -> dict[int, Fence | None]:
        """What is scheduled, in order, without the records that were cancelled.

        A version that equals the one before it is among them, since another may yet come between.
        """
        return {
            start: self.at(key, start)
            for start in self._later(key)
            if (key, start) not in self._cancelled or self._differs_at(key, start)
        }

    def _differs_at(self, key: str, start: int) -> bool:
        return _differ(self.at(key, start - 1), self.at(key, start))

    def keep_numbers(self, found: FenceFile) -> None:
        """Release 0.1.0 numbered the fences that had no id. Those that are pushed again keep their numbers."""
        taken = {parsed.fence.key for parsed in found.fences}
        numbered: dict[tuple[Part, ...], list[str]] = {}
        for name in sorted(filter(_NUMBER, set(self.ids()) - taken), key=lambda name: (len(name), name)):
            if fence := self.at(name, self.now) or next(filter(None, self.changes(name).values()), None):
                numbered.setdefault(tuple(fence.parts), []).append(name)
        new = found.unnamed - set(self.ids())
        for index, (fence, _, _) in enumerate(found.fences):
            if fence.key in new and (names := numbered.get(tuple(fence.parts))):
                found.rename(index, names.pop(0))

    def push(self, found: FenceFile, prune: bool) -> list[Step]:
        """It prunes only among the shared fences, if there are any, and the places of the owners that it names."""
        wanted: dict[str, dict[int, _Wanted]] = {}
        versions = zip((parsed.fence for parsed in found.fences), found.features, strict=True)
        for fence, features in sorted(versions, key=lambda version: version[0].starts_at):
            # The past cannot be edited, so of the versions that have begun only the last counts.
            start = max(fence.starts_at, self.now)
            wanted.setdefault(fence.key, {})[start] = _Wanted(fence if fence.parts else None, features)
        steps = [step for name in sorted(wanted) for step in self._steps(name, wanted[name], prune)]
        if prune:
            steps += [
                step
                for name in self.ids(set(map(owner_in, wanted)))
                if name not in wanted
                for step in self.remove(name)
            ]
        return steps

    def remove(self, key: str, at: int = 0) -> list[Step]:
        properties = {"removed": True} | ({"owner": owner} if (owner := owner_in(key)) else {})
        removal = [{"type": "Feature", "geometry": None, "properties": properties}]
        return list(self._steps(key, {max(at, self.now): _Wanted(None, removal)}, cancel_others=True))

    def _later(self, key: str) -> list[int]:
        return [fence.starts_at for fence in self._versions.get(key, ()) if fence.starts_at > self.now]

    def _steps(self, key: str, wanted: dict[int, _Wanted], cancel_others: bool) -> Iterator[Step]:
        """A record cannot be taken back, only overwritten with the version that should then hold.

        So a cancelled record is overwritten again at each later edit, or it would undo that edit.
        """
        scheduled = self.changes(key)
        kept = {} if cancel_others else scheduled
        logged = self._later(key)
        holding: _Wanted | None = None
        known = before = self.at(key, self.now)
        for time in sorted({*wanted, *logged}):
            if time in logged:
                known = self.at(key, time)
            if time in wanted:
                holding = wanted[time]
            elif time in kept:
                holding = None
            cancels = time not in wanted
            reschedules = time > self.now and cancels == (time in scheduled)
            if holding and (reschedules or _differ(known, holding.fence)):
                scheduled_at = time if time > self.now else None
                message = self._message(key, holding, scheduled_at, cancels)
                replaced = known if cancels or (known and time in scheduled and holding.fence) else before
                yield Step(key, scheduled_at, replaced, holding.fence, message, cancels)
                known = holding.fence
            before = known

    def _message(self, key: str, wanted: _Wanted, scheduled_at: int | None, cancels: bool) -> Message:
        timing = {} if scheduled_at is None else {"effective_at": to_iso(scheduled_at)}
        mark = {ASKED_FOR: True} if timing and not cancels else {}
        features = [
            {**feature, **mark, "properties": _untimed(feature) | timing} for feature in wanted.features
        ]
        if wanted.fence is None or wanted.fence.owner:
            return fence_message(fence_id_in(key), features)
        rules = rules_of(wanted.fence.overrides, self._settings.defaults)
        band_m = half_width(sigma_of(None, self._settings), rules)
        return fence_message(key, features, Shape(wanted.fence.parts).is_narrow(band_m))


def _untimed(feature: dict[str, Any]) -> dict[str, Any]:
    properties = feature.get("properties") or {}
    return {key: value for key, value in properties.items() if key.strip().lower() != "effective_at"}


def _differ(a: Fence | None, b: Fence | None) -> bool:
    return (a and a.version) != (b and b.version)

"""Every fence version and job-wide setting, by the time at which it was in force."""

from bisect import bisect_right, insort
from collections.abc import Iterable
from functools import cached_property

from state_schemas.config import Breaker, Clock, Config, Edit, Fence, Forget, Linked, Retune, Roads, Valve
from state_schemas.settings import Rules, Settings
from state_schemas.times import ALWAYS, DAY_MS, NEVER
from udfs.dropout.tiers import Network
from udfs.fences.grid import Grid
from udfs.fences.parse import rules_of
from udfs.fences.timeline import Timeline
from udfs.geometry.earth import boxes_around, least_distance_m
from udfs.geometry.shape import Shape
from udfs.stages.parcels import bucket_of

REACH_BACK_MS = 7 * DAY_MS
"""No work looks at the catalog as of a time further back than this."""

_KEEP_MS = REACH_BACK_MS + DAY_MS
_FEW = 16


class Version:
    """A fence version, with what is costly to work out kept beside it."""

    def __init__(self, fence: Fence) -> None:
        self.fence = fence
        self.id, self.starts_at = fence.id, fence.starts_at
        self._rules: tuple[Rules, Rules] | None = None

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.fence.parts)

    def rules(self, defaults: Rules) -> Rules:
        if self._rules is None or self._rules[0] is not defaults:
            self._rules = defaults, rules_of(self.fence.overrides, defaults)
        return self._rules[1]

    def applies_to(self, device_id: str, group: str | None) -> bool:
        devices, groups = self.fence.devices, self.fence.groups
        if devices is None and groups is None:
            return bool(self.fence.parts)
        return bool(self.fence.parts) and (
            device_id in (devices or ()) or (group is not None and group.casefold() in self._groups)
        )

    @cached_property
    def _groups(self) -> frozenset[str]:
        """Groups match whatever their letter case."""
        return frozenset(group.casefold() for group in self.fence.groups or ())


def key_of(record: Edit) -> str:
    """Names a record in broadcast state. A later record with the same key replaces it."""
    match record:
        case Fence():
            return f"fence {record.starts_at} {record.id}"
        case Forget():
            return f"forget {record.starts_at} {record.kind} {record.id}"
        case Linked():
            return f"linked {record.bucket}"
        case _:
            return f"{record.__struct_config__.tag} {record.starts_at}"


class Catalog:
    def __init__(self, records: Iterable[Config] = ()) -> None:
        self.complete_until = ALWAYS
        self._versions: dict[str, list[Version]] = {}
        self._grid = Grid()
        self._edits: list[int] = []
        self._edited: dict[int, list[str]] = {}
        """The fences that change at each moment, unless a setting or many of them do."""
        self._settings = Timeline[Retune](Retune(Settings()))
        self._breaker, self._valve = Timeline[Breaker](Breaker(False)), Timeline[Valve](Valve(0))
        self._roads = Timeline[Roads](Roads(b""))
        self._networks: dict[int, Network] = {}
        self._forgets: dict[tuple[str, str], list[Forget]] = {}
        self._linked_since: dict[int, int] = {}
        self.accuracy_limited: set[str] = set()
        for record in records:
            self.add(record)

    def changes_anything(self, record: Edit) -> bool:
        if isinstance(record, Forget | Breaker | Valve | Roads):
            return True
        if isinstance(record, Linked):
            return record.bucket not in self._linked_since
        if isinstance(record, Retune):
            return record.starts_at == ALWAYS or record.settings != self.settings_at(record.starts_at)
        current = self.at(record.id, record.starts_at)
        return current.fence.version != record.version if current else bool(record.parts)

    def add(self, record: Config) -> None:
        match record:
            case Clock():
                self.complete_until = max(self.complete_until, record.complete_until)
            case Forget():
                self._forgets.setdefault((record.kind, record.id), []).append(record)
            case Linked():
                self._linked_since.setdefault(record.bucket, record.starts_at)
            case Breaker():
                self._breaker.add(record)
            case Valve():
                self._valve.add(record)
            case Roads():
                self._roads.add(record)
                self._networks.pop(record.starts_at, None)
            case Retune():
                self._note_edit(record.starts_at)
                self._edited.pop(record.starts_at, None)
                self._settings.add(record)
            case Fence():
                self._note_edit(record.starts_at)
                if (edited := self._edited.pop(record.starts_at, None)) is not None and len(edited) < _FEW:
                    self._edited[record.starts_at] = [*edited, record.id]
                self._add_version(record)

    def _note_edit(self, time: int) -> None:
        if self.next_edit(time - 1) != time:
            insort(self._edits, time)
            self._edited[time] = []

    def _add_version(self, record: Fence) -> None:
        replaced = self.at(record.id, record.starts_at)
        if replaced and replaced.starts_at == record.starts_at:
            self._drop(replaced)
        insort(self._versions.setdefault(record.id, []), Version(record), key=lambda v: v.starts_at)
        for box in record.boxes:
            self._grid.add(box, record.id)
        if self._versions[record.id][-1].fence.accuracy_limited:
            self.accuracy_limited.add(record.id)
        else:
            self.accuracy_limited.discard(record.id)

    def prune(self, now: int) -> list[Edit]:
        """Drops, and returns, the records that ended too long ago for anything to need them."""
        dropped = []
        for versions in self._versions.values():
            if len(versions) > 1:
                old = [version for version in versions if version.starts_at < now - _KEEP_MS]
                dropped += old[:-1] if old and old[-1].fence.parts else old
        for version in dropped:
            self._drop(version)
        ended: list[Edit] = [version.fence for version in dropped]
        for key, forgets in list(self._forgets.items()):
            if all(forget.starts_at < now - _KEEP_MS for forget in forgets):
                ended += self._forgets.pop(key)
        for timeline in (self._breaker, self._valve, self._roads):
            ended += timeline.prune(now - _KEEP_MS)
        self._networks = {
            start: roads for start, roads in self._networks.items() if start in self._roads.starts
        }
        return ended

    def _drop(self, version: Version) -> None:
        self._versions[version.id].remove(version)
        if not self._versions[version.id]:
            del self._versions[version.id]
        for box in version.fence.boxes:
            self._grid.remove(box, version.id)

    def next_forget(self, device_id: str, person_id: str | None, after: int) -> int:
        if not self._forgets:
            return NEVER
        forgets = self._forgets.get(("device", device_id), []) + self._forgets.get(
            ("person", person_id or device_id), []
        )
        return min((forget.starts_at for forget in forgets if forget.starts_at > after), default=NEVER)

    def may_be_linked(self, person_id: str, time: int) -> bool:
        return bool(self._linked_since) and self._linked_since.get(bucket_of(person_id), NEVER) <= time

    def settings_at(self, time: int) -> Settings:
        return self._settings.at(time).settings

    def breaker_open_at(self, time: int) -> bool:
        return self._breaker.at(time).open

    def step_s_at(self, time: int) -> float:
        return self._valve.at(time).step_s

    def roads_at(self, time: int) -> Network | None:
        roads = self._roads.at(time)
        if roads.wkb and roads.starts_at not in self._networks:
            self._networks[roads.starts_at] = Network(roads.wkb)
        return self._networks.get(roads.starts_at)

    def at(self, fence_id: str, time: int) -> Version | None:
        """The version in force, which may be a removal."""
        for version in reversed(self._versions.get(fence_id, ())):
            if version.starts_at <= time:
                return version
        return None

    def drawn_at(self, fence_id: str, time: int) -> Version:
        """The version that an event of this time names: for a removed fence, its last."""
        versions = self._versions[fence_id]
        for version in reversed(versions):
            if version.starts_at <= time and version.fence.parts:
                return version
        return next(version for version in versions if version.fence.parts)

    def reshaped_at(self, fence_id: str, time: int) -> int:
        """Since when the line has lain where it does at `time`."""
        since, parts = ALWAYS, None
        for version in reversed(self._versions[fence_id]):
            if version.starts_at <= time:
                if parts is not None and version.fence.parts != parts:
                    break
                since, parts = version.starts_at, version.fence.parts
        return since if since > time - REACH_BACK_MS else ALWAYS

    def near(self, lat: float, lon: float, radius_m: float) -> set[str]:
        """The ids of all fences of which some version may come within the radius."""
        return self._grid.touching(boxes_around(lat, lon, radius_m))

    def next_edit(self, after: int) -> int:
        """The next moment at which any fence or setting changes."""
        edits = self._edits
        return edits[bisect_right(edits, after)] if edits and edits[-1] > after else NEVER

    def next_edit_near(self, after: int, lat: float, lon: float, radius_m: float) -> int:
        """As `next_edit`, but it passes over a few edits of fences that were never within the radius."""
        for _ in range(_FEW):
            after = self.next_edit(after)
            if after not in self._edited:
                break
            versions = (
                version for fence_id in self._edited[after] for version in self._versions.get(fence_id, ())
            )
            if any(least_distance_m(lat, lon, version.fence.boxes) <= radius_m for version in versions):
                break
        return after

    def next_edit_among(self, fence_ids: Iterable[str], after: int) -> int:
        starts = [version.starts_at for fence_id in fence_ids for version in self._versions[fence_id]]
        return min((start for start in starts + self._settings.starts if start > after), default=NEVER)

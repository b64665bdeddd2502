"""Every fence version and job-wide setting, by the time at which it was in force."""

from bisect import bisect_right, insort
from collections.abc import Iterable

from state_schemas.config import Breaker, Clock, Config, Edit, Fence, Forget, Linked, Retune, Roads, Valve
from state_schemas.crossing import Clearing
from state_schemas.settings import Settings
from state_schemas.times import ALWAYS, DAY_MS, NEVER
from udfs.dropout.tiers import Network
from udfs.fences.grid import Grid
from udfs.fences.timeline import Timeline
from udfs.fences.versions import Version, Versions
from udfs.geometry.earth import boxes_around
from udfs.stages.parcels import bucket_of

RECENT_MS = 7 * DAY_MS
"""The oldest that a fix may be. Of an older event, the fence is named as it was this long ago."""

REACH_BACK_MS = RECENT_MS + 4 * DAY_MS
"""No work looks at the catalog as of a time further back. A fix that came old is kept, to be judged again,
for a day after the end of its chapter, which may be two days later."""

_KEEP_MS = REACH_BACK_MS + DAY_MS
_FORGETS_KEPT_MS = RECENT_MS + DAY_MS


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
        self._versions: dict[str, Versions] = {}
        self._grid = Grid()
        self._edits: list[int] = []
        self._settings = Timeline[Retune](Retune(Settings()))
        self._breaker, self._valve = Timeline[Breaker](Breaker(False)), Timeline[Valve](Valve(0))
        self._roads = Timeline[Roads](Roads(b""))
        self._networks: dict[int, Network] = {}
        self._forgets: dict[tuple[str, str], list[Forget]] = {}
        self._linked_since: dict[int, int] = {}
        self.accuracy_limited: set[str] = set()
        for record in sorted(records, key=lambda record: getattr(record, "starts_at", NEVER)):
            self.add(record)

    def add(self, record: Config) -> bool:
        """False if the record need not be kept. A fence's always must: one that follows may start before it."""
        match record:
            case Clock():
                self.complete_until = max(self.complete_until, record.complete_until)
            case Forget():
                self._forgets.setdefault((record.kind, record.id), []).append(record)
            case Linked():
                if record.bucket in self._linked_since:
                    return False
                self._linked_since[record.bucket] = record.starts_at
            case Breaker():
                self._breaker.add(record)
            case Valve():
                self._valve.add(record)
            case Roads():
                self._roads.add(record)
                self._networks.pop(record.starts_at, None)
            case Retune():
                if record.starts_at > ALWAYS and record.settings == self.settings_at(record.starts_at):
                    return False
                self._note_edit(record.starts_at)
                self._settings.add(record)
            case Fence():
                self._note_edit(record.starts_at)
                self._add_version(record)
        return True

    def _note_edit(self, time: int) -> None:
        if self.next_edit(time - 1) != time:
            insort(self._edits, time)

    def _add_version(self, record: Fence) -> None:
        versions = self._versions.get(record.id) or self._versions.setdefault(record.id, Versions())
        for box in record.boxes:
            self._grid.add(box, record.id)
        if replaced := versions.add(record):
            self._unindex(replaced)
        if versions.all[-1].fence.accuracy_limited:
            self.accuracy_limited.add(record.id)
        else:
            self.accuracy_limited.discard(record.id)

    def _unindex(self, version: Version) -> None:
        for box in version.fence.boxes:
            self._grid.remove(box, version.id)

    def prune(self, now: int) -> list[Edit]:
        """Drops, and returns, the records that ended too long ago for anything to need them."""
        too_old = now - _KEEP_MS
        dropped = [version for versions in self._versions.values() for version in versions.prune(too_old)]
        for version in dropped:
            self._unindex(version)
            if version.id in self._versions and not self._versions[version.id].all:
                del self._versions[version.id]
        del self._edits[: bisect_right(self._edits, too_old)]
        ended: list[Edit] = [version.fence for version in dropped]
        for key, forgets in list(self._forgets.items()):
            if all(forget.starts_at < now - _FORGETS_KEPT_MS for forget in forgets):
                ended += self._forgets.pop(key)
        for timeline in (self._breaker, self._valve, self._roads):
            ended += timeline.prune(too_old)
        self._networks = {
            start: roads for start, roads in self._networks.items() if start in self._roads.starts
        }
        return ended

    def forgotten_at(self, kind: str, forgotten_id: str) -> list[int]:
        """When a device or a person was forgotten, of late."""
        return [forget.starts_at for forget in self._forgets.get((kind, forgotten_id), ())]

    @property
    def has_forgets(self) -> bool:
        return bool(self._forgets)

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
        versions = self._versions.get(fence_id)
        return versions.at(time) if versions else None

    def drawn_at(self, fence_id: str, time: int) -> Version:
        return self._versions[fence_id].drawn_at(time)

    def reshaped_at(self, fence_id: str, time: int) -> int:
        since = self._versions[fence_id].reshaped_at(time)
        return since if since > time - RECENT_MS else ALWAYS

    def retuned_at(self, time: int) -> int:
        return self._settings.at(time).starts_at

    def near(self, lat: float, lon: float, radius_m: float) -> set[str]:
        """The ids of all fences of which some version may come within the radius."""
        return self._grid.touching(boxes_around(lat, lon, radius_m))

    def next_edit(self, after: int) -> int:
        """The next moment at which any fence or setting changes."""
        edits = self._edits
        return edits[bisect_right(edits, after)] if edits and edits[-1] > after else NEVER

    def next_edit_near(self, place: Clearing, after: int, limit: int = NEVER) -> int:
        """As `next_edit`, of the settings and the fences around a place. Past `limit`, it may be any later moment."""
        anywhere = self.next_edit(after)
        if anywhere > limit or anywhere == NEVER:
            return anywhere
        return self.next_edit_among(self.near(place.lat, place.lon, place.radius_m + 1), after)

    def next_edit_among(self, fence_ids: Iterable[str], after: int) -> int:
        soonest = self._settings.next_start(after)
        for fence_id in fence_ids:
            if (versions := self._versions.get(fence_id)) and (start := versions.next_start(after)) < soonest:
                soonest = start
        return soonest

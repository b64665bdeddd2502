"""The history of each fence's versions and of the job's settings, so that a fix is judged by those of its own time."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from state_schemas.config import Fence, Listing, Retune
from state_schemas.crossing import Clearing
from state_schemas.fixes import Fix
from state_schemas.own import Tenure
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, NEVER
from udfs.fences.grid import Grid
from udfs.fences.timeline import Timeline, next_among
from udfs.fences.versions import Version, Versions
from udfs.geometry.earth import boxes_around

RECENT_MS = 7 * DAY_MS
"""The greatest age of an accepted fix. An event older than this names the fence version from this long ago."""

REACH_BACK_MS = RECENT_MS + 4 * DAY_MS
"""No lookup in the catalog goes further back than this.

A fix may be `RECENT_MS` old when it arrives. Its chapter may end two days later, and can be judged again for a day
after that.
"""


KEPT_MS = REACH_BACK_MS + DAY_MS
"""How long a record is kept after it has ended."""
_USUAL = Retune(Settings())


class Catalog:
    """Here, and in all the logic, a fence's id is its `Fence.key`."""

    def __init__(self, records: Iterable[object] = ()) -> None:
        """Of the records, it takes the fences and the settings."""
        self.handovers: list[Tenure] = []
        """Only a `DeviceCatalog` has any."""
        self._versions: dict[str, Versions] = {}
        self._grid = Grid()
        self._edits: list[int] = []
        self._settings = Timeline(_USUAL)
        self._latest, self._latest_since, self._has_dwells = _USUAL.settings, BEGINNING_OF_TIME, False
        self._has_speed_limits = self._has_most_inside = False
        self.accuracy_limited: set[str] = set()
        self.people: set[str] = set()
        """Everyone who has been listed in any fence's `people`."""
        own = [record for record in records if isinstance(record, Fence | Retune)]
        for record in sorted(own, key=lambda record: record.starts_at):
            self.add(record)

    def add(self, record: Fence | Retune) -> bool:
        """Adds a record. Returns False for settings that change nothing, which need not be stored.

        A fence is always stored even if it changes nothing now, because a later record may start before it.
        """
        if isinstance(record, Fence):
            self._add_version(record)
            self._has_dwells |= record.overrides.get("dwell_s") is not None
            self._has_speed_limits |= record.terms.speed_limit_kmh is not None
            self._has_most_inside |= record.terms.max_inside is not None
        elif record.starts_at > BEGINNING_OF_TIME and record.settings == self.settings_at(record.starts_at):
            return False
        else:
            self._settings.add(record)
            self._has_dwells |= record.settings.defaults.dwell_s is not None
            latest = self._settings.at(NEVER)
            self._latest, self._latest_since = latest.settings, latest.starts_at
        self._note_edit(record.starts_at)
        return True

    def _note_edit(self, time: int) -> None:
        self._edits[bisect_left(self._edits, time) : bisect_right(self._edits, time)] = [time]

    def _add_version(self, record: Fence) -> None:
        versions = self._versions.get(record.key) or self._versions.setdefault(record.key, Versions())
        self.people.update(record.people or ())
        for box in record.boxes:
            self._grid.add(box, record.key)
        if replaced := versions.add(record):
            self._unindex(replaced)
        if versions.all[-1].fence.accuracy_limited:
            self.accuracy_limited.add(record.key)
        else:
            self.accuracy_limited.discard(record.key)

    def _unindex(self, version: Version) -> None:
        for box in version.fence.boxes:
            self._grid.remove(box, version.key)

    def prune(self, too_old: int) -> list[Fence]:
        """Drops, and returns, the versions on which nothing from that time on depends."""
        dropped = [version for versions in self._versions.values() for version in versions.prune(too_old)]
        for version in dropped:
            self._unindex(version)
            if version.key in self._versions and not self._versions[version.key].all:
                del self._versions[version.key]
        del self._edits[: bisect_right(self._edits, too_old)]
        return [version.fence for version in dropped]

    def has_dwells(self) -> bool:
        """Whether any fence or default has ever set `dwell_s`."""
        return self._has_dwells

    def has_speed_limits(self) -> bool:
        return self._has_speed_limits

    def has_most_inside(self) -> bool:
        return self._has_most_inside

    def settings_at(self, time: int) -> Settings:
        return self._latest if time >= self._latest_since else self._settings.at(time).settings

    def at(self, fence_id: str, time: int) -> Version | None:
        """The version in force, which may be a removal."""
        versions = self._versions.get(fence_id)
        return versions.at(time) if versions else None

    def applying(self, fence_id: str, time: int, device_id: str, fix: Fix) -> Version | None:
        """The version in force, if it applies to the device as that fix describes it."""
        version = self.at(fence_id, time)
        return version if version and self.applies(version, time, device_id, fix) else None

    def applies(self, version: Version, time: int, device_id: str, fix: Fix) -> bool:
        if version.is_for_all:
            return version.is_drawn
        person_id = self.person_for(device_id, fix, time) if version.is_personal else None
        return version.applies_to(device_id, fix, self.listing_at(time), person_id)

    def person_for(self, device_id: str, fix: Fix, time: int) -> str | None:
        """Whose places and links this fix counts for at that time."""
        return fix.person_id

    def stand_in(self, device_id: str, time: int) -> str | None:
        """The device's own id, if links and places may name it as they do a person."""
        return None

    def listing_at(self, time: int) -> Listing | None:
        """Only a `DeviceCatalog` has any."""
        return None

    def is_drawn(self, fence_id: str, time: int) -> bool:
        version = self.at(fence_id, time)
        return version is not None and version.is_drawn

    def drawn_at(self, fence_id: str, time: int) -> Version:
        return self._versions[fence_id].drawn_at(time)

    def reshaped_at(self, fence_id: str, time: int) -> int:
        since = self._versions[fence_id].reshaped_at(time)
        return since if since > time - RECENT_MS else BEGINNING_OF_TIME

    def retuned_at(self, time: int) -> int:
        return self._settings.at(time).starts_at

    def near(self, lat: float, lon: float, radius_m: float) -> set[str]:
        """The ids of all fences of which some version may come within the radius."""
        return self._grid.touching(boxes_around(lat, lon, radius_m))

    def next_edit(self, after: int) -> int:
        """The next moment at which any fence or setting changes."""
        return next_among(self._edits, after)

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

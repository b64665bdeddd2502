"""The versions of one fence, in order of time. No question about them costs more as they grow in number."""

from bisect import bisect_left, bisect_right

from state_schemas.config import Fence, Listing
from state_schemas.fixes import Fix
from state_schemas.settings import Rules
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.fences.hours import hours_of
from udfs.fences.parse import rules_of
from udfs.fences.timeline import count_by, next_among
from udfs.geometry.shape import Shape

_USUAL_RULES = Rules()


class Version:
    """A fence version, with what is costly to work out kept beside it."""

    def __init__(self, fence: Fence) -> None:
        self.fence = fence
        self.key, self.starts_at = fence.key, fence.starts_at
        self.shape, self.boxes, self.is_drawn = Shape(fence.parts), fence.boxes, bool(fence.parts)
        self.is_personal = fence.owner is not None or fence.people is not None
        self.is_for_all = fence.owner is None and fence.is_for_everyone
        self._groups = frozenset([group.casefold() for group in fence.groups]) if fence.groups else None
        """Groups match whatever their letter case."""
        self._defaults = self._rules = _USUAL_RULES
        self._has_rules = False

    def rules(self, defaults: Rules) -> Rules:
        if self._defaults is not defaults or not self._has_rules:
            self._defaults, self._rules, self._has_rules = (
                defaults,
                rules_of(self.fence.overrides, defaults),
                True,
            )
        return self._rules

    def dwells_at(self, since: int, rules: Rules) -> int:
        """When a visit that began then has lasted `dwell_s` within the fence's hours."""
        if rules.dwell_s is None:
            return NEVER
        hours, dwell_ms = hours_of(self.fence, self.fence.terms.hours), round(rules.dwell_s * 1000)
        return hours.after(since, dwell_ms) if hours else since + dwell_ms

    def applies_to(self, device_id: str, fix: Fix, listing: Listing | None, person_id: str | None) -> bool:
        """The device's row in the roster supplies the groups if the fix carries none."""
        fence = self.fence
        groups = [fix.group] if fix.group else list(listing.groups) if listing else []
        return (
            self.is_drawn
            and fence.owner in (None, person_id)
            and (
                fence.is_for_everyone
                or device_id in (fence.devices or ())
                or person_id in (fence.people or ())
                or any(group.casefold() in (self._groups or ()) for group in groups)
            )
        )


class Versions:
    def __init__(self) -> None:
        self.all: list[Version] = []
        self._starts: list[int] = []
        self._reshapes: list[int] = []
        """The start times of the versions whose shape differs from that of the version before."""

    def add(self, fence: Fence) -> Version | None:
        """Returns the version with the same start, which this one replaces."""
        place, replaced = bisect_left(self._starts, fence.starts_at), None
        if self._starts[place : place + 1] == [fence.starts_at]:
            replaced, self.all[place] = self.all[place], Version(fence)
        else:
            self._starts.insert(place, fence.starts_at)
            self.all.insert(place, Version(fence))
        for changed in range(place, min(place + 2, len(self.all))):
            self._note_shape(changed)
        return replaced

    def _note_shape(self, place: int) -> None:
        start, reshapes = self._starts[place], self._reshapes
        is_new = not place or self.all[place - 1].fence.parts != self.all[place].fence.parts
        reshapes[bisect_left(reshapes, start) : bisect_right(reshapes, start)] = [start] * is_new

    def at(self, time: int) -> Version | None:
        """The version in force, which may be a removal."""
        place = count_by(self._starts, time)
        return self.all[place - 1] if place else None

    def drawn_at(self, time: int) -> Version:
        """The version that an event of this time names: for a removed fence, its last."""
        version = self.at(time)
        if version and not version.is_drawn:
            version = self.at(self.reshaped_at(time) - 1)
        return version or next(version for version in self.all if version.fence.parts)

    def reshaped_at(self, time: int) -> int:
        """Since when the line has lain where it does at `time`."""
        place = count_by(self._reshapes, time)
        return self._reshapes[place - 1] if place else BEGINNING_OF_TIME

    def next_start(self, after: int) -> int:
        return next_among(self._starts, after)

    def prune(self, time: int) -> list[Version]:
        """Drops, and returns, those on which no answer about `time` or later depends."""
        stop = bisect_right(self._starts, time)
        if not stop or (stop == 1 and self.all[0].fence.parts):
            return []
        old, needed = self.all[:stop], (self.reshaped_at(time), self._starts[stop - 1])
        kept = [version for version in old if version.fence.parts and version.starts_at in needed]
        self.all[:stop], self._starts[:stop] = kept, [version.starts_at for version in kept]
        del self._reshapes[: bisect_right(self._reshapes, time)]
        for place in range(min(len(kept) + 1, len(self.all))):
            self._note_shape(place)
        return [version for version in old if version not in kept]

"""The part of the judge that finds marks: stops, long stops and speeding. They change no crossing."""

from state_schemas.crossing import Finding, Leap, Rest, Track
from state_schemas.fixes import Fix
from state_schemas.journey import Journey, Mark
from state_schemas.record import replace
from state_schemas.settings import Settings
from state_schemas.times import NEVER
from udfs.crossing import journey, speeding
from udfs.crossing.path import Leg
from udfs.crossing.results import Result
from udfs.fences.catalog import Catalog


class Marker:
    def __init__(self, track: Track, catalog: Catalog) -> None:
        self.track, self.catalog = track, catalog
        self.marks: list[Mark] = []
        """The marks found so far. The caller empties this list when it publishes them."""
        self._is_leaving, self._left_at_m = False, 0.0
        """Whether the fix that is being judged ends a stop, and the odometer before that fix."""

    def mark_deadline(self) -> int:
        """When the next mark is due if no fix arrives.

        This is separate from the pairs' deadline because it does not advance `decided_until`. A fix dated before it can
        therefore still be judged as on time.
        """
        track = self.track
        if track.last is None or track.is_shadow:
            return NEVER
        settings = self.catalog.settings_at(track.last.ts)
        return min(speeding.deadline(track, settings), journey.stop_deadline(track, self.catalog, settings))

    def mark_until(self, until: int) -> None:
        track, found = self.track, len(self.marks)
        while (due := self.mark_deadline()) <= until:
            assert track.last
            if due == speeding.deadline(track, self.catalog.settings_at(track.last.ts)):
                speeding.end_all(track, self.marks)
            else:
                journey.meet_stop_deadline(track, due, self.marks)
            track.journey.timed_until = max(track.journey.timed_until, due)
        self._note_marks(found)

    def end_journey(self, at: int) -> None:
        """Ends the current stop and any speeding, because the device has a new holder or is being evicted.

        A new journey begins, so that no trip joins a later stop to an earlier one.
        """
        track, found = self.track, len(self.marks)
        speeding.end_all(track, self.marks)
        if track.journey.stop and track.last:
            sure_until = track.last.ts if at > track.last.ts else NEVER
            journey.end_stop(track.journey, at, sure_until, self.catalog.settings_at(at), 0.0, self.marks)
        track.journey = Journey(odometer_m=track.journey.odometer_m)
        self._note_marks(found)

    def _before_pairs(
        self, fix: Fix, leg: Leg | None, rested: Rest | None, sigma_m: float, settings: Settings
    ) -> None:
        """Handles a fix that begins a new rest. Call it before the pairs see the fix, while they still show the old
        place."""
        track, own, found = self.track, self.track.journey, len(self.marks)
        if own.stop is None and leg and rested and leg.sets_off_at - own.came_at >= settings.stop_s * 1000:
            journey.begin_stop(track, rested, leg.start.person_id, self.marks)
            self._note_marks(found)
        if own.stop:
            own.stop_fences = sorted({*own.stop_fences, *journey.fences_of(track)})
            self._is_leaving = journey.leaves_stop(track, fix, sigma_m)
        if own.stop is None or self._is_leaving:
            self._left_at_m = own.odometer_m
            journey.arrive(own, fix, leg)

    def _after_pairs(self, fix: Fix, leg: Leg | None, results: list[Result], settings: Settings) -> None:
        track, own, found = self.track, self.track.journey, len(self.marks)
        if self._is_leaving and leg:
            self._is_leaving = False
            # A visit during the stop may be committed only by the fix that leaves it, so add those fences now.
            own.stop_fences = sorted({*own.stop_fences, *_entered_by(results, leg.sets_off_at)})
            journey.end_stop(
                own, leg.sets_off_at, journey.sure_until(leg), settings, self._left_at_m, self.marks
            )
        if own.stop is None and track.rest and fix.ts - own.came_at >= settings.stop_s * 1000:
            journey.begin_stop(track, track.rest, fix.person_id, self.marks)
        self._note_marks(found)

    def _note_marks(self, first: int) -> None:
        if self.track.leap and len(self.marks) > first:
            self.track.leap.marks += self.marks[first:]

    def _unmark(self, leap: Leap) -> None:
        """Reverses the marks found since the leap, because its fixes have turned out to be strays."""
        self.marks += [replace(mark, undo=not mark.undo) for mark in reversed(leap.marks)]


def _entered_by(results: list[Result], at: int) -> list[str]:
    return [
        one.fence_id
        for one in results
        if isinstance(one, Finding) and one.kind == "enter" and one.crossing.ts < at
    ]

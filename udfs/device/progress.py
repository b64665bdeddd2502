"""Tells SITE how a device is getting on towards its appointments, and by which way it came to a fence.

The device's own forecast goes with that: the straight distance, at the pace that it has lately kept while moving.
"""

from itertools import pairwise

from state_schemas.fixes import Fix
from state_schemas.ledger import Issued
from state_schemas.own import Window
from state_schemas.settings import Settings
from state_schemas.sites import Approach, Progress
from state_schemas.times import NEVER
from udfs.crossing import motion
from udfs.device.addressed import Addressed
from udfs.device.agenda import Expectations
from udfs.device.context import Context
from udfs.device.rule_events import RuleWriter
from udfs.fences.versions import Version
from udfs.geometry.earth import distance_m
from udfs.history.subject import Timed

AROUND_MS = 2 * 3_600_000
"""An appointment is forecast from this long before it opens, until this long after it is due."""
_EVERY_MS, _SELDOM_MS = 60_000, 600_000
_TRAIL_STEP_MS, _TRAIL_MS, _PACE_MS = 55_000, 2_700_000, 1_800_000

# These four suit the trucks and buses of benchmarks/README.md.
_TOWN_MPS, _OPEN_ROAD_MPS = 7.0, 17.0
"""Typical straight-line speeds: the first for trips up to 5 km, and the second from about 100 km."""
_LAST_KILOMETRE_MS = 200_000
"""Extra time for the last kilometre: turning off the road, passing gates and finding the bay."""
_LEAST_MPS = 0.5

Trail = list[tuple[int, float, float]]


def left_ms(away_m: float, trail: Trail) -> int:
    """The estimated time to cover `away_m`.

    It blends a typical speed with the device's pace over the last half hour. The longer the way, the less weight the
    recent pace gets.
    """
    usual_mps = min(_TOWN_MPS * max(away_m / 5000, 1.0) ** 0.3, _OPEN_ROAD_MPS)
    seconds = 120 + away_m / 50
    metres = usual_mps * seconds
    for before, after in pairwise(trail):
        step_m, step_s = distance_m(before[1], before[2], after[1], after[2]), (after[0] - before[0]) / 1000
        if (
            after[0] > trail[-1][0] - _PACE_MS
            and step_m > _LEAST_MPS * step_s
            and step_s * 1000 <= _SELDOM_MS
        ):
            metres, seconds = metres + step_m, seconds + step_s
    return round(away_m * seconds / metres * 1000 + _LAST_KILOMETRE_MS * min(away_m / 1000, 1.0))


class Forecasting(Timed):
    def __init__(self, context: Context, writer: RuleWriter, agenda: Expectations) -> None:
        self._context, self._writer, self._agenda = context, writer, agenda

    def take(self, fix: Fix, before: Fix | None) -> None:
        """Takes a fix that was believed."""
        schedule = self._context.device.schedule
        if not schedule.has_appointments or (before and before.person_id != fix.person_id):
            schedule.trail = []
        elif not (
            self._context.device.track.leap
            or (schedule.trail and fix.ts - schedule.trail[-1][0] < _TRAIL_STEP_MS)
        ):
            schedule.trail = [
                *[one for one in schedule.trail if one[0] > fix.ts - _TRAIL_MS],
                (fix.ts, fix.lat, fix.lon),
            ]

    def review(self, entered: list[Issued], is_over: bool) -> None:
        """Follows a change in the visits."""
        context, schedule = self._context, self._context.device.schedule
        if is_over:
            for appointment_id, key in schedule.forecasting:
                self._send(
                    key, Progress(self._writer.sent_at(), self._writer.next_order(), appointment_id, "ended")
                )
            schedule.forecasting, schedule.trail = [], []
        if schedule.has_appointments:
            schedule.forecast_at = min(schedule.forecast_at, context.device.waiting.now)
            for entry in entered:
                self._send_approach(entry)

    def deadline(self, limit: int, settings: Settings) -> int:
        schedule = self._context.device.schedule
        return schedule.forecast_at if schedule.due < NEVER or schedule.forecasting else NEVER

    def expire(self, due: int, settings: Settings) -> None:
        context, schedule = self._context, self._context.device.schedule
        now, ending, next_at = context.device.waiting.now, set(schedule.forecasting), NEVER
        windows = self._agenda.appointments()
        schedule.forecasting, schedule.has_appointments = [], len(windows) > 0
        for window in windows:
            if now < window.opens_at - AROUND_MS:
                next_at = min(next_at, window.opens_at - AROUND_MS)
            elif now < window.due_at + AROUND_MS and window.appointment_id:
                key = window.fence_key or self._agenda.key_of(window, now)
                wait_ms = self._forecast(window, key, ending, settings) if key else _SELDOM_MS
                next_at = min(next_at, min(now + wait_ms, window.due_at + AROUND_MS))
        for appointment_id, key in sorted(ending.difference(schedule.forecasting)):
            voice = self._writer.voice(
                context.catalog.drawn_at(key, now).fence, now, context.custody.shown_at(now)
            )
            self._send(
                key,
                Progress(self._writer.sent_at(), self._writer.next_order(), appointment_id, "ended", voice),
            )
        schedule.forecast_at = next_at

    def _forecast(self, window: Window, key: str, ending: set[tuple[str, str]], settings: Settings) -> int:
        """Sends the progress towards one appointment. Returns how long to wait before sending it again."""
        context, writer, track = self._context, self._writer, self._context.device.track
        now, last, named = context.device.waiting.now, track.last, (window.appointment_id or "", key)
        version, person_id = context.catalog.drawn_at(key, now), context.custody.shown_at(now)
        arrived_at = self._agenda.arrival_for(window)
        if arrived_at < NEVER and named not in ending:
            return NEVER - now
        if arrived_at < NEVER:
            ending.remove(named)
            voice = writer.voice(version.fence, now, person_id)
            self._send(
                key,
                Progress(
                    writer.sent_at(),
                    writer.next_order(),
                    named[0],
                    "arrived",
                    voice,
                    window.due_at,
                    window.metadata,
                    arrived_at,
                ),
            )
            return NEVER - now
        # Do not forecast from the previous holder's fix, which would show the new holder how far away they were.
        if last is None or last.person_id != person_id:
            return _EVERY_MS
        context.device.schedule.forecasting.append(named)
        if track.leap and track.leap.kind != "onwards":
            last = track.leap.origin if now - last.ts < _SELDOM_MS else last
        trail, warn_s = context.device.schedule.trail, version.fence.terms.warn_s
        own_ms, is_stopped = (
            left_ms(max(-version.shape.depth(last.lat, last.lon), 0.0), trail),
            track.journey.stop is not None,
        )
        came = trail[max(len(trail) - 3, 0)] if trail else (last.ts, last.lat, last.lon)
        progress = Progress(
            writer.sent_at(),
            writer.next_order(),
            named[0],
            "expected",
            writer.voice(version.fence, now, person_id),
            window.due_at,
            window.metadata,
            last.ts,
            (last.lat, last.lon),
            (came[1], came[2]),
            own_ms,
            max(now - last.ts - (0 if is_stopped else motion.silence_ms(track, settings)), 0),
            is_stopped,
            None if warn_s is None else round(warn_s * 1000),
        )
        self._send(key, progress)
        return min(max(own_ms // 30, _EVERY_MS), _SELDOM_MS)

    def _send_approach(self, entry: Issued) -> None:
        """Sends SITE the route by which the device arrived, for later forecasts.

        Routes to private places are not sent.
        """
        crossing, key = entry.finding.crossing, entry.finding.fence_id
        version: Version = self._context.catalog.drawn_at(key, crossing.ts)
        if version.fence.owner or crossing.cause not in ("crossing", "pass_through") or crossing.silence:
            return
        way = [(0, crossing.lat, crossing.lon)]
        for ts, lat, lon in reversed(self._context.device.schedule.trail):
            if ts < crossing.ts:
                if crossing.ts - ts - way[-1][0] > _SELDOM_MS or version.shape.depth(lat, lon) > 0:
                    break
                way.append((crossing.ts - ts, lat, lon))
        if len(way) > 2:
            self._send(key, Approach(self._writer.sent_at(), self._writer.next_order(), way[::-1]))

    def _send(self, key: str, item: Progress | Approach) -> None:
        self._context.out.append(Addressed("site", key, item))

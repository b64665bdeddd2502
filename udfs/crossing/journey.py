"""Finds a device's stops and the distance between them, from the same rests and legs that are used for visits."""

from state_schemas.crossing import Rest, Track
from state_schemas.fixes import Fix
from state_schemas.journey import Journey, Mark
from state_schemas.record import replace
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.crossing import motion
from udfs.crossing.path import Leg
from udfs.fences.catalog import Catalog
from udfs.geometry.earth import distance_m

_STOP_M = 100.0
"""A shunt across a yard, or a fix that wanders, does not end a stop."""
_STOP_SIGMAS = 4


def fences_of(track: Track) -> list[str]:
    """The keys of the fences that the device is in. A pending crossing that has votes is counted as complete."""
    return sorted([key for key, pair in track.pairs.items() if pair.inside != (pair.votes != 0)])


def leaves_stop(track: Track, fix: Fix, sigma_m: float) -> bool:
    stop = track.journey.stop
    assert stop
    away_m = distance_m(stop.lat, stop.lon, fix.lat, fix.lon)
    return away_m > _STOP_M and away_m > _STOP_SIGMAS * max(sigma_m, track.scatter_m)


def odometer_at(journey: Journey, lat: float, lon: float) -> float:
    """The odometer reading at a point that the device has just passed."""
    return journey.odometer_m - distance_m(journey.lat, journey.lon, lat, lon)


def arrive(journey: Journey, fix: Fix, leg: Leg | None) -> None:
    """Advances the odometer to a fix that begins a new rest outside any stop.

    Only such fixes add distance, so the jitter of a parked device adds none.
    """
    if leg and journey.came_at < NEVER:
        journey.odometer_m += distance_m(journey.lat, journey.lon, fix.lat, fix.lon) + leg.bend_m()
        journey.came_at = leg.arrives_at
        journey.sure_from = fix.ts if _is_guess(leg) and leg.arrives_at < fix.ts else BEGINNING_OF_TIME
    else:
        journey.came_at = fix.ts
    journey.lat, journey.lon = fix.lat, fix.lon


def begin_stop(track: Track, here: Rest, person_id: str | None, out: list[Mark]) -> None:
    journey = track.journey
    trip_m = None if journey.left_stop_m is None else float(round(journey.odometer_m - journey.left_stop_m))
    journey.stop_fences, journey.lat, journey.lon = fences_of(track), here.lat, here.lon
    at = journey.came_at
    journey.stop = Mark(
        "stop_began", at, at, here.lat, here.lon, person_id, fences_of(track), trip_m, journey.sure_from
    )
    out.append(journey.stop)


def end_stop(
    journey: Journey, left_at: int, sure_until: int, settings: Settings, odometer_m: float, out: list[Mark]
) -> None:
    """Ends the current stop at `left_at`.

    A stop that was announced while the device was silent may turn out to have been shorter than assumed. Its long-stop
    mark is then withdrawn, and so is the stop itself if it lasted less than `stop_s`.
    """
    stop, long_stop = journey.stop, journey.long_stop
    assert stop
    if long_stop and long_stop.ts > left_at:
        out.append(replace(long_stop, undo=True))
    if left_at - stop.since < settings.stop_s * 1000:
        out.append(replace(stop, undo=True))
    else:
        out.append(
            replace(
                stop, kind="stop_ended", ts=left_at, fence_keys=journey.stop_fences, sure_until=sure_until
            )
        )
        journey.left_stop_m = odometer_m
    journey.stop, journey.long_stop, journey.is_long, journey.stop_fences = None, None, False, []


def sure_until(leg: Leg) -> int:
    return leg.start.ts if _is_guess(leg) and leg.sets_off_at > leg.start.ts else NEVER


def _is_guess(leg: Leg) -> bool:
    return leg.silence is not None and leg.silence.doubtful


def stop_deadline(track: Track, catalog: Catalog, settings: Settings) -> int:
    """When the current rest becomes a stop, or the current stop becomes a long one, if no fix arrives first.

    A device that goes silent while at rest is assumed to be still there.
    """
    journey, last = track.journey, track.last
    if last is None or journey.is_long or journey.came_at == NEVER:
        return NEVER
    if journey.stop:
        listing = catalog.listing_at(last.ts)
        longest_s = (listing.max_stop_s if listing else None) or settings.max_stop_s
        return NEVER if longest_s is None else journey.stop.since + round(longest_s * 1000)
    if track.rest is None or motion.is_travelling(track):
        return NEVER
    return max(journey.came_at + round(settings.stop_s * 1000), last.ts + motion.silence_ms(track, settings))


def meet_stop_deadline(track: Track, due: int, out: list[Mark]) -> None:
    journey, stop = track.journey, track.journey.stop
    if stop is None:
        assert track.rest and track.last
        begin_stop(track, track.rest, track.last.person_id, out)
        return
    journey.is_long = True
    if not (journey.stop_fences or fences_of(track)):
        journey.long_stop = Mark("device_stopped", due, stop.since, stop.lat, stop.lon, stop.person_id)
        out.append(journey.long_stop)

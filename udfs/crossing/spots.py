"""The few places that a device remembers: where it has stopped, and where it was falsely placed."""

from state_schemas.crossing import Rest, Spot, Track
from state_schemas.fixes import Fix
from udfs.crossing.rest import LEAST_REACH_M
from udfs.geometry.earth import distance_m

_MOST_SPOTS = 8
SAME_SPOT_M = 2 * LEAST_REACH_M


def at(track: Track, fix: Fix) -> Spot | None:
    for spot in reversed(track.spots):
        if distance_m(spot.lat, spot.lon, fix.lat, fix.lon) <= SAME_SPOT_M:
            return spot
    return None


def is_usual(track: Track, fix: Fix) -> bool:
    spot = at(track, fix)
    return spot is not None and spot.false_ms is None


def remember_stop(track: Track, here: Rest, last: Fix) -> None:
    """Remembers a stop by the exact coordinates that a location cache would later repeat.

    Those are the coordinates that were repeated for longest during the stop, or else those of its last fix.
    """
    kept, longest_ms = last, 0
    for one in here.witnesses:
        if one.until - one.ts > longest_ms:
            kept, longest_ms = Fix(one.ts, one.lat, one.lon), one.until - one.ts
    remember(track, kept, None)


def remember(track: Track, fix: Fix, false_ms: int | None) -> None:
    """Remembers a spot. It replaces any entry for the same spot, or the oldest entry if the list is full."""
    known = at(track, fix)
    others = [spot for spot in track.spots if spot is not known]
    track.spots = [*others[1 - _MOST_SPOTS :], Spot(fix.lat, fix.lon, false_ms)]

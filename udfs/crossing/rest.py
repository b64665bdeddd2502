"""Where a device rests, and what the fixes of that rest show when taken together.

A rest is a run of fixes around one spot. A moving device has rests too, but leaves each one almost at once. A rest
keeps a few sample fixes, called witnesses. They are spread over its whole duration, because GPS error drifts slowly and
consecutive fixes add little information.
"""

from collections.abc import Callable
from math import sqrt

from state_schemas.crossing import Rest, Witness
from state_schemas.fixes import Fix
from udfs.geometry.earth import distance_m, moved, offset_m

REST_MS = 180_000
"""A device that stays this long has stopped, and is not waiting at a light."""

LONG_REST_MS = 1_800_000
"""After a rest has lasted this long, it is judged on the witnesses that it has, without waiting for more."""

LEAST_REACH_M = 30.0
_REACH_SIGMAS = 2.8
_REACH_SCATTERS = 3.5
_MOST_WITNESSES = 12
_LEAST_SPACING_MS = 5000
_AGREEING_SHARE = 0.8
_LONE_WITNESS_SIGMAS = 3
_LEAST_MARGIN_M = 2
_DISSENT_SIGMAS = 0.75
_WAY_IN_MS_PER_M = 2000
"""Allows for a walk in at 0.5 m/s. Fixes from that walk, before the line was crossed, do not count against the rest."""
_PASSING_MS = 20_000

Beyond = Callable[[float, float], float]
"""How far a position is on the far side of a line."""


def begin(fix: Fix, sigma_m: float, before: Fix | None) -> Rest:
    return Rest(
        fix.ts,
        before.ts if before else None,
        fix.lat,
        fix.lon,
        sigma_m,
        max(_REACH_SIGMAS * sigma_m, LEAST_REACH_M),
        _LEAST_SPACING_MS,
        [Witness(fix.ts, fix.ts, fix.lat, fix.lon, sigma_m)],
    )


def holds(rest: Rest, fix: Fix, sigma_m: float) -> bool:
    """Whether the fix belongs to this rest. A fix that is less accurate than the others may lie further out."""
    excess_m = distance_m(rest.lat, rest.lon, fix.lat, fix.lon) - rest.reach_m
    return excess_m <= 0 or excess_m <= 2 * (sigma_m - rest.sigma_m)


def join(rest: Rest, fix: Fix, sigma_m: float) -> None:
    witnesses = rest.witnesses
    if fix.ts - witnesses[-1].ts < rest.spacing_ms:
        return
    for witness in witnesses:
        if witness.lat == fix.lat and witness.lon == fix.lon:
            witness.until = fix.ts
            return
    witnesses.append(Witness(fix.ts, fix.ts, fix.lat, fix.lon, sigma_m))
    if len(witnesses) > _MOST_WITNESSES:
        rest.witnesses = witnesses = witnesses[::2]
        rest.spacing_ms = (fix.ts - rest.since) // _MOST_WITNESSES
    if len(witnesses) > 3:
        # Leave out the first witness, which may be from before the device stopped.
        witnesses = witnesses[1:]
    count, east_m, north_m, sigmas_m = len(witnesses), 0.0, 0.0, 0.0
    places = [offset_m(rest.lat, rest.lon, one.lat, one.lon) for one in witnesses]
    for number, place in enumerate(places):
        east_m, north_m, sigmas_m = (
            east_m + place[0],
            north_m + place[1],
            sigmas_m + witnesses[number].sigma_m,
        )
    east_m, north_m, rest.sigma_m = east_m / count, north_m / count, sigmas_m / count
    rest.lat, rest.lon = moved(rest.lat, rest.lon, east_m, north_m)
    reach_m = _REACH_SIGMAS * rest.sigma_m
    if count > 3:
        # Indoors, fixes scatter far less than they claim.
        spread_m2 = 0.0
        for place in places:
            spread_m2 += (place[0] - east_m) * (place[0] - east_m) + (place[1] - north_m) * (
                place[1] - north_m
            )
        reach_m = _REACH_SCATTERS * sqrt(spread_m2 / count)
        reach_m = min(reach_m, _REACH_SIGMAS * max(rest.sigma_m, LEAST_REACH_M / 2))
    rest.reach_m = max(reach_m, LEAST_REACH_M)


def backing(rest: Rest, latest: Fix, crossed_at: int, beyond_m: Beyond, least_sigma_m: float) -> float:
    """How firmly the rest lies on the far side of a line: 0 if its fixes straddle the line, and 1 or more if it is
    certain."""
    way_in_until = min(crossed_at, rest.since + round(rest.reach_m * _WAY_IN_MS_PER_M))
    witnesses = _witnesses_since(rest, latest, way_in_until)
    count, depths = len(witnesses), [beyond_m(one.lat, one.lon) for one in witnesses]
    if sum(depth > 0 for depth in depths) < _AGREEING_SHARE * count:
        return 0
    weights = [max(one.sigma_m, least_sigma_m) ** -2 for one in witnesses]
    mean_m = _mean(depths, weights)
    scatter_m = sqrt(_mean([(depth - mean_m) ** 2 for depth in depths], weights))
    # A small sample can understate the scatter by chance, so subtract more when there are few witnesses.
    margin_m = mean_m - scatter_m * (1 + 4 / count)
    # The more witnesses agree, the less their claimed inaccuracy matters, so the score grows with their number.
    sigmas = max(margin_m, 0) * count * sqrt(sum(weights)) if mean_m >= _LEAST_MARGIN_M else 0
    if latest.ts - rest.since < REST_MS and min(depths) > 0:
        # The device may still have been walking in, so that the spread is movement and not noise. Let the latest fix
        # count alone if that gives a higher score.
        last_m = beyond_m(latest.lat, latest.lon)
        sigmas = max(sigmas, last_m * sqrt(weights[-1]) if last_m >= _LEAST_MARGIN_M else 0)
    return sigmas / _LONE_WITNESS_SIGMAS


def leans(rest: Rest, latest: Fix, beyond_m: Beyond) -> bool:
    """Whether the rest is on the far side on average, and no witness after the first one there is clearly
    back again."""
    witnesses = _witnesses_since(rest, latest, rest.since)
    depths = [beyond_m(one.lat, one.lon) for one in witnesses]
    way_in = next((n for n, depth in enumerate(depths) if depth > 0), len(depths))
    depths, sigmas = depths[way_in:], [one.sigma_m for one in witnesses[way_in:]]
    return (
        len(depths) > 1
        and all(depth > -_DISSENT_SIGMAS * sigma_m for depth, sigma_m in zip(depths, sigmas, strict=True))
        and _mean(depths, [sigma_m**-2 for sigma_m in sigmas]) >= _LEAST_MARGIN_M
    )


def _mean(values: list[float], weights: list[float]) -> float:
    total = weight = 0.0
    for number, value in enumerate(values):
        total, weight = total + value * weights[number], weight + weights[number]
    return total / weight


def _witnesses_since(rest: Rest, latest: Fix, since: int) -> list[Witness]:
    """The witnesses from `since` on.

    If there are none, or the device is only passing, the latest fix is used instead.
    """
    witnesses = [one for one in rest.witnesses if one.until >= since]
    if witnesses and latest.ts - rest.since >= _PASSING_MS:
        return witnesses
    return [Witness(latest.ts, latest.ts, latest.lat, latest.lon, rest.sigma_m)]

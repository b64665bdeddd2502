"""Where a device waited, when the time between two fixes is more than their distance needs.

A truck's tracker dies with the ignition, up to one interval after its last fix, and wakes where it is parked. A phone
reports until it has arrived, and wakes some way down the road. So no one rule serves. Each sign has a weight, and their
sum is the log of the odds that the device waited where it was next seen, and not where it was last seen.
"""

from collections.abc import Callable
from math import exp, sqrt

from state_schemas.crossing import Silence, Spent, Track
from state_schemas.settings import Settings
from udfs.crossing import motion, spots
from udfs.crossing.path import HALT_MS, LONGEST_INTERVAL_MS, ROAD_MPS, STILL_MPS, WALK_MPS, Leg
from udfs.crossing.rest import LEAST_REACH_M

# benchmarks/accuracy.py shows what each of these earns on real trucks, couriers, buses and phones.
AT_FIRST = 1.0
"""The initial bias: with no other evidence, assume that the device waited where it was last seen."""
LAST_MOTION = 1.25
NEXT_MOTION = 2.0
OUT_OF_REACH = 3.5
FENCED = 1.5
USUAL_PLACE = 1.0
HABIT = 1.0
SURE = 2.0
"""Log odds closer to zero than this make the result a guess. The value is odds of about seven to one."""

_WALKED_M = 1000
"""Up to this distance, assume walking pace. For longer legs, assume a faster pace, up to that of a main road."""
_DRIVING_MPS = 6
_DOWN_THE_ROAD_M = 5000
"""A tracker that wakes late reports within this distance. On a longer leg, the device may have stopped anywhere."""
_HABIT_RATE = 0.25

Sign = tuple[float, str]
Fenced = Callable[[Leg], int]
"""1 if only the leg's end is at a fenced place, -1 if only its start is, and otherwise 0."""


def place(leg: Leg, track: Track, settings: Settings, fenced: Fenced) -> None:
    """Records on the leg where its spare time was spent. Call it before `motion.follow`."""
    start, moving = leg.start, motion.is_travelling(track)
    needed_ms = _needed_ms(leg, track.pace_mps, moving)
    is_silence = leg.duration_ms > min(motion.silence_ms(track, settings), LONGEST_INTERVAL_MS)
    # Roads wind, so a device that was under way may need three times what the straight line does.
    if leg.duration_ms <= (3 if moving else 1.5) * needed_ms + HALT_MS:
        if is_silence:
            leg.silence = Silence("on_the_way", leg.duration_ms > LONGEST_INTERVAL_MS, "needed_the_time")
        return
    spare_ms = leg.duration_ms - needed_ms
    if leg.length_m <= LEAST_REACH_M:
        leg.wait(spare_ms, 0)
        leg.silence = Silence("last_seen", False, "same_place") if is_silence else None
        return
    signs = _signs(leg, track, moving, fenced(leg))
    odds = sum([weight for weight, _ in signs]) - AT_FIRST
    if not is_silence:
        # Within an ordinary interval the error is small either way, and least if the time is shared by the odds.
        at_start_ms = round(spare_ms / (1 + exp(odds + HABIT * track.habit)))
        leg.wait(at_start_ms, spare_ms - at_start_ms)
        return
    own_odds, is_far = odds, leg.length_m > _DOWN_THE_ROAD_M
    signs.append((HABIT * track.habit, "habit"))
    odds += HABIT * track.habit
    spent: Spent = "next_seen" if odds > 0 else "last_seen"
    reasons = [name for weight, name in sorted(signs, key=_weightiest) if weight * odds > 0]
    if is_far and odds <= 0 and (start.speed_mps or 0) > _DRIVING_MPS:
        spent, reasons, leg.halfway_ms = "on_the_way", ["was_driving"], spare_ms
    else:
        leg.wait(spare_ms if odds <= 0 else 0, spare_ms if odds > 0 else 0)
    leg.silence = Silence(spent, is_far or abs(odds) < SURE, " ".join(reasons))
    if not is_far and abs(own_odds) >= SURE:
        track.habit += ((1 if own_odds > 0 else -1) - track.habit) * _HABIT_RATE


def _needed_ms(leg: Leg, pace_mps: float, moving: bool) -> int:
    suited_mps = min(WALK_MPS * max(leg.length_m / _WALKED_M, 1) ** 0.6, ROAD_MPS)
    if not moving:
        # The device had stopped, and may have changed its means of transport, so its earlier pace counts only in part.
        pace_mps = sqrt(pace_mps * suited_mps)
    return round(
        leg.length_m / max(pace_mps, leg.start.speed_mps or 0, leg.end.speed_mps or 0, suited_mps) * 1000
    )


def _signs(leg: Leg, track: Track, moving: bool, fenced: int) -> list[Sign]:
    signs: list[Sign] = [(LAST_MOTION, "was_travelling") if moving else (-LAST_MOTION, "was_stopped")]
    if (leg.start.speed_mps or 0) > _DRIVING_MPS:
        signs.append((LAST_MOTION, "was_driving"))
    if (next_mps := leg.end.speed_mps) is not None:
        if next_mps > _DRIVING_MPS:
            signs.append((-NEXT_MOTION, "woke_travelling"))
        elif next_mps < STILL_MPS and track.tells_speed:
            signs.append((NEXT_MOTION, "woke_stopped"))
    # A moving device reports at its usual interval. If the next fix is further away than it could go in one interval,
    # it probably waited at the start and woke late.
    reach_mps = 1.5 * max(track.pace_mps, leg.start.speed_mps or 0, WALK_MPS)
    reaches = leg.length_m / (reach_mps * motion.usual_interval_ms(track) / 1000 + LEAST_REACH_M)
    if reaches > 1:
        signs.append((-OUT_OF_REACH * min(reaches - 1, 1), "out_of_reach"))
    signs.append((FENCED * fenced, "fenced"))
    usual = int(spots.is_usual(track, leg.end)) - int(spots.is_usual(track, leg.start))
    signs.append((USUAL_PLACE * usual, "usual_place"))
    return signs


def _weightiest(sign: Sign) -> float:
    return -abs(sign[0])

"""How widely a device's fixes fall around the place where it stands, whatever accuracy they claim.

Three in four steps between scattered fixes turn back on the step before, and few steps of a journey do. So once most of
the last eight have turned back, their lengths are taken as the device's own error.
"""

from state_schemas.crossing import Track
from udfs.crossing.path import LONGEST_INTERVAL_MS, STILL_MPS
from udfs.geometry.earth import hypot

TURNS = 6
TURNS_AT_A_STANDSTILL = 4
"""Fewer reversals than `TURNS` are enough if the device also reports that it is not moving."""
_RATE = 0.2


def note(
    track: Track,
    velocity_before: tuple[float, float],
    before_ms: int,
    step: tuple[float, float],
    step_ms: int,
) -> None:
    """Takes the step to the track's last fix, in metres east and north, and the motion of the step before it."""
    last = track.last
    assert last
    turned_back = (
        velocity_before[0] * step[0] + velocity_before[1] * step[1] < 0
        and (last.speed_mps or 0) < STILL_MPS
        and max(before_ms, step_ms) <= LONGEST_INTERVAL_MS
    )
    turns = track.turns = (track.turns << 1 | int(turned_back)) & 0xFF
    if not turns & 0b111:
        # None of the last three steps turned back, so the device is travelling. Let the scatter decay, because
        # reception may be better at the next place.
        track.scatter_m = track.scatter_m / 2 if turns else 0.0
    elif turned_back and _count(turns) >= (
        TURNS_AT_A_STANDSTILL if track.tells_speed and last.speed_mps is not None else TURNS
    ):
        east_m, north_m = velocity_before[0] * before_ms / 1000, velocity_before[1] * before_ms / 1000
        # Use the shortest side of the triangle of the last three fixes. A wild fix or a short errand makes two long
        # sides but returns to its start, and must not count as scatter.
        net_m = hypot(east_m + step[0], north_m + step[1])
        shown_m = min(min(hypot(east_m, north_m), hypot(step[0], step[1])), net_m)
        track.scatter_m += (shown_m - track.scatter_m) * _RATE


def _count(bits: int) -> int:
    """Compiled, this is quicker than `int.bit_count`."""
    count = 0
    while bits:
        bits, count = bits & (bits - 1), count + 1
    return count

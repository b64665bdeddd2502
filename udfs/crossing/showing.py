"""Shows one fix, and the path to it, to the fences that it concerns."""

from collections.abc import Iterator
from math import inf

from state_schemas.fixes import Fix
from state_schemas.outputs import Cause
from state_schemas.times import BEGINNING_OF_TIME
from udfs.crossing.pair import Machine
from udfs.crossing.path import Leg
from udfs.crossing.reading import Reading


class Way:
    """How a device came to a fix."""

    def __init__(
        self, leg: Leg | None, past_vague: Leg | None, inferred: bool, rested_since: int, moves_on: bool
    ) -> None:
        self.leg = leg
        self.past_vague = past_vague
        """The leg from the last accurate fix, if vague fixes have come since."""
        self.inferred = inferred
        """Whether visits may be inferred on the leg."""
        self.rested_since, self.moves_on = rested_since, moves_on
        """When the device's previous rest began, and whether this fix ends that rest."""


def show(fix: Fix, way: Way, readings: list[tuple[Machine, Reading, int]]) -> None:
    """Runs each fence's machine along the path to the fix, and then has the fix vote.

    Each item of `readings` ends with the time at which its fence was last reshaped. Fences that the device is inside go
    first, so that exits precede enters.
    """
    paths: list[Iterator[float]] = []
    causes: dict[Machine, Cause] = {}
    readings = _inside_first(readings)
    for machine, reading, reshaped_at in readings:
        leg, inferred, causes[machine] = _start(machine, fix, way, reshaped_at)
        if leg:
            if way.moves_on:
                machine.set_off(leg, way.rested_since)
            paths.append(
                machine.travel(leg, reading.depth_m, min(reshaped_at, fix.ts), inferred, way.rested_since)
            )
    reached = [next(path, inf) for path in paths]
    while paths and (hindmost := min(reached)) < inf:
        place = reached.index(hindmost)
        reached[place] = next(paths[place], inf)
    for machine, reading, _ in _inside_first(readings):
        machine.vote(fix, reading, causes[machine])


def _inside_first(readings: list[tuple[Machine, Reading, int]]) -> list[tuple[Machine, Reading, int]]:
    if len(readings) == 1:
        return readings
    return [one for one in readings if one[0].pair.inside] + [
        one for one in readings if not one[0].pair.inside
    ]


def _start(machine: Machine, fix: Fix, way: Way, reshaped_at: int) -> tuple[Leg | None, bool, Cause]:
    """The leg to follow for this fence, whether visits may be inferred on it, and the cause to give a crossing.

    The leg starts at the last fix that was accurate enough for this fence.
    """
    leg, inferred = way.leg, way.inferred
    if leg is None or leg.start.group != fix.group:
        return None, False, "initial"
    if leg.start.person_id != fix.person_id and machine.version.is_personal:
        return None, False, "initial"
    if (start := machine.read_anew(leg.start)) is None:
        leg, inferred = way.past_vague, False
        start = machine.read_anew(leg.start) if leg else None
    if leg and (start or machine.pair.since > BEGINNING_OF_TIME):
        return leg, inferred, "fence_changed" if reshaped_at > leg.start.ts else "crossing"
    return leg, inferred, "initial"

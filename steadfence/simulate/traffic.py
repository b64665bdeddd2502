"""Where every vehicle really is, a second at a time.

A vehicle drives legs. A leg is the straight part of a block and then the way over the next junction:
straight on, or a quarter circle. Stops are planned a leg ahead, which leaves room to brake.
"""

import numpy as np

from steadfence.simulate.scenario import Flags, Floats, Ints, Points, Scenario
from steadfence.simulate.town import BLOCK_M, NO_FENCE, Town

CRUISE_MPS = (8.0, 16.0)
CORNER_MPS = 4.5
CORNER_RADIUS_M = 10.0
ACCELERATION_MPS2 = 1.5
BRAKING_MPS2 = 2.0
EDGE_M = 4.0
"""A stop at an edge is at most this far from the line, on either side."""
TRIP_M = (2500, 5000)
"""A vehicle that makes long stays drives this far between two, and then on to the next site."""
STAY_SPREAD = (0.5, 1.5)

_STRAIGHT_M = BLOCK_M - 2 * CORNER_RADIUS_M
_TURNS = np.array([1, 1j, -1j])
_TURN_WEIGHTS = np.array([0.6, 0.2, 0.2])
_INSIDE_P, _INSIDE_S = 0.3, (30, 180)
_EDGE_P, _EDGE_S = 0.25, (20, 120)
_LIGHT_P, _LIGHT_S = 0.1, (5, 30)


class Traffic:
    def __init__(self, town: Town, parked: Flags, scenario: Scenario) -> None:
        rng, count = scenario.rng("traffic"), len(parked)
        self._town, self._rng = town, rng
        self._stay_s, self._stays_rng = scenario.stay_s, scenario.rng("stays")
        self._trip_left_m = self._stays_rng.uniform(0, TRIP_M[1], count)
        self._stops_at_site = parked.copy()
        self.visiting_s: Ints = parked.astype(int)
        """How long each vehicle has stood at a site."""
        self._direction: Points = rng.choice([1, 1j, -1, -1j], count)
        self._junction: Points = rng.integers(0, town.blocks + 1, (count, 2)) @ np.array([1, 1j])
        self._direction[~town.holds(self._junction + self._direction)] *= -1
        self._along_m = rng.uniform(0, _STRAIGHT_M, count)
        self._cruise_mps = rng.uniform(*CRUISE_MPS, count)
        self._turn: Points = np.ones(count, complex)
        self._stop_in_m = np.full(count, np.inf)
        self._wait_s = np.zeros(count)

        fences = rng.integers(0, len(town.fence_ids), parked.sum())
        self._junction[parked], self._direction[parked] = town.junction[fences], town.street[fences]
        self._along_m[parked] = self._at_edge_m(fences)
        self._stop_in_m[parked], self._wait_s[parked] = 0, np.inf

        self._plan(np.arange(count))
        self._speed_mps = self._limit_mps(self._cruise_mps)

    def step(self) -> None:
        speed = np.minimum(self._speed_mps + ACCELERATION_MPS2, self._limit_mps(self._speed_mps))
        advance_m = np.where(speed > 0, (self._speed_mps + speed) / 2, self._stop_in_m)
        advance_m = np.minimum(advance_m, self._stop_in_m)
        self._speed_mps = speed
        self._along_m += advance_m
        self._stop_in_m -= advance_m
        self._trip_left_m -= advance_m
        stopped = speed == 0
        self._wait_s -= stopped
        self._stop_in_m[stopped & (self._wait_s <= 0)] = np.inf
        self.visiting_s = (self.visiting_s + 1) * (stopped & self._stops_at_site)

        leg_m = _leg_m(self._turn)
        onward = np.flatnonzero(self._along_m >= leg_m)
        if len(onward):
            self._along_m[onward] -= leg_m[onward]
            self._junction[onward] += self._direction[onward]
            self._direction[onward] *= self._turn[onward]
            self._plan(onward)

    def motion(self) -> tuple[Points, Points]:
        """Each vehicle's place and velocity."""
        side = self._turn.imag
        curved_m = np.maximum(self._along_m - _STRAIGHT_M, 0) * np.abs(side)
        swing = np.exp(1j * side * curved_m / CORNER_RADIUS_M)
        ahead = CORNER_RADIUS_M + self._along_m - curved_m + 1j * side * CORNER_RADIUS_M * (1 - swing)
        return self._junction * BLOCK_M + self._direction * ahead, self._direction * swing * self._speed_mps

    def inside(self) -> Ints:
        """The fence that holds each vehicle, or NO_FENCE."""
        fences = self._town.fence_on(self._junction, self._direction)
        within = np.abs(self._along_m - _STRAIGHT_M / 2) < self._town.half_chord_m[fences]
        return np.where(within, fences, NO_FENCE)

    def _limit_mps(self, speed_mps: Floats) -> Floats:
        to_corner_m = np.where(self._turn == 1, np.inf, _STRAIGHT_M - self._along_m)
        for_corner = _braking_to(CORNER_MPS, to_corner_m, speed_mps)
        for_stop = _braking_to(0, self._stop_in_m, speed_mps)
        limit: Floats = np.minimum(self._cruise_mps, np.minimum(for_corner, for_stop))
        return limit

    def _plan(self, vehicles: Ints) -> None:
        """Choose the turn that ends this leg and, unless one is pending, a stop on the next."""
        rng, town = self._rng, self._town
        junction, direction = self._junction[vehicles] + self._direction[vehicles], self._direction[vehicles]
        possible = town.holds(junction[:, None] + direction[:, None] * _TURNS)
        weights = (possible * _TURN_WEIGHTS).cumsum(axis=1)
        drawn = rng.random(len(vehicles)) * weights[:, -1]
        turn = self._turn[vehicles] = _TURNS[(weights > drawn[:, None]).argmax(axis=1)]

        free = np.isinf(self._stop_in_m[vehicles])
        vehicles, fences = vehicles[free], town.fence_on(junction, direction * turn)[free]
        luck, fenced = rng.random(len(vehicles)), fences != NO_FENCE
        at_site = fenced & (self._trip_left_m[vehicles] <= 0 if self._stay_s else luck < _INSIDE_P)
        kinds = [at_site, fenced & (luck >= _INSIDE_P) & (luck < _INSIDE_P + _EDGE_P), luck > 1 - _LIGHT_P]
        inside_m = _STRAIGHT_M / 2 + rng.uniform(-0.3, 0.3, len(vehicles)) * town.half_chord_m[fences]
        stop_at_m = np.select(kinds, [inside_m, self._at_edge_m(fences), _STRAIGHT_M], np.inf)
        self._stop_in_m[vehicles] = _leg_m(turn[free]) - self._along_m[vehicles] + stop_at_m
        waits_s = [rng.uniform(*span, len(vehicles)) for span in (_INSIDE_S, _EDGE_S, _LIGHT_S)]
        self._wait_s[vehicles] = np.select(kinds, waits_s)
        self._stops_at_site[vehicles] = at_site
        if self._stay_s:
            staying = vehicles[at_site]
            self._wait_s[staying] = self._stay_s * self._stays_rng.uniform(*STAY_SPREAD, len(staying))
            self._trip_left_m[staying] = self._stop_in_m[staying] + self._stays_rng.uniform(
                *TRIP_M, len(staying)
            )

    def _at_edge_m(self, fences: Ints) -> Floats:
        from_middle_m = self._town.half_chord_m[fences] + self._rng.uniform(-EDGE_M, EDGE_M, len(fences))
        along_m: Floats = _STRAIGHT_M / 2 + self._rng.choice([-1, 1], len(fences)) * from_middle_m
        return along_m


def _leg_m(turn: Points) -> Floats:
    return np.where(turn == 1, BLOCK_M, _STRAIGHT_M + np.pi / 2 * CORNER_RADIUS_M)


def _braking_to(target_mps: float, distance_m: Floats, speed_mps: Floats) -> Floats:
    """The top speed, a second from now, from which braking still reaches the target in the distance left."""
    room = target_mps**2 + BRAKING_MPS2 * (2 * distance_m - speed_mps)
    root = (np.sqrt(BRAKING_MPS2**2 + 4 * np.maximum(room, 0)) - BRAKING_MPS2) / 2
    top: Floats = np.maximum(root, target_mps)
    return top

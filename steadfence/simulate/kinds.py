"""Kinds of receiver. Each turns what a steady receiver would send of a true path into what it sends itself."""

from dataclasses import dataclass

import numpy as np

from steadfence.simulate.scenario import Flags, Floats, Ints, KindName, Points

AWAKE_S = (5, 60)
WAKES_AFTER_M = (100, 2000)
REPORTS_AFTER_M = (20, 60)
WALK_IN_S = 30
WIFI_POSITIONS = 4
WIFI_SIGMA_M = 18
WIFI_CLAIM_M = (65, 150)
WIFI_HOLD_S = 300
STALE_EVERY_S = 1800
STALE_FIXES = (1, 5)
TOWER_M = (1000, 3000)

_MOST_STALE_P = 0.1


@dataclass
class Truth:
    """One second of the true paths, as columns."""

    places: Points
    velocities: Points
    visiting_s: Ints
    """How long the device has stood at a site. 0 on the road, and at lights."""


@dataclass
class Readings:
    """One second of the receivers, as columns. NaN means not reported."""

    sent: Flags
    places: Points
    velocities: Points
    accuracy_m: Floats


class Kind:
    """A steady receiver, which sends whatever is due."""

    always_claims_accuracy = False

    def __init__(self, own: Ints, interval_s: Ints, rng: np.random.Generator) -> None:
        """`own` are the devices of this kind, and `interval_s` is theirs."""
        self._own, self._interval_s, self._rng = own, interval_s, rng
        self._count = len(own)
        self._start()

    def _start(self) -> None:
        """Draws what stays the same for each device."""

    def apply(self, truth: Truth, readings: Readings) -> None:
        """Changes its own devices' readings. It is called once for each second."""


class Sleeper(Kind):
    """Sends a fix as it falls asleep at a site, and no more until it has driven some way."""

    def _start(self) -> None:
        self._awake_s = self._rng.integers(*AWAKE_S, self._count, endpoint=True)
        self._wakes_in_m = np.zeros(self._count)

    def apply(self, truth: Truth, readings: Readings) -> None:
        own = self._own
        self._wakes_in_m -= np.abs(truth.velocities[own])
        awake = self._wakes_in_m <= 0
        readings.sent[own] &= awake
        if (drowsy := awake & (truth.visiting_s[own] == self._awake_s)).any():
            readings.sent[own[drowsy]] = True
            least, most = np.log(WAKES_AFTER_M)
            self._wakes_in_m[drowsy] = np.exp(self._rng.uniform(least, most, drowsy.sum()))


class Mover(Kind):
    """Sends a fix that is due only once it is some way from where it sent the last."""

    def _start(self) -> None:
        self._after_m = self._rng.uniform(*REPORTS_AFTER_M, self._count)
        self._sent_from = np.full(self._count, np.inf, complex)

    def apply(self, truth: Truth, readings: Readings) -> None:
        own, places = self._own, truth.places[self._own]
        readings.sent[own] = sent = readings.sent[own] & (np.abs(places - self._sent_from) >= self._after_m)
        self._sent_from[sent] = places[sent]


class Indoor(Kind):
    """At a site it goes indoors, and has only a few Wi-Fi positions, each with a modest claim."""

    always_claims_accuracy = True

    def _start(self) -> None:
        self._places = np.zeros((self._count, WIFI_POSITIONS), complex)
        self._claims_m = np.zeros((self._count, WIFI_POSITIONS))
        self._chosen = np.zeros(self._count, int)

    def apply(self, truth: Truth, readings: Readings) -> None:
        own, rng, visiting_s = self._own, self._rng, truth.visiting_s[self._own]
        if (arrived := visiting_s == WALK_IN_S).any():
            shape = arrived.sum(), WIFI_POSITIONS
            errors = WIFI_SIGMA_M * (rng.standard_normal(shape) + 1j * rng.standard_normal(shape))
            self._places[arrived] = truth.places[own[arrived], None] + errors
            self._claims_m[arrived] = rng.uniform(*WIFI_CLAIM_M, shape).round()
        if len(inside := np.flatnonzero(readings.sent[own] & (visiting_s >= WALK_IN_S))):
            changing = inside[rng.random(len(inside)) < self._interval_s[inside] / WIFI_HOLD_S]
            self._chosen[changing] = rng.integers(0, WIFI_POSITIONS, len(changing))
            readings.places[own[inside]] = self._places[inside, self._chosen[inside]]
            readings.accuracy_m[own[inside]] = self._claims_m[inside, self._chosen[inside]]
            readings.velocities[own[inside]] = np.nan


class Stale(Kind):
    """Now and then it sends its cell tower's position for a few fixes, or the last from its previous site."""

    always_claims_accuracy = True

    def _start(self) -> None:
        rng, count = self._rng, self._count
        self._start_p = np.minimum(self._interval_s / STALE_EVERY_S, _MOST_STALE_P)
        self._to_tower = rng.uniform(*TOWER_M, count) * np.exp(2j * np.pi * rng.random(count))
        self._tower, self._cached, self._at_site, self._frozen = np.full((4, count), np.nan, complex)
        self._fixes_left = np.zeros(count, int)

    def apply(self, truth: Truth, readings: Readings) -> None:
        if not len(sending := np.flatnonzero(readings.sent[self._own])):
            return
        rng, devices = self._rng, self._own[sending]
        places, visiting = readings.places[devices], truth.visiting_s[devices] > 0
        new = np.isnan(self._tower[sending])
        self._tower[sending[new]] = places[new] + self._to_tower[sending[new]]
        left = sending[~visiting & ~np.isnan(self._at_site[sending])]
        self._cached[left] = self._at_site[left]

        starting = sending[
            (self._fixes_left[sending] < 0) & (rng.random(len(sending)) < self._start_p[sending])
        ]
        from_tower = np.isnan(self._cached[starting]) | (rng.random(len(starting)) < 0.5)
        self._frozen[starting] = np.where(from_tower, self._tower[starting], self._cached[starting])
        self._fixes_left[starting] = rng.integers(*STALE_FIXES, len(starting), endpoint=True)

        stale = self._fixes_left[sending] > 0
        self._fixes_left[sending] -= 1
        self._at_site[sending[visiting & ~stale]] = places[visiting & ~stale]
        readings.places[devices[stale]] = self._frozen[sending[stale]]
        readings.velocities[devices[stale]] = 0


KINDS: dict[KindName, type[Kind]] = {
    "steady": Kind,
    "sleeper": Sleeper,
    "mover": Mover,
    "indoor": Indoor,
    "stale": Stale,
}

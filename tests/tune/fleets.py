"""Small fleets for `advise`, and noise that drifts."""

from collections import defaultdict

import numpy as np

from state_schemas.crossing import Crossing, Finding
from state_schemas.settings import Settings
from steadfence.simulate import Fleet, Scenario
from steadfence.tune.advice import advise
from steadfence.tune.hindsight import Hindsight
from steadfence.tune.judging import Shapes
from steadfence.tune.setups import Setup
from steadfence.tune.trace import ScreenedFixes
from tests.story import Trip, config_of, ms
from udfs.crossing.band import sigma_of


def simulated(**options):
    """Each device's fixes, and the fences."""
    fleet, tracks = Fleet(Scenario(**options)), defaultdict(list)
    for device_id, fix in fleet.fixes():
        tracks[device_id].append(fix)
    return dict(tracks), list(fleet.town.fences())


def hindsight_of(fixes, fence):
    """With no part played by the crossing logic."""
    setup = setup_of([fence])
    shape = Shapes(setup.fences).of(setup.fences[0])
    depths_m = np.array([shape.depth(fix.lat, fix.lon) for fix in fixes])
    sigmas_m = np.array([sigma_of(fix.accuracy_m, setup.settings) for fix in fixes])
    return Hindsight(ScreenedFixes(fixes, 90), depths_m, sigmas_m, shape.inradius_m)


def findings(*times):
    """An entry, an exit, and so on."""
    crossings = [Crossing(ms(time), ms(time), ms(time), 0, 0, "crossing") for time in times]
    return [
        Finding("exit" if n % 2 else "enter", "depot", crossing, crossing.ts, "votes")
        for n, crossing in enumerate(crossings)
    ]


def drifting(x, sigma_m, trip=None, seconds=1800, every=5, seed=1, **fields):
    """Stands `x` metres east, with an error whose autocorrelation is 0.95 at one second."""
    trip, rng, kept = trip or Trip(), np.random.default_rng(seed), 0.95**every
    error = rng.normal(0, sigma_m, 2)
    for _ in range(seconds // every):
        error = kept * error + rng.normal(0, sigma_m * np.sqrt(1 - kept**2), 2)
        trip.fix(x + error[0], error[1], every, **fields)
    return trip


def setup_of(fences, settings=None):
    return Setup(settings or Settings(), config_of(fences)[1:])


def advice_on(tracks, fences, settings=None):
    if isinstance(tracks, list):
        tracks = {trip.device_id: trip.fixes for trip in tracks}
    ends_at = max(fixes[-1].ts for fixes in tracks.values())
    return advise(lambda: iter(tracks.items()), setup_of(fences, settings), ends_at)

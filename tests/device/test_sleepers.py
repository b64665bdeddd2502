"""A sleeping device costs nothing, and misses nothing."""

import random

import pytest
import shapely

from state_schemas.config import Forget, Retune
from state_schemas.crossing import Pair
from state_schemas.device import Device
from state_schemas.fixes import Fix
from state_schemas.own import Tenure
from state_schemas.settings import Settings
from state_schemas.times import NEVER
from tests.device.test_weeks import WEEKS_S, logged, world
from tests.story import DAY, HOUR, Live, Place, Trip, circle, config_of, ms
from udfs.device.sleepers import SLOT_MS, Sleepers, nap_of
from udfs.geometry.earth import boxes_around

seeded = pytest.mark.parametrize("seed", range(20))


@seeded
def test_a_sleeper_says_all_that_one_woken_at_every_watermark_does_and_as_soon(seed):
    class Restless(Live):
        def pass_time(self, horizon):
            self.track.operator.wake(self.device_id)
            super().pass_time(horizon)

    trip, fences, others = world(seed)
    story = trip, logged(fences, others), WEEKS_S + DAY
    asleep, plain = Live(*story, step_s=3 * HOUR, restore_every=7), Restless(*story, step_s=3 * HOUR)
    assert (asleep.outputs, asleep.overdue) == (plain.outputs, plain.overdue)
    assert asleep.wakes < plain.wakes


def test_edits_across_town_never_wake_a_sleeper():
    elsewhere = [circle(50, x=5000, name="yard", at=at) for at in range(HOUR, 5 * HOUR, 60)]
    log = logged([circle(), *elsewhere])
    hour, hours = (Live(Trip().park(0), log, until, step_s=20) for until in (HOUR, 5 * HOUR))
    assert hours.wakes == hour.wakes


def a_fleet(rng, place):
    fleet = {}
    for number in range(60):
        device = fleet[f"van-{number}"] = Device()
        spots = [place.lonlat(rng.uniform(-3000, 3000), rng.uniform(-3000, 3000)) for _ in range(2)]
        device.track.last, sharp = (Fix(0, lat, lon) for lon, lat in spots)
        device.track.sharp = rng.choice([None, sharp])
        device.track.pairs = {f"f{rng.randrange(40)}": Pair()}
        device.heard.born_at, device.heard.tenures = 0, [Tenure(0, rng.choice([None, "ann", "bob"]))]
    return fleet


@seeded
def test_the_index_wakes_all_whom_a_search_of_the_fleet_would(seed):
    rng = random.Random(seed)
    place = Place(*[(52, 5), (-17, 179.999), (89.99, 0), (0, 0)][seed % 4])
    fleet, sleepers, naps, spared = a_fleet(rng, place), Sleepers(), {}, 0

    def is_concerned(name, edit):
        track, heard = fleet[name].track, fleet[name].heard
        if isinstance(edit, Forget):
            return edit.id in (name, heard.tenures[-1].person_id)
        if isinstance(edit, Retune) or edit.key in track.pairs:
            return True
        spots = [box for fix in (track.last, track.sharp) if fix for box in boxes_around(fix.lat, fix.lon, 1)]
        return any(shapely.box(*spot).intersects(shapely.box(*box)) for spot in spots for box in edit.boxes)

    for now in range(0, 40 * SLOT_MS, SLOT_MS // 2):
        for name in sorted(fleet.keys() - naps.keys()):
            naps[name] = nap_of(name, fleet[name], rng.choice([NEVER, now + rng.randrange(10**6)]), now)
            sleepers.add(name, naps[name])
        spot = rng.uniform(-3000, 3000), rng.uniform(-3000, 3000)
        drawn = circle(rng.choice([30, 600, 600, 40_000]), *spot, name=f"f{rng.randrange(40)}", place=place)
        forget = Forget(*rng.choice([("device", "van-7"), ("person", "ann")]), ms(0))
        edit = rng.choice([config_of([drawn])[1]] * 8 + [forget, Retune(Settings())])
        sleepers.hear_of(edit)
        reporting = rng.choice(sorted(naps))
        sleepers.remove(reporting, naps.pop(reporting))
        woken = sleepers.woken(now)
        assert {name for name in naps if naps[name].until <= now or is_concerned(name, edit)} <= woken
        assert reporting not in woken
        spared += len(naps) - len(woken)
        for name in woken:
            sleepers.remove(name, naps.pop(name))
    assert spared > 1000

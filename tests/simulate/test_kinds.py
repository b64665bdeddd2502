"""Long stays, and what each kind of receiver sends of them."""

from collections import Counter
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from pyproj import Proj

from steadfence.simulate import Fleet, Scenario

pytestmark = pytest.mark.slow

STAYS = Scenario(
    devices=20,
    seconds=3 * 3600,
    stay_s=2400,
    kinds=("steady", "sleeper", "mover", "indoor", "stale"),
    intervals_s=(5,),
    edge_share=0,
    dropout_share=0,
    spike_share=0,
)
PROJECTION = Proj(proj="aeqd", lat_0=STAYS.lat, lon_0=STAYS.lon, ellps="WGS84")


def metres(lon, lat):
    east, north = PROJECTION(lon, lat)
    return np.array(east) + 1j * np.array(north)


class Device:
    """Its truth by the second, and its fixes."""

    def __init__(self, batches, number):
        def column(side, name):
            sides = [getattr(batch, side) for batch in batches]
            return np.concatenate([getattr(one, name)[one.device == number] for one in sides])

        self.truth = metres(column("truth", "lon"), column("truth", "lat"))
        self.speed = column("truth", "speed_mps")
        self.inside = np.concatenate([batch.inside[batch.truth.device == number] for batch in batches])
        self.times = (column("fixes", "ts") - STAYS.start) // 1000
        self.places = metres(column("fixes", "lon"), column("fixes", "lat"))
        self.accuracy_m, self.told_mps = column("fixes", "accuracy_m"), column("fixes", "speed_mps")
        self.error_m = abs(self.places - self.truth[self.times])
        edges = np.flatnonzero(np.diff(self.speed == 0, prepend=False, append=False)).reshape(-1, 2)
        self.stays = [(start, stop) for start, stop in edges if stop - start > 300 and stop < len(self.speed)]

    def driven_m(self, start, stop):
        return abs(np.diff(self.truth[start : stop + 1])).sum()


@pytest.fixture(scope="module")
def fleet():
    made = Fleet(STAYS)
    batches, by_kind = list(made.batches()), {}
    for number, kind in enumerate(made.devices.kind):
        by_kind.setdefault(kind, []).append(Device(batches, number))
    assert all(len(device.stays) >= 2 for devices in by_kind.values() for device in devices)
    return by_kind


def test_stays_are_inside_sites_and_of_the_stated_length_with_a_drive_between(fleet):
    devices = [device for own in fleet.values() for device in own]
    lengths_s = [stop - start for device in devices for start, stop in device.stays]
    assert 1200 <= min(lengths_s) < max(lengths_s) <= 3601
    assert np.mean(lengths_s) == pytest.approx(2400, rel=0.1)
    for device in devices:
        assert all((device.inside[start:stop] >= 0).all() for start, stop in device.stays)
        assert device.driven_m(device.stays[0][1], device.stays[1][0]) >= 2490


def test_a_sleeper_is_last_heard_within_a_minute_of_arriving_and_wakes_down_the_road(fleet):
    woke_m = []
    for device in fleet["sleeper"]:
        for start, stop in device.stays:
            assert 0 < device.times[device.times < stop][-1] - start <= 60
            woke_m += [device.driven_m(stop, time) for time in device.times[device.times >= stop][:1]]
    assert 90 < min(woke_m) < 400
    assert 1000 < max(woke_m) < 2100


def test_a_mover_reports_only_when_it_has_moved_and_soon_after(fleet):
    for device in fleet["mover"]:
        steps_m = abs(np.diff(device.truth[device.times]))
        assert 20 <= steps_m.min() < steps_m.max() <= 60 + 5 * 16
        assert all(
            ((start <= device.times) & (device.times < stop)).sum() <= 1 for start, stop in device.stays
        )


def test_indoors_a_few_positions_come_again_and_again_and_claim_far_more_error_than_they_have(fleet):
    errors_m, returns = [], 0
    for device in fleet["indoor"]:
        for start, stop in device.stays:
            own = (start + 30 <= device.times) & (device.times < stop - 1)
            positions = set(device.places[own])
            assert len(positions) <= 4
            assert 65 <= device.accuracy_m[own].min() <= device.accuracy_m[own].max() <= 150
            assert np.isnan(device.told_mps[own]).all()
            returns += len(list(groupby(device.places[own]))) - len(positions)
            errors_m += [abs(place - device.truth[start]) for place in positions]
        assert set(device.accuracy_m[device.speed[device.times] > 3]) == {9.06}
    assert returns > 10
    assert np.sqrt(np.mean(np.square(errors_m)) / 2) == pytest.approx(18, rel=0.25)


def test_stale_positions_repeat_to_the_digit_and_claim_good_accuracy(fleet):
    sources, episodes = Counter(), 0
    for device in fleet["stale"]:
        far = device.error_m > 50
        assert set(device.accuracy_m) == {9.06}
        assert (device.told_mps[far] == 0).all()
        lengths = [len(list(run)) for is_far, run in groupby(far) if is_far]
        assert max(lengths) <= 5
        episodes += len(lengths)
        cached = set(device.places[far]) & set(device.places[~far & (device.speed[device.times] < 1)])
        towers = set(device.places[far]) - cached
        assert len(towers) <= 1
        assert all(950 < abs(tower - device.truth[0]) < 3100 for tower in towers)
        sources.update(cached=len(cached), tower=len(towers))
    assert min(sources["cached"], sources["tower"]) >= 2
    assert episodes == pytest.approx(4 * 6, rel=0.5)


def test_kinds_are_seeded_and_leave_the_true_paths_alone():
    short = replace(STAYS, seconds=900)
    one, again, steady = (
        next(Fleet(scenario).batches()) for scenario in (short, short, replace(short, kinds=("steady",)))
    )
    assert np.array_equal(one.fixes.lat, again.fixes.lat)
    assert np.array_equal(one.truth.lat, steady.truth.lat)
    assert len(one.fixes.lat) < len(steady.fixes.lat)


def test_batches_hold_what_the_seconds_hold():
    fleet = Fleet(replace(STAYS, devices=100, seconds=450))
    for column in (lambda s: s.fixes.lat, lambda s: s.fixes.ts, lambda s: s.truth.device, lambda s: s.inside):
        each, batched = (
            np.concatenate(list(map(column, some))) for some in (fleet.seconds(), fleet.batches())
        )
        assert np.array_equal(each, batched)


def test_each_kind_has_its_share_of_each_interval():
    devices = Fleet(replace(STAYS, devices=30, intervals_s=(1, 5, 30))).devices
    assert set(Counter(zip(devices.kind, devices.interval_s, strict=True)).values()) == {2}
    assert {name.partition("-")[0] for name in devices.ids} == {"van", "sleeper", "mover", "indoor", "stale"}

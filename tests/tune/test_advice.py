from collections import Counter

import pytest

from state_schemas.settings import Rules, Settings
from state_schemas.times import to_iso
from steadfence.tune.diagnosis import Diagnosis
from steadfence.tune.judging import Shapes, judged
from steadfence.tune.plain import contained
from steadfence.tune.scores import Score
from steadfence.tune.wording import lines
from tests.story import START, Replay, Trip, box, circle, polygon
from tests.tune.fleets import advice_on, drifting, setup_of, simulated

pytestmark = pytest.mark.slow

UNDAMPED = {"band_m": 0, "confirm_n": 1, "confirm_m": 1}


def test_the_comparisons_find_what_the_job_and_plain_containment_find():
    tracks, fences = simulated(devices=8, seconds=600, sigmas_m=(10,), dropout_share=0, spike_share=0.01)
    ends_at, settings = START + 599_000, Settings(Rules(min_stay_s=8, provisional=False), raw=True)
    setups = setup_of(fences, settings).comparisons()
    shapes, seen = Shapes(setups["as_set"].fences), 0
    for device_id, fixes in tracks.items():
        trip = Trip(device_id)
        trip.fixes = fixes
        job = Replay(trip, fences, until=599, settings=settings)
        catalog = shapes.catalog(setups["as_set"])
        as_set, plain = judged(device_id, fixes, catalog, ends_at), contained(device_id, fixes, catalog)
        ours = {
            (f.fence_id, f"geofence_{f.kind}", to_iso(f.crossing.ts)) for own in as_set.values() for f in own
        }
        assert ours == {(e.fence_id, e.type, e.ts) for e in job.standing if e.type != "geofence_dwell"}
        counts = Counter(f.fence_id for own in plain.values() for f in own)
        assert counts == Counter(raw.fence_id for raw in job.stream("raw"))
        seen += len(ours)
    assert seen > 20


def test_each_flapping_device_is_put_down_to_its_cause():
    spiky = Trip("spiky")
    for _ in range(10):
        spiky.park(0, seconds=100, every=5).fix(700, after=5)
    driving = Trip("driving").fix(-3000, 500)
    for x in range(-2000, 3000, 1000):
        driving.drive(x, 500).fix(0, 0).fix(x + 20, 500)
    on_the_line, blurred = drifting(198, 4, Trip("on the line")), drifting(175, 20, Trip("blurred"))
    advice = advice_on([spiky, driving, on_the_line, blurred, drifting(0, 4, Trip("calm"))], [circle(200)])
    found = {one.device_id: one for one in advice.flappers}
    assert {name: one.reason for name, one in found.items()} == {
        "spiky": "implausible",
        "driving": "implausible",
        "on the line": "parking",
        "blurred": "accuracy",
    }
    assert found["on the line"].spot.depth_m == pytest.approx(2, abs=1.5)
    assert found["driving"].flaps_undamped == 10


def test_under_five_transitions_an_hour_is_no_flapping_problem():
    advice = advice_on([drifting(99, 4)], [circle()])
    assert (advice.verdict, advice.settings, advice.fences) == ("no_flapping", {}, {})
    assert advice.before["no_damping"].per_hour_p99 > 50
    assert next(lines(advice)).startswith("There is no flapping problem")


@pytest.mark.parametrize(("crossings", "verdict"), [(4, "no_flapping"), (5, "busy"), (30, "busy")])
def test_real_crossings_are_not_flaps(crossings, verdict):
    shuttle = Trip().fix(300)
    for n in range(crossings):
        shuttle.drive(300 * (n % 2))
    advice = advice_on([shuttle], [circle()])
    now = advice.before["as_set"]
    assert (advice.verdict, advice.flappers, advice.fences) == (verdict, [], {})
    assert (now.transitions, now.clear_crossings, now.missed) == (crossings, crossings, 0)
    assert advice.before["no_damping"].delay_p50_s < advice.before["vote_alone"].delay_p50_s < now.delay_p50_s


def test_a_night_of_silence_is_not_counted_as_delay():
    trip = Trip().fix(300).drive(0).wait(40_000).park(900)
    now = advice_on([trip], [circle()]).before["as_set"]
    assert (now.transitions, now.missed) == (2, 0)
    assert now.delay_p95_s < 10


def test_plain_containment_keeps_a_sleeper_inside_until_it_is_heard_outside():
    trip = Trip().fix(300).drive(0).wait(40_000).park(900)
    plain = advice_on([trip], [circle()]).before["no_damping"]
    assert (plain.transitions, plain.lost_s) == (2, 0)
    assert plain.stayed_s > 39_000


def test_a_visit_that_the_settings_lose_counts_as_missed():
    trip = Trip().fix(400).drive(140).park(140, seconds=120).drive(400)
    advice = advice_on([trip], [circle(200, band_m=90)])
    assert (advice.before["as_set"].missed, advice.before["vote_alone"].missed) == (2, 0)


def test_a_fence_with_its_damping_off_gets_a_band_and_a_quiet_one_is_left_alone():
    trips = [drifting(99, 4), drifting(1000, 4, Trip("calm"))]
    advice = advice_on(trips, [circle(**UNDAMPED), circle(x=1000, name="yard", **UNDAMPED)])
    assert advice.fences == {"depot": {"band_m": None}}
    assert advice.before["as_set"].flaps > 50
    assert advice.after["as_set"].flaps == 0


def test_a_fixed_band_is_sized_by_the_flaps_and_not_by_a_pessimistic_receiver():
    advice = advice_on([drifting(300, 3, Trip(accuracy_m=65))], [circle(300)], Settings(Rules(band_m=0)))
    assert advice.fences == {"depot": {"band_m": 10}}


@pytest.mark.parametrize(("accuracy_m", "setting"), [(None, "sigma_unknown_m"), (1.2, "sigma_floor_m")])
def test_an_understated_sigma_is_raised(accuracy_m, setting):
    trip = drifting(300, 20, Trip(accuracy_m=accuracy_m), every=2, seconds=3600)
    advice = advice_on([trip], [circle(300, false_crossing_p=1e-8)], Settings(sigma_rough_m=0))
    assert advice.settings == pytest.approx({setting: 20}, rel=0.2)
    assert advice.after["as_set"].flaps == 0 < advice.before["as_set"].flaps


def test_a_band_that_would_lose_another_devices_visit_is_not_advised():
    #  A poor receiver flaps on the line, and the band that would calm it hides a van parked 12 m inside.
    flapping, fences = drifting(300, 12, Trip("poor", accuracy_m=18)), [circle(300)]
    fixed = Settings(Rules(band_m=5))
    visitor = Trip(accuracy_m=3).fix(600).drive(288).park(288, seconds=200).drive(600)
    assert advice_on([flapping], fences, fixed).fences["depot"]["band_m"] > 12
    advice = advice_on([flapping, visitor], fences, fixed)
    assert advice.fences["depot"]["band_m"] < 12
    assert advice.after["as_set"].missed == 0


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_advice_never_measures_worse(seed):
    tracks, fences = simulated(seed=seed, devices=8, seconds=600, sigmas_m=(4, 16), edge_share=0.4, fences=6)
    advice = advice_on(tracks, fences, Settings(Rules(**UNDAMPED)))
    before, after = advice.before["as_set"], advice.after["as_set"]
    assert after.flaps < before.flaps
    assert after.missed <= before.missed
    assert after.per_hour_p99 <= before.per_hour_p99
    assert after.delay_p95_s <= before.delay_p95_s + 30


def test_fewer_flaps_do_not_excuse_a_miss_or_a_long_wait():
    now = Score(flaps=100, delays_s=Counter({2.0: 10}))
    assert not Score(delays_s=Counter({12.0: 10})).is_worse_than(now)
    assert Score(delays_s=Counter({12.1: 10})).is_worse_than(now)
    assert Score(delays_s=Counter({2.0: 9, 33.0: 1})).is_worse_than(now)
    assert Score(missed=1).is_worse_than(now)


@pytest.mark.parametrize(("run", "vote"), [(1, (3, 3)), (4, (4, 5)), (5, (4, 6)), (60, (6, 10))])
def test_the_vote_follows_from_the_p95_run(run, vote):
    diagnosis = Diagnosis()
    diagnosis.runs.update({run: 95, 500: 5})
    assert (diagnosis.vote().confirm_n, diagnosis.vote().confirm_m) == vote


def test_wrong_side_runs_are_counted_where_a_device_stands():
    trip = Trip()
    for second in range(5 * 34):
        trip.fix(99 if second % 34 < 30 else 101, y=second / 1000)
    vote = advice_on([trip], [circle()]).vote
    assert (vote.runs, vote.run_p95) == (5, 4)


def test_a_fence_is_accuracy_limited_for_the_receivers_that_come_near_it():
    fences = [polygon(box(0, 0, 60, 60), name="poor"), polygon(box(5000, 0, 5060, 60), name="good")]
    trips = [Trip("a", accuracy_m=30).park(30, 30), Trip("b", accuracy_m=4).park(5030, 30)]
    assert [one.fence_id for one in advice_on(trips, fences).accuracy_limited] == ["poor"]


def test_devices_far_from_their_fences_are_left_out_and_do_not_pass_for_calm():
    trips = [drifting(50_000, 4, Trip("far")), drifting(99, 4, Trip("exempt"))]
    advice = advice_on(trips, [circle(devices=["far"])])
    assert (advice.verdict, advice.devices, advice.devices_near_a_fence) == ("no_device_near", 2, 0)
    assert advice.tiers[0].sigma_m == pytest.approx(4, rel=0.2)


def test_a_fence_is_judged_only_while_it_is_in_force():
    trip, fence = drifting(99, 4), circle(**UNDAMPED)
    ended = advice_on([trip], [fence, circle(at=600, removed=True)]).before["as_set"]
    cut = advice_on({"van": [fix for fix in trip.fixes if fix.ts < START + 600_000]}, [fence]).before[
        "as_set"
    ]
    assert ended.transitions == cut.transitions > 10

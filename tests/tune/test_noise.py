import pytest

from state_schemas.settings import Settings
from steadfence.tune.noise import UNREPORTED, Noise
from steadfence.tune.trace import ScreenedFixes
from tests.story import Place, Trip
from tests.tune.fleets import drifting, simulated

pytestmark = pytest.mark.slow


def measured(tracks):
    noise = Noise()
    for fixes in tracks:
        noise.add(ScreenedFixes(fixes, 90))
    return {tier.accuracy: tier.sigma_m for tier in noise.tiers(Settings())}


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("sigma_m", [2, 6, 20])
def test_a_simulated_fleets_sigma_is_recovered_with_or_without_reported_speed(sigma_m, seed):
    tracks, _ = simulated(sigmas_m=(sigma_m,), seed=seed, devices=20, seconds=1800, intervals_s=(1, 5, 5, 30))
    found = measured(tracks.values())
    assert len(found) == 2
    assert UNREPORTED in found
    assert list(found.values()) == pytest.approx([sigma_m] * 2, rel=0.2)


def test_each_tier_has_its_own_sigma():
    tracks, _ = simulated(sigmas_m=(3, 10, 25), accuracy_share=1, devices=30, intervals_s=(5,), seconds=1800)
    wanted = {"up to 5 m": 3, "10 to 20 m": 10, "20 to 50 m": 25}
    assert measured(tracks.values()) == pytest.approx(wanted, rel=0.2)


def test_what_a_receiver_claims_does_not_enter_the_measurement_even_at_the_antimeridian():
    trip = drifting(0, 15, Trip(place=Place(-17, 180), accuracy_m=1.2), every=1, seconds=3600)
    assert measured([trip.fixes]) == pytest.approx({"up to 5 m": 15}, rel=0.2)


def test_moving_to_the_next_bay_is_not_noise():
    trip = drifting(40, 3, drifting(0, 3), seed=2)
    assert measured([drifting(0, 3, trip, seed=3).fixes]) == pytest.approx({"5 to 10 m": 3}, rel=0.2)


@pytest.mark.parametrize("speed", [0.3, 1.4, 15])
def test_a_device_that_never_stands_gives_no_sigma(speed):
    trip = Trip().drive(speed * 3600, speed=speed, every=5)
    assert measured([trip.fixes]) == {"5 to 10 m": None}


def test_a_short_stop_gives_no_sigma():
    assert measured([drifting(0, 5, seconds=300).fixes]) == {"5 to 10 m": None}

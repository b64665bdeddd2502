"""The simulator's claims, measured on its output in degrees, as a user would."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from pyproj import Proj
from shapely.geometry import shape

from steadfence.simulate import Fleet, Scenario

pytestmark = pytest.mark.slow

CLEAN = Scenario(devices=200, seconds=900, fences=30, intervals_s=(1,), dropout_share=0, spike_share=0)


class Recording:
    """A fleet as arrays of [second, device], in metres by a projection that the simulator does not use."""

    def __init__(self, scenario):
        self.fleet = Fleet(scenario)
        self.project = Proj(proj="aeqd", lat_0=scenario.lat, lon_0=scenario.lon, ellps="WGS84")
        seconds = list(self.fleet.seconds())
        self.truth = np.array([self.metres(second.truth) for second in seconds])
        self.speed = np.array([second.truth.speed_mps for second in seconds])
        self.heading = np.array([second.truth.heading_deg for second in seconds])
        self.inside = np.array([second.inside for second in seconds])
        self.error = np.full_like(self.truth, np.nan)
        for row, truth, second in zip(self.error, self.truth, seconds, strict=True):
            row[second.fixes.device] = self.metres(second.fixes) - truth[second.fixes.device]
        self.heard = ~np.isnan(self.error)

    def metres(self, positions):
        east, north = self.project(positions.lon.tolist(), positions.lat.tolist())
        return np.array(east) + 1j * np.array(north)

    def shapes(self, features):
        for feature in features:
            drawn = shapely.transform(
                shape(feature["geometry"]), lambda ring: np.array([self.project(*point) for point in ring])
            )
            radius_m = feature["properties"].get("radius_m")
            yield drawn.buffer(radius_m, quad_segs=64) if radius_m else drawn

    def depths(self):
        """[fence, second, device]: metres inside each fence as drawn."""
        points = shapely.points(self.truth.real, self.truth.imag)
        return np.array(
            [
                shapely.distance(fence.boundary, points) * np.where(shapely.contains(fence, points), 1, -1)
                for fence in self.shapes(self.fleet.town.fences())
            ]
        )


@pytest.fixture(scope="module")
def clean():
    return Recording(replace(CLEAN, sigmas_m=(4, 12)))


def test_error_has_the_stated_sigma_on_each_axis_from_the_first_second(clean):
    scaled = clean.error / clean.fleet.devices.sigma_m
    for sigma_m in (4, 12):
        tier = scaled[:, clean.fleet.devices.sigma_m == sigma_m]
        assert tier.shape[1] == 100
        assert [tier.real.std(), tier.imag.std()] == pytest.approx([1, 1], rel=0.05)
    assert scaled[0].real.std() == pytest.approx(1, rel=0.2)


def test_error_drifts(clean):
    error, stated = clean.error, clean.fleet.devices.autocorrelation
    measured = (error[1:] * error[:-1].conj()).real.sum(axis=0) / (abs(error[:-1]) ** 2).sum(axis=0)
    assert measured == pytest.approx(stated, abs=0.05)
    assert measured.mean() == pytest.approx(stated.mean(), abs=0.005)
    assert 0.85 <= stated.min() < 0.86 < 0.98 < stated.max() <= 0.99


def test_reported_accuracy_holds_68_percent_of_fixes(clean):
    accuracy_m = clean.fleet.devices.accuracy_m
    reports = ~np.isnan(accuracy_m)
    assert reports.sum() == 120
    assert (abs(clean.error) < accuracy_m)[:, reports].mean() == pytest.approx(0.68, abs=0.02)


def test_vehicles_move_like_vehicles(clean):
    moves = np.diff(clean.truth, axis=0)
    assert 15 < abs(moves).max() <= 16.05
    assert abs(np.diff(moves, axis=0)).max() < 3
    assert abs(moves) == pytest.approx((clean.speed[1:] + clean.speed[:-1]) / 2, abs=1)
    fast = clean.speed[:-1] > 7
    assert 1j * np.exp(-1j * np.radians(clean.heading[:-1][fast])) == pytest.approx(
        moves[fast] / abs(moves[fast]), abs=0.05
    )
    for device in np.flatnonzero(~clean.fleet.devices.parked):
        assert np.nanstd(clean.heading[:, device]) > 10


def test_vehicles_keep_to_the_roads_but_for_rounded_corners(clean):
    roads = shapely.union_all(list(clean.shapes(clean.fleet.town.roads())))
    off_m = shapely.distance(roads, shapely.points(clean.truth[::5].real, clean.truth[::5].imag))
    assert 2 < off_m.max() < 3.1
    assert np.median(off_m) < 0.05


@pytest.mark.parametrize(("lat", "lon"), [(52.09, 5.12), (-79.5, 180)])
def test_true_containment_agrees_with_the_fences_as_drawn(lat, lon):
    run = Recording(replace(CLEAN, devices=30, seconds=300, fences=8, lat=lat, lon=lon))
    depths = run.depths()
    claimed = run.inside == np.arange(8)[:, None, None]
    clear = abs(depths) > 0.05
    assert claimed.any(axis=(1, 2)).all()
    assert (claimed == (depths > 0))[clear].all()


def test_vehicles_stop_inside_fences_and_at_their_edges_and_some_never_leave_an_edge():
    run = Recording(replace(CLEAN, devices=40, seconds=400, fences=8, edge_share=0.25))
    depths, parked = run.depths(), run.fleet.devices.parked
    at_edge, deep = abs(depths).min(axis=0) <= 4.05, depths.max(axis=0) > 25
    assert parked.sum() == 10
    assert at_edge[:, parked].all()
    assert (run.truth[:, parked] == run.truth[0, parked]).all()
    stopped = (run.speed == 0) & ~parked
    assert ((stopped & at_edge).sum(axis=0) >= 20).sum() >= 5
    assert ((stopped & deep).sum(axis=0) >= 30).sum() >= 5


def test_regions_hold_everyone():
    run = Recording(replace(CLEAN, devices=10, seconds=60, fences=1, regions=3))
    assert (run.depths()[1:] > 900).sum() == 3 * 60 * 10


def test_spikes_come_at_the_stated_rate():
    off_m = abs(Recording(replace(CLEAN, seconds=300, sigmas_m=(0,), spike_share=0.01)).error)
    spikes = off_m[off_m > 0.05]
    assert len(spikes) / off_m.size == pytest.approx(0.01, rel=0.15)
    assert 79.9 < spikes.min() < spikes.max() < 400.1


def test_the_stated_share_is_in_dropout_from_the_start_for_20_s_on_average():
    silent = ~Recording(replace(CLEAN, devices=2000, seconds=200, dropout_share=0.1)).heard
    assert silent[0].mean() == pytest.approx(0.1, abs=0.02)
    assert silent.mean() == pytest.approx(0.1, abs=0.01)
    assert silent[:-1].sum() / (silent[:-1] & ~silent[1:]).sum() == pytest.approx(20, rel=0.1)


def test_each_device_reports_at_its_own_rate():
    run = Recording(replace(CLEAN, devices=12, seconds=120, intervals_s=(1, 5, 30)))
    gaps = [set(np.diff(np.flatnonzero(heard)).tolist()) for heard in run.heard.T]
    assert gaps == [{interval} for interval in run.fleet.devices.interval_s]
    assert sorted(run.fleet.devices.interval_s) == [1] * 4 + [5] * 4 + [30] * 4


def test_changing_the_error_leaves_the_true_paths_alone():
    calm = replace(CLEAN, devices=10, seconds=100)
    noisy = replace(calm, sigmas_m=(20, 30), spike_share=0.1, dropout_share=0.3, intervals_s=(2, 7))
    assert (Recording(calm).truth == Recording(noisy).truth).all()


def test_a_large_fleet_has_its_shares():
    fleet = Fleet(Scenario(devices=200_000, fences=100_000, seconds=2, intervals_s=(1,)))
    assert fleet.devices.parked.sum() == 20_000
    assert len(set(fleet.devices.ids)) == 200_000
    assert [len(second.fixes.device) for second in fleet.seconds()] == pytest.approx([196_000] * 2, rel=0.002)

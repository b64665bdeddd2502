"""`tune` on real phones whose carrier logged their stays. The data is not part of the project.

STEADFENCE_TEST_STAYS names a folder with `fixes.csv.gz`, `places.geojson`, and `stays.csv`, whose columns are
`device_id`, `place`, `arrival` and `departure`.
"""

import csv
import json
import os
import time
from pathlib import Path

import pytest
from shapely.geometry import shape

from state_schemas.settings import Settings
from state_schemas.times import from_iso
from steadfence.readers.reading import parse_reading
from steadfence.readers.staging import stage_fixes
from steadfence.readers.tracks import FixesByDevice
from steadfence.tune.wording import lines
from tests.story import feature
from tests.tune.fleets import advice_on, hindsight_of

FOLDER = os.environ.get("STEADFENCE_TEST_STAYS")
pytestmark = pytest.mark.skipif(not FOLDER, reason="STEADFENCE_TEST_STAYS is not set")


@pytest.fixture(scope="module")
def phones(tmp_path_factory):
    """Their tracks, a circle of 200 m round each place, and the logged stays."""
    folder, reading = Path(FOLDER), parse_reading(None, None, None, None, not_fixes=[])
    staged = stage_fixes(
        [folder / "fixes.csv.gz"], tmp_path_factory.mktemp("staged"), time.time_ns() // 10**6, reading
    )
    fences = {
        place["id"]: feature(
            place["id"], "Point", list(shape(place["geometry"]).centroid.coords[0]), radius_m=200
        )
        for place in json.loads((folder / "places.geojson").read_text())["features"]
    }
    logged = list(csv.DictReader((folder / "stays.csv").read_text().splitlines()))
    return dict(FixesByDevice(staged.fixes, Settings())()), fences, logged


def test_hindsight_splits_no_logged_stay_and_finds_most_of_their_hours(phones):
    tracks, fences, logged = phones
    logged_ms = found_ms = 0
    for stay in logged:
        arrival, departure = from_iso(stay["arrival"]), from_iso(stay["departure"])
        clear = hindsight_of(tracks[stay["device_id"]], fences[stay["place"]]).clear
        visits = [one for one in clear if one.kind == "enter" and one.by < departure and one.until > arrival]
        assert len(visits) <= 1, stay
        logged_ms += departure - arrival
        found_ms += sum(min(one.until, departure) - max(one.by, arrival) for one in visits)
    assert found_ms > 0.85 * logged_ms


def test_indoor_fixes_measure_better_than_they_claim_and_the_advice_loses_nothing(phones):
    tracks, fences, _ = phones
    advice = advice_on(tracks, list(fences.values()))
    [indoors] = (tier for tier in advice.tiers if tier.accuracy == "over 50 m")
    before, after = advice.before["as_set"], advice.after["as_set"]
    assert 5 < indoors.sigma_m < indoors.assumed_sigma_m / 2
    assert advice.settings == {}
    assert after.missed <= before.missed
    assert after.lost_s < before.lost_s + 600
    assert not ("Keep your settings." in lines(advice) and (before.missed or before.lost_s > 3600))

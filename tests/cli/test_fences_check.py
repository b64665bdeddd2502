import json
import sys

import pytest

from steadfence.cli import main
from tests.geometry.awkward import BOWTIE, polygon

PIN = {"type": "Point", "coordinates": [10, 50]}


def fence(geometry=PIN, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    def run(*features, settings=""):
        (tmp_path / "f.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        (tmp_path / "s.toml").write_text(settings)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["steadfence", "fences", "check", "f.geojson", "--settings=s.toml"])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_a_plain_fence_shows_its_thresholds_and_vote(check):
    code, text = check(fence(name="Depot", radius_m=200))
    assert code == 0
    assert "latitude 50.00 to 50.00, longitude 10.00 to 10.00" in text
    assert "balanced, vote 3 of 5" in text
    assert "enter 15.5 m inside, exit 15.5 m outside" in text
    assert "1 loaded (0 repaired, 0 accuracy-limited, 0 with a near miss), 0 refused" in text


def test_job_wide_settings_apply(check):
    _, text = check(fence(radius_m=200), settings='[defaults]\npolicy = "billing"\nband_m = 10')
    assert "enter 20.0 m inside, exit at the line" in text


def test_warnings_are_shown_and_do_not_fail_the_check(check):
    code, text = check(fence(radius_m=10), fence(polygon(BOWTIE), dwel_s=60), fence(None, removed=True))
    assert code == 0
    for words in (
        "enter 5.0 m inside",
        "accuracy-limited: it is",
        "repaired: mended",
        "mean dwell_s?",
        "removed",
    ):
        assert words in text
    assert "(1 repaired, 1 accuracy-limited, 1 with a near miss)" in text


def test_a_refused_feature_fails_the_check(check):
    code, text = check(fence(radius_m=100), fence(name="Gate"))
    assert code == 1
    assert "refused: feature 2 (fence 'Gate')" in text


def test_a_name_stays_text(check):
    _, text = check(fence(name="[red]a\x1b[2J", radius_m=100))
    assert "[red]a\\x1b[2J" in text


def test_a_fence_for_nobody_and_two_places_of_one_name_are_pointed_out(check):
    elsewhere = {"type": "Point", "coordinates": [10, 51.26]}
    shops = (fence(place, name="Walmart", radius_m=100) for place in (PIN, elsewhere))
    _, text = check(fence(name="Home", radius_m=100, devices=[]), *shops)
    home, shop = text.split("Walmart")
    assert "for nobody" in home and "it applies to no device" in home
    assert "it has parts 140 km apart" in shop


def test_a_private_place_is_shown_with_its_owner_and_terms(check):
    terms = {"hours": "Mo-Fr 08:00-17:00", "tz": "europe/london", "free_s": 7200, "notify": "mum; dad"}
    code, text = check(fence(name="school", radius_m=200, owner="ann", **terms))
    assert (code, text.startswith("school of ann (version")) == (0, True)
    assert "  tz Europe/London\n  hours Mo-Fr 08:00-17:00\n  free_s 7200\n  notify [dad, mum]\n" in text


@pytest.mark.parametrize(
    ("terms", "said"),
    [
        ({"hours": "weekdays", "tz": "UTC"}, "hours cannot be 'weekdays'"),
        ({"hours": "24/7"}, "no zone"),
        ({"hours": "24/7", "tz": "Mars"}, "tz cannot be 'Mars'"),
    ],
)
def test_bad_hours_are_refused_with_their_feature(check, terms, said):
    code, text = check(fence(name="dock", radius_m=200, **terms))
    assert (code, "feature 1 (fence 'dock')" in text, said in text) == (1, True, True)

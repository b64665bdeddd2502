import json
import sys

import pytest

from job.settings import load_settings
from state_schemas.times import to_iso
from steadfence.cli import main
from steadfence.readers.fences import read_fences
from tests.story import Trip, circle
from tests.tune.fleets import drifting

pytestmark = pytest.mark.slow

SETTINGS = """# ours
reorder_s = 5
sigma_rough_m = 0

[defaults]
dwell_s = 300

[kafka]
brokers = "${BROKERS}"
"""


@pytest.fixture
def tune(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STEADFENCE_SETTINGS", raising=False)
    trips = [drifting(300, 20, Trip("van\x1b[2J", accuracy_m=None)), drifting(5100, 3, Trip("car"))]
    rows = [
        f"{trip.device_id},{to_iso(fix.ts)},{fix.lat},{fix.lon},{fix.accuracy_m or ''}\n"
        for trip in trips
        for fix in trip.fixes
    ]
    (tmp_path / "fixes.csv").write_text("device_id,ts,lat,lon,accuracy_m\n" + "".join(rows[::-1] + rows[:9]))
    fences = [
        circle(300, name="depot", customer="Müller"),
        circle(x=5000, name="yard", Band_M="0", rate={"eur": 4}),
        circle(x=9000, name="yard"),
        circle(name="depot", at=10**7, removed=True),
    ]
    (tmp_path / "given.geojson").write_text(json.dumps({"features": fences}))
    (tmp_path / "given.toml").write_text(SETTINGS)

    def run(*options, fixes="fixes.csv", fences="given.geojson", settings="given.toml"):
        words = ["steadfence", "tune", fixes, "--fences", fences, "--settings", settings, *options]
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_written_files_give_the_after_figures_and_keep_all_else(tune, tmp_path):
    (tmp_path / "given.toml").chmod(0o600)
    advice = json.loads(tune("--json", "--out=new")[1])
    assert set(advice["settings"]) == {"sigma_unknown_m"}
    assert advice["fences"]["yard"] == {"band_m": None}
    assert advice["after"]["as_set"]["flaps"] < advice["before"]["as_set"]["flaps"] / 10

    again = json.loads(tune("--json", fences="new/fences.geojson", settings="new/settings.toml")[1])
    assert again["before"] == advice["after"]

    given, written = (read_fences(tmp_path / name) for name in ("given.geojson", "new/fences.geojson"))
    assert not written.refused
    for old, new in zip(given.fences, written.fences, strict=True):
        for field in ("id", "starts_at", "parts", "metadata"):
            assert getattr(new.fence, field) == getattr(old.fence, field)
    settings = tmp_path / "new/settings.toml"
    assert set(SETTINGS.splitlines()) <= set(settings.read_text().splitlines())
    assert load_settings(settings).tracking.sigma_unknown_m == advice["settings"]["sigma_unknown_m"]
    assert settings.stat().st_mode & 0o777 == 0o600


def test_the_advice_is_plain_text_and_writes_nothing_unasked(tune, tmp_path):
    code, out, _ = tune()
    assert code == 0
    assert "car at yard" in out
    assert "The line runs through a parking place" in out
    assert "van\\x1b[2J at depot" in out
    assert {path.name for path in tmp_path.iterdir()} == {"fixes.csv", "given.geojson", "given.toml"}


def test_earlier_files_are_replaced_only_when_asked(tune, tmp_path):
    (tmp_path / "fixes.csv").write_text("device_id,ts,lat,lon\nvan,2024-05-06T08:00:00Z,52,5\n")
    (tmp_path / "settings.toml").write_text("mine")
    code, _, err = tune("--out=.")
    assert (code, (tmp_path / "settings.toml").read_text()) == (1, "mine")
    assert "--overwrite" in err
    assert tune("--out=.", "--overwrite")[0] == 0
    assert load_settings(tmp_path / "settings.toml").tracking.reorder_s == 5


def test_an_out_that_is_a_file_is_refused(tune):
    code, _, err = tune("--out=fixes.csv")
    assert code == 1
    assert "it is a file" in err


def test_with_no_usable_fix_it_names_the_first_fault(tune, tmp_path):
    (tmp_path / "bad.csv").write_text("device_id,ts,lat,lon\nvan,2024-05-06T08:00:00Z,0,0\n")
    code, _, err = tune(fixes="bad.csv")
    assert code == 1
    assert "No fix was usable. The first to mend is bad.csv:2" in err


def test_one_fix_in_the_users_own_columns_is_enough_to_run(tune, tmp_path):
    (tmp_path / "one.csv").write_text("device_id,ts,up,lon\nvan,2024-05-06T08:00:00Z,52,5\n")
    code, out, _ = tune("--map=lat=up", fixes="one.csv")
    assert code == 0
    assert "too little standing" in out


def test_advice_for_one_person_s_home_leaves_another_s_alone(tune, tmp_path):
    # The car names its person in its first fix alone.
    header, *rows = (tmp_path / "fixes.csv").read_text().splitlines()
    first = min(row for row in rows if row.startswith("car,"))
    named = [f"{row},{'ann' * (row == first)}" for row in rows if row.startswith("car,")]
    (tmp_path / "cars.csv").write_text("\n".join([f"{header},person_id", *named]))
    homes = [circle(x=5000, name="home", band_m=0, owner=owner) for owner in ("ann", "bob")]
    (tmp_path / "homes.geojson").write_text(json.dumps({"features": homes}))
    _, out, _ = tune("--json", "--out", "tuned", fixes="cars.csv", fences="homes.geojson")
    advice = json.loads(out)
    assert [(one["fence_id"], one["owner"]) for one in advice["flappers"]] == [("home", "ann")]
    assert not advice["fences"] and list(advice["places"]) == ["ann"]
    hers, his = json.loads((tmp_path / "tuned/fences.geojson").read_text())["features"]
    assert his == homes[1] and hers["properties"].get("band_m") != 0
    assert "car at home (ann)" in tune(fixes="cars.csv", fences="homes.geojson")[1]


def test_the_roster_says_whose_place_a_device_is_tuned_at(tune, tmp_path):
    home = circle(x=5000, name="home", band_m=0, owner="ann")
    (tmp_path / "home.geojson").write_text(json.dumps({"features": [home]}))
    (tmp_path / "roster.csv").write_text("device_id,person_id\ncar,ann\n")
    assert json.loads(tune("--json", fences="home.geojson")[1])["verdict"] == "no_device_near"
    advice = json.loads(tune("--json", "--devices", "roster.csv", fences="home.geojson")[1])
    assert advice["verdict"] == "flapping" and list(advice["places"]["ann"]) == ["home"]

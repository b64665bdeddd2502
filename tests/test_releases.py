"""Which release decided what, and what `replay --compare` and `explain` make of that."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from job.kafka.config_log import Entry
from job.kafka.logged_config import edits_in, releases_in
from state_schemas.release import VERSION, Release
from state_schemas.times import BEGINNING_OF_TIME, NEVER, to_iso
from steadfence.audit.archived_config import read_entries, write_entries
from steadfence.audit.compare import differences
from steadfence.audit.verdict import Compared, attributed, resumed, savepoint_of
from steadfence.explain.check import SAME
from steadfence.releases import Releases
from steadfence.run.config import from_archive
from tests.story import circle, ms
from tests.visits.folders import results, steadfence
from tests.visits.stories import errand
from udfs.config.messages import encode_config, release_message

STATE = Path(__file__).parent / "state"
OLD = "0.1.0"
UPGRADED = Releases([Release(VERSION, ms(100), ms(100), "savepoint-b")])


def test_the_version_is_the_packages(pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]
    assert project["version"] == VERSION


@pytest.mark.parametrize(
    ("starts", "terms"),
    [
        pytest.param([], [(OLD, BEGINNING_OF_TIME, NEVER)], id="nothing logged"),
        pytest.param([Release("2"), Release("2", 5, 5)], [("2", BEGINNING_OF_TIME, NEVER)], id="a restart"),
        pytest.param([Release("2", 5, 5)], [(OLD, BEGINNING_OF_TIME, 5), ("2", 5, NEVER)], id="an upgrade"),
        pytest.param(
            [Release("2", 5, 8)], [(OLD, BEGINNING_OF_TIME, 8), ("2", 5, NEVER)], id="from an older savepoint"
        ),
        pytest.param(
            [Release("2", 5, 8), Release(OLD, 5)], [(OLD, BEGINNING_OF_TIME, NEVER)], id="a failed start"
        ),
        pytest.param(
            [Release("2", 5, 5), Release(OLD, 7, 7)],
            [(OLD, BEGINNING_OF_TIME, 5), ("2", 5, 7), (OLD, 7, NEVER)],
            id="a return to the first release, as 0.2.0 could log",
        ),
    ],
)
def test_terms(starts, terms):
    assert [(term.version, term.since, term.until) for term in Releases(starts).terms] == terms


def record(second, name="a", **fields):
    return {"id": name, "issued_at": to_iso(ms(second))} | fields


def compared(replayed, published, releases=UPGRADED, since=0, until=300):
    found = differences("events", replayed, published, to_iso(ms(since)), to_iso(ms(until)))
    return Compared(ms(since), ms(until), [attributed(one, releases, ms(since)) for one in found])


def kinds(found):
    return [(one.id, one.kind, one.release) for one in found]


@pytest.mark.parametrize(
    ("replayed", "published", "since", "kind", "release"),
    [
        ([record(50)], [record(50, ts=1)], 0, "other_release", OLD),
        ([record(50)], [], 0, "other_release", OLD),
        ([], [record(50)], 0, "other_release", OLD),
        ([record(150)], [record(150, ts=1)], 0, "carried_over", OLD),
        ([record(150)], [record(150, ts=1)], 100, "altered", None),
        # What a replay from the handover issues is this release's, whatever its date.
        ([record(99.9)], [record(99.9, ts=1)], 100, "altered", None),
        # A record cannot hide by claiming to be from before the upgrade, or to have no date.
        ([record(150)], [record(50)], 100, "altered", None),
        ([record(150)], [record(150) | {"issued_at": None}], 100, "altered", None),
        # No release publishes an id twice.
        ([record(50)], [record(50), record(50, ts=1)], 0, "altered", None),
        ([], [record(50), record(50, ts=1)], 0, "altered", None),
        ([record(50, ts=1)], [record(50), record(50)], 0, "repeated", None),
    ],
)
def test_whose_difference_it_is(replayed, published, since, kind, release):
    [found] = compared(replayed, published, since=since).differences
    assert (found.kind, found.release) == (kind, release)
    assert (f"release {OLD}" in str(found)) == bool(release)


def test_two_releases_that_both_covered_a_time_may_each_have_published_an_id():
    overlapping = Releases([Release(VERSION, ms(40), ms(100))])
    found = compared([record(50)], [record(50, ts=1), record(50)], overlapping).differences
    assert kinds(found) == [("a", "other_release", OLD)]


def test_a_later_release_excuses_nothing_from_before_its_term():
    releases = Releases([Release(VERSION), Release("9.0", ms(100), ms(100))])
    replayed = [record(50), record(99.9, "b"), record(150, "c")]
    assert kinds(compared(replayed, [record(150)], releases).differences) == [
        ("a", "altered", None),
        ("b", "other_release", "9.0"),
        ("c", "other_release", "9.0"),
    ]


def test_a_replay_from_the_handover_clears_what_was_carried_over_and_finds_what_was_altered():
    published = [record(50, ts=1), record(150, "b", ts=1), record(160, "c", ts=2)]
    first = compared([record(50), record(150, "b"), record(160, "c")], published)
    later = compared([record(150, "b", ts=1), record(160, "c", ts=1)], published, since=100)
    assert kinds(resumed(first, UPGRADED, lambda _: later)) == [
        ("a", "other_release", OLD),
        ("c", "altered", None),
    ]
    without = resumed(first, UPGRADED, lambda _: None)
    assert [one.kind for one in without] == ["other_release", "carried_over", "carried_over"]


@pytest.mark.parametrize(("name", "found"), [("savepoint-b", True), ("../savepoint-b", False), ("*", False)])
def test_the_log_can_name_only_a_savepoint_beside_the_one_that_was_given(tmp_path, name, found):
    for folder in ("savepoint-b", "kept/savepoint-a", "kept/savepoint-b"):
        (tmp_path / folder).mkdir(parents=True)
    term = Releases([Release(VERSION, 5, 5, name)]).terms[-1]
    assert savepoint_of(term, tmp_path / "kept/savepoint-a") == (tmp_path / "kept" / name if found else None)


def test_the_first_releases_archive_opens_and_takes_the_record_of_an_upgrade(tmp_path):
    kept = STATE / "busy-1/config.jsonl"
    assert from_archive(kept).notes[0].startswith(f"Release {OLD} decided from the start on.")
    start = Release(VERSION, ms(1), ms(2), "savepoint-b", logged_at=ms(3))
    entries = [*read_entries(kept), Entry("config", 99, ms(3), encode_config(release_message(start)))]
    write_entries(entries, tmp_path / "config.jsonl")
    archived = read_entries(tmp_path / "config.jsonl")
    assert releases_in(archived) == [start]
    assert edits_in(archived) == from_archive(kept).records != []


def explained(capsys, folder, *options):
    first = json.loads((folder / "events.jsonl").read_text().splitlines()[0])
    code, printed, said = steadfence(capsys, "explain", first["id"], folder, *options)
    assert code == 0, said
    return " ".join(printed.split())


def misdate(folder, place):
    """As other rules might have, or a forger."""
    events = list(map(json.loads, (folder / "events.jsonl").read_text().splitlines()))
    events[place]["ts"] = events[place]["ts_earliest"] = to_iso(ms([60, 380][place]))
    (folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))


def test_the_first_releases_folder_opens_and_is_explained_as_that_releases(tmp_path, capsys):
    folder = shutil.copytree(STATE / "results-1", tmp_path / "old")
    assert steadfence(capsys, "visits", folder)[1].count("van,") == 1
    words = explained(capsys, folder)
    assert f"Release {OLD} of Steadfence decided this visit." in words and "as the table does" not in words
    explained(capsys, folder, "--html", tmp_path / "v.html")
    assert f"Release {OLD} of Steadfence decided this visit." in (tmp_path / "v.html").read_text()


@pytest.mark.parametrize(
    ("upgraded_s", "place", "said", "share"),
    [
        (0, 0, "as the table does, puts it at", None),
        (65, 0, f"It spans a change from release {OLD}", "part of this visit"),
        (200, 0, f"Release {OLD} decided it, and only that release can check it.", "part of this visit"),
        (200, 1, "as the table does, puts it at", "part of this visit"),
        (900, 1, f"Release {OLD} decided it", "this visit"),
    ],
)
def test_explain_reports_a_mismatch_only_in_what_this_release_decided(
    tmp_path, capsys, upgraded_s, place, said, share
):
    folder = results(tmp_path, [errand()], [circle()])
    assert "Release" not in explained(capsys, tmp_path)
    folder.inputs.save(folder.inputs.config, folder.ends_at, [Release(VERSION, ms(upgraded_s))])
    misdate(tmp_path, place)
    words = explained(capsys, tmp_path)
    assert said in words and SAME in words
    assert ("as the table does" in words) == ("as the table does" in said)
    assert f"decided {share}." in words if share else "Release" not in words


def test_a_damaged_list_of_releases_is_named(tmp_path, capsys):
    enter, _ = results(tmp_path, [errand()], [circle()]).events()
    (tmp_path / "inputs/releases.jsonl").write_text("{")
    code, _, said = steadfence(capsys, "explain", enter.id, tmp_path)
    assert (code, "Cannot read" in said) == (1, True)

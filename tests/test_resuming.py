"""What a run that resumes does without Flink: its edits, and adding to the folder."""

import shutil

import pytest

from job.errors import UserError
from state_schemas.config import Appointment, Fence, Link, Listing, Retune
from state_schemas.record import replace
from state_schemas.settings import Settings
from steadfence.run import adding
from steadfence.run.bookmark import bookmark_of
from steadfence.run.edits import edits, still_needed
from tests.story import DAY, circle, config_of, ms

NOW = ms(DAY)
JOB = Appointment("1", "van", "depot", NOW, NOW + 1000)


def test_only_what_differs_is_an_edit():
    same = [circle(name="same"), circle(name="later", at=2 * DAY)]
    known = [
        *config_of([*same, circle(name="moved"), circle(name="gone")]),
        Link("a", "b"),
        Listing("van"),
        JOB,
    ]
    wanted = [*config_of([*same, circle(x=9, name="moved", at=0)], Settings(reorder_s=1)), Listing("van")]
    found = edits(known, wanted, NOW)
    assert [(one.id, bool(one.parts)) for one in found if isinstance(one, Fence)] == [
        ("gone", False),
        ("moved", True),
    ]
    assert [one for one in found if not isinstance(one, Fence)] == [
        Retune(Settings(reorder_s=1), NOW),
        Link("a", "b", removed=True, starts_at=NOW),
    ]
    assert edits(still_needed(known + found, NOW), wanted, NOW + 1) == []


def test_a_scheduled_version_that_left_the_file_is_cancelled():
    found = edits(config_of([circle(), circle(x=9, at=2 * DAY)]), config_of([circle()]), NOW)
    assert [(one.starts_at, one.version) for one in found] == [
        (at, config_of([circle()])[1].version) for at in (NOW, ms(2 * DAY))
    ]


def test_an_appointment_that_moves_is_taken_from_its_device():
    found = edits([JOB], [replace(JOB, device_id="bus")], NOW)
    assert [(one.device_id, one.removed) for one in found] == [("bus", False), ("van", True)]


def test_the_config_does_not_grow_with_the_days():
    known, sizes = [], []
    for day in range(60):
        job = Appointment(str(day), "van", "depot", ms(day * DAY), ms(day * DAY))
        wanted = [*config_of([circle(100 + day), circle(name=f"site-{day}")]), job]
        known = still_needed(known + edits(known, wanted, ms(day * DAY)), ms(day * DAY))
        sizes.append(len(known))
    assert sizes[30] == sizes[59]


def test_an_addition_that_is_cut_short_once_decided_is_finished_by_the_next_run(tmp_path, monkeypatch):
    out, new = tmp_path / "out", tmp_path / "new"
    for folder, text in ((out, "settled\nheld\n"), (new, "more\n")):
        (folder / "inputs").mkdir(parents=True)
        for name in ("alerts.jsonl", "events.jsonl"):
            (folder / name).write_text(text)
    copies = [shutil.copyfileobj]
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(shutil, "copyfileobj", lambda *files: copies.pop()(*files))
        adding.add(out, new, {"alerts.jsonl": 8, "events.jsonl": 8})
    with adding.alone_in(out), pytest.raises(UserError, match="Another run"), adding.alone_in(out):
        pass
    assert {path.name: path.read_text() for path in out.rglob("*") if path.is_file()} == dict.fromkeys(
        ("alerts.jsonl", "events.jsonl"), "settled\nmore\n"
    )


def test_results_with_no_state_are_refused_with_the_remedy(tmp_path):
    with pytest.raises(UserError, match="--overwrite in place of --resume"):
        bookmark_of(tmp_path)

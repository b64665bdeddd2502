"""The history's file, with no gateway."""

import os
import random

import pytest

from job.errors import UserError
from job.live_settings import HistorySettings
from state_schemas.config import Forget
from state_schemas.times import NEVER
from steadfence.cli.options import kept_as
from steadfence.gateway.view.database import Database
from steadfence.keeping import store
from steadfence.keeping.spans import events_in, unpacked
from steadfence.keeping.state import room_warnings, state_of
from steadfence.keeping.terms import settle_terms
from steadfence.tables import visits_of
from tests.story import DAY, HOUR, Replay, Trip, circle, ms
from tests.visits.stories import delayed, errand, hostile


def told(replay):
    return [one for one in replay.outputs if getattr(one, "stream", "") in store.STREAMS]


def kept(history, kind="visit"):
    return history.execute(
        "SELECT * FROM spans WHERE kind = ? AND stands ORDER BY starts_at, fence_id", [kind]
    ).fetchall()


@pytest.fixture
def history(tmp_path):
    return store.opened(tmp_path)


@pytest.mark.parametrize("seed", range(6))
def test_records_in_any_order_and_twice_give_the_visits_that_stand(history, seed):
    _, _, replay = hostile(seed)
    records = told(replay) * 2
    random.Random(seed).shuffle(records)
    for start in range(0, len(records), 3):
        store.take(history, records[start : start + 3])
    visits = visits_of(replay.events, NEVER)
    assert [(row["id"], row["starts_at"], row["ends_at"]) for row in kept(history)] == [
        (visit.visit_id, visit.starts_at, visit.ends_at) for visit in visits
    ]
    for event in replay.events:
        assert event in events_in(store.tagged(history, event.id)[0]["records"])


def test_a_forget_takes_a_persons_part_of_a_shared_van_and_leaves_the_rest(history):
    trip = errand(person_id="ann").drive(0).park(0, seconds=300)
    trip.usual["person_id"] = "bob"
    trip.park(0, seconds=300).drive(600).park(600).drive(0).park(0, seconds=300).drive(600).park(600)
    store.take(history, told(Replay(trip, [circle()])))
    assert [row["person_id"] for row in kept(history)] == ["ann", "ann", "bob"]
    assert store.forget(history, Forget("person", "bob", ms(HOUR)))
    assert [(row["person_id"], row["ends_at"] < NEVER) for row in kept(history)] == [("ann", True)] * 2
    left = [one for row in history.execute("SELECT records FROM spans") for one in unpacked(row[0])]
    assert "bob" not in repr(left) and store.tagged(history, "bob") == []
    assert not store.forget(history, Forget("person", "bob", ms(HOUR)))


def test_a_device_that_goes_on_after_its_forget_keeps_what_it_did_later(history):
    store.take(
        history, told(Replay(errand().wait(HOUR).park(600).drive(0).park(0).drive(600).park(600), [circle()]))
    )
    store.forget(history, Forget("device", "van", ms(1000)))
    assert [row["starts_at"] > ms(HOUR) for row in kept(history)] == [True]


def test_what_has_expired_leaves_the_file_and_a_visit_that_goes_on_stays(history, tmp_path):
    for number in range(3):
        store.take(history, told(Replay(errand(device_id=f"expired-{number}"), [circle()])))
    store.take(history, told(Replay(Trip("sleeper").park(600).drive(0).park(0), [circle()])))
    store.expire(history, ms(0), ms(0))
    assert len(kept(history)) == 4
    while store.expire(history, ms(DAY), ms(DAY)):
        pass
    store.scrub(history)
    assert [row["device_id"] for row in kept(history)] == ["sleeper"]
    assert not any(b"expired-" in path.read_bytes() for path in tmp_path.iterdir())
    assert (
        history.execute("SELECT count(*) FROM tags WHERE span NOT IN (SELECT span FROM spans)").fetchone()[0]
        == 0
    )


def test_late_fixes_are_reported_and_go_with_the_fixes(history, tmp_path):
    trip = delayed(errand().wait(2 * DAY).park(600), 30, 420, at=2 * DAY + 500)
    store.take(history, told(Replay(trip, [circle()], until=3 * DAY)))
    [late] = state_of(tmp_path).late
    assert (late.device_id, late.fixes) == ("van", 390)
    while store.expire(history, ms(0), ms(3 * DAY)):
        pass
    assert state_of(tmp_path).late == []


def test_a_term_that_is_not_given_stays_as_it_was(history):
    assert settle_terms(history, HistorySettings()) == (400, 90)
    assert settle_terms(history, HistorySettings(keep="800d")) == (800, 90)
    assert settle_terms(history, HistorySettings(keep_fixes="0d")) == (800, 0)


@pytest.mark.parametrize("text", ["3 months", "12h", "-1d", "0d", "1.5d"])
def test_a_term_that_is_no_number_of_days_is_refused_by_name(text):
    with pytest.raises(UserError, match=r"^--keep (cannot be|must be)"):
        kept_as(HistorySettings(), text, None)


@pytest.mark.parametrize(
    ("free_gb", "days", "warns"), [(30, 10, False), (14, 10, True), (3, 90, False), (0.5, 90, True)]
)
def test_it_warns_two_weeks_before_the_disk_is_full(tmp_path, free_gb, days, warns):
    """The archive grows by 1 GB a day, for 90 days."""
    assert bool(list(room_warnings(tmp_path, free_gb * 1e9, days, [(days * 1e9, 90)]))) == warns


def test_a_damaged_history_is_set_aside_and_never_deleted(tmp_path, capsys):
    (tmp_path / store.FILE).write_bytes(damaged := os.urandom(8192))
    assert Database(tmp_path, "topics").rows("SELECT * FROM spans") == []
    assert (tmp_path / "damaged-history-1" / store.FILE).read_bytes() == damaged
    assert "steadfence restore" in "".join(capsys.readouterr())
    assert any("damaged-history-1" in warning for warning in state_of(tmp_path).warnings)

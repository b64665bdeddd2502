"""Whatever a narrow token sends, the job takes it or rejects it as that sender's."""

import json
import threading
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from state_schemas.fixes import Delivery
from state_schemas.settings import Settings
from steadfence.gateway.intake import Intake
from steadfence.gateway.senders import Sender
from steadfence.gateway.view.database import Database
from steadfence.gateway.view.follower import now_ms
from steadfence.gateway.view.forgotten import forget_device
from tests.admission.apps import owntracks_others
from tests.admission.test_trackers import AMAZON, COORDS, OVERLAND, OWNTRACKS, TRACCAR, TS
from udfs.admission.messages import decode_message

PLAIN = {"device_id": "other", "ts": TS, "lat": 48.0, "lon": 11.0}
SHAPES = [PLAIN, TRACCAR, OWNTRACKS, OVERLAND, AMAZON, {"location": {"timestamp": TS, "coords": COORDS}}]
NOT_FIXES = [{}, owntracks_others(TS)[0], {"refused": "unreadable", "detail": "", "record": ""}]
CLAIMS = st.dictionaries(
    st.sampled_from(["device_id", "Device ID", "imei", "person_id", "personId", "group", "GROUP", "topic"]),
    st.sampled_from(["other", "owntracks/other/x", "", None, 7, ["other"]]),
    max_size=3,
)
RECORDS = st.recursive(
    st.builds(dict.__or__, st.sampled_from(SHAPES + NOT_FIXES), CLAIMS),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["locations", "Updates"]), st.lists(inner, max_size=2))
    ),
    max_leaves=3,
)


def intake_on(database):
    """On a view of topics that are empty."""
    follower = SimpleNamespace(caught_up=threading.Event())
    follower.caught_up.set()
    view = SimpleNamespace(database=database, config=follower, traffic=follower, output=follower)
    return Intake("fixes", view, Settings())


@pytest.fixture(scope="module")
def intake(tmp_path_factory):
    return intake_on(Database(tmp_path_factory.mktemp("view"), ""))


def results_of(intake, payload, sender):
    records = intake.sift(payload.encode(), sender).records
    return [result for record in records for result in decode_message(record.value, TS, "")]


def names_in(results):
    return {
        (one.device_id, named.person_id, getattr(named, "group", None))
        for one in results
        for named in (one.fixes if isinstance(one, Delivery) else [one])
    }


@given(
    RECORDS, st.sampled_from([None, 30, -1]), st.sampled_from([None, "ann"]), st.sampled_from(["app", "mqtt"])
)
def test_no_message_gets_past_its_sender_even_if_it_is_cut_short(intake, record, end, person_id, via):
    payload = json.dumps(record)[:end]
    of_device = results_of(intake, payload, Sender("phone", person_id, via=via))
    assert names_in(of_device) <= {("phone", person_id, None)}
    of_person = results_of(intake, payload, Sender(None, "ann"))
    assert {(device_id[:4], *rest) for device_id, *rest in names_in(of_person)} <= {("ann/", "ann", None)}
    assert (of_device and of_person) or "[]" in payload


@pytest.mark.parametrize("shape", SHAPES)
def test_every_trackers_fix_survives_being_bound(intake, shape):
    [delivery] = results_of(intake, json.dumps(shape), Sender("phone", "ann"))
    assert (delivery.device_id, delivery.fixes[0].person_id) == ("phone", "ann")


def test_a_fix_from_before_the_latest_forget_is_not_logged_even_after_a_restart(tmp_path):
    def logged(database):
        fixes = (json.dumps(PLAIN | {"ts": now - ago_ms}).encode() for ago_ms in (3000, 2000, 1000))
        return [len(intake_on(database).sift(fix, None).records) for fix in fixes]

    now, database = now_ms(), Database(tmp_path, "")
    assert logged(database) == [1, 1, 1]
    for ago_ms, expected in [(2500, [0, 1, 1]), (1500, [0, 0, 1])]:
        with database.writing() as view:
            forget_device(view, "other", now - ago_ms)
        assert logged(database) == expected
    assert logged(Database(tmp_path, "")) == [0, 0, 1]

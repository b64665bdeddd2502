"""Of a message that is no fix, only its kind and its sender are kept."""

import json

import msgspec
import pytest

from state_schemas.outputs import Rejected
from tests.admission import apps
from tests.admission.test_messages import CLEAN, TS, decode
from udfs.admission.messages import MAX_MESSAGE_BYTES
from udfs.admission.stand_ins import stand_in
from udfs.admission.values import Refusal
from udfs.admission.withholding import blanked

OWNTRACKS = apps.owntracks_others(TS)
[DUMP] = [message for message in OWNTRACKS if message["_type"] == "dump"]


def secrets_in(value):
    return [secret for secret in apps.SECRETS if secret in msgspec.json.encode(value).decode()]


@pytest.mark.parametrize(
    ("message", "kind", "names"),
    [
        *((message, message["_type"], ("ann/phone", "ann")) for message in OWNTRACKS),
        *((message, "Overland", ("phone", None)) for message in apps.overland_others(TS)),
        (apps.traccar_event(TS), "Traccar", ("van-7", None)),
        (DUMP | {"topic": None}, "dump", (None, None)),
        (DUMP | {"device_id": "bridged", "person_id": "bo"}, "dump", ("bridged", "bo")),
        (DUMP | {"_type": {"password": "hunter2"}}, "unknown", ("ann/phone", "ann")),
    ],
)
def test_only_its_kind_and_its_sender_are_kept(message, kind, names):
    [rejected] = decode(message)
    assert (rejected.reason, rejected.record, secrets_in(rejected)) == ("not_a_fix", "", [])
    assert (rejected.device_id, rejected.person_id) == names
    assert kind in rejected.detail


@pytest.mark.parametrize("sort_keys", [False, True])
def test_a_dump_that_is_cut_short_anywhere_keeps_no_password(sort_keys):
    """iOS writes keys in any order, so `_type` may be in the part that was lost."""
    untyped = {"configuration": {"username": "ann", "password": "hunter2"}, "_type": "dump"}
    for message in DUMP, untyped:
        text = json.dumps(message, sort_keys=sort_keys).encode()
        assert secrets_in([decode(text[:end]) for end in range(len(text))]) == []


def test_a_dump_that_is_too_large_or_sent_as_a_string_keeps_no_password():
    for message in DUMP | {"padding": "x" * MAX_MESSAGE_BYTES}, json.dumps(DUMP):
        assert [(one.record, secrets_in(one)) for one in decode(message)] == [("", [])]


@pytest.mark.parametrize(
    ("message", "names"),
    [
        (CLEAN | {"person_id": "ann", "lat": 91}, ("van", "ann")),
        (CLEAN | {"person_id": "ann", "device_id": None}, (None, "ann")),
        (CLEAN | {"person_id": "ann", "LAT": 1}, ("van", "ann")),
        (CLEAN | {"person_id": ["ann"]}, ("van", None)),
        (apps.ios_location(TS) | {"lat": None}, ("ann/phone", "ann")),
        (apps.overland_location(TS, None) | {"person_id": "ann"}, (None, "ann")),
    ],
)
def test_an_unusable_fix_names_its_device_and_its_person(message, names):
    [rejected] = decode(message)
    assert (rejected.device_id, rejected.person_id, rejected.record) == (*names, json.dumps(message))


def test_a_stand_in_is_rejected_as_the_message_that_it_stands_for():
    logged = stand_in(Refusal("unreadable", "it ends early"), '{"lat":4', "ann/phone", "ann")
    [rejected] = decode(logged)
    assert (rejected.reason, rejected.detail, rejected.record) == ("unreadable", "it ends early", '{"lat":4')
    assert (rejected.device_id, rejected.person_id) == ("ann/phone", "ann")
    assert decode(logged | {"refused": "internal_error"})[0].reason == "no_time"


def test_an_earlier_releases_rejection_is_blanked():
    def old(reason, message):
        return Rejected(reason=reason, detail="", origin="", record=json.dumps(message))

    # Release 0.2.0 did not know a dump for OwnTracks' own, and found no device in it.
    earlier = [
        old("no_device", DUMP),
        *(old("not_a_fix", one) for one in OWNTRACKS + apps.overland_others(TS)),
    ]
    assert {blanked(one).record for one in earlier} == {""}
    assert blanked(old("no_time", CLEAN)) == old("no_time", CLEAN)

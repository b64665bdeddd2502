import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from state_schemas.codec import Decoder, encode
from state_schemas.fixes import Delivery, Fix
from state_schemas.outputs import Rejected
from udfs.admission.messages import MAX_MESSAGE_BYTES, MAX_MESSAGE_FIXES, decode_message
from udfs.admission.rules import COLUMNS

TS = 1_711_029_900_000
RECEIVED = TS + 1000
CLEAN = {"device_id": "van", "ts": "2024-03-21T14:05:00Z", "lat": 48.1, "lon": 11.5}


def decode(message):
    payload = message if isinstance(message, bytes | None) else json.dumps(message).encode()
    return decode_message(payload, RECEIVED, "fixes:0:7")


def fix(**changes):
    [delivery] = decode(CLEAN | changes)
    return delivery.fixes[0]


def test_a_message_is_received_when_the_log_says_whatever_it_claims():
    expected = Fix(TS, 48.1, 11.5, 4, 2, 90, "north", RECEIVED, "12", "fixes:0:7")
    extras = {"accuracy_m": 4, "Speed_MPS": "2", "heading_deg": 90, "group": "north", "person_id": 12}
    assert decode(CLEAN | extras | {"received_at": 5, "battery": []}) == [Delivery("van", [expected])]


@pytest.mark.parametrize(
    "ts",
    [TS + 123, (TS + 123) / 1000, "1711029900.123", "2024-03-21 14:05:00.1239", "2024-03-21T15:05:00.123+01"],
)
def test_times_are_iso_or_epoch(ts):
    assert fix(ts=ts).ts == TS + 123


@pytest.mark.parametrize(
    ("given_id", "text"),
    [(7, "7"), (7.0, "7"), ("007", "007"), (" bus\xa02\0", "bus 2"), (2**70, str(2**70))],
)
def test_ids_become_text(given_id, text):
    assert decode(CLEAN | {"device_id": given_id})[0].device_id == text


def test_impossible_measures_are_unknown():
    assert fix(accuracy_m=0, speed_mps=-1, heading_deg=511) == fix()
    assert fix(accuracy_m=-1, speed_mps="NaN", heading_deg=-1) == fix()
    assert (fix(speed_mps=0).speed_mps, fix(heading_deg=360).heading_deg) == (0, 0)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"device_id": " "}, "no_device"),
        ({"device_id": True}, "unreadable"),
        ({"device_id": "x" * 257}, "too_large"),
        ({"ts": None}, "no_time"),
        ({"ts": "2024-03-21"}, "unreadable"),
        ({"ts": "1.71103E+09"}, "unreadable"),
        ({"ts": 10**30}, "unreadable"),
        ({"ts": 0}, "before_gps"),
        ({"ts": "9999-12-31T23:59:59-10:00"}, "future"),
        ({"lat": None}, "no_position"),
        ({"lat": "north"}, "unreadable"),
        ({"lat": True}, "unreadable"),
        ({"LAT": 1}, "unreadable"),
        ({"lat": 90.1}, "off_globe"),
        ({"lon": "NaN"}, "off_globe"),
        ({"lat": 0, "lon": 0}, "null_island"),
        ({"valid": False}, "flagged_invalid"),
        ({"valid": "0"}, "flagged_invalid"),
        ({"accuracy_m": "1,500"}, "unreadable"),
    ],
)
def test_an_unusable_record_comes_back_whole_with_its_reason(changes, reason):
    [rejected] = decode(CLEAN | changes)
    assert (rejected.reason, rejected.record) == (reason, json.dumps(CLEAN | changes))
    assert (rejected.origin, rejected.issued_at) == ("fixes:0:7", "2024-03-21T14:05:01.000Z")


def test_a_bad_record_costs_a_batch_only_itself():
    bad = CLEAN | {"lat": 91}
    van, rejected, bus = decode([CLEAN, bad, CLEAN | {"device_id": "bus"}, CLEAN])
    assert (len(van.fixes), len(bus.fixes)) == (2, 1)
    assert (rejected.device_id, rejected.record) == ("van", json.dumps(bad))


@pytest.mark.parametrize("payload", [None, b"", b"{", b"3", b'{"device_id":"\xff"}', b"[" * 100_000])
def test_what_is_no_json_object_is_unreadable(payload):
    assert [result.reason for result in decode(payload)] == ["unreadable"]


@pytest.mark.parametrize("message", [b" " * (MAX_MESSAGE_BYTES + 1), [0] * (MAX_MESSAGE_FIXES + 1)], ids=type)
def test_an_oversized_message_makes_one_small_rejection(message):
    [rejected] = decode(message)
    assert (rejected.reason, len(rejected.record)) == ("too_large", 4096)


VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists)


@given(st.binary() | st.dictionaries(st.sampled_from(sorted(COLUMNS)), VALUES, max_size=2).map(CLEAN.__or__))
def test_anything_gives_a_fix_or_a_rejection_that_can_be_sent_on(message):
    for result in decode(message):
        if isinstance(result, Delivery):
            assert Decoder(Delivery)(encode(result)) == result
        else:
            assert msgspec.json.decode(msgspec.json.encode(result), type=Rejected) == result

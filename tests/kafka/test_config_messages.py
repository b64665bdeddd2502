"""The literal messages here are what old topics hold. Add to them, and never edit one."""

import json
import random
import re

import msgspec
import pytest
import shapely

from state_schemas.config import Forget, Retune
from state_schemas.outputs import Rejected
from state_schemas.release import Release
from state_schemas.settings import Rules, Settings
from udfs.config.messages import decode_config, decode_release, encode_config, settings_message

LOGGED_AT = 1_900_000_000_000
STARTS_AT = LOGGED_AT + 2000

FEATURE = (
    b'{"type":"Feature","id":"depot","geometry":{"type":"Point","coordinates":[10,50]},'
    b'"properties":{"radius_m":200,"dwell_s":60,"owner":"Z\xc3\xbcrich"}}'
)
FENCE = b'{"type":"fence","id":"depot","features":[' + FEATURE + b'],"accuracy_limited":true}'
REMOVAL = b'{"type":"Feature","id":7,"geometry":null,"properties":{"removed":true,"effective_at":"%s"}}'
SETTINGS = (
    b'{"type":"settings","settings":{"defaults":{"policy":"billing","false_crossing_p":0.01,"band_m":4,'
    b'"confirm_n":2,"confirm_m":4,"dwell_s":60,"min_stay_s":1,"cooldown_s":null,"pass_through":false,'
    b'"provisional":false},"reorder_s":5,"sigma_floor_m":4,"sigma_unknown_m":6,"sigma_rough_m":7,'
    b'"vague_sigma_m":40,"max_speed_mps":80,"max_ahead_s":200,"max_age_s":9000,"settle_s":6,'
    b'"max_gap_s":100,"evict_s":90000,"raw":true}}'
)
FORGET = b'{"type":"forget","device_id":"van-7"}'


def decoded(payload, usual=2):
    (outcome,) = decode_config(payload, LOGGED_AT, "config:0:9", usual)
    return outcome


def test_a_fence_and_a_bare_feature_are_one_version():
    fence, feature = decoded(FENCE, 1), decoded(FEATURE, 1)
    assert (fence.id, fence.starts_at, fence.accuracy_limited) == ("depot", STARTS_AT, True)
    assert (fence.overrides, fence.metadata) == ({"dwell_s": 60}, {"owner": "Zürich"})
    assert (shapely.from_wkb(fence.parts[0].wkb).bounds, fence.parts[0].reach_m) == ((10, 50, 10, 50), 200)
    assert fence.version == feature.version == "8d6dfe3f6f72"
    assert (fence.owner, decoded(FENCE).owner, decoded(FENCE).metadata) == (None, "Zürich", {})


def test_an_edit_may_be_scheduled_but_not_backdated():
    later, earlier = decoded(REMOVAL % b"2033-05-18T03:33:20Z"), decoded(REMOVAL % b"2001-01-01")
    assert (later.id, later.parts, later.starts_at) == ("7", [], 2_000_000_000_000)
    assert earlier.starts_at == STARTS_AT


def test_settings_and_forget():
    record = decoded(SETTINGS)
    assert record.starts_at == STARTS_AT
    written, read = json.loads(SETTINGS)["settings"], settings_message(record.settings)["settings"]
    assert written.pop("defaults").items() <= read["defaults"].items()
    assert written.items() <= read.items()
    assert decoded(FORGET) == Forget("device", "van-7", STARTS_AT)
    assert decoded(b'{"type":"forget","person_id":12}') == Forget("person", "12", STARTS_AT)


def test_settings_are_written_in_full():
    message = settings_message(Settings())
    assert tuple(message["settings"]) == Settings.__struct_fields__
    assert tuple(message["settings"]["defaults"]) == Rules.__struct_fields__
    assert decoded(encode_config(message)) == Retune(Settings(), STARTS_AT)


RELEASE = (
    b'{"type":"release","version":"0.2.0","decides_from":"2030-03-17T17:46:39Z","earlier_until":"2999-01-01",'
    b'"savepoint":"savepoint-1a","added_later":1}'
)


def test_a_releases_record_is_no_edit_and_says_nothing_of_the_future():
    assert decode_config(RELEASE, LOGGED_AT, "") == []
    expected = Release("0.2.0", LOGGED_AT - 1000, LOGGED_AT, "savepoint-1a", LOGGED_AT)
    assert decode_release(RELEASE, LOGGED_AT) == expected
    assert decode_release(FEATURE.replace(b"depot", b"release"), LOGGED_AT) is None


@pytest.mark.parametrize(
    ("good", "bad"), [(b"0.2.0", b"0.2 && go"), (b"2999-01-01", b"soon"), (b"decides_from", b"from")]
)
def test_a_bad_record_of_a_release_is_rejected_and_claims_nothing(good, bad):
    assert decoded(RELEASE.replace(good, bad)).reason == "bad_config"
    assert decode_release(RELEASE.replace(good, bad), LOGGED_AT) is None


def test_a_heartbeat_is_no_edit():
    assert decode_config(b"{}", LOGGED_AT, "") == []


@pytest.mark.parametrize(
    ("payload", "reason", "said"),
    [
        (None, "unreadable", "empty"),
        (b"\xff\xfe{}", "unreadable", "not UTF-8"),
        (b'{"type":', "unreadable", "not JSON"),
        (b"[1]", "unreadable", "JSON object"),
        (b"[" * 65 + b"]" * 65, "unreadable", "more than 64 deep"),
        pytest.param(b"[" * 100_000, "unreadable", "more than 64 deep", id="deeper-than-the-stack"),
        (b'{"type":["fence"]}', "bad_config", "Give one of: fence, Feature"),
        (b'{"type":"fence","id":"a","features":[]}', "bad_fence", "no features"),
        (FEATURE.replace(b'"id":"depot",', b""), "bad_fence", "no id"),
        (FEATURE.replace(b"60", b'"soon"'), "bad_fence", "fence 'depot': dwell_s cannot be 'soon'"),
        (b'{"type":"settings","settings":{"reorder_s":NaN}}', "bad_config", "reorder_s"),
        (b'{"type":"settings","settings":{"defaults":{"confirm_n":9}}}', "bad_config", "confirm_n"),
        (b'{"type":"forget","device_id":"a","person_id":"b"}', "bad_config", "either"),
        (b'{"type":"forget","device_id":"\\ud800"}', "bad_config", "whole characters"),
    ],
)
def test_a_bad_record_is_rejected_with_its_cause(payload, reason, said):
    rejected = decoded(payload)
    assert (rejected.reason, rejected.origin) == (reason, "config:0:9")
    assert rejected.issued_at == "2030-03-17T17:46:40.000Z"
    assert said in rejected.detail
    assert rejected.record == (payload or b"").decode(errors="backslashreplace")


def test_a_huge_rejected_record_is_cut():
    assert len(decoded(b"\xff" * 2**22).record) == 2**20


def test_whatever_a_mangled_message_gives_can_be_stored():
    chance = random.Random(5)
    scraps = [b"null", b"[]", b"{}", b"1e999", b"NaN", b"9" * 30, b'"\\udc00"', b"true", b'""', b"-1"]
    accepted = 0
    for _ in range(1500):
        message = chance.choice([FENCE, FEATURE, SETTINGS, FORGET])
        token = chance.choice(list(re.finditer(rb'"[^"]*"|[\w.]+', message)))
        outcome = decoded(message[: token.start()] + chance.choice(scraps) + message[token.end() :])
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(outcome), type=type(outcome)) == outcome
        accepted += not isinstance(outcome, Rejected)
    assert 0 < accepted < 1500

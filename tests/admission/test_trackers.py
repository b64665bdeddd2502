import json
from pathlib import Path

import pytest

from tests.admission.test_messages import CLEAN, TS, decode
from udfs.admission.messages import MAX_MESSAGE_FIXES

EXAMPLES = Path(__file__).parents[2] / "examples" / "formats"


def example(name):
    return json.loads((EXAMPLES / f"{name}.jsonl").read_text().splitlines()[0])


TRACCAR, OWNTRACKS = example("traccar"), example("owntracks")
OVERLAND, AMAZON = example("overland")["locations"][0], example("amazon-location")["Updates"][0]
COORDS = {"latitude": 48.1372, "longitude": 11.5756, "accuracy": 6, "speed": 10, "heading": -1}


def changed(record, key, **changes):
    return record | {key: record[key] | changes}


@pytest.mark.parametrize(
    ("message", "device_id", "measures"),
    [
        (TRACCAR, "van-7", (6, 10, 90)),
        (
            changed(TRACCAR, "position", accuracy=0, speed="0", deviceTime="2025-01-01"),
            "van-7",
            (None, 0, 90),
        ),
        (changed(TRACCAR, "device", uniqueId="007"), "007", (6, 10, 90)),
        (OWNTRACKS, "fleet/van-7", (6, 10, 90)),
        (OWNTRACKS | {"acc": None, "vel": None, "cog": -1}, "fleet/van-7", (None, None, None)),
        (OWNTRACKS | {"topic": None, "device_id": "bridged"}, "bridged", (6, 10, 90)),
        ({"locations": [OVERLAND], "current": OVERLAND}, "van-7", (6, 10, 90)),
        (changed(OVERLAND, "properties", horizontal_accuracy=-1, speed=-1, course=-1), "van-7", (None,) * 3),
        (changed(OVERLAND, "properties", device_id="", unique_id="u"), "u", (6, 10, 90)),
        (changed(OVERLAND, "properties", timestamp="2024-03-21T07:05:00-0700"), "van-7", (6, 10, 90)),
        ({"Updates": [AMAZON]}, "van-7", (6, None, None)),
        ({"detail-type": "Location Device Position Event", "detail": AMAZON}, "van-7", (6, None, None)),
        ({"device_id": "van-7", "location": {"timestamp": TS, "coords": COORDS}}, "van-7", (6, 10, None)),
        ([{"Updates": [AMAZON | {"Accuracy": None}]}], "van-7", (None,) * 3),
    ],
)
def test_each_tracker_is_read_in_its_own_units_and_axes(message, device_id, measures):
    [delivery] = decode(message)
    [fix] = delivery.fixes
    assert (delivery.device_id, fix.ts, fix.lat, fix.lon) == (device_id, TS, 48.1372, 11.5756)
    assert (fix.accuracy_m, fix.speed_mps, fix.heading_deg) == pytest.approx(measures, abs=0.001)


@pytest.mark.parametrize(
    ("message", "reason", "said"),
    [
        (changed(TRACCAR, "position", valid=False), "flagged_invalid", "not valid"),
        (changed(TRACCAR, "position", speed="fast"), "unreadable", "'fast'"),
        ({"position": TRACCAR["position"]}, "no_device", "device.uniqueId"),
        (OWNTRACKS | {"topic": None}, "no_device", "topic"),
        (OVERLAND | {"geometry": None}, "no_position", "lat"),
        (AMAZON | {"Position": [37.8, -122.4]}, "off_globe", "swapped"),
    ],
)
def test_an_unusable_fix_comes_back_whole(message, reason, said):
    [rejected] = decode(message)
    assert (rejected.reason, rejected.record) == (reason, json.dumps(message))
    assert said in rejected.detail


def test_a_bad_record_costs_a_trackers_batch_only_itself():
    bad = AMAZON | {"SampleTime": None}
    van, rejected, bus = decode({"Updates": [AMAZON, bad, AMAZON | {"DeviceId": "bus"}, AMAZON]})
    assert (len(van.fixes), len(bus.fixes)) == (2, 1)
    assert (rejected.reason, rejected.device_id, rejected.record) == ("no_time", "van-7", json.dumps(bad))


@pytest.mark.parametrize("extra", [{"_type": "doc"}, {"type": "Feature"}, {"locations": []}, TRACCAR])
def test_a_fix_in_our_own_columns_is_never_taken_for_a_trackers(extra):
    assert decode(CLEAN | extra) == decode(CLEAN)


def test_the_limit_on_fixes_holds_for_a_batch_and_across_batches():
    full = {"locations": [0] * MAX_MESSAGE_FIXES}
    assert len(decode(full)) == MAX_MESSAGE_FIXES
    for message in {"Updates": [0] * (MAX_MESSAGE_FIXES + 1)}, [full, CLEAN]:
        assert [result.reason for result in decode(message)] == ["too_large"]


def test_nesting_has_one_limit_however_deep_the_stack_is():
    def nested(depth):
        return (
            json.dumps(CLEAN | {"x": 0}).replace("0}", "[" * (depth - 1) + "]" * (depth - 1) + "}").encode()
        )

    assert decode(nested(64)) == decode(CLEAN)
    assert {decode(nested(depth))[0].detail for depth in (65, 100_000)} == {"it is nested more than 64 deep"}


def test_another_systems_type_is_not_owntracks():
    record = {"_type": "_doc", "device": "van", "timestamp": TS, "latitude": 48.1, "longitude": 11.5}
    assert decode(record) == decode(CLEAN)


@pytest.mark.parametrize(
    ("fields", "person_id"),
    [
        ({"topic": "owntracks/ivy/phone"}, "ivy"),
        ({"topic": "site/owntracks/ivy/phone", "device_id": "bridged"}, "ivy"),
        ({"topic": "owntracks/fleet/van-7", "person_id": "bo"}, "bo"),
        ({"topic": "owntracks/phone"}, None),
        ({"topic": "owntracks//phone"}, None),
    ],
)
def test_the_user_in_an_owntracks_topic_is_the_person(fields, person_id):
    [delivery] = decode(OWNTRACKS | fields)
    assert delivery.fixes[0].person_id == person_id

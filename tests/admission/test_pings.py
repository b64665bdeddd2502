"""An app that repeats its last fix may or may not be saying that it is still there."""

import json

import pytest

from state_schemas.times import DAY_MS, to_iso
from tests.admission import apps
from tests.admission.test_messages import TS
from tests.story import Replay, Trip
from udfs.admission.messages import decode_message

LATER = TS + 900_000


def fix_of(message, received_at=LATER):
    [delivery] = decode_message(json.dumps(message).encode(), received_at, "")
    return delivery.fixes[0]


@pytest.mark.parametrize(("speed_kmh", "given_m", "accuracy_m"), [(0, 6, 6), (36, 6, 50), (36, 200, 200)])
def test_a_ping_is_dated_when_it_was_sent_and_has_no_motion(speed_kmh, given_m, accuracy_m):
    fix = fix_of(apps.android_ping(TS, LATER, vel=speed_kmh, acc=given_m))
    assert (fix.ts, fix.accuracy_m, fix.speed_mps, fix.heading_deg) == (LATER, accuracy_m, None, None)


@pytest.mark.parametrize(
    "message",
    [
        apps.android_location(TS) | {"created_at": LATER // 1000},  # The system handed it to the app late.
        apps.android_ping(TS, LATER, m=2),
        apps.android_ping(TS, LATER, t="u"),
        apps.android_ping(TS, LATER, created_at="soon"),
        apps.ios_location(TS) | {"t": "p", "created_at": TS // 1000 + 4},
        apps.traccar_forwarded(TS, deviceTime=to_iso(LATER), serverTime=to_iso(LATER)),
    ],
)
def test_a_position_that_nobody_vouches_for_keeps_its_own_date(message):
    assert (fix_of(message).ts, round(fix_of(message).speed_mps)) == (TS, 10)


def test_a_phone_that_only_pings_for_eight_days_is_neither_lost_nor_rejected():
    trip = Trip().drive(3000, every=10)
    last = trip.fixes[-1]
    for sent_at in range(last.ts + 900_000, last.ts + 8 * DAY_MS, 900_000):
        trip.fixes.append(fix_of(apps.android_ping(last.ts, sent_at, lat=last.lat, lon=last.lon), sent_at))
    replay = Replay(trip, [], until=None)
    assert [getattr(one, "state", one.type) for one in replay.stream("signal")][-4:] == [
        "lost",
        "reconciling",
        "active",
        "device_silent",  # a day after its last ping
    ]
    assert replay.stream("rejected") == []

"""Seeded property tests of the two decoders, on any bytes, any JSON and real messages with parts replaced."""

import json
import random
import re

from hypothesis import given
from hypothesis import strategies as st

from state_schemas.codec import Decoder, encode
from state_schemas.fixes import Delivery
from state_schemas.outputs import Rejected
from tests.admission.test_messages import CLEAN, RECEIVED
from tests.admission.test_trackers import AMAZON, OVERLAND, OWNTRACKS, TRACCAR
from tests.kafka.test_config_messages import FEATURE, FENCE, FORGET, SETTINGS
from udfs.admission.messages import decode_message
from udfs.admission.values import Refusal, Spelling
from udfs.config.messages import MAX_CONFIG_BYTES, decode_config

FULL = CLEAN | {"accuracy_m": 4, "speed_mps": 2.5, "heading_deg": 90, "group": "g", "person_id": 12}
FULL |= {"received_at": 5, "valid": True}
CONFIGS = [FENCE, FEATURE, SETTINGS, FORGET, b'{"type":"link","a":"ann","b":"bo","near_m":50}']
CONFIGS += [b'{"type":"roads","lines":[[[10,50],[10.1,50]]]}', b'{"type":"valve","step_s":2}']
CONFIGS += [b'{"type":"breaker","open":true,"reason":"why"}']
SCRAPS = b"""null true false [] {} [[]] [1,2] {"a":1} 0 -0 -0.0 -1 0.5 90 90.1 -180 360 361 1e9 1e308 1e999 NaN
"" "0" "7" "1,500" "-" "\\u0020a\\u00a0b\\u0000" "\\udc00" "\xff" "lat" "LAT" "ts" "valid" "type" "locations"
1711029900 1711029900.0005 315964799999 315964800000 221845392000000 221845392000001 "1711029900"
"2024-03-21T14:05:00.9999999Z" "2024-03-21T14:05" "0001-01-01T00:00+01" "9999-12-31T23:59-10" """.split()
SCRAPS += [b"9" * 30, b"9" * 400, b"9" * 5000, b'"%s"' % (b"x" * 256), b'"%s"' % (b"x" * 257)]

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=8,
)
ANYTHING = st.binary() | JSON.map(lambda value: json.dumps(value).encode())


def mangled(messages, count):
    chance = random.Random(11)
    for _ in range(count):
        message = chance.choice(messages)
        message = message if isinstance(message, bytes) else json.dumps(message).encode()
        for _ in range(chance.randint(1, 2)):
            pattern = chance.choice([rb'"[^"]*"|[\w.]+', rb'(?<=:) ?("[^"]*"|[\w.]+|\[[^][]*]|{[^{}]*})'])
            if tokens := list(re.finditer(pattern, message)):
                token = chance.choice(tokens)
                message = message[: token.start()] + chance.choice(SCRAPS) + message[token.end() :]
        yield message


def kinds_of(results):
    """Each result must also survive the way to the next operator."""
    for result in results:
        assert Decoder(type(result))(encode(result)) == result
    return {type(result) for result in results}


@given(ANYTHING)
def test_arbitrary_bytes_and_json_are_rejected(payload):
    empty = re.sub(rb"\s", b"", payload) == b"[]"
    assert kinds_of(decode_message(payload, RECEIVED, "")) == (set() if empty else {Rejected})
    assert kinds_of(decode_config(payload, RECEIVED, "")) == (set() if payload == b"{}" else {Rejected})


def test_a_mangled_message_gives_fixes_or_a_rejection():
    messages = [FULL, [CLEAN, TRACCAR], TRACCAR, OWNTRACKS, {"locations": [OVERLAND]}, {"Updates": [AMAZON]}]
    seen = set()
    for message in mangled(messages, 10_000):
        kinds = kinds_of(decode_message(message, RECEIVED, ""))
        assert kinds or b"[]" in message
        seen |= kinds
    assert seen == {Delivery, Rejected}


def test_a_mangled_config_message_gives_an_edit_or_a_rejection_that_names_its_cause():
    seen = set()
    for message in mangled(CONFIGS, 3000):
        [result] = decode_config(message, RECEIVED, "")
        seen |= kinds_of([result])
        assert "could not be processed" not in getattr(result, "detail", ""), message
    assert len(seen) == 8


def test_an_oversized_config_message_is_refused_unread():
    [rejected] = decode_config(FORGET.ljust(MAX_CONFIG_BYTES + 1), RECEIVED, "")
    assert rejected.reason == "too_large"


def test_a_time_is_read_the_same_whichever_was_read_before_it():
    def read(spelling, text):
        try:
            return spelling.time("ts", text)
        except Refusal as refusal:
            return refusal.detail

    rng, used = random.Random(1), Spelling()
    for _ in range(5000):
        whole = rng.choice(["2024-02-29T23:59:07.250Z", "1980-01-06T00:00:00Z", "9999-12-31T23:59:59.999Z"])
        place = rng.randrange(len(whole))
        for text in (whole, whole[:place] + rng.choice("0123456789 :-.TZ٣") + whole[place + 1 :]):
            assert read(used, text) == read(Spelling(), text)

"""What `watch` is told by its settings, and what it tells the job and consumers."""

import pytest

from job.errors import UserError
from job.live_settings import WatchSettings
from job.settings import load_settings
from state_schemas.codec import encode
from state_schemas.config import Breaker, Valve
from udfs.config.messages import breaker_message, breaker_signal, decode_config, encode_config, valve_message

LOGGED_AT = 1_900_000_000_000
STARTS_AT = LOGGED_AT + 2000


def decoded(payload):
    (outcome,) = decode_config(payload, LOGGED_AT, "config:0:9")
    return outcome


def test_the_messages_are_spelled_as_old_topics_hold_them():
    breaker, valve = b'{"type":"breaker","open":true,"reason":"storm"}', b'{"type":"valve","step_s":1.5}'
    assert (decoded(breaker), decoded(valve)) == (Breaker(True, "storm", STARTS_AT), Valve(1.5, STARTS_AT))
    assert encode_config(breaker_message(decoded(breaker))) == breaker
    assert encode_config(valve_message(decoded(valve))) == valve


@pytest.mark.parametrize(
    ("payload", "said"),
    [
        (b'{"type":"breaker"}', "open"),
        (b'{"type":"breaker","open":"false"}', "open"),
        (b'{"type":"breaker","open":true,"starts_at":0}', "starts_at"),
        (b'{"type":"breaker","open":true,"reason":"%s"}' % (b"x" * 1001), "reason"),
        (b'{"type":"valve","step_s":-1}', "step_s"),
        (b'{"type":"valve","step_s":NaN}', "step_s"),
        (b'{"type":"valve","step_s":61}', "step_s"),
    ],
)
def test_a_bad_message_is_rejected(payload, said):
    rejected = decoded(payload)
    assert (rejected.reason, said in rejected.detail) == ("bad_config", True)


def test_half_a_character_in_a_reason_cannot_stop_the_job():
    breaker = decoded(b'{"type":"breaker","open":true,"reason":"storm \\ud800"}')
    assert b"storm" in encode(breaker_signal(breaker))


def test_a_signal_is_dated_when_its_record_starts_and_has_an_id_of_its_own():
    records = [Breaker(is_open, "", STARTS_AT + later) for is_open in (True, False) for later in (0, 1)]
    signals = [breaker_signal(record) for record in records * 2]
    assert (signals[0].type, signals[2].type) == ("breaker_opened", "breaker_closed")
    assert signals[0].ts == signals[0].issued_at == "2030-03-17T17:46:42.000Z"
    assert len({signal.id for signal in signals}) == len(records)


def load(tmp_path, text):
    (tmp_path / "fleet.toml").write_text(text)
    return load_settings(tmp_path / "fleet.toml")


def test_thresholds_are_settings(tmp_path):
    assert load(tmp_path, "[watch]\nopen_share = 0.5").watch == WatchSettings(open_share=0.5)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[watch]\nopen_share = 30", "watch.open_share cannot be 30. Make it a number above 0 and at most 1"),
        ("[watch]\nopen_share = 0.1", "watch.close_share (0.15) must be below open_share (0.1)"),
        ("[watch]\nnarrow_pressure = 0.5", "must be below widen_pressure"),
        ("min_devices = 5", "Put min_devices under [watch]."),
    ],
)
def test_a_mistake_in_them_is_named(tmp_path, text, said):
    with pytest.raises(UserError) as error:
        load(tmp_path, text)
    assert said in str(error.value)

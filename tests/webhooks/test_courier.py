"""Signatures, attempts and retries, against a real receiver and with no broker."""

import asyncio
import json
import time
from base64 import b64encode
from contextlib import aclosing
from itertools import pairwise

import pytest
from standardwebhooks import Webhook as Verifier
from standardwebhooks import WebhookVerificationError

from job.live_settings import keys_of
from steadfence.webhooks.courier import MAX_REFUSALS, Courier
from steadfence.webhooks.endpoint import MAX_HOLD_S, Endpoint, judge
from steadfence.webhooks.letters import Logged, letter_of
from steadfence.webhooks.signing import signed_headers
from steadfence.webhooks.tally import TroubleLog
from tests.cluster.broker import free_ports
from tests.webhooks.receiver import SECRET, TOKEN, alert

pytestmark = pytest.mark.slow


def letter(value, stale_s=60):
    return letter_of(Logged("t", 0, 0, json.loads(value)["person_id"].encode(), value), stale_s, time.time())


def outcomes(hook, *values):
    """What became of each alert, by id."""
    ended = {}

    def end(logged, *outcome):
        ended[json.loads(logged.value)["id"]] = outcome or "delivered"

    async def send():
        async with asyncio.timeout(60), aclosing(Endpoint(hook)) as endpoint, asyncio.TaskGroup() as tasks:
            courier = Courier(hook, endpoint, tasks, TroubleLog(print), end, end)
            for value in values:
                courier.send(letter(value, hook.stale_s))

    asyncio.run(send())
    return ended


def attempt(hook):
    async def post():
        async with asyncio.timeout(60), aclosing(Endpoint(hook)) as endpoint:
            return await endpoint.post(letter(alert("a")))

    return asyncio.run(post())


def test_either_secret_verifies_while_one_replaces_the_other():
    old, stranger = ("whsec_" + b64encode(byte * 25).decode() for byte in (b"o", b"s"))
    headers = signed_headers(keys_of(f"{SECRET} {old.rstrip('=')}"), "a", int(time.time()), b"[1]")
    assert Verifier(SECRET).verify(b"[1]", headers) == Verifier(old).verify(b"[1]", headers) == [1]
    for secret, body in ((stranger, b"[1]"), (SECRET, b"[2]")):
        with pytest.raises(WebhookVerificationError):
            Verifier(secret).verify(body, headers)


def test_the_body_holds_the_whole_alert_and_connections_are_reused(receiver):
    values = [alert(name, metadata={"name": "Café\r\n"}) for name in "abc"]
    outcomes(receiver.hook(), *values)
    sent = map(json.loads, values)
    assert receiver.taken == [{"type": "geofence_enter", "timestamp": one["ts"], "data": one} for one in sent]
    assert (receiver.attempts, len(receiver.peers)) == (list("abc"), 1)


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (500, "HTTP 500"),
        ((307, "location: /elsewhere\r\n"), "HTTP 307, and redirects are not followed"),
        ("hang", "no answer in 1 s"),
        ("drip", "no answer in 1 s"),
        (b"", "the connection closed with no answer"),
        (TOKEN.encode() + b"\r\n\r\n", "the answer is not HTTP"),
    ],
)
def test_a_failure_is_named_without_the_url_or_the_endpoints_words(receiver, answer, why):
    receiver.answer = lambda _: answer
    failure = attempt(receiver.hook(timeout_s=1))
    assert (failure.why, failure.final, receiver.attempts) == (why, False, ["a"])


def test_a_closed_port_and_a_failed_handshake_are_named(receiver):
    assert attempt(receiver.hook(url=f"http://127.0.0.1:{free_ports(1)[0]}/")).why == "connection refused"
    assert attempt(receiver.hook(url=receiver.url.replace("http", "https"))).why == "the TLS handshake failed"


@pytest.mark.parametrize(
    "answer", ["drip body", b"HTTP/1.1 204 \r\n\r\n", b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\ncut"]
)
def test_a_good_status_is_enough_whatever_the_body(receiver, answer):
    receiver.answer = lambda _: answer
    assert attempt(receiver.hook(timeout_s=300)) is None


@pytest.mark.parametrize(
    ("status", "header", "hold_s"),
    [
        (429, "7", 7),
        (503, "Thu, 01 Jan 1970 00:01:00 GMT", 50),
        (503, "9" * 5000, MAX_HOLD_S),
        (429, "soon", 1),
        (503, "²", 0),
        (500, "7", 0),
    ],
)
def test_retry_after_is_read_and_capped(status, header, hold_s):
    assert judge(status, header, now_s=10).hold_s == hold_s


def test_retry_after_holds_back_everyone(receiver):
    receiver.answer = lambda _: (429, "retry-after: 1\r\n") if len(receiver.attempts) == 1 else 200
    outcomes(receiver.hook(connections=1), alert("a"), alert("b", "bob"))
    assert sorted(receiver.ids()) == ["a", "b"]
    assert receiver.times[1] - receiver.times[0] >= 1


def test_retries_back_off_and_hold_up_only_that_person(receiver):
    receiver.answer = lambda name: 500 if name == "a1" and receiver.attempts.count(name) < 6 else 200
    outcomes(receiver.hook(connections=1), alert("a1"), alert("a2"), alert("b1", "bob"))
    assert receiver.ids() == ["b1", "a1", "a2"]
    times = [at for at, name in zip(receiver.times, receiver.attempts, strict=True) if name == "a1"]
    assert [b - a >= 0.005 * 2**n for n, (a, b) in enumerate(pairwise(times))] == [True] * 5


def test_what_is_stale_or_refused_is_parked_and_the_next_goes_on(receiver):
    receiver.answer = lambda name: {"fading": 401, "refused": 422}.get(name, 200)
    values = alert("old", age_s=61), alert("fading", age_s=58), alert("refused"), alert("fresh")
    assert outcomes(receiver.hook(stale_s=60), *values) == {
        "old": ("stale", "never attempted"),
        "fading": ("stale", f"attempt {receiver.attempts.count('fading')}: HTTP 401"),
        "refused": ("refused", "attempt 1: HTTP 422"),
        "fresh": "delivered",
    }
    assert "old" not in receiver.attempts


@pytest.mark.parametrize(
    ("status", "others", "gives_way"), [(500, True, True), (500, False, False), (503, True, False)]
)
def test_an_alert_gives_way_only_if_the_endpoint_chokes_on_it_alone(
    receiver, monkeypatch, status, others, gives_way
):
    monkeypatch.setattr("steadfence.webhooks.courier.MAX_BACK_OFF", 1)
    receiver.answer = lambda name: status if name == "a1" and receiver.attempts.count(name) < 20 else 200
    bobs = [alert(f"b{n}", "bob") for n in range(1000 * others)]
    ended = outcomes(receiver.hook(connections=1), alert("a1"), alert("a2"), *bobs)
    assert ended["a1"] == (("refused", f"attempt {MAX_REFUSALS + 1}: HTTP 500") if gives_way else "delivered")
    assert ended["a2"] == "delivered"


def test_an_alert_dated_in_the_future_goes_stale_too():
    assert letter(alert("a", age_s=-1e9), stale_s=60).stale_at_s <= time.time() + 60


def test_trouble_is_told_at_once_then_once_a_minute_until_it_ends():
    said = []
    tally = TroubleLog(said.append)
    for second in range(300):
        tally.trouble("It failed.", "failed") if 10 <= second <= 70 else tally.count("delivered")
        tally.report(second)
    assert said == [
        "Since the last line, delivered: 10, failed: 1. It failed.",
        "Since the last line, failed: 60. It failed.",
        "Since the last line, delivered: 60.",
    ]

"""Sentences, through the real Apprise to receivers on loopback."""

import email
import email.policy
import json
import socketserver
import time
from contextlib import contextmanager
from datetime import UTC
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from uuid import uuid4
from zoneinfo import ZoneInfo

import msgspec
import pytest

from job.kafka.config_log import ConfigLog
from job.kafka.topics import ensure_topics
from job.live_settings import KafkaSettings, Notify
from state_schemas.outputs import RULE_TYPES, Alert
from state_schemas.record import replace
from state_schemas.times import to_iso
from steadfence.notify.sentences import sentence_of
from steadfence.notify.service import Service
from steadfence.webhooks import health
from steadfence.webhooks.background import Stop, delivering
from steadfence.webhooks.parked import parked_by
from steadfence.webhooks.senders import Sender
from tests.story import DAY, circle, ms
from tests.visits.folders import steadfence
from tests.webhooks.receiver import eventually
from tests.webhooks.test_delivery import put
from udfs.config.messages import fence_message, forget_message

LATE = Alert(
    id="a",
    type="geofence_overdue",
    event_id="e",
    to="dispatch",
    device_id="t7",
    device_name="Truck 7",
    fence_id="b1",
    ts=to_iso(ms(0)),
    issued_at=to_iso(ms(0)),
    metadata={"name": "Bakery"},
)
HOSTILE = "<b>x</b> <!channel> @everyone <@123> [pay](http://127.0.0.1/x)\r\nBcc: eve@example.com {who} %s"


class _Web(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.server.status == 200:
            self.server.taken.append(body)
        self.send_response(self.server.status)
        self.send_header("content-length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *_):
        pass


class _Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.taken.append(email.message_from_bytes(text, policy=email.policy.default))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@contextmanager
def listening(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.taken, server.status, server.at = [], 200, f"127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def web():
    with listening(_Web) as server:
        yield server


@pytest.mark.parametrize(
    ("alert", "now", "sentence"),
    [
        (LATE, ms(5), "Truck 7 is late at Bakery: it was due by 10:00 CEST."),
        (
            replace(LATE, metadata={"NAME": "Mill"}),
            ms(5),
            "Truck 7 is late at Mill: it was due by 10:00 CEST.",
        ),
        (
            replace(LATE, type="geofence_exit", device_name=None, metadata={}),
            ms(DAY),
            "t7 left b1 at 10:00 CEST on 6 May.",
        ),
        (
            replace(LATE, type="geofence_enter_corrected", retracts="b"),
            ms(5),
            "Correction: Truck 7 did not arrive at Bakery at 10:00 CEST.",
        ),
        (
            replace(LATE, type="friend_nearby", person_id="ann", friend_id="bob", distance_m=1200),
            ms(5),
            "bob was about 1,200 m from ann at 10:00 CEST.",
        ),
    ],
)
def test_an_alert_reads_as_a_sentence(alert, now, sentence):
    assert sentence_of(alert, ZoneInfo("Europe/Berlin"), now) == sentence


@pytest.mark.parametrize("kind", [*RULE_TYPES, "geofence_enter", "geofence_dwell"])
def test_every_type_has_words_of_its_own(kind):
    assert "There is an alert" not in sentence_of(replace(LATE, type=kind), UTC, 0)


def test_a_name_stays_text_in_mail():
    with listening(_Mail) as mail:
        url = f"mailto://{mail.at}?from=fence@example.com&to=dispatch@example.com&smtp=127.0.0.1"
        sentence = sentence_of(replace(LATE, device_name=HOSTILE), UTC, ms(0))
        assert Service(None, "dispatch", Notify(url)).send(sentence, set()) is None
    [message] = mail.taken
    assert message["bcc"] is None and message["subject"].endswith("due by 08:00 UTC.")
    assert message.get_content_type() == "text/plain" and "<b>x</b>" in message.get_content()


@pytest.mark.parametrize("url", ["mmost://{}/token", "ntfy://{}/topic?mode=private", "json://{}"])
def test_a_name_mentions_nobody_and_makes_no_link_in_a_chat(web, url):
    sentence = sentence_of(replace(LATE, device_name=HOSTILE), UTC, ms(0))
    assert Service(None, "dispatch", Notify(url.format(web.at))).send(sentence, set()) is None
    text = json.dumps(json.loads(web.taken[0]), ensure_ascii=False)
    assert "is late at Bakery" in text and "eve@example.com" in text
    assert not any(markup in text for markup in ("@everyone", "<!channel", "<@1", "](http"))


def test_the_test_message_arrives_and_a_failure_never_shows_the_url(web, tmp_path, capsys):
    def attempt(url):
        (tmp_path / "own.toml").write_text(f'[notify.dispatch]\nurl = "{url}"\n')
        return steadfence(capsys, "notify", "test", "dispatch", "--settings", tmp_path / "own.toml")

    assert attempt(f"json://{web.at}/s3cret")[0] == 0 and "This is a test" in web.taken[0]
    web.status = 500
    for url, words in (
        (f"json://{web.at}/s3cret", "did not take it"),
        ("pigeon://s3cret", "one that Apprise knows"),
    ):
        code, out, err = attempt(url)
        assert (code, words in err, "s3cret" in out + err) == (1, True, False)


def test_alerts_reach_their_name_in_the_fences_zone_and_what_was_parked_is_sent_again(
    broker, web, tmp_path, capsys, monkeypatch
):
    kafka = KafkaSettings(brokers=broker.address, prefix=f"t{uuid4().hex[:8]}", partitions=1)
    ensure_topics(kafka, ["alerts"])
    fence = circle(name="b1", hours="24/7", tz="Asia/Tokyo")
    ConfigLog(kafka).append([fence_message("b1", [fence])])
    (settings := tmp_path / "own.toml").write_text(
        f'[kafka]\nbrokers = "{broker.address}"\nprefix = "{kafka.prefix}"\n[notify.dispatch]\nurl = "json://{web.at}"\n'
    )

    def alerts(*changes):
        now = to_iso(time.time_ns() // 1_000_000)
        for own in changes:
            put(kafka, msgspec.json.encode(replace(LATE, issued_at=now, **own)), key=own["id"])

    def problems():
        return " ".join(health.delivery_problems(kafka, {"notify.dispatch": 3600}))

    def said():
        return [json.loads(body)["message"] for body in web.taken]

    monkeypatch.setattr(health, "WAITING_S", 0)
    alerts({"id": "other", "to": "mum"})
    assert problems() == ""
    alerts({"id": "first"})
    assert "has waited" in problems()
    with delivering(
        kafka, {Sender("notify.dispatch"): Notify(f"json://{web.at}", retry_s=0.1, stale_s=6)}, Stop(), print
    ):
        eventually(lambda: web.taken and not problems())
        assert said() == ["Truck 7 is late at Bakery: it was due by 17:00 JST on 6 May."]
        web.status = 500
        # Two that fail together may be parked in either order, and the counts below depend on it.
        for count, own in enumerate(
            [{"id": "second", "device_name": "Truck 8"}, {"id": "third", "person_id": "zelda"}], 1
        ):
            alerts(own)
            eventually(lambda count=count: len(list(parked_by(kafka, Sender("notify.dispatch")))) == count)
        eventually(
            lambda: "has waited" not in (found := problems()) and "notify resend notify.dispatch" in found
        )
    ConfigLog(kafka).append([forget_message("person", "zelda")])
    code, _, err = steadfence(capsys, "notify", "resend", "--settings", settings)
    assert (code, "still fails" in err) == (1, True)
    web.status = 200
    for words in ("sent 1 again. Passed over as forgotten: 1.", "sent 0 again."):
        assert words in steadfence(capsys, "notify", "resend", "dispatch", "--settings", settings)[1]
    assert (said()[1][:7], len(said()), problems()) == ("Truck 8", 2, "")

"""A receiver on loopback that checks signatures with the convention's own library, and misbehaves on demand."""

import json
import time
from base64 import b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

from standardwebhooks import Webhook as Verifier

from job.live_settings import Webhook
from state_schemas.times import to_iso

SECRET = "whsec_" + b64encode(b"thirty-two bytes, for tests only").decode()
TOKEN = "t0ken-in-the-url"


def alert(name, person="ann", age_s=0, **more):
    at = to_iso(round((time.time() - age_s) * 1000))
    fields = {"id": name, "type": "geofence_enter", "person_id": person, "ts": at, "issued_at": at}
    return json.dumps(fields | more, ensure_ascii=False).encode()


def eventually(check, within_s=60):
    deadline = time.monotonic() + within_s
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        server, name = self.server, self.headers["webhook-id"]
        body = self.rfile.read(int(self.headers["content-length"]))
        payload = Verifier(SECRET).verify(body, dict(self.headers))
        server.peers.add(self.client_address)
        server.attempts.append(name)
        server.times.append(time.monotonic())
        answer = server.answer(name)
        if answer == "hang":
            server.closing.wait()
        elif answer in ("drip", "drip body"):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n" + (b"x: " if answer == "drip" else b"\r\n"))
            while not server.closing.wait(0.02):
                self.wfile.write(b".")
        elif isinstance(answer, bytes):
            self.wfile.write(answer)
        else:
            status, headers = answer if isinstance(answer, tuple) else (answer, "")
            if status == 200:
                server.taken.append(payload)
            self.wfile.write(f"HTTP/1.1 {status} {TOKEN}\r\n{headers}content-length: 2\r\n\r\nok".encode())
            return
        self.close_connection = True


class Receiver(ThreadingHTTPServer):
    """`answer` maps an id to a status, a status and header lines, raw bytes, "hang", "drip" or "drip body"."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = lambda name: 200
        self.attempts, self.times, self.taken, self.peers, self.closing = [], [], [], set(), Event()
        self.url = f"http://127.0.0.1:{self.server_port}/{TOKEN}"
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def hook(self, **changes):
        return Webhook(**{"url": self.url, "secret": SECRET, "retry_s": 0.01} | changes)

    def ids(self):
        return [payload["data"]["id"] for payload in self.taken]

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()

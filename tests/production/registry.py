"""The part of a schema registry's REST API that a reader uses, on loopback."""

import io
import json
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import fastavro

POSITION = {
    "type": "record",
    "name": "Position",
    "fields": [
        {"name": "unit", "type": "string"},
        {"name": "taken", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {
            "name": "where",
            "type": {
                "type": "record",
                "name": "Point",
                "fields": [{"name": "north", "type": "double"}, {"name": "east", "type": "double"}],
            },
        },
        {"name": "accuracy", "type": ["null", "float"]},
    ],
}
FIELDS = {"device_id": "unit", "ts": "taken", "lat": "where.north", "lon": "where.east"}


def framed(number, device_id, ts, lat, lon):
    record = {"unit": device_id, "taken": ts, "where": {"north": lat, "east": lon}, "accuracy": 8.0}
    fastavro.schemaless_writer(body := io.BytesIO(), POSITION, record)
    return b"\0" + number.to_bytes(4) + body.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        schema = self.server.schemas.get(int(self.path.partition("?")[0].rpartition("/")[2]))
        status, answer = (
            (200, schema) if schema else (404, {"error_code": 40403, "message": "Schema not found"})
        )
        if self.headers["authorization"] != f"Basic {b64encode(b'reader:s3cret').decode()}":
            status, answer = 401, {"error_code": 401, "message": "Unauthorized"}
        if self.server.is_down:
            status, answer = 503, {"error_code": 50001, "message": "Error in the backend data store"}
        self.send_response(status)
        self.send_header("content-length", str(len(body := json.dumps(answer).encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Registry(ThreadingHTTPServer):
    """Schemas 1 and 2 are `POSITION`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.is_down = f"http://127.0.0.1:{self.server_port}", False
        self.schemas = {number: {"schema": json.dumps(POSITION)} for number in (1, 2)}
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def settings(self):
        fields = "".join(f'{ours} = "{theirs}"\n' for ours, theirs in FIELDS.items())
        login = f'url = "{self.url}"\nusername = "reader"\npassword = "s3cret"\n'
        return f"[kafka.registry]\n{login}[kafka.registry.fields]\n{fields}"

    def server_close(self):
        self.shutdown()
        super().server_close()

"""A real gateway on the test broker. Where no job runs, a test writes the output topics itself."""

import json
import os
import subprocess
import time
from urllib.parse import urlencode

import httpx
import msgspec
from confluent_kafka import Producer
from websockets.sync.client import connect

from job.kafka.clients import client_config
from job.live_settings import KafkaSettings
from tests.cluster.broker import free_ports
from tests.cluster.deployment import STEADFENCE

TOKEN = "the-administrators-token"


class Served:
    def __init__(self, folder, broker, prefix, settings="", partitions=2):
        self.folder, self.kafka = (
            folder,
            KafkaSettings(brokers=broker.address, prefix=prefix, partitions=partitions),
        )
        self.port, unused = free_ports(2)
        self.url, self.process = f"http://127.0.0.1:{self.port}", None
        (folder / "live.toml").write_text(
            f'[kafka]\nbrokers = "{broker.address}"\nprefix = "{prefix}"\npartitions = {partitions}\n'
            f'[flink]\nurl = "http://127.0.0.1:{unused}"\n{settings}'
        )
        self.environment = os.environ | {"STEADFENCE_SETTINGS": "live.toml", "STEADFENCE_TOKEN": TOKEN}
        self.http = self.client(TOKEN)
        self._producer = Producer(client_config(self.kafka, {"linger.ms": 0}))

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with (self.folder / "gateway.log").open("a") as log:
            command = [STEADFENCE, "gateway", "--port", str(self.port)]
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=log, stderr=log
            )
        soon(self._has_its_view, 60)
        return self

    def _has_its_view(self):
        assert self.process.poll() is None, (self.folder / "gateway.log").read_text()
        try:
            return "building" not in self.http.get("/healthz").text
        except httpx.TransportError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def client(self, token):
        return httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {token}"}, timeout=30, trust_env=False
        )

    def subscribe(self, token=TOKEN, **query):
        address = f"ws://127.0.0.1:{self.port}/v1/stream?{urlencode({'token': token} | query, doseq=True)}"
        return connect(address, proxy=None, max_size=None)

    def write(self, stream, *records, key=None):
        for record in records:
            own = key or getattr(record, "device_id", None) or getattr(record, "person_id", None)
            self._producer.produce(self.kafka.topic(stream), msgspec.json.encode(record), own)
        assert self._producer.flush(30) == 0

    def publish(self, outputs):
        """As the job would."""
        for output in outputs:
            if stream := getattr(output, "stream", None):
                self.write(stream, output)


def received(socket, count):
    return [json.loads(socket.recv(20)) for _ in range(count)]


def soon(look, seconds=20):
    """Whatever `look` gives, once that is true."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.05)
    return seen

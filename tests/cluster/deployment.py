"""One job on the test broker and cluster, driven as its users would: by the command line and by Kafka."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import ClassVar

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from job.kafka.clients import client_config, connect
from job.kafka.topics import partitions_of
from job.live_settings import KafkaSettings
from state_schemas.times import to_iso
from tests.story import HOME

STEADFENCE = Path(sys.executable).with_name("steadfence")
PARTITIONS = 3


def now_ms():
    return time.time_ns() // 1_000_000


def eventually(look, seconds=150):
    """Whatever `look` gives, once that is true."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.5)
    return seen


class Deployment:
    unchecked: ClassVar = []
    """All that were made since the last module's teardown."""

    def __init__(self, folder, broker, cluster, prefix, kafka="", tracking="", flink=""):
        self.unchecked.append(self)
        self.folder, self.cluster, self.prefix = folder, cluster, prefix
        self.kafka = KafkaSettings(brokers=broker.address, prefix=prefix)
        self.environment = os.environ | {"STEADFENCE_SETTINGS": "live.toml", "PASSWORD": broker.password}
        login = broker.sasl_properties | {"sasl.password": "${PASSWORD}"}
        properties = "".join(f'"{key}" = "{value}"\n' for key, value in login.items())
        (folder / "live.toml").write_text(
            f'{tracking}\n[kafka]\nbrokers = "{broker.sasl_address}"\nprefix = "{prefix}"\n'
            f"partitions = {PARTITIONS}\n{kafka}\n[kafka.properties]\n{properties}"
            f'[flink]\nurl = "{cluster.url}"\ncheckpoint_s = 1\n{flink}\n'
        )
        self._producer = Producer(
            client_config(
                self.kafka,
                {"enable.idempotence": True, "compression.type": "gzip", "message.max.bytes": 2**22},
            )
        )

    def set_properties(self, properties):
        """Adds to `[kafka.properties]`, for the commands and the jobs that start from now on."""
        settings = self.folder / "live.toml"
        lines = "".join(f'"{key}" = "{value}"\n' for key, value in properties.items())
        settings.write_text(settings.read_text().replace("[flink]", f"{lines}[flink]"))

    def alter(self, topic, values):
        """Changes settings of one of its topics, or with None, of the broker. A value of None is the default."""
        entries = [
            ConfigEntry(key, value, incremental_operation=AlterConfigOpType["SET" if value else "DELETE"])
            for key, value in values.items()
        ]
        kind, name = ("topic", self.kafka.topic(topic)) if topic else ("broker", "1")
        resource, admin = ConfigResource(kind, name, incremental_configs=entries), connect(self.kafka)
        admin.incremental_alter_configs([resource])[resource].result()

    def attempt(self, *arguments, program=STEADFENCE, **environment):
        command = [program, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(
            command, cwd=self.folder, env=self.environment | environment, timeout=300, **pipes
        )

    def command(self, *arguments, program=STEADFENCE):
        done = self.attempt(*arguments, program=program)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def require_no_internal_error(self):
        """The job goes on past a fault in its logic, and that must hide no bug."""
        values = (message.value() or b"" for message in self.messages("rejected", "read_uncommitted"))
        assert [value for value in values if b'"reason":"internal_error"' in value] == []

    def status(self):
        done = self.attempt("status", "--json")
        report = json.loads(done.stdout)
        assert done.returncode == (not report["healthy"])
        return report

    @contextmanager
    def watching(self, stop_with):
        """Runs `steadfence watch`, which must last until the signal. Gives a way to read its output."""
        log = self.folder / f"watch-{now_ms()}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [STEADFENCE, "watch"], cwd=self.folder, env=self.environment, stdout=output, stderr=output
            )
        try:
            eventually(log.read_text)
            yield log.read_text
            assert process.poll() is None, log.read_text()
            process.send_signal(stop_with)
            assert process.wait(60) == 0, log.read_text()
        finally:
            process.kill()
            process.wait()

    def stop(self):
        """Returns the savepoint's path."""
        return next(word for word in self.command("stop").split() if "savepoint-" in word)

    def push(self, *features):
        (self.folder / "push.geojson").write_text(
            json.dumps({"type": "FeatureCollection", "features": features})
        )
        self.command("fences", "push", "push.geojson")

    def remove(self, fence_id):
        self.command("fences", "remove", fence_id)

    def produce(self, value, key=None, topic="fixes", **options):
        self._producer.produce(self.kafka.topic(topic), value, key, **options)
        self._producer.poll(0)

    def send(self, device_id, x, y=0, ago_s=0, **fields):
        lon, lat = HOME.lonlat(x, y)
        fix = {"device_id": device_id, "ts": to_iso(now_ms() - round(ago_s * 1000)), "lat": lat, "lon": lon}
        self.produce(json.dumps(fix | {"accuracy_m": 8} | fields).encode(), device_id)

    def park(self, device_id, x, y=0, **fields):
        """Three fixes, a second apart, that end now."""
        for ago_s in (2, 1, 0):
            self.send(device_id, x, y, ago_s, **fields)
        self.flush()

    def flush(self):
        assert self._producer.flush(120) == 0

    @contextmanager
    def feeding(self, tick):
        """Calls `tick(seconds)` once a second in the background."""
        done, began = threading.Event(), time.monotonic()

        def feed():
            while not done.wait(1):
                tick(time.monotonic() - began)

        thread = threading.Thread(target=feed)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            self.flush()

    def messages(self, topic, isolation="read_committed"):
        """By default, all that is committed."""
        own = {
            "group.id": "tests",
            "isolation.level": isolation,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
        }
        found, unfinished = [], set(partitions_of(self.kafka, topic))
        with closing(Consumer(client_config(self.kafka, own))) as consumer:
            consumer.assign(
                [TopicPartition(self.kafka.topic(topic), n, OFFSET_BEGINNING) for n in unfinished]
            )
            while unfinished:
                message = consumer.poll(60)
                assert message is not None
                if not message.error():
                    found.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
        return found

    def stream(self, topic, **where):
        records = [json.loads(message.value()) for message in self.messages(topic)]
        return [record for record in records if where.items() <= record.items()]

    def await_event(self, device_id, kind, **where):
        return eventually(
            lambda: self.stream("events", device_id=device_id, type=f"geofence_{kind}", **where)
        )[0]

    def await_time(self):
        """Waits until all that is due by now has been committed. Needs a fence around the origin."""
        witness = f"witness-{now_ms()}"
        self.park(witness, 0)
        return self.await_event(witness, "enter")["issued_at"]

    def rerun_from_files(self):
        """What `run` makes of the job's archive, as a function from stream to records."""
        self.archived = self.command("archive", "archive")
        self.command("run", "archive/fixes", "--config", "archive/config.jsonl", "--out", "rerun")
        return lambda stream: [
            json.loads(line) for line in (self.folder / f"rerun/{stream}.jsonl").read_text().splitlines()
        ]


def issued_by(until, records):
    """In an order that does not depend on partitions."""
    return sorted(json.dumps(record) for record in records if record["issued_at"] <= until)

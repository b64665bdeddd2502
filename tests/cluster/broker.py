"""A real single-node Kafka broker, on loopback."""

import struct
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from job.errors import UserError
from job.jvm import jdk_tool
from job.kafka.clients import connect
from job.live_settings import KafkaSettings
from steadfence.up.broker import broker_command, class_path, single_node
from steadfence.up.ports import free_ports

START_S = 120
COMPRESSIONS = ("gzip", "snappy", "lz4", "zstd")
"""In the order of their numbers in a batch's attributes, from 1."""
_BATCH = struct.Struct(">qi9xhi")
"""How a batch begins: its first offset, its length after that field, its attributes, and its last offset's delta."""


def _class_path(folder):
    libraries = class_path()
    if not (folder / "Managed.class").exists():
        policy = Path(__file__).with_name("Managed.java")
        subprocess.run([jdk_tool("javac"), "-proc:none", "-cp", libraries, "-d", folder, policy], check=True)
    return f"{libraries}:{folder}"


class Broker:
    """`address` needs no login. `sasl_address` takes `sasl_properties`, and obeys ACLs.

    With `tls` (a keystore and a truststore, as broker settings), `tls_address` asks for a certificate.
    Topics whose prefix begins `limited-`, `strict-` or `forgetful-` meet a managed service's rules: see Managed.java.
    """

    username = "fleet"
    password = 'qu"ote back\\slash; $ecret'

    def __init__(self, folder, tls=None):
        self.folder = Path(folder)
        self._tls = tls or {}
        self._process = None
        self.address, self.sasl_address, self.tls_address, self._controller = (
            f"127.0.0.1:{port}" for port in free_ports(4)
        )
        self.sasl_properties = {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "PLAIN",
            "sasl.username": self.username,
            "sasl.password": self.password,
        }

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        command = broker_command(self.folder, self._settings(), _class_path(self.folder / "classes"))
        log = self.folder / "broker.log"
        with log.open("a") as output:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + START_S
            while self._process.poll() is None and time.monotonic() < deadline:
                with suppress(UserError):
                    connect(KafkaSettings(brokers=self.address))
                    return self
                time.sleep(0.2)
            raise RuntimeError(f"The broker did not start:\n{log.read_text()[-4000:]}")
        except BaseException:
            self.stop()
            raise

    def stop(self):
        if self._process:
            self._process.terminate()
            try:
                self._process.wait(30)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
            self._process = None

    def restart(self):
        """On the same ports, with the same data."""
        self.stop()
        return self.start()

    def compression_at(self, topic, partition, offset):
        """How that record lies on the broker's disk, which no client tells. None if it is not compressed."""
        for segment in (self.folder / f"data/{topic}-{partition}").glob("*.log"):
            stored, place = segment.read_bytes(), 0
            while place + _BATCH.size <= len(stored):
                first, length, attributes, delta = _BATCH.unpack_from(stored, place)
                if first <= offset <= first + delta:
                    return (None, *COMPRESSIONS)[attributes & 7]
                place += 12 + length
        raise LookupError(f"{topic}:{partition} has no offset {offset}")

    def _settings(self):
        listeners = f"PLAINTEXT://{self.address},SASL_PLAINTEXT://{self.sasl_address}"
        listeners += f",SSL://{self.tls_address}" if self._tls else ""
        password = self.password.replace("\\", "\\\\").replace('"', '\\"')
        security = "org.apache.kafka.common.security"
        return {
            **single_node(listeners, self._controller),
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
                f'{security}.plain.PlainLoginModule required user_{self.username}="{password}";'
            ),
            "listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config": (
                f"{security}.scram.ScramLoginModule required;"
            ),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
            "super.users": "User:ANONYMOUS",
            "create.topic.policy.class.name": "Managed",
            **self._tls,
        }

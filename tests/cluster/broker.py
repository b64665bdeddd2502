"""A real single-node Kafka broker, on loopback."""

import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from job.errors import UserError
from job.flink_conf import FLINK_CONF
from job.jvm import jdk_tool
from job.kafka.clients import connect
from job.live_settings import KafkaSettings
from job.maven import fetch

START_S = 120


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def _class_path(folder):
    libraries = f"{fetch(FLINK_CONF / 'broker/pom.xml')}/*"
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
        config, log = self.folder / "server.properties", self.folder / "broker.log"
        lines = (f"{key}={value}\n".replace("\\", "\\\\") for key, value in self._settings().items())
        config.write_text("".join(lines))
        java = ["java", "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        java += ["-cp", _class_path(self.folder / "classes")]
        with log.open("a") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            if not (self.folder / "data/meta.properties").exists():
                storage = ["kafka.tools.StorageTool", "format", "-t", "c3RlYWRmZW5jZS10ZXN0cw", "-c", config]
                assert subprocess.run(java + storage, **streams).returncode == 0, log.read_text()
            self._process = subprocess.Popen([*java, "kafka.Kafka", config], **streams)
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

    def _settings(self):
        listeners = f"PLAINTEXT://{self.address},SASL_PLAINTEXT://{self.sasl_address}"
        listeners += f",SSL://{self.tls_address}" if self._tls else ""
        password = self.password.replace("\\", "\\\\").replace('"', '\\"')
        security = "org.apache.kafka.common.security"
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self._controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{self._controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,SSL:SSL,CONTROLLER:PLAINTEXT"
            ),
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
            "log.dirs": self.folder / "data",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "log.cleaner.dedupe.buffer.size": 4 * 2**20,
            "log.index.size.max.bytes": 2**18,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
            "broker.heartbeat.interval.ms": 500,
            "num.network.threads": 2,
            "num.io.threads": 2,
            **self._tls,
        }

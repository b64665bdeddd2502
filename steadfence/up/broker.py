"""A real single-node Kafka broker, from Maven's jars."""

import json
import shlex
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from job.errors import UserError
from job.flink_conf import FLINK_CONF
from job.jvm import jdk_tool
from job.kafka.clients import connect
from job.live_settings import KafkaSettings
from job.maven import fetch

_CLUSTER_ID = "c3RlYWRmZW5jZS1sb2NhbA"
_JAVA = (
    "-Xmx384m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss",
)

LASTING = {
    # Kafka goes by the clock, and after a pause would delete what the job has yet to read. See trimming.py.
    "log.retention.ms": -1,
    "log.roll.hours": 24,
    "offsets.retention.minutes": 10 * 365 * 24 * 60,
    # After a pause, the job recovers its aborted output before compaction can shed it.
    "log.cleaner.backoff.ms": 300_000,
    # With no second broker, only the disk can keep what was acknowledged through a power cut.
    "log.flush.interval.messages": 1,
    # A broker that was killed may not come back until its old session is over.
    "broker.session.timeout.ms": 4000,
}
"""For a broker whose data matters."""


def class_path() -> str:
    return f"{fetch(FLINK_CONF / 'broker/pom.xml')}/*"


def single_node(listeners: str, controller: str) -> dict[str, object]:
    return {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{controller}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"{listeners},CONTROLLER://{controller}",
        "advertised.listeners": listeners,
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,SSL:SSL,CONTROLLER:PLAINTEXT"
        ),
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
    }


def broker_command(folder: Path, settings: Mapping[str, object], classes: str) -> list[str]:
    """Writes its settings into `folder`. The command's process becomes the broker's."""
    folder.mkdir(parents=True, exist_ok=True)
    config, data = folder / "server.properties", folder / "data"
    # Java reads this file as Latin-1, with the same escapes as JSON has.
    lines = (
        f"{key}={json.dumps(str(value))[1:-1]}\n" for key, value in {**settings, "log.dirs": data}.items()
    )
    config.write_text("".join(lines))
    java = shlex.join([jdk_tool("java"), *_JAVA, "-cp", classes])
    # Formatting writes meta.properties last, so one that was cut short is done again.
    formatted = (
        f'[ -e "$1/meta.properties" ] || {java} kafka.tools.StorageTool format -t {_CLUSTER_ID} -c "$2"'
    )
    return [
        "sh",
        "-c",
        f'{formatted} && echo $$ > "$1.pid" && exec {java} kafka.Kafka "$2"',
        "kafka",
        str(data),
        str(config),
    ]


def answers(kafka: KafkaSettings) -> bool:
    host, _, port = kafka.brokers.partition(":")
    with suppress(OSError, UserError):
        # Kafka's own client would wait for seconds at a closed port.
        socket.create_connection((host, int(port)), 1).close()
        connect(kafka)
        return True
    return False

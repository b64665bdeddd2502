"""The graph between Kafka topics. The Java classes that it names are in flink-conf/src."""

import time
from typing import Any

from pyflink.common import Duration, Types, WatermarkStrategy
from pyflink.datastream import DataStream, StreamExecutionEnvironment
from pyflink.datastream.connectors import Sink, Source
from pyflink.java_gateway import get_gateway

from job import graph
from job.jars import job_jars
from job.kafka.properties import java_properties
from job.live_settings import HEARTBEAT_KEY, MAX_RECORD_BYTES, KafkaSettings
from state_schemas.config import LEAD_MS
from state_schemas.outputs import STREAMS
from state_schemas.times import NEVER, from_iso
from udfs.admission.rules import COLUMNS
from udfs.flink.logged import DecodeFixes, ValidateConfig
from udfs.flink.wrapping import keyed_bytes

_CONFIG_HEARTBEAT_MS = LEAD_MS // 4

_CONSUMER = {"isolation.level": "read_committed", "partition.discovery.interval.ms": "30000"}
_HEARTBEAT = {"linger.ms": "0", "max.block.ms": "5000"}
_PRODUCER = {
    # The broker's default cap. Output that waits longer than this for its commit is lost.
    "transaction.timeout.ms": "900000",
    "max.request.size": str(MAX_RECORD_BYTES),
    "linger.ms": "0",
}


def add_live_job(env: StreamExecutionEnvironment, kafka: KafkaSettings, partitions: int) -> None:
    tagged = read_topics(env, kafka, partitions)
    topics = _properties({stream: kafka.topic(stream) for stream in STREAMS})
    sink = _java().Output.sink(topics, _client(kafka, _PRODUCER), kafka.prefix)
    tagged.sink_to(Sink(sink)).name("topics").uid("topics")


def read_topics(env: StreamExecutionEnvironment, kafka: KafkaSettings, partitions: int) -> DataStream:
    """Every stream's tagged records. `partitions` is how many the fixes topic has."""
    env.add_jars(*(jar.as_uri() for jar in job_jars()))
    parallelism = env.get_parallelism()
    watermarks = WatermarkStrategy(_java().Input.watermarks(0))
    if not kafka.heartbeat_ms:
        watermarks = watermarks.with_idleness(Duration.of_millis(round(kafka.idle_s * 1000)))
    # A reader with no partition would hold back time for ever.
    env.set_parallelism(min(parallelism, partitions))
    fixes = _read(env, kafka, "fixes", watermarks, _start_ms(kafka), kafka.heartbeat_ms)
    keys = _java().Keys(",".join(COLUMNS))
    plain = fixes._j_data_stream.process(keys, keyed_bytes().get_java_type_info()).name("keys")
    others = DataStream(plain.getSideOutput(_java().Keys.OTHERS))
    decoded = others.process(DecodeFixes(kafka.topic("fixes")), keyed_bytes()).name("decode").uid("decode")
    deliveries = DataStream(plain).union(decoded)

    env.set_parallelism(1)
    # While the fixes are idle this topic alone sets the time, and must not run ahead of them.
    watermarks = WatermarkStrategy(_java().Input.watermarks(LEAD_MS if kafka.heartbeat_ms else -LEAD_MS))
    logged = _read(env, kafka, "config", watermarks, 0, _CONFIG_HEARTBEAT_MS)
    config = logged.process(ValidateConfig(kafka.topic("config"))).name("config").uid("config")

    env.set_parallelism(parallelism)
    return graph.build(deliveries, config, NEVER, topic=kafka.topic("fixes"))


def _read(
    env: StreamExecutionEnvironment,
    kafka: KafkaSettings,
    name: str,
    watermarks: WatermarkStrategy,
    start_ms: int,
    heartbeat_ms: int,
) -> DataStream:
    topic, java = kafka.topic(name), _java()
    source = java.Input.source(
        topic, _client(kafka, _CONSUMER | {"group.id": kafka.prefix}), start_ms, HEARTBEAT_KEY
    )
    stream = env.from_source(Source(source), watermarks, f"read {name}", Types.PRIMITIVE_ARRAY(Types.BYTE()))
    heartbeats = java.Heartbeats(
        topic, _client(kafka, _HEARTBEAT), HEARTBEAT_KEY, heartbeat_ms, name == "config"
    )
    beating = DataStream(stream.uid(f"read-{name}")._j_data_stream.filter(heartbeats))
    return beating.name("heartbeats").uid(f"{name}-heartbeats")


def _start_ms(kafka: KafkaSettings) -> int:
    if kafka.start in ("earliest", "latest"):
        return 0 if kafka.start == "earliest" else time.time_ns() // 1_000_000
    return from_iso(kafka.start)


def _java() -> Any:
    return get_gateway().jvm.steadfence


def _client(kafka: KafkaSettings, usual: dict[str, str]) -> Any:
    return _properties(usual | java_properties(kafka))


def _properties(values: dict[str, str]) -> Any:
    properties = get_gateway().jvm.java.util.Properties()
    for key, value in values.items():
        properties.setProperty(key, value)
    return properties

"""The graph between Kafka topics. The Java classes that it names are in flink-conf/src."""

from typing import Any

from pyflink.common import Types, WatermarkStrategy
from pyflink.datastream import DataStream, StreamExecutionEnvironment
from pyflink.datastream.connectors import Source

from job import graph
from job.graph import keyed_bytes
from job.jars import job_jars
from job.kafka import signposts
from job.kafka.config_log import ConfigLog
from job.kafka.logged_config import formats_in
from job.kafka.properties import java_properties
from job.kafka.registry import translator
from job.kafka_sources import PREPARED_LOG, Origin, Published, source_of
from job.live_settings import HEARTBEAT_KEY, MAX_RECORD_BYTES, WRITTEN, KafkaSettings
from job.private_api import as_java_properties, java_stream, jvm
from state_schemas.config import LEAD_MS
from state_schemas.outputs import STREAMS
from state_schemas.times import NEVER, to_iso
from udfs.admission.rules import COLUMNS
from udfs.flink.decoding import DecodeFixes, ValidateConfig
from udfs.flink.release import Recipe
from udfs.people.owner import CLAIM_EVERY_MS

_CONFIG_HEARTBEAT_MS = LEAD_MS // 4

# Time stands still until a new partition has its first heartbeat.
_HEARTBEAT = {"linger.ms": "0", "max.block.ms": "5000", "metadata.max.age.ms": "1000"}
_PRODUCER = {
    # The broker's default cap. Output that waits longer than this for its commit is aborted, and then recovered.
    "transaction.timeout.ms": "900000",
    "max.request.size": str(MAX_RECORD_BYTES),
    "linger.ms": "0",
}


def add_live_job(
    env: StreamExecutionEnvironment, kafka: KafkaSettings, partitions: int, origin: Origin = PREPARED_LOG
) -> None:
    tagged = read_topics(env, kafka, partitions, origin)
    topics = as_java_properties({stream: kafka.topic(stream) for stream in WRITTEN})
    posts = _java().Signposts(kafka.topic("config"), HEARTBEAT_KEY, signposts.HEADER, signposts.EVERY)
    repeats = _repeats(kafka, origin.published)
    _java().Output.write(java_stream(tagged), topics, _client(kafka, _PRODUCER), kafka.prefix, posts, repeats)


def _repeats(kafka: KafkaSettings, published: Published | None) -> Any:
    """The `open` topic has none. Only each key's last record counts there, so it is simply written again."""
    repeats = _java().Repeats(
        to_iso(published.issued_before) if published and published.issued_before else ""
    )
    if published:
        topics = [kafka.topic(stream) for stream in STREAMS]
        repeats.lookIn(_client(kafka, {}), topics, max(published.since, 0))
    return repeats


def read_topics(
    env: StreamExecutionEnvironment, kafka: KafkaSettings, partitions: int, origin: Origin
) -> DataStream:
    """Every stream's tagged records. `partitions` is how many the fixes topic has."""
    env.add_jars(*(jar.as_uri() for jar in job_jars()))
    parallelism = env.get_parallelism()
    env.set_parallelism(min(parallelism, partitions))
    fixes = _read(env, kafka, "fixes", origin, kafka.heartbeat_ms)
    keys = _java().Keys(",".join(COLUMNS), CLAIM_EVERY_MS, keyed_bytes().get_java_type_info())
    plain = java_stream(fixes).process(keys, keyed_bytes().get_java_type_info()).name("keys")
    others = DataStream(plain.getSideOutput(_java().Keys.OTHERS))
    decoded = graph.batched("decode", others, Recipe(DecodeFixes, kafka.topic("fixes"), translator(kafka)))
    keyed = DataStream(plain), DataStream(plain.getSideOutput(keys.claims()))
    env.set_parallelism(1)
    logged = _read(env, kafka, "config", origin, _CONFIG_HEARTBEAT_MS)
    formats = formats_in(ConfigLog(kafka).entries("release"))
    config = graph.batched("config", logged, Recipe(ValidateConfig, kafka.topic("config"), formats))

    env.set_parallelism(parallelism)
    return graph.build(decoded, config, NEVER, topic=kafka.topic("fixes"), plain=keyed)


def _read(
    env: StreamExecutionEnvironment, kafka: KafkaSettings, name: str, origin: Origin, heartbeat_ms: int
) -> DataStream:
    topic, java = kafka.topic(name), _java()
    source, its_own = Source(source_of(kafka, name, origin)), WatermarkStrategy.no_watermarks()
    stream = env.from_source(source, its_own, f"read {name}", Types.PRIMITIVE_ARRAY(Types.BYTE()))
    heartbeats = java.Heartbeats(
        topic, _client(kafka, _HEARTBEAT), HEARTBEAT_KEY, heartbeat_ms, name == "config"
    )
    beating = DataStream(java_stream(stream.uid(f"read-{name}")).filter(heartbeats))
    return beating.name("heartbeats").uid(f"{name}-heartbeats")


def _java() -> Any:
    return jvm().steadfence


def _client(kafka: KafkaSettings, usual: dict[str, str]) -> Any:
    return as_java_properties(usual | java_properties(kafka))

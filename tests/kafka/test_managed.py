"""A Kafka that limits the topics' settings, as tests/cluster/Managed.java makes the broker do."""

import random
from uuid import uuid4

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import ConfigResource, ResourceType

from job.errors import UserError
from job.kafka import signposts
from job.kafka.clients import connect
from job.kafka.config_log import ConfigLog
from job.kafka.topics import ensure_topics, record_limit
from job.live_settings import HEARTBEAT_KEY, KafkaSettings
from tests.kafka.circles import circle
from udfs.config.messages import encode_config, forget_message, roads_message

pytestmark = pytest.mark.cluster

LIMITS = {"limited": 8 * 2**20, "strict": 2**20 + 12}


@pytest.fixture
def kafka(broker, service):
    return KafkaSettings(brokers=broker.address, prefix=f"{service}-{uuid4().hex[:8]}", partitions=2)


def config_of(kafka, name):
    admin, resource = connect(kafka), ConfigResource(ResourceType.TOPIC, kafka.topic(name))
    return {key: entry.value for key, entry in admin.describe_configs([resource])[resource].result().items()}


@pytest.mark.parametrize(
    ("service", "expected"),
    [
        ("limited", {"cleanup.policy": "compact", "segment.ms": "14400000"}),
        ("strict", {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}),
    ],
)
def test_topics_get_the_best_settings_that_the_service_allows(kafka, service, expected):
    ensure_topics(kafka)
    ensure_topics(kafka)
    assert expected.items() <= config_of(kafka, "config").items()
    assert record_limit(kafka, "config") == record_limit(kafka, "events") == LIMITS[service]


@pytest.mark.parametrize("service", ["forgetful"])
def test_a_service_that_cannot_keep_every_edit_is_refused(kafka):
    with pytest.raises(UserError, match=r"config.*retention\.ms cannot be -1"):
        ensure_topics(kafka)


@pytest.mark.parametrize("service", LIMITS)
def test_a_fence_that_cannot_fit_is_refused_by_name_and_one_that_just_fits_is_not(cli, kafka, service):
    def push(size):
        return cli(
            "fences", "push", "f.geojson", features=[circle("a"), circle("b") | {"foreign": "x" * size}]
        )

    code, text = push(LIMITS[service])
    assert code == 1 and "The fence 'b' takes" in text
    assert list(ConfigLog(kafka).read()) == []
    assert push(LIMITS[service] - 2000)[0] == 0
    assert [fence.id for fence in ConfigLog(kafka).read()] == ["a", "b"]


@pytest.mark.parametrize("service", ["strict"])
def test_a_road_network_that_cannot_fit_is_refused(kafka):
    lines = [[(n / 7e5, 1 / 3), (n / 7e5, 2 / 3)] for n in range(20_000)]
    with pytest.raises(UserError, match=r"The road network takes .* the limit is 1,047,564"):
        ConfigLog(kafka).append([roads_message(lines)])


class Log:
    """Writes a config topic as the job and its users would."""

    def __init__(self, kafka):
        ensure_topics(kafka, ["config"])
        self.topic, self.end, self.edits = kafka.topic("config"), 0, []
        self.producer = Producer({"bootstrap.servers": kafka.brokers, "linger.ms": 1})

    def write(self, key, value, **more):
        self.producer.produce(self.topic, value, key, 0, **more)
        self.end += 1

    def edit(self, key):
        self.edits.append(f"van-{self.end}")
        self.write(key, encode_config(forget_message("device", self.edits[-1])))

    def heartbeats(self, count):
        """Returns the stretch that a signpost would name."""
        first, stamps = self.end, []
        for _ in range(count):
            self.write(HEARTBEAT_KEY, b"{}", on_delivery=lambda _, sent: stamps.append(sent.timestamp()[1]))
        self.producer.flush()
        return first, self.end - 1, stamps[-1]

    def signpost(self, *stretch):
        self.write(HEARTBEAT_KEY, b"{}", headers={signposts.HEADER: signposts.STRETCH.pack(*stretch)})
        self.producer.flush()


@pytest.mark.parametrize("service", ["strict"])
def test_an_uncompacted_log_gives_every_edit_and_most_heartbeats_are_never_read(kafka, monkeypatch):
    log, rng, read = Log(kafka), random.Random(7), []
    for _ in range(12):
        stretch = log.heartbeats(rng.choice([1, 150, 20_000]))
        for _ in range(rng.choice([0, 1, 3])):
            log.edit(rng.choice([HEARTBEAT_KEY, "forget:1"]))
        log.signpost(*stretch)
        log.heartbeats(rng.randrange(1, signposts.EVERY))
    window = signposts._window
    monkeypatch.setattr(signposts, "_window", lambda *asked: (read.append(1) or r for r in window(*asked)))
    assert [edit.id for edit in ConfigLog(kafka).read()] == log.edits
    assert len(read) < log.end / 10


@pytest.mark.parametrize("service", ["strict"])
def test_a_signpost_copied_from_another_topic_hides_no_edit(kafka):
    log = Log(kafka)
    log.edit("forget:1")
    _, last, logged_at = log.heartbeats(1000)
    log.signpost(0, last, logged_at - 1)
    assert [edit.id for edit in ConfigLog(kafka).read()] == log.edits

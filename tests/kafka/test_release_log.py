import json
import time

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from job.kafka.clients import Record, connect, write
from job.kafka.config_log import ConfigLog
from job.kafka.logged_config import releases_in
from job.kafka.topics import ensure_topics
from job.release_log import NotStarted, logged_start
from state_schemas.record import replace
from state_schemas.release import VERSION
from state_schemas.times import BEGINNING_OF_TIME, NEVER, to_iso
from steadfence.releases import Releases

pytestmark = pytest.mark.cluster

ELSEWHERE = "nowhere://bucket/savepoint-1a"


def terms(kafka):
    logged = Releases(releases_in(ConfigLog(kafka).entries()))
    return [(term.version, term.since, term.until) for term in logged.terms]


@pytest.fixture
def logged_at(kafka):
    """The times of three fixes. A job that logged no release has read two, and published an event."""
    ensure_topics(kafka)
    times = []
    for _ in range(3):
        times.append(write(kafka, [Record(kafka.topic("fixes"), 0, "van", b"{}")]))
        time.sleep(0.01)
    write(kafka, [Record(kafka.topic("events"), 0, "van", b"{}")])
    admin = connect(kafka)
    group = ConsumerGroupTopicPartitions(kafka.prefix, [TopicPartition(kafka.topic("fixes"), 0, 2)])
    admin.alter_consumer_group_offsets([group])[kafka.prefix].result()
    return times


def test_a_first_start_decides_everything(kafka):
    ensure_topics(kafka)
    with logged_start(kafka, None):
        assert terms(kafka) == [(VERSION, BEGINNING_OF_TIME, NEVER)]


@pytest.mark.parametrize(("heartbeat_ms", "place"), [(100, 1), (0, 2)])
def test_a_savepoint_that_only_the_cluster_can_read_is_placed_by_the_last_checkpoint(
    kafka, logged_at, heartbeat_ms, place
):
    with logged_start(replace(kafka, heartbeat_ms=heartbeat_ms), ELSEWHERE):
        assert terms(kafka) == [
            ("0.1.0", BEGINNING_OF_TIME, logged_at[place]),
            (VERSION, logged_at[place], NEVER),
        ]


def test_what_was_published_after_the_last_committed_offsets_is_the_earlier_releases(kafka, logged_at):
    alert = json.dumps({"issued_at": to_iso(logged_at[2])}).encode()
    write(kafka, [Record(kafka.topic("alerts"), 1, "van", alert)])
    with logged_start(kafka, ELSEWHERE):
        assert terms(kafka) == [
            ("0.1.0", BEGINNING_OF_TIME, logged_at[2] + 1),
            (VERSION, logged_at[2] + 1, NEVER),
        ]


def test_an_empty_start_over_earlier_output_shares_the_past(kafka, logged_at):
    with logged_start(replace(kafka, start=to_iso(logged_at[0])), None):
        assert terms(kafka) == [("0.1.0", BEGINNING_OF_TIME, logged_at[1]), (VERSION, logged_at[0], NEVER)]


def test_a_start_that_fails_claims_nothing(kafka, logged_at):
    with pytest.raises(NotStarted), logged_start(kafka, ELSEWHERE):
        raise NotStarted
    assert terms(kafka) == [("0.1.0", BEGINNING_OF_TIME, NEVER)]

"""`watch` and its outages. tests/cluster/test_outage.py runs it beside a job."""

from functools import partial

import pytest

from job.cluster.rest import Cluster
from job.errors import UserError
from job.kafka.config_log import ConfigLog
from job.live_settings import KafkaSettings, WatchSettings
from steadfence.watch.decisions import Levels
from steadfence.watch.gauges import read_gauges
from steadfence.watch.guard import Guard
from tests.cluster.broker import free_ports

pytestmark = pytest.mark.slow

LIMITS = WatchSettings(close_after_s=0)
WELL, OUTAGE = Levels(100, 0, 0, 0), Levels(100, 50, 0, 0)


@pytest.fixture
def nowhere():
    return f"127.0.0.1:{free_ports(1)[0]}"


@pytest.fixture
def flink_down(nowhere):
    return partial(read_gauges, Cluster(f"http://{nowhere}"), KafkaSettings(), LIMITS)


def test_what_cannot_be_reached_at_the_start_is_an_error(nowhere, flink_down):
    log = ConfigLog(KafkaSettings(brokers=nowhere))
    with pytest.raises(UserError, match=f"Cannot reach Flink at http://{nowhere}"):
        Guard(flink_down, log, LIMITS, print)
    with pytest.raises(UserError, match=f"Cannot connect to Kafka at {nowhere}"):
        Guard(lambda: WELL, log, LIMITS, print)


@pytest.mark.cluster
def test_it_outlives_flink_and_kafka_and_pushes_each_change_once(broker, flink_down):
    log, said, reading = ConfigLog(KafkaSettings(brokers=broker.address, prefix="guarded")), [], WELL
    guard = Guard(lambda: reading or flink_down(), log, LIMITS, said.append)

    def looks(times=3):
        said.clear()
        for _ in range(times):
            guard.look()
        return said

    assert looks() == []
    reading = None
    [complaint] = looks()
    assert "Cannot reach Flink" in complaint

    reading = OUTAGE
    broker.stop()
    try:
        assert "Cannot connect to Kafka" in looks(2)[0]
    finally:
        broker.start()
    assert looks()[-1].endswith("50 of 100 moving devices are in fallback.")
    reading = WELL
    [closing] = looks()
    assert closing.startswith("The breaker closes at")
    assert [edit.open for edit in log.read()] == [True, False]

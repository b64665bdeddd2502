"""A gateway that starts beside a busy job."""

import threading

import pytest

from job.kafka.topics import ensure_topics
from job.live_settings import HEARTBEAT_KEY
from tests.gateway.served import Served

pytestmark = pytest.mark.cluster


def test_it_builds_its_view_though_a_topic_is_never_quiet(broker, tmp_path):
    served, done = Served(tmp_path, broker, "never-quiet"), threading.Event()
    ensure_topics(served.kafka)

    def beat():
        while not done.wait(0.05):
            served._producer.produce(served.kafka.topic("config"), b"{}", HEARTBEAT_KEY)

    (beating := threading.Thread(target=beat)).start()
    try:
        with served:
            assert "building" not in served.http.get("/healthz").text
    finally:
        done.set()
        beating.join()

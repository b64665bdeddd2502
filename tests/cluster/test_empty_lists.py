"""The live job reads an empty list of devices by the release that was in charge when it was logged."""

import pytest

from tests.story import circle
from udfs.config.messages import encode_config

pytestmark = pytest.mark.cluster


def test_only_a_fence_that_the_first_release_pushed_takes_an_empty_list_for_everyone(deploy):
    job = deploy("empty")

    def write(name, message):
        job.produce(encode_config(message), name, "config")
        job.flush()

    job.push(circle(name="pushed", devices=[]))
    write("old", {"type": "fence", "id": "old", "features": [circle(devices=[])], "accuracy_limited": False})
    write("before", circle(name="before", devices=[]))
    job.command("submit", "--parallelism", 1)
    write("after", circle(name="after", devices=[]))
    job.push(circle(name="depot"))
    job.await_time()
    job.await_time()
    assert {event["fence_id"] for event in job.stream("events")} == {"old", "depot"}
    listed = job.command("fences", "list").splitlines()
    assert [line.split()[0] for line in listed if "for nobody" in line] == ["after", "before", "pushed"]

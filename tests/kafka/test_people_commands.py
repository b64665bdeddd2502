"""Private places, the roster and appointments, and their erasure, on a real broker."""

import time
from pathlib import Path

import pytest
from confluent_kafka.admin import NewTopic

from job.kafka import config_log
from job.kafka.clients import Record, connect, write
from job.kafka.config_log import ConfigLog
from job.kafka.topic_settings import best_config
from job.kafka.topics import check_heartbeats, ensure_topics
from state_schemas.config import Appointment, Link, Listing
from tests.kafka.circles import circle
from udfs.config.messages import encode_config, fence_message, link_message, listing_message

pytestmark = pytest.mark.cluster

PUSH = "fences", "push", "f.geojson"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    """No job reads these edits."""
    monkeypatch.setattr(ConfigLog, "enact", ConfigLog.append)


def place(name, owner, **more):
    return fence_message(name, [circle(name, owner=owner, **more)])


def make_config_topic(kafka, config):
    admin, topic = connect(kafka), kafka.topic("config")
    admin.create_topics([NewTopic(topic, 1, config=best_config("config") | config)])[topic].result()
    ensure_topics(kafka, ["fixes"])


def test_one_place_is_pushed_in_one_line_without_reading_the_log(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(config_log, "config_records")
        for owner in "ann", "bob":
            code, text = cli(*PUSH, "--owner", owner, features=[circle("home")])
            assert (code, text.count("\n"), text.startswith(f"home of {owner} is pushed")) == (0, 1, True)
    later = circle("home", owner="ann", effective_at="2999-01-01")
    assert "cannot be scheduled" in cli(*PUSH, features=[later])[1]
    assert "needs --owner" in cli("fences", "remove", "home")[1]
    assert cli("fences", "remove", "home", "--owner", "ann")[0] == 0
    assert cli("fences", "list", "--owner", "ann")[1].startswith("0 in force")
    assert cli("fences", "list", "--all")[1].startswith("home of bob  since")


def test_pruning_keeps_to_the_owners_in_the_file_and_a_large_push_is_summed_up(cli, kafka):
    homes = [circle("home", owner=f"user-{n}") for n in range(60)]
    _, text = cli(*PUSH, features=[*homes, circle("gym", owner="user-1"), circle("park")])
    assert text.startswith("add 62\n62 to edit")
    assert len(list(ConfigLog(kafka).entries("fence", owners=["user-1"]))) == 3
    _, text = cli(*PUSH, "--prune", features=[circle("home", owner="user-1", free_s=60)])
    assert text.startswith("change     home of user-1: free_s\nremove     gym of user-1\n2 to edit")
    assert cli(*PUSH, "--prune", features=[circle("zoo")])[1].startswith(
        "add        zoo\nremove     park\n2 to"
    )


def test_a_roster_and_its_appointments_are_pushed_moved_and_removed(cli, kafka):
    def push(command, text):
        Path("rows.csv").write_text(text)
        return cli(command, "push", "rows.csv")

    def book(device, fence):
        return push(
            "appointments",
            f"id,device_id,fence_id,from,by\n7,{device},{fence},2999-01-01 08:00,2999-01-01 09:00",
        )

    log = ConfigLog(kafka)
    log.append([place("home", "ann", tz="Asia/Tokyo"), fence_message("dock", [circle("dock")])])
    code, text = book("van", "home")
    assert (code, "rows.csv:2: there is no fence 'home' for 'van'" in text) == (1, True)
    assert "add        van: person_id ann" in push("devices", "device_id,person_id\nvan,ann\nbus")[1]
    assert "by 2999-01-01T00:00:00" in book("van", "home")[1]
    assert "remove     7: van\nadd        7: bus at dock" in book("bus", "dock")[1]
    moves = [(one.device_id, one.removed) for one in log.read("appointment") if isinstance(one, Appointment)]
    assert moves == [("van", False), ("van", True), ("bus", False)]
    assert cli("appointments", "list", "bus")[1].endswith("1 yet to fall due, 0 past\n")
    assert [cli("appointments", "remove", "7")[0] for _ in range(2)] == [0, 1]
    assert cli("devices", "remove", "van", "car")[0] == 1
    assert cli("devices", "remove", "van")[0] == 0
    assert cli("devices", "list") == (0, "bus\n1 in force\n")


def test_kafka_erases_a_forgotten_persons_records_and_nobody_elses(cli, kafka):
    make_config_topic(kafka, {"segment.ms": "500", "max.compaction.lag.ms": "1000"})
    log, topic = ConfigLog(kafka), kafka.topic("config")
    rows = [Listing("van", person_id="bob"), Listing("van", person_id="ann"), Listing("pad", person_id="bob")]
    links = [Link("ann", "bob"), Link("bob", "cy")]
    log.append(
        [place("home", "ann"), place("home", "bob"), *map(listing_message, rows), *map(link_message, links)]
    )
    foreign = [("gym", "gym", "ann"), ("shared", "den", "ann"), ("shared", "den", "cy")]
    write(kafka, [Record(topic, 0, key, encode_config(place(*names))) for key, *names in foreign])

    code, text = cli("forget", "--person", "ann")
    assert (code, "Links removed: 1. Places removed: 3. Roster rows removed: 1." in text) == (0, True)
    assert "erases them within about 1 min" in text

    def naming_her():
        return [entry.payload for entry in log.entries() if b'"ann"' in entry.payload]

    deadline = time.monotonic() + 90
    while len(naming_her()) > 1 and time.monotonic() < deadline:
        check_heartbeats(kafka)
        time.sleep(1)
    [left] = naming_her()
    assert left.startswith(b'{"type":"forget","person_id":"ann"') and b"van" not in left
    assert cli("devices", "list")[1] == "pad: person_id bob\n1 in force\n"
    assert cli("links", "list")[1].startswith("bob and cy")
    assert [line.split("  ")[0] for line in cli("fences", "list", "--all")[1].splitlines()[:-1]] == [
        "den of cy",
        "home of bob",
    ]


def test_a_topic_that_is_not_compacted_is_said_to_keep_them(cli, kafka):
    make_config_topic(kafka, {"cleanup.policy": "delete"})
    ConfigLog(kafka).append([listing_message(Listing("van"))])
    code, text = cli("forget", "van")
    assert (code, "Roster rows removed: 1." in text, "CANNOT be erased" in text) == (0, True, True)
    assert cli("devices", "list")[1] == "0 in force\n"

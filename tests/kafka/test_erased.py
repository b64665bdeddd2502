"""A forget reaches what is read from the topics afterwards: `visits`, `explain` and the archive."""

import csv
import json

import msgspec
import pyarrow.dataset as ds
import pytest

from job.kafka.clients import Record, write
from job.kafka.config_log import ConfigLog
from job.kafka.topics import ensure_topics
from state_schemas.config import Listing
from state_schemas.times import to_iso
from tests.story import HOME, Replay, Trip, circle
from udfs.config.messages import fence_message, listing_message

FENCES = [circle(), circle(name="clinic", owner="ann")]


def errand(device_id, **fields):
    return Trip(device_id, **fields).park(300).drive(0).park(0).drive(300).park(300)


def log(kafka, trip):
    fixes = (
        {"device_id": trip.device_id, "ts": to_iso(one.ts), "lat": one.lat, "lon": one.lon}
        | {"person_id": one.person_id}
        for one in trip.fixes
    )
    records = [("fixes", fix) for fix in fixes] + [("events", one) for one in Replay(trip, FENCES).events]
    write(
        kafka,
        [Record(kafka.topic(name), 0, trip.device_id, msgspec.json.encode(one)) for name, one in records],
    )


@pytest.fixture(autouse=True)
def two_people(kafka):
    ensure_topics(kafka, ["fixes", "events"])
    ConfigLog(kafka).append([fence_message(fence["id"], [fence]) for fence in FENCES])
    for trip in (errand("phone", person_id="ann"), errand("van", person_id="bob"), errand("ann")):
        log(kafka, trip)


def test_her_visits_are_no_longer_listed_but_those_of_a_device_with_her_id_are(cli, tmp_path):
    def listed():
        assert cli("visits", "--out", "visits.csv", "--overwrite")[0] == 0
        with (tmp_path / "visits.csv").open(encoding="utf-8-sig") as file:
            return sorted((row["device_id"], row["fence_id"]) for row in csv.DictReader(file))

    assert ("phone", "clinic") in listed()
    assert cli("forget", "--person", "ann")[0] == 0
    assert listed() == [("ann", "depot"), ("van", "depot")]


def test_the_archive_loses_her_fixes_both_those_that_it_had_and_those_that_it_copies(cli, kafka, tmp_path):
    def archived():
        assert cli("archive", "archive")[0] == 0
        return set(ds.dataset(tmp_path / "archive/fixes").to_table()["device_id"].to_pylist())

    assert archived() == {"phone", "van", "ann"}
    log(kafka, errand("watch", person_id="ann"))
    ConfigLog(kafka).enact([listing_message(Listing("tag", person_id="ann"))])
    lon, lat = HOME.lonlat(0, 0)
    nameless = {"device_id": "tag", "ts": ConfigLog(kafka).now(), "lat": lat, "lon": lon}
    write(kafka, [Record(kafka.topic("fixes"), 0, "tag", json.dumps(nameless).encode())])
    assert cli("forget", "--person", "ann")[0] == 0
    assert archived() == {"van", "ann"}

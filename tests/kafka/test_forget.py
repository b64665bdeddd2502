import json

import pytest

from job.kafka.clients import Record, write
from job.kafka.config_log import ConfigLog
from job.kafka.topics import ensure_topics
from state_schemas.config import Forget
from steadfence.editing import sightings

pytestmark = pytest.mark.cluster

FIX = {"ts": 1711029900, "lat": 48, "lon": 11}
MESSAGES = [
    {"_type": "location", "topic": "owntracks/ivy/phone", "tst": 1711029900, "lat": 48, "lon": 11},
    [FIX | {"device_id": "watch", "person_id": "ivy"}, FIX | {"device_id": "zoë"}],
    *[FIX | {"device_id": "van-7"}] * 20,
]


@pytest.fixture(autouse=True)
def fixes(kafka, monkeypatch):
    monkeypatch.setattr(sightings, "_FIRST_DEPTH", 3)
    ensure_topics(kafka, ["fixes"])
    records = [
        Record(kafka.topic("fixes"), n % 2, "", json.dumps(one).encode()) for n, one in enumerate(MESSAGES)
    ]
    write(kafka, records)


def test_forget_says_what_it_matched_and_logs_the_id_as_fixes_spell_it(cli, kafka):
    assert cli("forget", " ")[0] == 1
    code, text = cli("forget", " van-7 ")
    assert (code, "Matched: the device van-7" in text) == (0, True)
    (record,) = ConfigLog(kafka).read()
    assert record == Forget("device", "van-7", record.starts_at)
    code, text = cli("forget", "--person", "ivy")
    assert (code, "reported as ivy: ivy/phone, watch." in text) == (0, True)


def test_an_id_that_matches_nothing_is_a_failure_but_is_still_logged(cli, kafka):
    for words, hint in (["--person", "iv"], "Check the id"), (["ivy"], "use --person"):
        code, text = cli("forget", *words)
        assert (code, hint in text, "is forgotten" in text) == (1, True, False)
    assert [record.id for record in ConfigLog(kafka).read()] == ["iv", "ivy"]


def test_a_device_is_not_the_person_of_its_id(kafka):
    found = {name: sightings.search(kafka, name, as_device=False) for name in ("zoë", "watch")}
    assert {name: seen.devices for name, seen in found.items()} == {"zoë": set(), "watch": set()}


def test_a_search_that_runs_out_of_time_says_so(kafka):
    assert "Only the newest" in sightings.search(kafka, "ivy", as_device=False, patience_s=0).cut_short

"""Any id arrives whole and apart from its twins, through every stage, and Java keys a message as Python would."""

import json
import random
from collections import Counter

import pytest

from job.graph import keyed_bytes
from job.jars import job_jars
from job.jvm import prepare_jvm
from job.private_api import jvm, load_jars
from state_schemas.fixes import Delivery
from tests.admission.test_any_message import FULL, mangled
from tests.admission.test_messages import CLEAN, RECEIVED
from tests.flink.test_run import run
from tests.odd_ids import ODD_IDS, PAIRS
from tests.story import DAY, HOME, circle, ms
from udfs.admission.messages import decode_message
from udfs.admission.rules import COLUMNS
from udfs.device.frames import FRAME
from udfs.flink.keys import key_for, name_in

pytestmark = pytest.mark.flink


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    """Each device drives into the fence of its own name and falls silent, so that timers do the rest."""
    folder = tmp_path_factory.mktemp("odd")
    steps = [(name, t, *HOME.lonlat(max(0, 300 - 10 * t), 0)) for name in ODD_IDS for t in range(40)]
    steps.append(("clock", DAY, *HOME.lonlat(9000, 0)))
    write_lines(
        folder / "fixes.jsonl",
        ({"device_id": name, "ts": ms(t), "lon": lon, "lat": lat} for name, t, lon, lat in steps),
    )
    write_lines(folder / "links.jsonl", ({"a": a, "b": b} for a, b in PAIRS))
    fences = [circle(name=name, devices=[name], dwell_s=600) for name in ODD_IDS]
    (folder / "fences.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": fences}))
    status, printed, _ = run(folder, "out", "--links", "links.jsonl", fixes="fixes.jsonl")
    assert status == 0, printed
    return lambda name: list(map(json.loads, (folder / f"out/{name}.jsonl").read_bytes().splitlines()))


@pytest.mark.parametrize("name", ["events", "alerts"])
def test_each_device_enters_and_dwells_in_its_own_fence(stream, name):
    found = [(one["device_id"], one["fence_id"], one["type"]) for one in stream(name) if one.get("fence_id")]
    assert sorted(found) == sorted((n, n, f"geofence_{kind}") for n in ODD_IDS for kind in ("enter", "dwell"))
    assert stream("rejected") == []


@pytest.mark.parametrize(
    ("name", "kind"),
    [("proximity", "friend_nearby"), ("alerts", "friend_nearby"), ("proximity", "friend_departed")],
)
def test_each_person_is_told_of_their_own_friends(stream, name, kind):
    found = [(one["person_id"], one["friend_id"]) for one in stream(name) if one["type"] == kind]
    assert sorted(found) == sorted(PAIRS + [(b, a) for a, b in PAIRS])


def test_only_an_id_that_could_never_be_stored_changes_its_key():
    names = [*ODD_IDS, " van", " \ufffe\u00dc"]
    assert [name_in(key_for(name)) for name in names] == names
    assert [name for name in ODD_IDS if key_for(name) != name] == ["\ufffe\u00d8x", "\ufffe\u00dc"]


def odd_messages(chance):
    ids = [*ODD_IDS, " van", "van ", "van\0", "v an", "v\xa0an", "", "7", 7, 7.0, None, 'v"\\an', "x" * 101]
    for _ in range(1500):
        text = json.dumps(FULL | {"device_id": chance.choice(ids)}, ensure_ascii=chance.random() < 0.5)
        other = json.dumps(chance.choice(ids))
        text = chance.choice(
            [
                text,
                text.replace("device_id", "device\\u005fid"),
                text.replace("van", "\\u0076an"),
                f'{text[:-1]},"device_id":{other}}}',
                f'{text[:-1]},"device\\u005fid":{other}}}',
                f'{text[:-1]},"Device_ID":{other}}}',
                f'{text[:-1]},"locations":[{json.dumps(CLEAN)}]}}',
                text + json.dumps(CLEAN),
                f"[{text},{json.dumps(CLEAN)}]",
            ]
        )
        yield text.encode(chance.choice(["utf-8"] * 7 + ["utf-8-sig", "utf-16", "utf-32-be"]))


def test_java_keys_a_message_only_by_the_device_and_person_that_python_finds_in_it(tmp_path):
    prepare_jvm(tmp_path)
    load_jars(job_jars())
    keys = jvm().steadfence.Keys(",".join(COLUMNS), 1, keyed_bytes().get_java_type_info())
    people = [
        json.dumps(CLEAN | {"person_id": one}).encode() for one in (7, -0.0, 0, "", " ann", None, True, "é")
    ]
    seen = Counter()
    for message in [*mangled([CLEAN, FULL], 2500), *odd_messages(random.Random(5)), *people]:
        key = keys.plainIds(FRAME.pack(RECEIVED, 0, 0, 0) + message)
        results = decode_message(message, RECEIVED, "")
        deliveries = [one for one in results if isinstance(one, Delivery)]
        devices = {(one.device_id, fix.person_id) for one in deliveries for fix in one.fixes}
        assert key is None or {tuple(one and key_for(one) for one in ids) for ids in devices} <= {
            tuple(key)
        }, message
        seen[key is None, bool(devices)] += 1
    assert len(seen) == 4 and min(seen.values()) > 100

"""Random hand-overs, links, pauses, forgets and colliding ids, through a real gateway in front of a real job.

The worlds run side by side. Each checks, as it goes, what every token can ask of a device, and what a forget erases.
"""

import pyarrow.parquet as pq
import pytest

from state_schemas.times import from_iso, to_iso
from steadfence.audit.export import export
from steadfence.inputs import Inputs
from tests.cluster.deployment import PARTITIONS
from tests.cluster.privacy_world import World
from tests.gateway.calls import together
from tests.gateway.served import Served

pytestmark = pytest.mark.cluster

SEEDS, ROUNDS = range(1, 9), 7


@pytest.fixture(scope="module")
def worlds(deploy, broker, tmp_path_factory):
    job = deploy("private", tracking="reorder_s = 0.2\nmax_speed_mps = 600")
    job.command("submit", "--parallelism", 2)
    with Served(tmp_path_factory.mktemp("gateway"), broker, job.prefix, partitions=PARTITIONS) as served:
        worlds = together(*(lambda seed=seed: World(served, seed).run(ROUNDS) for seed in SEEDS))
        job.await_time()
        for person in (person for world in worlds for person in world.everyone):
            person.listen()
            person.socket.close()
        yield worlds


def readers(worlds):
    return [(world, person) for world in worlds for person in world.everyone]


def test_each_person_is_sent_all_their_own_fixes_and_no_other(worlds):
    for world, person in readers(worlds):
        own = {
            (name, to_iso(ts)) for name, fixes in world.fixes.items() for ts, one in fixes if one is person
        }
        assert {(fix["device_id"], fix["ts"]) for fix in person.heard("fixes")} == own, world.steps


def test_each_event_is_of_a_time_when_the_device_was_theirs(worlds):
    events = [(*pair, event) for pair in readers(worlds) for event in pair[1].heard("events")]
    assert len(events) > 50
    for world, person, event in events:
        assert event["person_id"] == person.id and event.get("owner") in (None, person.id)
        senders = {world.whose(event["device_id"], event[time]) for time in ("ts_earliest", "ts_latest")}
        # A private place's visit ends with the first believed fix that is not its owner's.
        if event["cause"] == "fence_changed" and event["type"] == "geofence_exit" and event.get("owner"):
            senders |= {one for ts, one in world.fixes[event["device_id"]] if ts < from_iso(event["ts"])}
        assert person in senders, (
            f"{event} {[(ts, one and one.id) for ts, one in world.fixes[event['device_id']]]}"
        )
        assert not (event.get("handed_over") and event["duration_s"])
    assert any(event.get("handed_over") for _, _, event in events)


def test_nobody_is_told_of_another_without_a_link_or_during_a_pause(worlds):
    told = []
    for world, person in readers(worlds):
        for record in person.heard("alerts") + person.heard("proximity"):
            about = record.get("friend_id") or record["person_id"]
            if about != person.id:
                times = from_iso(record["ts"]), from_iso(record["issued_at"])
                assert world.may_be_told(person, about, *times), (record, world.steps)
                told.append(record["type"])
    assert {"geofence_enter", "friend_nearby"} <= set(told)


def test_a_person_lists_and_opens_only_their_own_visits_and_places(worlds):
    listed = 0
    for world in worlds:
        at_the_yard = world.admin.get("/v1/visits", params={"fence": world.yard}).json()["visits"]
        for person in world.people.values():
            own = person.http.get("/v1/visits").json()["visits"]
            for visit in own:
                sent = [one for _, one in world.fixes[visit["device_id"]]]
                assert person in sent and visit["person_id"] == person.id, (visit, world.steps)
            listed += len(own)
            for visit in at_the_yard:
                if visit["person_id"] != person.id:
                    assert person.http.get(f"/v1/visits/{visit['visit_id']}/explanation").status_code == 404
            [place] = person.http.get("/v1/fences").json()["features"]
            assert place["properties"]["secret"] == person.token[:8]
    assert listed > 20


def test_what_is_explained_to_a_person_rests_on_their_own_fixes(worlds, tmp_path):
    shared = [
        (world, person, visit)
        for world in worlds
        for person in world.people.values()
        for visit in person.http.get("/v1/visits").json()["visits"][:1]
        if any(one is not person for _, one in world.fixes[visit["device_id"]])
    ]
    assert shared
    for number, (world, person, visit) in enumerate(shared[:4]):
        (folder := tmp_path / str(number)).mkdir()
        export(world.served.kafka, folder, wanted=visit["visit_id"], person_id=person.id)
        used = set(pq.read_table(Inputs(folder).fixes_path)["ts"].to_pylist())
        assert used and used <= {ts for ts, one in world.fixes[visit["device_id"]] if one is person}
    answer = person.http.get(f"/v1/visits/{visit['visit_id']}/explanation").raise_for_status()
    assert visit["fence_id"] in answer.json()["text"]


def test_the_worlds_did_each_kind_of_thing(worlds):
    done = {step[0] for world in worlds for step in world.steps}
    assert done == {"hand over", "link or unlink", "pause or resume", "forget", "send"}

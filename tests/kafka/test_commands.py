import time

import pytest

from job.kafka.config_log import ConfigLog
from job.kafka.topics import partitions_of
from state_schemas.settings import Rules, Settings
from steadfence.readers.fences import read_fences
from tests.cluster.broker import free_ports
from tests.kafka.circles import circle

pytestmark = pytest.mark.cluster

PUSH = "fences", "push", "f.geojson"
LATER = "2999-01-01T00:00:00.000Z"
BROKEN = {"type": "Feature", "id": "bad", "geometry": {"type": "Polygon", "coordinates": []}}


def logged(kafka):
    return list(ConfigLog(kafka).read())


def test_a_push_is_in_force_on_return_and_a_second_one_writes_nothing(cli, kafka, tmp_path):
    features = [circle("depot", note=float("nan"), name="Zürich"), circle("bay", 5)]
    code, text = cli(*PUSH, features=features)
    returned_at = time.time() * 1000
    assert (code, text.splitlines()[:2]) == (0, ["add        bay", "add        depot"])
    bay, depot = logged(kafka)
    assert depot.starts_at <= returned_at
    assert depot.version == read_fences(tmp_path / "f.geojson").fences[0].fence.version
    assert (bay.accuracy_limited, depot.accuracy_limited) == (True, False)

    code, text = cli(*PUSH, features=features)
    assert code == 0
    assert "0 to edit, 2 unchanged" in text
    assert logged(kafka) == [bay, depot]


def test_a_push_names_what_changes_and_removes_only_when_asked(cli):
    cli(*PUSH, features=[circle("depot", band_m=10), circle("yard")])
    _, text = cli(*PUSH, features=[circle("depot", 300, band_m=25, policy="billing")])
    assert "change     depot: shape, band_m 10 -> 25, policy unset -> billing" in text
    assert "keep       yard: not in the file" in text
    assert "2 in force" in cli("fences", "list")[1]

    _, text = cli(*PUSH, "--prune", features=[circle("depot", 300, band_m=25, policy="billing")])
    assert "remove     yard" in text
    depot, total = cli("fences", "list")[1].splitlines()
    assert depot.endswith("circle, policy billing, band_m 25")
    assert total == "1 in force, 0 yet to start"


def test_a_dry_run_does_not_even_create_the_topic(cli, kafka):
    code, text = cli(*PUSH, "--dry-run", features=[circle("\x1b[2Jdepot")])
    assert code == 0
    assert "add        \\x1b[2Jdepot" in text
    assert partitions_of(kafka, "config") == []


def test_one_refused_feature_stops_a_push_unless_it_is_skipped(cli, kafka):
    features = [circle("depot"), BROKEN]
    for flags in [], ["--skip-refused", "--prune"]:
        code, text = cli(*PUSH, *flags, features=features)
        assert code == 1
        assert "feature 2 (fence 'bad')" in text
        assert logged(kafka) == []
    assert cli(*PUSH, "--skip-refused", features=features)[0] == 0
    assert [fence.id for fence in logged(kafka)] == ["depot"]


def test_a_fence_too_large_for_kafka_stops_the_whole_push(cli, kafka):
    for flags in ["--dry-run"], []:
        code, text = cli(*PUSH, *flags, features=[circle("a"), circle("b") | {"foreign": "x" * 2**24}])
        assert code == 1
        assert "The fence 'b' takes 16," in text
    assert logged(kafka) == []


def test_a_fence_of_many_megabytes_gets_through(cli, kafka):
    assert cli(*PUSH, features=[circle("b") | {"foreign": "x" * (2**24 - 2000)}])[0] == 0
    assert [fence.id for fence in logged(kafka)] == ["b"]


def test_remove_cancels_what_was_scheduled_and_refuses_an_unknown_id(cli):
    cli(*PUSH, features=[circle("depot"), circle("depot", 300, effective_at=LATER)])
    assert f"depot  from {LATER}  version" in cli("fences", "list")[1]

    code, text = cli("fences", "remove", "depot", "depto")
    assert code == 1
    assert "no fence 'depto', so nothing was removed" in text

    _, text = cli("fences", "remove", "depot")
    assert text.splitlines()[:2] == ["remove     depot", f"cancel     depot: its version from {LATER}"]
    assert cli("fences", "list")[1] == "0 in force, 0 yet to start\n"
    assert cli("fences", "remove", "depot")[0] == 1


def test_a_removal_can_be_scheduled(cli):
    cli(*PUSH, features=[circle("depot")])
    assert "--at cannot be 'noon'" in cli("fences", "remove", "depot", "--at", "noon")[1]
    cli("fences", "remove", "depot", "--at", "2999-01-01T01:00+01:00")
    assert cli("fences", "list")[1].splitlines()[1:] == [
        f"depot  from {LATER}  removed",
        "1 in force, 0 yet to start",
    ]


def test_a_second_file_with_no_ids_adds_to_the_first_and_a_fence_for_nobody_is_named(cli, tmp_path):
    (tmp_path / "b.csv").write_text("lat,lon,radius_m\n51,10,200\n")
    cli(*PUSH, features=[circle(None)])
    cli("fences", "push", "b.csv")
    _, text = cli(*PUSH, "b.csv", "--prune", features=[circle(None, devices=[])])
    assert "applies to no device" in text and "1 to edit, 1 unchanged, 0 not in the file" in text
    _, nobodys, total = cli("fences", "list")[1].splitlines()
    assert (nobodys.endswith("for nobody"), total) == (True, "2 in force, 0 yet to start")


def test_settings_are_pushed_only_when_they_differ(cli, kafka):
    tuned = "reorder_s = 5\n[defaults]\ndwell_s = 60"
    changes = "defaults.dwell_s unset -> 60\nreorder_s 2 -> 5\n"
    assert cli("settings", "push", "--dry-run", above=tuned)[1] == f"{changes}Dry run: nothing was written.\n"
    assert cli("settings", "push", above=tuned) == (0, f"{changes}In force.\n")
    assert cli("settings", "push", above=tuned) == (0, "Nothing to write.\n")
    assert [record.settings for record in logged(kafka)] == [Settings(Rules(dwell_s=60), reorder_s=5)]


def test_an_unreachable_broker_is_one_line(cli):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    code, text = cli("fences", "list", brokers=address)
    assert code == 1
    (line,) = text.splitlines()
    assert line.startswith(f"Error: Cannot connect to Kafka at {address}")


def test_a_password_comes_from_the_environment_and_a_wrong_one_is_not_shown(cli, broker, monkeypatch):
    login = broker.sasl_properties | {"sasl.password": "${KAFKA_PASSWORD}"}
    below = "[kafka.properties]\n" + "".join(f'{key} = "{value}"\n' for key, value in login.items())
    monkeypatch.setenv("KAFKA_PASSWORD", broker.password)
    assert cli("fences", "list", brokers=broker.sasl_address, below=below)[0] == 0

    monkeypatch.setenv("KAFKA_PASSWORD", "hunter2")
    code, text = cli("fences", "list", brokers=broker.sasl_address, below=below)
    assert code == 1
    (line,) = text.splitlines()
    assert "Check sasl.username, sasl.password" in line
    assert "hunter2" not in line

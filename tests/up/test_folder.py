import os
import shutil
import socket

import pytest
from typer.testing import CliRunner

from job.cluster.savepoints import real_path
from job.errors import UserError
from job.settings import load_settings
from steadfence.cli import app
from steadfence.up.folder import claimed
from steadfence.up.remembered import gateway_address, given_settings, users_settings
from steadfence.up.saved import Saved


@pytest.fixture(autouse=True)
def own_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "runs"))
    monkeypatch.setattr("steadfence.up.folder._DYING_S", 0)


def written(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_commands_find_an_up_only_while_it_runs_and_only_if_they_name_no_other_job(tmp_path):
    rules = written(tmp_path / "rules.toml", "reorder_s = 7")
    other = written(tmp_path / "other.toml", '[kafka]\nprefix = "other"')
    with claimed(tmp_path / "a b") as folder:
        folder.write("settings.toml", 'reorder_s = 3\n[kafka]\nbrokers = "127.0.0.1:1"')
        found = [load_settings(path) for path in (None, rules, other)]
    assert [(one.kafka.brokers[10:], one.tracking.reorder_s) for one in found] == [
        ("1", 3),
        ("1", 7),
        ("9092", 2),
    ]
    assert load_settings(None).path is None


def test_of_two_ups_none_is_guessed_and_only_a_command_that_needs_one_must_choose(tmp_path):
    fences = written(tmp_path / "yard.csv", "id,lat,lon,radius_m\nyard,48,11,100\n")
    rules = written(tmp_path / "rules.toml", "reorder_s = 7")
    with claimed(tmp_path / "a"), claimed(tmp_path / "b"):
        assert load_settings(rules).tracking.reorder_s == 7
        assert CliRunner().invoke(app, ["fences", "check", str(fences)]).exit_code == 0
        for command in (["fences", "push", str(fences)], ["savepoint", "--settings", str(rules)]):
            refusal = CliRunner().invoke(app, command).exception
            assert f"Choose with --settings {tmp_path}/a/settings.toml or {tmp_path}/b/" in str(refusal)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    written(tmp_path / "mine/settings.toml")
    with pytest.raises(UserError, match="holds other files"), claimed(tmp_path / "mine"):
        pass
    assert [one.name for one in (tmp_path / "mine").iterdir()] == ["settings.toml"]


def test_a_copy_is_a_folder_of_its_own(tmp_path):
    with claimed(tmp_path / "a") as first:
        shutil.copytree(first.path, tmp_path / "b")
        with claimed(tmp_path / "b") as second:
            assert (first.plain.resolve(), second.plain.resolve()) == (first.path, second.path)


def test_only_a_path_through_ups_link_is_printed_as_another(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    with claimed(tmp_path / "a b") as folder:
        assert real_path(f"file://{folder.plain}/savepoints") == f"file:{tmp_path}/a b/savepoints"
    for place in ("s3://bucket/steadfence/up/1/data/x", f"file:{tmp_path}/link/x", ""):
        assert real_path(place) == place


def test_the_port_is_kept_until_it_is_taken(tmp_path):
    said = []
    with claimed(tmp_path / "a") as folder:
        address = gateway_address(folder, None, 0, said.append)
        assert (gateway_address(folder, None, None, said.append), said) == (address, [])
        with socket.create_server(address):
            with pytest.raises(UserError, match="Choose another --port"):
                gateway_address(folder, *address, said.append)
            assert gateway_address(folder, None, None, said.append) != address
    assert f"Port {address[1]} is taken" in said[0]


def test_the_host_is_kept_until_another_is_given(tmp_path):
    said = []
    with claimed(tmp_path / "a") as folder:
        asked = (None, "localhost", None, "127.0.0.1", None)
        hosts = [gateway_address(folder, host, 0, said.append)[0] for host in asked]
    assert hosts == ["127.0.0.1", "localhost", "localhost", "127.0.0.1", "127.0.0.1"]
    assert said == ["The gateway listens on localhost, as before. For this machine alone: --host 127.0.0.1"]


def test_settings_that_name_a_kafka_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"Remove \[kafka\]"):
        given_settings(written(tmp_path / "s.toml", "kafka.partitions = 2"))


def test_settings_are_kept_without_their_secrets_until_they_are_replaced_or_dropped(tmp_path, monkeypatch):
    secret, said = "whsec_" + "A" * 44, []
    monkeypatch.setenv("HOOK", secret)
    monkeypatch.chdir(tmp_path)
    hook = '[webhooks.alerts]\nurl = "https://example.org"\nsecret = "${HOOK}"\n'
    mqtt = '[mqtt]\nurl = "mqtts://example.org"\nca_file = "ca.pem"\n'
    with claimed(tmp_path / "a") as folder:

        def start(given):
            users = users_settings(folder, given, said.append)
            folder.write(
                "settings.toml", f"{users}\n[kafka]\n[kafka.properties]\na = 1\n[flink]\ncheckpoint_s = 2"
            )
            return load_settings(None)

        assert (start(None).webhooks, said) == ({}, [])
        start(given_settings(written(tmp_path / "s.toml", hook + mqtt)))
        (tmp_path / "s.toml").unlink()
        later = start(None)
        assert (later.webhooks["alerts"].secret, later.mqtt.ca_file) == (secret, f"{tmp_path}/ca.pem")
        assert "--no-settings drops them" in said.pop()
        assert secret not in folder.read("settings.toml")
        monkeypatch.delenv("HOOK")
        with pytest.raises(UserError, match=r"(?s)needs the environment variable HOOK.*--no-settings"):
            start(None)
        start("")
        assert (start(None).webhooks, said) == ({}, [])


def test_a_file_is_sealed_once_it_is_finished_and_any_change_to_it_shows(tmp_path):
    names = ["job/shared/done", "job/chk-1/own", "job/chk-1/_metadata", "job/shared/growing"]
    files = [written(tmp_path / "state" / name, "text") for name in names]
    for age, file in enumerate(files):
        os.utime(file, (age, age))
    Saved(tmp_path).seal()
    assert Saved(tmp_path).changed_file(files) is None
    for file in files:
        file.write_text("test")
    assert [Saved(tmp_path).changed_file([file]) for file in files] == [*files[:3], None]
    (tmp_path / "checksums.json").write_bytes(bytes(20))
    assert Saved(tmp_path).changed_file(files) is None


def test_two_of_ups_own_savepoints_are_kept_as_spares_and_all_of_the_users(tmp_path):
    saved = Saved(tmp_path / "data")
    own = [
        f"state/{name}" for name in ("savepoint-c", "savepoint-b", "savepoint-a", "old/chk-9", "new/chk-2")
    ]
    for age, name in enumerate(["../elsewhere/savepoint-z", "savepoints/mine", *own]):
        os.utime(written(tmp_path / "data" / name / "_metadata"), (age, age))
    written(saved.own / "new/chk-3/._metadata.inprogress")
    (tmp_path / "elsewhere/savepoint-z/_metadata").touch()
    for stopped in ("elsewhere/savepoint-z", "data/savepoints/mine"):
        saved.adopt(f"file:{tmp_path}/{stopped}")
    saved.tidy("new")
    saved.discard(saved.users / "mine")
    assert [state.name for state in saved.states()] == ["chk-2", "savepoint-a", "savepoint-z", "mine"]

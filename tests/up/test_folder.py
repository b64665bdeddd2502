import os
import shutil
import socket

import pytest
from typer.testing import CliRunner

from job.errors import UserError
from job.settings import load_settings
from steadfence.cli import app
from steadfence.up.folder import claimed
from steadfence.up.plan import gateway_port, users_settings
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


def test_a_copy_keeps_the_path_that_checkpoints_hold_and_so_waits_its_turn(tmp_path):
    with claimed(tmp_path / "a") as first:
        shutil.copytree(first.path, tmp_path / "b")
        with pytest.raises(UserError, match="is a copy of"), claimed(tmp_path / "b"):
            pass
        assert first.plain.resolve() == first.path
    with claimed(tmp_path / "b") as second:
        assert (second.plain, second.plain.resolve()) == (first.plain, second.path)


def test_the_port_is_kept_until_it_is_taken(tmp_path):
    said = []
    with claimed(tmp_path / "a") as folder:
        port = gateway_port(folder, "127.0.0.1", 0, said.append)
        assert (gateway_port(folder, "127.0.0.1", None, said.append), said) == (port, [])
        with socket.create_server(("127.0.0.1", port)):
            with pytest.raises(UserError, match="Choose another --port"):
                gateway_port(folder, "127.0.0.1", port, said.append)
            assert gateway_port(folder, "127.0.0.1", None, said.append) != port
    assert f"Port {port} is taken" in said[0]


def test_settings_that_name_a_kafka_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"Remove \[kafka\]"):
        users_settings(written(tmp_path / "s.toml", "kafka.partitions = 2"))


def test_the_newest_whole_state_is_taken_and_only_ups_own_is_deleted(tmp_path):
    saved = Saved(tmp_path)
    assert saved.newest() is None
    for age, name in enumerate(["state/old/chk-9", "savepoints/mine", "state/savepoint-1", "elsewhere/stop"]):
        os.utime(written(tmp_path / name / "_metadata"), (age, age))
    written(tmp_path / "state/new/chk-10/._metadata.inprogress")
    assert saved.newest() == tmp_path / "state/savepoint-1"
    saved.note(f"file:{tmp_path}/elsewhere/stop")
    assert saved.newest().resolve() == tmp_path / "elsewhere/stop"
    saved.keep_only("new")
    assert sorted(one.parent.name for one in tmp_path.rglob("_metadata")) == ["mine", "stop"]
    shutil.rmtree(saved.users)
    with pytest.raises(UserError, match="state is gone"):
        saved.newest()

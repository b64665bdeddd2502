"""The backup of an `up` that is stopped. test_end_to_end.py takes one under load."""

import random

import pytest

from steadfence.up.folder import MARK
from tests.visits.folders import steadfence

FILES = {
    "settings.toml": b"reorder_s = 1",
    "kafka/data/fixes-0/0.log": bytes(range(256)) * 40,
    "token": b"secret",
}


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture
def backup(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for name, content in (FILES | {MARK: b"", "logs/kafka.log": b"noise"}).items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_bytes(content)
    assert steadfence(capsys, "backup", tmp_path / "monday.zip", "--data", tmp_path / "data")[0] == 0
    return tmp_path / "monday.zip"


def test_it_restores_to_a_new_folder_and_over_an_old_one_only_if_asked(backup, tmp_path, capsys):
    assert backup.stat().st_mode & 0o077 == 0
    assert steadfence(capsys, "restore", backup, "--data", tmp_path / "new")[0] == 0
    assert contents(tmp_path / "new") == FILES | {MARK: b""}
    (tmp_path / "new/later").write_text("x")
    assert "--overwrite" in steadfence(capsys, "restore", backup, "--data", tmp_path / "new")[2]
    assert steadfence(capsys, "restore", backup, "--data", tmp_path / "new", "--overwrite")[0] == 0
    assert contents(tmp_path / "new") == FILES | {MARK: b""}


def test_a_backup_that_is_cut_short_or_changed_anywhere_restores_whole_or_changes_nothing(
    backup, tmp_path, capsys
):
    whole, data, rng, refused = backup.read_bytes(), tmp_path / "data", random.Random(0), 0
    flipped = (
        whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :]
        for at in range(0, len(whole), 23)
    )
    for damaged in (b"", whole[: len(whole) // 2], whole[:-5], *flipped):
        (data / "token").write_bytes(b"newer")
        before = contents(data)
        backup.write_bytes(damaged)
        code, _, err = steadfence(capsys, "restore", backup, "--data", data, "--overwrite")
        assert contents(data) == (before if code else before | FILES)
        assert not code or "Nothing was changed" in err
        refused += code
    assert refused > 20


def test_up_does_not_start_on_a_restore_that_was_cut_short(backup, tmp_path, capsys):
    (tmp_path / "data/.restore-unfinished").touch()
    assert "was cut short" in steadfence(capsys, "up", "--data", tmp_path / "data")[2]

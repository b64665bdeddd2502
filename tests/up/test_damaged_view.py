"""The view's file, damaged while it is closed and while a gateway has it open."""

import os
import sqlite3
import time
from contextlib import closing, suppress

import httpx
import pytest

from steadfence.gateway.view.database import _SCHEMA, Database
from tests.gateway.served import Served, soon

PAGE = 4096


def filled(folder):
    """Another table than the view's own, so that this holds for any schema."""
    database = Database(folder, "topics")
    with database.writing() as view:
        view.execute("CREATE TABLE notes (name TEXT PRIMARY KEY)")
        view.executemany("INSERT INTO notes VALUES (?)", [(f"note {n:0100}",) for n in range(3000)])
    database.scrub()
    return database


def has_notes(database):
    return bool(database.rows("SELECT 1 FROM sqlite_schema WHERE name = 'notes'"))


def overwrite(path, at, data):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(data)


DAMAGE = {
    "emptied": lambda path: os.truncate(path, 0),
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 2),
    "no header": lambda path: overwrite(path, 0, bytes(100)),
    "a page of zeros": lambda path: overwrite(path, path.stat().st_size // 2 // PAGE * PAGE, bytes(PAGE)),
    "one letter of a key": lambda path: overwrite(path, path.read_bytes().rindex(b"note 0"), b"v"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_started_afresh_and_that_is_said(tmp_path, capsys, damage):
    filled(tmp_path / "first")
    path = tmp_path / "view.sqlite"
    path.write_bytes((tmp_path / "first/view.sqlite").read_bytes())
    DAMAGE[damage](path)
    assert not has_notes(Database(tmp_path, "topics"))
    assert f"Repair: The view {path} is damaged" in capsys.readouterr().err


def test_a_whole_file_is_kept_unless_its_topics_or_its_schema_are_others(tmp_path, capsys, monkeypatch):
    filled(tmp_path)
    assert has_notes(Database(tmp_path, "topics"))
    assert not has_notes(Database(tmp_path, "other topics"))
    filled(tmp_path)
    monkeypatch.setattr("steadfence.gateway.view.database._SCHEMA", f"{_SCHEMA} CREATE TABLE more (seq);")
    assert not has_notes(Database(tmp_path, "topics"))
    assert capsys.readouterr().err == ""


def test_a_mistaken_query_is_no_damage(tmp_path):
    database = filled(tmp_path)
    with pytest.raises(sqlite3.IntegrityError), database.writing() as view:
        view.execute("INSERT INTO notes SELECT * FROM notes")
    assert not database.is_damaged


def test_a_running_gateway_that_meets_damage_rebuilds_its_view_on_the_same_port(tmp_path, broker):
    yard = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [11, 48]}}
    with Served(tmp_path, broker, f"damaged-{time.time_ns()}") as gateway:
        gateway.http.put("/v1/fences/yard", json=yard | {"properties": {"radius_m": 99}}).raise_for_status()
        path, log = tmp_path / "view/view.sqlite", tmp_path / "gateway.log"
        with closing(sqlite3.connect(path, isolation_level=None)) as other:
            assert other.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
            overwrite(path, PAGE, bytes(path.stat().st_size - PAGE))
            # A write from another connection makes the gateway's drop the pages that they hold in memory.
            other.execute("PRAGMA application_id = 1")

        def is_rebuilt():
            with suppress(httpx.TransportError):
                return (
                    gateway.http.get("/v1/fences/yard").is_success and "Repair: The view" in log.read_text()
                )

        soon(is_rebuilt, 60)
        assert gateway.process.poll() is None

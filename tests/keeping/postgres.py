"""A real PostgreSQL on loopback."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import psycopg

from steadfence.up.ports import free_ports
from tests.gateway.served import soon


class Postgres:
    def __init__(self):
        self._programs = Path(
            shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        ).parent
        self._folder, [self._port] = Path(mkdtemp(prefix="postgres-")), free_ports(1)
        self._as = {
            "cwd": self._folder,
            "user": "nobody" if os.geteuid() == 0 else None,
        }  # It refuses to run as root.
        if self._as["user"]:
            shutil.chown(self._folder, "nobody")
        self.url = f"postgresql://billing@127.0.0.1:{self._port}/postgres"
        command = [
            self._programs / "initdb",
            "-D",
            "data",
            "-U",
            "billing",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(command, check=True, capture_output=True, **self._as)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._folder)

    def start(self):
        command = [
            self._programs / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self._port),
            "-k",
            "",
        ]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as)
        soon(lambda: self.rows("SELECT 1"), 60)

    def kill(self):
        """With no checkpoint, so that the next start recovers as from a crash."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def rows(self, query):
        """None if the server or the table is not there."""
        with (
            suppress(psycopg.OperationalError, psycopg.errors.UndefinedTable),
            psycopg.connect(self.url, row_factory=psycopg.rows.dict_row) as database,
        ):
            return database.execute(query).fetchall()

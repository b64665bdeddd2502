"""Keeps the tables up to date in a thread of `watch`, through any failure of the database."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Thread
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from job.errors import UserError
from job.kafka.topics import ensure_topics
from job.live_settings import PostgresSettings
from job.running import runs_folder
from job.settings import SettingsFile
from steadfence.gateway.view.database import connection_to, is_built
from steadfence.gateway.view.view import View
from steadfence.postgres.copying import Copier
from steadfence.webhooks.background import Stop

_EVERY_S, _RETRY_S = 1, 2
_CONNECTION = {
    "application_name": "steadfence",
    "connect_timeout": 10,
    # Without these, a server that has vanished would be waited for during hours.
    "keepalives_idle": 20,
    "tcp_user_timeout": 60_000,
}


@contextmanager
def copying(
    settings: SettingsFile, postgres: PostgresSettings, stopping: Stop, say: Callable[[str], None]
) -> Iterator[None]:
    """It reads the gateway's folder. If the settings name none, it keeps a history of its own."""
    try:
        given = conninfo_to_dict(postgres.url)
    except psycopg.Error:
        raise UserError(
            "postgres.url is not a URL of PostgreSQL. Write a % in its password as %25, and an @ as %40."
        ) from None
    errors: list[Exception] = []
    with ExitStack() as stack:
        view = None
        if not (folder := settings.history_folder):
            folder = runs_folder().with_name("watch") / settings.kafka.prefix
            ensure_topics(settings.kafka)
            (view := View(settings.kafka, folder, settings.history)).start()
            stack.callback(view.stop)

        def run() -> None:
            try:
                _copy(
                    _CONNECTION | given,
                    postgres.schema,
                    folder,
                    view,
                    stopping,
                    lambda line: say(f"PostgreSQL: {line}"),
                )
            except Exception as error:
                errors.append(error)
                stopping.set()

        (thread := Thread(target=run, daemon=True)).start()
        try:
            yield
        finally:
            stopping.set()
            thread.join(3)
    if errors:
        raise errors[0]


def _copy(
    connection: dict[str, Any],
    schema: str,
    folder: Path,
    view: View | None,
    stopping: Stop,
    say: Callable[[str], None],
) -> None:
    complaint = None
    say(f"Keeping the tables of the schema {schema} equal to the history in {folder}.")
    while not stopping.is_set():
        try:
            with psycopg.connect(autocommit=True, **connection) as database:
                copier = Copier(database, schema)
                while not stopping.is_set():
                    if view and view.is_broken:
                        raise UserError(f"The history in {folder} can no longer be kept, as it says above.")
                    # The gateway may replace its view, so the file is opened for each round.
                    if is_built(folder):
                        with closing(connection_to(folder, with_history=True)) as reader:
                            copier.copy(reader, stopping.is_set)
                    if complaint:
                        say("The tables are being written again.")
                    complaint = None
                    time.sleep(_EVERY_S)
        except (psycopg.Error, sqlite3.Error) as error:
            if complaint != (complaint := str(error).strip().partition("\n")[0].rstrip(".")):
                say(f"{complaint}. Trying again every {_RETRY_S} s.")
            time.sleep(_RETRY_S)

"""The tables, and the statements that change them."""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC
from typing import Any, NamedTuple

from psycopg import Connection
from psycopg.sql import SQL, Composed, Identifier
from psycopg.types.json import Jsonb

from state_schemas.config import Forget
from state_schemas.times import to_ms
from steadfence.tables.period import local
from steadfence.tables.stops import STOPS, TRIPS
from steadfence.tables.table import COLUMNS

Database = Connection[tuple[Any, ...]]

_TYPES = {
    "text": SQL("text"),
    "time": SQL("timestamptz"),
    "seconds": SQL("double precision"),
    "degrees": SQL("double precision"),
    "count": SQL("bigint"),
    "flag": SQL("boolean"),
    "json": SQL("jsonb"),
}


class Table(NamedTuple):
    name: str
    columns: dict[str, str]
    start: str
    """The column of its first moment."""

    @property
    def key(self) -> str:
        return f"{self.name[:-1]}_id"


VISITS = Table("visits", {**COLUMNS, "metadata": "json"}, "arrival")
TABLES = (VISITS, *(Table(sort.name, {**sort.columns}, sort.ends[0]) for sort in (STOPS, TRIPS)))
_LEFT_OUT = "unobserved_s"
"""It needs all of a visit's fixes, which only `steadfence visits` reads."""


class Tables:
    def __init__(self, database: Database, schema: str) -> None:
        """It makes what is lacking. A user's own columns, indexes and views are left alone."""
        self._database, self._schema = database, schema
        with database.transaction():
            # Even with IF NOT EXISTS, making one needs a right that the owner of a schema may lack.
            if not database.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [schema]).fetchone():
                database.execute(SQL("CREATE SCHEMA {}").format(Identifier(schema)))
            self._run("CREATE TABLE IF NOT EXISTS {table} (changed_at bigint, booked_at bigint)", "progress")
            for table in TABLES:
                self._make(table)

    def _make(self, table: Table) -> None:
        known = (
            "SELECT column_name FROM information_schema.columns WHERE table_schema = %s AND table_name = %s"
        )
        has = {name for (name,) in self._database.execute(known, [self._schema, table.name])}
        lacking = [name for name in table.columns if name not in {*has, table.key, _LEFT_OUT}]
        if not has:
            self._run("CREATE TABLE {table} ({key} text PRIMARY KEY)", table.name, key=Identifier(table.key))
        for name in lacking:
            self._run(
                "ALTER TABLE {table} ADD {name} {kind}",
                table.name,
                name=Identifier(name),
                kind=_TYPES[table.columns[name]],
            )
        if lacking:
            self._run("DELETE FROM {table}", "progress")
        for index in (
            "(device_id, {start})",
            "({start})",
            "(person_id) WHERE person_id IS NOT NULL",
            "(device_id) WHERE status <> 'final'",
        ) * (not has):
            self._run(f"CREATE INDEX ON {{table}} {index}", table.name, start=Identifier(table.start))

    def progress(self) -> tuple[int, int]:
        """The last change of the history, and the last edit of an appointment, that the tables have."""
        return self._run("SELECT changed_at, booked_at FROM {table}", "progress").fetchone() or (0, 0)

    def set_progress(self, changed_at: int, booked_at: int) -> None:
        with self._database.transaction():
            self._run("DELETE FROM {table}", "progress")
            self._run("INSERT INTO {table} VALUES (%s, %s)", "progress", [changed_at, booked_at])

    def unsettled(self) -> Iterable[tuple[str, int]]:
        """Each device with a row that the mere passing of time will change, and when the first such row begins."""
        for table in TABLES:
            query = "SELECT device_id, min({start}) FROM {table} WHERE status <> 'final' GROUP BY device_id"
            rows = self._run(query, table.name, start=Identifier(table.start)).fetchall()
            yield from ((device_id, to_ms(start)) for device_id, start in rows if start)

    def put(self, table: Table, rows: Iterable[Sequence[Any]], known: Collection[str]) -> None:
        """Of the `known` ids, those that have no row are deleted."""
        names = [name for name in table.columns if name != _LEFT_OUT]
        values = [
            [
                _value(value, kind)
                for (name, kind), value in zip(table.columns.items(), row, strict=True)
                if name != _LEFT_OUT
            ]
            for row in rows
        ]
        key, place = Identifier(table.key), names.index(table.key)
        if gone := set(known).difference(row[place] for row in values):
            self._run("DELETE FROM {table} WHERE {key} = ANY(%s)", table.name, [list(gone)], key=key)
        own, new, old = (
            SQL(", ").join(Identifier(*of, name) for name in names) for of in ((), ("excluded",), ("old",))
        )
        upsert = self._statement(
            """INSERT INTO {table} AS old ({own}) VALUES ({marks})
            ON CONFLICT ({key}) DO UPDATE SET ({own}) = ({new}) WHERE ({old}) IS DISTINCT FROM ({new})""",
            table.name,
            key=key,
            own=own,
            new=new,
            old=old,
            marks=SQL(", ").join(SQL("%s") for _ in names),
        )
        self._database.cursor().executemany(upsert, values)

    def forget(self, requests: Sequence[Forget]) -> None:
        """It reaches rows that are older than the history too."""
        for table in TABLES:
            for kind, column in (("device", "device_id"), ("person", "person_id"), ("person", "owner")):
                own = [
                    (_value(one.id, "text"), _value(one.starts_at, "time"))
                    for one in requests
                    if one.kind == kind
                ]
                if own and column in table.columns:
                    query = """DELETE FROM {table} USING unnest(%s::text[], %s::timestamptz[]) AS asked (id, at)
                        WHERE {column} = asked.id AND {start} <= asked.at"""
                    given = [list(side) for side in zip(*own, strict=True)]
                    self._run(
                        query, table.name, given, column=Identifier(column), start=Identifier(table.start)
                    )

    def _statement(self, text: str, table: str, **parts: Any) -> Composed:
        return SQL(text).format(table=Identifier(self._schema.replace("%", "%%"), table), **parts)

    def _run(self, text: str, table: str, values: Sequence[Any] = (), **parts: Any) -> Any:
        return self._database.execute(self._statement(text, table, **parts), values)


def _value(value: Any, kind: str) -> Any:
    """PostgreSQL's text cannot hold the character NUL."""
    if value is None:
        return None
    if kind == "time":
        return local(value, UTC)
    if kind == "json":
        return Jsonb(_without_nul(value))
    return _without_nul(value)


def _without_nul(value: Any) -> Any:
    if isinstance(value, dict):
        return {_without_nul(key): _without_nul(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(_without_nul, value))
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value

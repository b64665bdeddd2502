"""A folder's fixes, made ready to be judged again."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from state_schemas.config import Listing
from state_schemas.own import Tenure
from steadfence.audit.segments import of_devices
from steadfence.readers.intake import SCHEMA, Intake
from steadfence.readers.staging import Staged, stage
from steadfence.tables.folder import Folder
from udfs.custody import Custody, handovers_in, tenure_of


class Heard(NamedTuple):
    first_ts: int
    late: int
    """How many of its fixes had come too late for the job."""
    person_id: str | None
    """The last whom one named."""


def stage_again(
    folder: Folder, device_ids: Collection[str] | None, firsts: dict[str, int], first: int, scratch: Path
) -> tuple[Staged, dict[str, Heard]]:
    """Each device's fixes from its time in `firsts`, or else from `first`. A late one is taken to have come at once."""
    heard: dict[str, Heard] = {}

    def fill(database: DuckDBPyConnection, intake: Intake) -> list[str]:
        intake.begin("kept")
        for batch in folder.fix_batches():
            rows = of_devices(pa.Table.from_batches([batch]), device_ids)
            lines = np.arange(intake.usable, intake.usable + len(rows))
            intake.add(rows.append_column("line", pa.array(lines)).select(SCHEMA.names).cast(SCHEMA))
        _register(database, "firsts", list(firsts.items()), "ts")
        _register(
            database,
            "late",
            [(name, *one) for name, own in folder.late.items() for one in own],
            "ts",
            "received_at",
        )
        is_early = "ts < coalesce((SELECT firsts.ts FROM firsts WHERE device_id = fixes.device_id), ?)"
        names = database.execute(
            f"""SELECT device_id, arg_max("group", ts), arg_max(person_id, ts), max(ts) FILTER (person_id NOT NULL)
            FROM fixes WHERE {is_early} GROUP BY ALL""",
            [first],
        ).fetchall()
        database.execute(f"DELETE FROM fixes WHERE {is_early}", [first])
        summary = """SELECT device_id, min(ts), count(late.ts), arg_max(person_id, ts)
            FROM fixes LEFT JOIN late USING (device_id, ts, received_at) GROUP BY ALL"""
        heard.update((name, Heard(*rest)) for name, *rest in database.execute(summary).fetchall())
        database.execute(
            """UPDATE fixes SET received_at = fixes.ts FROM late
            WHERE fixes.device_id = late.device_id AND fixes.ts = late.ts AND fixes.received_at = late.received_at"""
        )
        _hand_down(database, folder, [one for one in names if one[0] in heard and any(one[1:])], heard)
        [(intake.usable,)] = database.execute("SELECT count(*) FROM fixes").fetchall()
        return []

    return stage(fill, scratch, folder.ends_at), heard


def _hand_down(
    database: DuckDBPyConnection,
    folder: Folder,
    names: list[tuple[str, str, str, int]],
    heard: dict[str, Heard],
) -> None:
    """Writes on each device's first fix the group and the person that it would have had from the earlier ones."""
    rows: dict[str, list[Tenure]] = {}
    for one in folder.inputs.config:
        if isinstance(one, Listing):
            rows.setdefault(one.device_id, []).append(tenure_of(one))
    handed = []
    for device_id, group, person_id, named_at in names:
        custody, first_ts = Custody([], handovers_in(rows.get(device_id, []))), heard[device_id].first_ts
        if person_id:
            custody.note(named_at, person_id)
        handed.append((device_id, first_ts, group, person_id if custody.at(first_ts) == person_id else None))
    _register(database, "handed", handed, "ts", "group", "person_id")
    database.execute(
        """UPDATE fixes SET "group" = coalesce(fixes."group", handed."group"),
            person_id = coalesce(fixes.person_id, handed.person_id)
        FROM handed WHERE fixes.device_id = handed.device_id AND fixes.ts = handed.ts"""
    )


def _register(
    database: DuckDBPyConnection, name: str, rows: Sequence[tuple[object, ...]], *columns: str
) -> None:
    schema = pa.schema(map(SCHEMA.field, ("device_id", *columns)))
    database.register(
        name, pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)
    )

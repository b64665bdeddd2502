"""The output folder: one sorted JSON Lines file for each stream."""

from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from job.errors import UserError
from state_schemas.outputs import STREAMS, Rejected
from state_schemas.times import to_iso
from steadfence.drafts import drafts_for, make_writable
from steadfence.readers.database import scratch_database
from steadfence.streams import REJUDGED

REPORT = "report.html"

_BLOCK_BYTES = 8 << 20
_BATCH_LINES = 4096

_BY_ISSUE = """
    SELECT line FROM (
        SELECT line, json_extract_string(line, ['issued_at', 'device_id', 'person_id', 'seq', 'ts']) AS key
        FROM lines)
    ORDER BY key[1] NULLS FIRST, coalesce(key[2], key[3]) NULLS FIRST, key[4]::BIGINT NULLS FIRST,
        key[5] NULLS FIRST, line
"""
_BY_ORIGIN = r"""
    SELECT line FROM (SELECT line, json_extract_string(line, 'origin') AS origin FROM lines)
    ORDER BY regexp_replace(origin, ':\d+$', '') NULLS FIRST,
        try_cast(regexp_extract(origin, ':(\d+)$', 1) AS BIGINT) NULLS FIRST, line
"""


def prepare(out: Path, overwrite: bool) -> None:
    """Makes the folder, and refuses now what would fail after the work. Removes nothing."""
    try:
        make_writable(out)
    except OSError as error:
        why = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise UserError(f"Cannot write results in {out}: {why}. Choose another --out folder.") from None
    found = earlier(out)
    for path in found:
        if path.is_dir():
            raise UserError(f"Cannot write {path}: it is a folder. Move it, or choose another --out folder.")
    if found and not overwrite:
        raise UserError(
            f"{out} already holds results ({', '.join(path.name for path in found)}). "
            "Choose another --out folder, or add --overwrite to replace them."
        )


def earlier(out: Path) -> list[Path]:
    return [path for stream in STREAMS if (path := out / f"{stream}.jsonl").exists()]


def collect(parts: Path, out: Path, extra_rejected: list[Path], until: int | None = None) -> dict[str, int]:
    """Sorts Flink's part files into `out`, and counts each stream's lines. None issued after `until` is kept."""
    counts = {}
    with scratch_database(out) as database, drafts_for(out) as drafts:
        for stream in STREAMS:
            sources = [path for path in (parts / stream).glob("**/part-*") if path.is_file()]
            query = _BY_ISSUE
            if stream == Rejected.stream:
                sources, query = sources + extra_rejected, _BY_ORIGIN
            _load(database, sources)
            if until is not None:
                database.execute("DELETE FROM lines WHERE line->>'issued_at' > ?", [to_iso(until)])
            counts[stream] = _write(database, query, drafts / f"{stream}.jsonl")
        # It would show results that are gone. With none to replace, a file of that name is the user's own.
        if earlier(out) and (out / REPORT).is_file():
            (out / REPORT).unlink()
        (out / f"{REJUDGED}.jsonl").unlink(missing_ok=True)
    return counts


def _load(database: DuckDBPyConnection, sources: list[Path]) -> None:
    database.execute("CREATE OR REPLACE TABLE lines (line VARCHAR)")
    for source in sources:
        with source.open("rb") as file:
            while block := file.readlines(_BLOCK_BYTES):
                lines = pa.array([line.removesuffix(b"\n") for line in block if line != b"\n"], pa.string())
                database.from_arrow(pa.table({"line": lines})).insert_into("lines")


def _write(database: DuckDBPyConnection, query: str, target: Path) -> int:
    count = 0
    with target.open("w", encoding="utf-8", newline="") as file:
        database.execute(query)
        while batch := database.fetchmany(_BATCH_LINES):
            file.writelines(line + "\n" for (line,) in batch)
            count += len(batch)
    return count

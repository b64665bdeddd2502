"""Files of fixes, checked and put in order before Flink starts."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from job.errors import UserError
from steadfence.inputs import FIX_FIELDS
from steadfence.readers.database import scratch_database
from steadfence.readers.delimited import read_delimited
from steadfence.readers.deliveries import write_deliveries
from steadfence.readers.folders import PARQUET_SUFFIXES, VAGUE_SUFFIXES, find_files
from steadfence.readers.intake import Intake
from steadfence.readers.json_lines import is_json_lines, read_json_lines
from steadfence.readers.layout import NAMED_AFTER_FILE
from steadfence.readers.lines import OtherContent, suffix_of
from steadfence.readers.mingled import refuse_mingled
from steadfence.readers.minutes import spread_receipts
from steadfence.readers.nmea import is_nmea, read_nmea
from steadfence.readers.overlap import Earlier, drop_overlap
from steadfence.readers.parquet import read_parquet
from steadfence.readers.reading import ReadOptions
from steadfence.readers.workbook import is_workbook
from steadfence.readers.workbook_fixes import read_sheets_of_fixes
from udfs.admission.messages import as_text

_NAMES_LISTED = 3
_REMEDIES = dict.fromkeys(
    (".xls", ".xlsb", ".ods", ".numbers"), "is a workbook of another kind than xlsx. Save it as xlsx or CSV"
)
_REMEDIES |= dict.fromkeys((".zip", ".tar", ".tgz", ".7z", ".bz2", ".xz", ".zst"), "is an archive. Unpack it")
_REMEDIES |= dict.fromkeys(
    (".kml", ".kmz", ".fit", ".tcx", ".shp", ".gpkg", ".pdf"), "is not a format of fixes. Export GPX or CSV"
)
_REMEDIES[".plt"] = (
    "is a track of OziExplorer or GeoLife, which is not read. Convert it to GPX, as GPSBabel does"
)
_REMEDIES |= dict.fromkeys(
    (".pb", ".pbf"),
    "is in Protocol Buffers, as GTFS Realtime is, which is not read. Decode it to CSV with device_id, ts, lat and lon",
)


@dataclass(frozen=True)
class Staged:
    deliveries: Path
    """Lines of `[event time, device, place, size]`, in order of time. They point into its `.bin` namesake."""
    fixes: Path
    """The usable fixes again, as `Inputs` keeps them."""
    rejected: Path
    """JSON Lines of `Rejected`."""
    rows: int
    """The usable rows and the rejected ones. Titles, headers and empty rows do not count."""
    usable: int
    devices: int
    first_received_at: int
    last_received_at: int
    """Both are 0 when nothing is usable."""
    notes: list[str]
    """How each file was read; files read alike share a note. They quote the files, so print them as plain text."""
    judged_before: int = 0
    """The rows that an earlier run had. They are not among the usable."""


def stage_fixes(
    paths: list[Path],
    folder: Path,
    now_ms: int,
    reading: ReadOptions | None = None,
    earlier: Earlier | None = None,
) -> Staged:
    """`paths` are files and folders."""

    def fill(database: DuckDBPyConnection, intake: Intake) -> list[str]:
        notes = read_all(paths, database, intake, reading or ReadOptions())
        if moved := spread_receipts(database):
            notes.append(
                f"times have no seconds, so {moved:,} rows are spread over their minutes, in the file's order"
            )
        return notes

    return stage(fill, folder, now_ms, earlier)


def stage(
    fill: Callable[[DuckDBPyConnection, Intake], list[str]],
    folder: Path,
    now_ms: int,
    earlier: Earlier | None = None,
) -> Staged:
    """`fill` gives the intake its rows, and returns the notes."""
    deliveries, rejected = folder / "deliveries.jsonl", folder / "rejected.jsonl"
    fixes = folder / "fixes.parquet"
    with scratch_database(folder) as database, rejected.open("wb") as rejections:
        intake = Intake(database, rejections, now_ms)
        notes = fill(database, intake)
        judged_before, late = drop_overlap(database, earlier) if earlier else (0, 0)
        if late:
            notes.append(f"{late:,} new rows are from before the last run's end, and are judged as a backlog")
        [(devices, first, last)] = database.execute(
            "SELECT count(DISTINCT device_id), coalesce(min(received_at), 0), coalesce(max(received_at), 0) "
            "FROM fixes"
        ).fetchall()
        write_deliveries(database, intake.names, last, deliveries, earlier)
        database.table("fixes").select("device_id", *(f'"{name}"' for name in FIX_FIELDS)).to_parquet(
            str(fixes)
        )
    rows = intake.usable + intake.rejected
    return Staged(
        deliveries,
        fixes,
        rejected,
        rows,
        intake.usable - judged_before,
        devices,
        first,
        last,
        notes,
        judged_before,
    )


def read_all(
    paths: list[Path], database: DuckDBPyConnection, intake: Intake, reading: ReadOptions
) -> list[str]:
    files, passed_over = find_files(paths, reading.not_fixes)
    alike: dict[str, list[str]] = {}
    nameless = []
    for path, name in zip(files, _short_names(files), strict=True):
        intake.begin(name)
        try:
            remarks = _read(path, database, intake, reading)
        except OtherContent as error:
            if path in paths or suffix_of(path) not in VAGUE_SUFFIXES:
                raise
            remarks = [f"not read, as {error}"]
        alike.setdefault("; ".join(remarks), []).append(name)
        if NAMED_AFTER_FILE in remarks and reading.columns.get("device_id") != "":
            nameless.append(len(intake.names) - 1)
    intake.flush()
    refuse_mingled(database, nameless, intake.names)
    if passed_over:
        alike["not read, as the name is not that of a file of fixes"] = _short_names(passed_over)
    return [f"{_listed(names)}: {how}" for how, names in alike.items()]


def _read(path: Path, database: DuckDBPyConnection, intake: Intake, reading: ReadOptions) -> list[str]:
    suffix = suffix_of(path)
    if suffix in _REMEDIES:
        raise UserError(f"{path} {_REMEDIES[suffix]}.")
    if is_workbook(path):
        return read_sheets_of_fixes(path, database, intake, reading)
    if suffix in PARQUET_SUFFIXES:
        return read_parquet(path, intake, reading)
    if suffix == ".gpx":
        from steadfence.readers.gpx import read_gpx  # GDAL is slow to load

        return read_gpx(path, intake, reading)
    if is_json_lines(path):
        return read_json_lines(path, intake, reading)
    if is_nmea(path):
        return read_nmea(path, intake)
    return read_delimited(path, database, intake, reading)


def _listed(names: list[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _short_names(paths: list[Path]) -> list[str]:
    """Each file's name, with only as many of its folders as tell it from the others."""
    places = [path.absolute().parts for path in paths]
    endings = Counter(parts[first:] for parts in set(places) for first in range(len(parts)))
    shortest = (
        next(parts[first:] for first in reversed(range(len(parts))) if endings[parts[first:]] == 1)
        for parts in places
    )
    return [as_text(os.fsencode(Path(*parts))) for parts in shortest]

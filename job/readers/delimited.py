"""Fixes from CSV and its kin."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from job.readers.columns import admit_columns
from job.readers.header import Header, find_header
from job.readers.intake import Intake
from job.readers.lines import as_bytes, is_utf8
from job.readers.rows import Rows, fault_in, read_rows
from job.readers.spelling import FileSpelling
from udfs.admission.values import Refusal

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


def read_delimited(path: Path, database: DuckDBPyConnection, intake: Intake) -> list[str]:
    """Gives the file's rows to `intake`, and says how it was read."""
    header = find_header(path, database)
    spelling = FileSpelling(path, lambda: _times(path, header))
    for block, rows in enumerate(read_rows(path, header)):
        whole, cells = _columns(rows, header)
        if block == 0:
            commas, points = (pc.sum(pc.match_substring(cells["lat"], mark)).as_py() or 0 for mark in ",.")
            spelling.grouping = "." if commas > points else ","
        admitted, usable = admit_columns(cells, rows.lines[whole], spelling, intake.latest_receipt)
        intake.add(admitted)
        doubtful = np.ones(len(rows.lines), bool)
        doubtful[whole[usable]] = False
        places = np.flatnonzero(doubtful)
        for place, row in zip(places.tolist(), rows.cells.take(places).to_numpy(False), strict=True):
            _offer(int(rows.lines[place]), rows.texts[place], row.tolist(), header, spelling, intake)

    remarks = [f"CSV separated by {_SEPARATORS.get(header.separator, repr(header.separator))}"]
    if header.line > 1:
        remarks.append(f"header on line {header.line}")
    if unused := [name for n, name in enumerate(header.names) if name and n not in header.places.values()]:
        remarks.append(f"columns not used: {', '.join(map(repr, unused)):.300}")
    return remarks + spelling.remarks


def _offer(
    line: int, text: str, row: list[str], header: Header, spelling: FileSpelling, intake: Intake
) -> None:
    if not ("".join(row) if row else text).strip():
        return
    fields = {column: row[place] for column, place in header.places.items() if place < len(row)}
    fault = fault_in(text, row, header)
    if fault is None:
        intake.offer(line, text.encode(), fields, spelling)
        return
    if not is_utf8(text) and "\ufffd" in fields.get("device_id", ""):
        del fields["device_id"]
    intake.reject(line, as_bytes(text), Refusal("unreadable", fault), fields.get("device_id"))


def _columns(rows: Rows, header: Header) -> tuple[NDArray[np.intp], dict[str, pa.Array]]:
    """Which rows are whole, and their cells by column."""
    starts, cells = rows.cells.offsets.to_numpy(), rows.cells.values
    width = len(header.names)
    filled = np.concatenate([[0], np.cumsum(pc.binary_length(cells).to_numpy())])
    whole = np.flatnonzero(np.diff(starts) >= width)
    whole = whole[filled[starts[whole] + width] == filled[starts[whole + 1]]]
    if not is_utf8("".join(rows.texts)):
        whole = whole[np.array([is_utf8(rows.texts[place]) for place in whole], bool)]
    return whole, {column: cells.take(starts[whole] + place) for column, place in header.places.items()}


def _times(path: Path, header: Header) -> Iterator[tuple[int, str]]:
    for rows in read_rows(path, header):
        for column in sorted(header.places.keys() & {"ts", "received_at"}, reverse=True):
            places = np.flatnonzero(np.diff(rows.cells.offsets.to_numpy()) >= len(header.names))
            times = pc.list_element(rows.cells.take(places), header.places[column]).to_numpy(False)
            yield from ((line, text) for text, line in _first_lines(times, rows.lines[places]).items())


def _first_lines(times: NDArray[np.object_], lines: NDArray[np.int64]) -> dict[str, int]:
    first: dict[str, int] = {}
    for text, line in zip(times.tolist(), lines.tolist(), strict=True):
        first.setdefault(text, line)
    return first

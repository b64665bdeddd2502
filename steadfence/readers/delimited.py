"""Fixes from CSV and its kin."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from steadfence.readers.columns import admit_columns
from steadfence.readers.header import Columns, Header, locate_header
from steadfence.readers.intake import Intake
from steadfence.readers.layout import SAMPLE_ROWS, Layout, lay_out
from steadfence.readers.lines import as_bytes, is_utf8
from steadfence.readers.reading import ReadOptions
from steadfence.readers.rows import Rows, fault_in, read_rows
from steadfence.readers.spelling import FileSpelling
from udfs.admission.names import DATE, meaning_of, squashed
from udfs.admission.rules import REQUIRED
from udfs.admission.values import Refusal

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


def read_delimited(
    path: Path, database: DuckDBPyConnection, intake: Intake, reading: ReadOptions
) -> list[str]:
    """Gives the file's rows to `intake`, and says how it was read."""
    header = locate_header(path, database, _telling_columns(reading))
    blocks = read_rows(path, header)
    top: list[Rows] = []
    while sum(len(rows.lines) for rows in top) < SAMPLE_ROWS and (rows := next(blocks, None)):
        top.append(rows)
    sampled = [_columns(rows, header)[1] for rows in top]

    def sample(place: int) -> list[str]:
        return [text for column_at in sampled for text in column_at(place)[:SAMPLE_ROWS].to_numpy(False)]

    layout = lay_out(path, f"{path}:{header.line}", header.names, sample, reading)
    spelling = FileSpelling(path, lambda: _times(path, header, layout), layout.zone, reading.day_first)
    latitudes = "".join(sample(layout.places["lat"]))
    spelling.grouping = "." if latitudes.count(",") > latitudes.count(".") else ","
    for rows in chain(top, blocks):
        whole, column_at = _columns(rows, header)
        admitted, usable = admit_columns(
            layout.cells(column_at), rows.lines[whole], spelling, intake.latest_receipt, layout.units
        )
        intake.add(admitted)
        doubtful = np.ones(len(rows.lines), bool)
        doubtful[whole[usable]] = False
        places = np.flatnonzero(doubtful)
        for place, row in zip(places.tolist(), rows.cells.take(places).to_numpy(False), strict=True):
            _offer(int(rows.lines[place]), rows.texts[place], row.tolist(), header, layout, spelling, intake)

    remarks = [f"CSV separated by {_SEPARATORS.get(header.separator, repr(header.separator))}"]
    if header.line > 1:
        remarks.append(f"header on line {header.line}")
    return remarks + layout.remarks + spelling.remarks


def _telling_columns(reading: ReadOptions) -> Columns:
    """The columns by which the header is known. A title may name a vehicle and a date, but no more."""
    mapped = {squashed(name): column for column, name in reading.columns.items() if squashed(name)}

    def column_for(name: str) -> str | None:
        column = mapped.get(squashed(name)) or (meaning.column if (meaning := meaning_of(name)) else None)
        return "ts" if column == DATE else column if column in REQUIRED else None

    return Columns(REQUIRED, column_for, "fix")


def _offer(
    line: int,
    text: str,
    row: list[str],
    header: Header,
    layout: Layout,
    spelling: FileSpelling,
    intake: Intake,
) -> None:
    if not ("".join(row) if row else text).strip():
        return
    fields = {column: row[place] for column, place in layout.places.items() if place < len(row)}
    fields = layout.completed(fields, spelling.grouping)
    fault = fault_in(text, row, header)
    if fault is None:
        intake.offer(line, text.encode(), fields, spelling)
        return
    if not is_utf8(text) and "\ufffd" in fields.get("device_id", ""):
        del fields["device_id"]
    intake.reject(line, as_bytes(text), Refusal("unreadable", fault), fields.get("device_id"))


def _columns(rows: Rows, header: Header) -> tuple[NDArray[np.intp], Callable[[int], pa.Array]]:
    """Which rows are whole, and their cells at a place."""
    starts, cells = rows.cells.offsets.to_numpy(), rows.cells.values
    width = len(header.names)
    filled = np.concatenate([[0], np.cumsum(pc.binary_length(cells).to_numpy())])
    whole = np.flatnonzero(np.diff(starts) >= width)
    whole = whole[filled[starts[whole] + width] == filled[starts[whole + 1]]]
    if not is_utf8("".join(rows.texts)):
        whole = whole[np.array([is_utf8(rows.texts[place]) for place in whole], bool)]
    firsts = starts[whole]
    return whole, lambda place: cells.take(firsts + place)


def _times(path: Path, header: Header, layout: Layout) -> Iterator[tuple[int, str]]:
    for rows in read_rows(path, header):
        whole, column_at = _columns(rows, header)
        cells = layout.cells(column_at)
        for column in sorted(cells.keys() & {"ts", "received_at"}, reverse=True):
            first_lines = _first_lines(cells[column].to_numpy(False), rows.lines[whole])
            yield from ((line, text) for text, line in first_lines.items())


def _first_lines(times: NDArray[np.object_], lines: NDArray[np.int64]) -> dict[str, int]:
    first: dict[str, int] = {}
    for text, line in zip(times.tolist(), lines.tolist(), strict=True):
        first.setdefault(text, line)
    return first

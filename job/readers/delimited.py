"""Fixes from CSV and its kin.

DuckDB sniffs the dialect but does not split the rows: it gives neither the line nor the text of a row that
it can parse, and every fix needs its origin and every rejection its record.
"""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from job.readers.columns import admit_columns
from job.readers.header import Header, find_header
from job.readers.intake import Intake
from job.readers.lines import as_bytes, blocks, is_utf8
from job.readers.spelling import FileSpelling
from udfs.admission.values import Refusal

MAX_ROW_LINES = 100
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_CELLS = pa.list_(pa.string())


class Rows(NamedTuple):
    lines: NDArray[np.int64]
    texts: list[str]
    cells: pa.ListArray
    """Empty for a row that cannot be split."""


def read_delimited(path: Path, database: DuckDBPyConnection, intake: Intake) -> list[str]:
    """Gives the file's rows to `intake`, and says how it was read."""
    header = find_header(path, database)
    spelling = FileSpelling(path, lambda: _times(path, header))
    for block, rows in enumerate(_rows(path, header)):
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
    if not is_utf8(text):
        fault = "it is not UTF-8 text; save the file as UTF-8"
        if "\ufffd" in fields.get("device_id", ""):
            del fields["device_id"]
    elif not row:
        fault = "a quote is misplaced or never closed, or a cell is too long"
    elif not _fits(row, header):
        fault = f"it has {len(row)} cells, and the header has {len(header.names)}"
    else:
        intake.offer(line, text.encode(), fields, spelling)
        return
    intake.reject(line, as_bytes(text), Refusal("unreadable", fault), fields.get("device_id"))


def _fits(row: list[str], header: Header) -> bool:
    width = len(header.names)
    return len(row) >= width and not "".join(row[width:]).strip()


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
    for rows in _rows(path, header):
        for column in sorted(header.places.keys() & {"ts", "received_at"}, reverse=True):
            places = np.flatnonzero(np.diff(rows.cells.offsets.to_numpy()) >= len(header.names))
            times = pc.list_element(rows.cells.take(places), header.places[column]).to_numpy(False)
            yield from ((line, text) for text, line in _first_lines(times, rows.lines[places]).items())


def _first_lines(times: NDArray[np.object_], lines: NDArray[np.int64]) -> dict[str, int]:
    first: dict[str, int] = {}
    for text, line in zip(times.tolist(), lines.tolist(), strict=True):
        first.setdefault(text, line)
    return first


def _rows(path: Path, header: Header) -> Iterator[Rows]:
    carried: list[str] = []
    number = header.line + 1
    for first, block in blocks(path):
        texts = carried + block.split("\n")[max(0, header.line + 1 - first) :]
        if carried or header.quote in block or not is_utf8(block):
            # A quoted cell may go on in the next block, so the last lines wait for it.
            rows, used = _split_quoted(texts, number, len(texts) - MAX_ROW_LINES, header)
        else:
            cells = pc.split_pattern(pa.array(texts, pa.string()), header.separator)
            rows, used = Rows(np.arange(number, number + len(texts)), texts, cells), len(texts)
        carried, number = texts[used:], number + used
        if used:
            yield rows
    if carried:
        yield _split_quoted(carried, number, len(carried), header)[0]


def _split_quoted(texts: list[str], number: int, stop: int, header: Header) -> tuple[Rows, int]:
    """The rows that start before `stop`, and how many lines they take."""
    readable = [text if text.isascii() else as_bytes(text).decode(errors="replace") for text in texts]
    lines, records, cells = [], [], []
    place = 0
    while place < stop:
        row, taken = _split_row(readable, place, header)
        lines.append(number + place)
        records.append("\n".join(texts[place : place + taken]))
        cells.append(row)
        place += taken
    return Rows(np.array(lines, np.int64), records, pa.array(cells, _CELLS)), place


def _split_row(texts: list[str], place: int, header: Header) -> tuple[list[str], int]:
    """A row's cells and its count of lines. A stray quote spoils its own line and swallows no other."""
    text = texts[place]
    if header.quote not in text:
        return text.split(header.separator), 1
    dialect = {"delimiter": header.separator, "quotechar": header.quote, "skipinitialspace": True}
    try:
        row = next(csv.reader([text + "\n"], **dialect))  # type: ignore[arg-type]
        if not row[-1].endswith("\n"):
            return row, 1
        following = (line + "\n" for line in texts[place : place + MAX_ROW_LINES])
        reader = csv.reader(following, strict=True, **dialect)  # type: ignore[arg-type]
        row = next(reader)
    except csv.Error:
        return [], 1
    swallowed = texts[place + 1 : place + reader.line_num]
    as_wide = len(header.names) - 1
    if text.count(header.separator) >= as_wide and any(
        t.count(header.separator) >= as_wide for t in swallowed
    ):
        return [], 1
    return (row, reader.line_num) if _fits(row, header) else ([], 1)

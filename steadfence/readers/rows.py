"""A table's lines cut into rows and cells.

DuckDB sniffs the dialect but does not split the rows: it gives neither the line nor the text of a row that
it can parse, and every fix needs its origin and every rejection its record.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from steadfence.readers.header import Header
from steadfence.readers.lines import as_bytes, blocks, is_utf8

MAX_ROW_LINES = 100
_CELLS = pa.list_(pa.string())


class Rows(NamedTuple):
    lines: NDArray[np.int64]
    texts: list[str]
    cells: pa.ListArray
    """Empty for a row that cannot be split."""


def read_rows(path: Path, header: Header) -> Iterator[Rows]:
    carried: list[str] = []
    number = header.line + 1
    for first, block in blocks(path):
        texts = carried + block.split("\n")[max(0, header.line + 1 - first) :]
        cells = _split_plain(texts, header)
        if cells is None:
            # A quoted cell may go on in the next block, so the last lines wait for it.
            rows, used = _split_awkward(texts, number, len(texts) - MAX_ROW_LINES, header)
        else:
            rows, used = Rows(np.arange(number, number + len(texts)), texts, cells), len(texts)
        carried, number = texts[used:], number + used
        if used:
            yield rows
    if carried:
        yield _split_awkward(carried, number, len(carried), header)[0]


def typed_rows(path: Path, header: Header, shortest: int) -> Iterator[tuple[int, str, list[str]]]:
    """Each row that is not blank, with its line and text. Those who type a file leave out the optional cells at
    the end, so a row that has the `shortest` number of cells is filled up."""
    width = len(header.names)
    for rows in read_rows(path, header):
        for line, text, row in zip(rows.lines.tolist(), rows.texts, rows.cells.to_pylist(), strict=True):
            if ("".join(row) if row else text).strip():
                yield line, text, row + [""] * (width - len(row)) if len(row) >= shortest else row


def fault_in(text: str, row: list[str], header: Header) -> str | None:
    """Why a row's cells cannot be believed."""
    if not is_utf8(text):
        return "it is not UTF-8 text; save the file as UTF-8"
    if not row:
        return "a quote is misplaced or never closed, or a cell is too long"
    if not header.fits(row):
        return f"it has {len(row)} cells, and the header has {len(header.names)}"
    return None


def _split_plain(texts: list[str], header: Header) -> pa.ListArray | None:
    """The usual case, quickly: all is UTF-8, each line is a row, and quotes are in pairs."""
    try:
        lines = pa.array(texts, pa.string())
    except UnicodeEncodeError:
        return None
    if not pc.any(pc.match_substring(lines, header.quote)).as_py():
        return pc.split_pattern(lines, header.separator)
    quote, separator = header.quote, re.escape(header.separator)
    cell = f"(?:{quote}[^{quote}{separator}]*{quote}|[^{quote}{separator}]*)"
    if pc.all(pc.match_substring_regex(lines, f"^{cell}(?:{separator}{cell})*$")).as_py():
        rows = pc.split_pattern(lines, header.separator)
        return pa.ListArray.from_arrays(rows.offsets, pc.ascii_trim(rows.values, quote))
    with suppress(csv.Error):
        split = list(header.reader(texts, strict=True))
        if len(split) == len(texts):
            return pa.array(split, _CELLS)
    return None


def _split_awkward(texts: list[str], number: int, stop: int, header: Header) -> tuple[Rows, int]:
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
    try:
        row = next(header.reader([text + "\n"]))
        if not row[-1].endswith("\n"):
            return row, 1
        following = (line + "\n" for line in texts[place : place + MAX_ROW_LINES])
        reader = header.reader(following, strict=True)
        row = next(reader)
    except csv.Error:
        return [], 1
    swallowed = texts[place + 1 : place + reader.line_num]
    as_wide = len(header.names) - 1
    if text.count(header.separator) >= as_wide and any(
        t.count(header.separator) >= as_wide for t in swallowed
    ):
        return [], 1
    return (row, reader.line_num) if header.fits(row) else ([], 1)

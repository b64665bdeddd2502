"""Where a table's header is, how it is separated, and which cell holds which column."""

import csv
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb

from job.errors import UserError
from steadfence.readers.lines import OtherContent, as_bytes, numbered_lines

MAX_TITLE_LINES = 100
_MAX_HEADER_CHARS = 65_536
_IS_NUMBER = re.compile(r"-?\d+([.,]\d+)?").fullmatch


class Columns(NamedTuple):
    """What a kind of table holds."""

    required: tuple[str, ...]
    column_for: Callable[[str], str | None]
    row_is: str
    example: str = ""
    """A header, where the required columns do not make one."""


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    quote: str
    names: list[str]
    places: dict[str, int]
    """Each column of the product that the table has, and its cell."""

    def fits(self, row: list[str]) -> bool:
        """Empty cells past the last column do no harm."""
        width = len(self.names)
        return len(row) >= width and not "".join(row[width:]).strip()

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        return csv.reader(
            lines, delimiter=self.separator, quotechar=self.quote, skipinitialspace=True, strict=strict
        )


def find_header(path: Path, database: duckdb.DuckDBPyConnection, columns: Columns) -> Header:
    """The header, with the place of each column."""
    return with_places(path, locate_header(path, database, columns), columns)


def with_places(path: Path, header: Header, columns: Columns) -> Header:
    line, names = header.line, header.names
    places: dict[str, int] = {}
    for place, name in enumerate(names):
        if (column := columns.column_for(name)) and places.setdefault(column, place) != place:
            raise UserError(f"{path}:{line} has two columns for {column}. Remove or rename one of them.")
    if missing := [column for column in columns.required if column not in places]:
        raise OtherContent(
            f"{path}:{line} has no column {', '.join(missing)}: it has {names!r:.300}. Name the columns "
            f"{', '.join(columns.required)} in a header, with commas, semicolons, tabs or bars between them."
        )
    return replace(header, places=places)


def locate_header(path: Path, database: duckdb.DuckDBPyConnection, columns: Columns) -> Header:
    """The header is the first line that names the most columns; what stands above it is a title."""
    required = ", ".join(columns.required)
    top = [(n, text) for n, text in islice(numbered_lines(path), MAX_TITLE_LINES + 1) if text.strip()]
    if not top:
        raise UserError(f"{path} is empty. It needs a header with {required}, and a row a {columns.row_is}.")
    if root := re.match(r"\s*<(\?xml|!doctype|html|table|kml|gpx)\b", top[0][1], re.I):
        kind = "XML" if root[1].lower() in ("?xml", "kml", "gpx") else "a web page"
        raise OtherContent(
            f"{path} is {kind}, not a table. Export CSV, or end a GPX's or KML's name as such."
        )
    line, text = max(top, key=lambda numbered: _columns_named(numbered[1], columns))
    is_named = _columns_named(text, columns) > 0
    if "\0" in top[0][1] or (not is_named and any("\0" in other for _, other in top)):
        raise UserError(
            f"{path} is not text. If it is a workbook, end its name with .xlsx; or else export CSV."
        )
    text = as_bytes(text[:_MAX_HEADER_CHARS]).decode(errors="replace")
    separator, quote = _sniff(text, database)
    cells = next(csv.reader([text], delimiter=separator, quotechar=quote, skipinitialspace=True))
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    if not is_named and sum(map(bool, map(_IS_NUMBER, names))) >= 2:
        raise OtherContent(
            f"{path} has no header: line {line} holds values, and no line names the columns. "
            f"Add a first line that names them in their order, such as {columns.example or ','.join(columns.required)}."
        )
    return Header(line, separator, quote, names, {})


def _columns_named(text: str, columns: Columns) -> int:
    text = text[:_MAX_HEADER_CHARS]
    phrases = re.findall(r"[\w -]+", text) + re.split(r"[,;|\t]", text)
    return len({columns.column_for(phrase) for phrase in phrases} - {None})


def _sniff(header: str, database: duckdb.DuckDBPyConnection) -> tuple[str, str]:
    """The sniffer sees the header alone, so that neither bad rows nor decimal commas can mislead it."""
    with TemporaryDirectory() as folder:
        sample = Path(folder, "header.csv")
        sample.write_text(header + "\n", encoding="utf-8")
        try:
            [(separator, quote)] = database.execute(
                "SELECT Delimiter, Quote FROM sniff_csv(?, header = true, all_varchar = true)", [str(sample)]
            ).fetchall()
        except duckdb.InvalidInputException:
            return ",", '"'
    return separator, "'" if quote == "'" else '"'

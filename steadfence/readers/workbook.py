"""An xlsx workbook's sheets, each handed to a reader of CSV. A row's number stands where CSV has a line."""

import csv
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime, time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar
from zipfile import BadZipFile, ZipFile

from job.errors import UserError
from steadfence.readers.lines import OtherContent, stem_of, suffix_of, unpacked

SUFFIXES = (".xlsx", ".xlsm")
MAX_UNZIPPED_BYTES = 256 * 2**20
_MAX_ROWS = 2**20
_DAMAGED = (
    BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
)
T = TypeVar("T")


def is_workbook(path: Path) -> bool:
    return suffix_of(path) in SUFFIXES


def read_workbook(path: Path, read: Callable[[Path, str], T]) -> dict[str, T | None]:
    """What `read` makes of each visible sheet, given as CSV with its title. None if it holds other things."""
    results: dict[str, T | None] = {}
    faults = []
    with TemporaryDirectory(prefix="steadfence-") as folder:
        table = Path(folder, f"{stem_of(path)}.csv")
        for title in _sheets(path, table):
            try:
                results[title] = read(table, title)
            except UserError as error:
                said = str(error).replace(str(table), f"{path}[{title}]")
                if not isinstance(error, OtherContent):
                    raise UserError(said) from None
                results[title] = None
                faults.append((table.stat().st_size, said))
    if len(faults) == len(results):
        raise OtherContent(max(faults)[1] if faults else f"{path} is an empty workbook. Export it again.")
    return results


def _sheets(path: Path, table: Path) -> Iterator[str]:
    """Writes each sheet that is not empty to `table`, in turn."""
    from openpyxl import load_workbook  # slow to load

    try:
        with unpacked(path) as plain, plain.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")
            if sum(member.file_size for member in ZipFile(file).infolist()) > MAX_UNZIPPED_BYTES:
                raise _too_large(path)
            with closing(load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
                room = MAX_UNZIPPED_BYTES
                for sheet in book.worksheets:
                    if sheet.sheet_state == "visible" and (size := _write(path, sheet, table, room)):
                        room -= size
                        yield sheet.title
    except _DAMAGED as error:
        raise UserError(
            f"{path} is not a whole xlsx workbook, or has a password: {str(error)!r:.200}. Save it again, or as CSV."
        ) from None


def _write(path: Path, sheet: Any, table: Path, room: int) -> int:
    """The characters written, or 0 if no cell is filled."""
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    width = size = 0
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells = list(map(_text, row))
            width = max(width, len(cells)) if any(cells) else width
            size += writer.writerow(cells + [""] * (width - len(cells)) if cells else [])
            if size > room or number > _MAX_ROWS:
                raise _too_large(path)
    return size if width else 0


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format.lower():
        value = value.date()
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))  # an id that is shown as 007
    return "" if value is None else " ".join(str(value).splitlines())


def _too_large(path: Path) -> UserError:
    return UserError(
        f"{path} is over {MAX_UNZIPPED_BYTES // 2**20} MB unzipped, or {_MAX_ROWS:,} rows. Save it as CSV."
    )

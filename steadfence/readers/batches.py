"""Fixes from a table whose columns have types."""

from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from job.errors import UserError
from steadfence.readers.columns import admit_columns
from steadfence.readers.intake import Intake
from steadfence.readers.layout import SAMPLE_ROWS, lay_out
from steadfence.readers.reading import ReadOptions
from steadfence.readers.spelling import FileSpelling

Batches = Callable[[list[str]], Iterator[pa.RecordBatch]]
"""Reads the named columns from the table's start."""


def read_batches(
    path: Path, names: list[str], batches: Batches, intake: Intake, reading: ReadOptions
) -> list[str]:
    def sample(place: int) -> list[object]:
        first = next(batches([names[place]]), None)
        return list(_plain(path, first.slice(0, SAMPLE_ROWS), names[place]).to_pylist()) if first else []

    def blocks() -> Iterator[tuple[int, dict[int, pa.Array]]]:
        first, places = 1, sorted(set(layout.places.values()))
        for batch in batches([names[place] for place in places]):
            yield first, {place: _plain(path, batch, names[place]) for place in places}
            first += len(batch)

    def times() -> Iterator[tuple[int, str]]:
        for first, columns in blocks():
            cells = layout.cells(columns.__getitem__)
            for name in ("ts", "received_at"):
                if name in cells and pa.types.is_string(cells[name].type):
                    yield from enumerate(cells[name].fill_null("").to_pylist(), first)

    layout = lay_out(path, str(path), names, sample, reading)
    spelling = FileSpelling(path, times, layout.zone, reading.day_first)
    for first, columns in blocks():
        cells = layout.cells(columns.__getitem__)
        numbers = np.arange(first, first + len(cells["ts"]))
        admitted, usable = admit_columns(cells, numbers, spelling, intake.latest_receipt, layout.units)
        intake.add(admitted)
        doubtful = {place: column.filter(pa.array(~usable)).to_pylist() for place, column in columns.items()}
        for row, number in enumerate(numbers[~usable].tolist()):
            record = msgspec.json.encode({names[place]: values[row] for place, values in doubtful.items()})
            fields = {column: doubtful[place][row] for column, place in layout.places.items()}
            intake.offer(number, record, layout.completed(fields, spelling.grouping), spelling)
    return layout.remarks + spelling.remarks


def _plain(path: Path, batch: pa.RecordBatch, name: str) -> pa.Array:
    """The column as text, numbers or flags, which are what admission knows."""
    if batch.schema.names.count(name) > 1:
        raise UserError(f"{path} has two columns {name!r}. Remove or rename one of them.")
    column = batch[name]
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column
    if pa.types.is_floating(kind):
        return column.cast(pa.float64())
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp("ms", kind.tz and "UTC"), safe=False)
    try:
        column = column.cast(pa.string())
        column.validate(full=True)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise UserError(
            f"{path}: the column {name!r} holds {kind}, which is not a number, a time or UTF-8 text. "
            "Choose another with --map."
        ) from None
    return column

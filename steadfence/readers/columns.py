"""Admission for a whole block of rows at once.

This is only a shortcut past `udfs.admission.rules.admit`: it takes the rows that are plainly usable, and
leaves every other row, and so every reason, to that function. A property test holds the two equal.
"""

from collections.abc import Callable, Mapping
from datetime import UTC
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from steadfence.readers.intake import SCHEMA
from steadfence.readers.spelling import FileSpelling
from udfs.admission.names import Unit
from udfs.admission.rules import (
    ACCURACIES_M,
    GPS_EPOCH_MS,
    HEADINGS_DEG,
    MOST_LAT,
    MOST_LON,
    NO_POSITION_DEG,
    SPEEDS_MPS,
)
from udfs.admission.values import Refusal, read_flag, read_id, read_number

Mask = NDArray[np.bool_]
_MAX_NUMBER_CHARS = 32
_ISO = r"^[12]\d{3}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?"


def admit_columns(
    cells: Mapping[str, pa.Array],
    lines: NDArray[np.int64],
    spelling: FileSpelling,
    latest_receipt: int,
    units: Mapping[str, Unit] | None = None,
) -> tuple[pa.Table, Mask]:
    """The usable rows, and which of the given rows they are."""
    usable = np.ones(len(lines), bool)

    def distinct(name: str, read: Callable[[str, object], object], kind: pa.DataType) -> pa.Array:
        """Ids and times repeat, so each spelling is read once."""
        if name not in cells:
            return pa.nulls(len(lines), kind)
        coded = cells[name].dictionary_encode()
        codes = coded.indices.fill_null(len(coded.dictionary)).to_numpy()
        values, readable = [], np.ones(len(coded.dictionary) + 1, bool)
        for code, text in enumerate(coded.dictionary.to_numpy(zero_copy_only=False).tolist()):
            try:
                values.append(read(name, text))
            except Refusal:
                values.append(None)
                readable[code] = False
        np.logical_and(usable, readable[codes], out=usable)
        return pa.array(values, kind).take(coded.indices)

    def numbers(name: str, grouping: str | None = None) -> NDArray[np.float64]:
        column = _plain_numbers(cells[name], grouping) if name in cells else None
        if column is None:
            column = distinct(name, partial(read_number, grouping=grouping), pa.float64())
        values = np.asarray(column.to_numpy(zero_copy_only=False))
        if unit := (units or {}).get(name):
            return (
                np.where(values == unit.unknown, np.nan, values * unit.factor)
                if unit.unknown
                else values * unit.factor
            )
        return values

    def times(name: str) -> pa.Array:
        column = _plain_times(cells[name], spelling) if name in cells else None
        return distinct(name, spelling.time, pa.int64()) if column is None else column

    ids = {name: distinct(name, read_id, pa.string()) for name in ("device_id", "group", "person_id")}
    ts = times("ts").fill_null(0)
    received_at = pc.coalesce(times("received_at"), ts).to_numpy()
    valid = distinct("valid", read_flag, pa.bool_()).fill_null(True)
    lat, lon, heading = numbers("lat"), numbers("lon"), numbers("heading_deg")
    accuracy, speed = numbers("accuracy_m", spelling.grouping), numbers("speed_mps", spelling.grouping)

    usable &= pc.and_(valid, ids["device_id"].is_valid()).to_numpy(zero_copy_only=False)
    usable &= (
        (np.abs(lat) <= MOST_LAT)
        & (np.abs(lon) <= MOST_LON)
        & ~((lat == lon) & np.isin(lat, NO_POSITION_DEG))
    )
    usable &= (ts.to_numpy() >= GPS_EPOCH_MS) & (received_at >= GPS_EPOCH_MS)
    usable &= received_at <= latest_receipt
    columns = ids | {
        "line": lines,
        "ts": ts,
        "lat": lat,
        "lon": lon,
        "accuracy_m": _known(accuracy, ACCURACIES_M),
        "speed_mps": _known(speed, SPEEDS_MPS),
        "heading_deg": _known(np.where(heading == 360, 0, heading + 0.0), HEADINGS_DEG),
        "received_at": received_at,
    }
    return pa.table(columns, SCHEMA).filter(usable), usable


def _known(values: NDArray[np.float64], bounds: tuple[float, float]) -> pa.Array:
    return pa.array(values, mask=~((values >= bounds[0]) & (values <= bounds[1])))


def _plain_times(cells: pa.Array, spelling: FileSpelling) -> pa.Array | None:
    """The times, if every cell is spelled in the same one of the commonest ways."""
    if not (pa.types.is_string(cells.type) or pa.types.is_integer(cells.type)):
        return None
    texts = cells.cast(pa.string())

    def all_are(pattern: str) -> bool:
        parts = texts[:1], texts
        return all(pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in parts)

    if all_are(r"^[1-9]\d{12}$"):
        return texts.cast(pa.int64())
    if all_are(r"^[1-9]\d{9}$"):
        return pc.multiply(texts.cast(pa.int64()), 1000)
    zoned = all_are(_ISO + r"(Z|[+-]\d\d:\d\d)$")
    if not zoned and not (spelling.zone is UTC and all_are(_ISO + "$")):
        return None
    try:
        moments = texts.cast(pa.timestamp("us", "UTC" if zoned else None))
    except pa.ArrowInvalid:
        return None
    spelling.zoneless |= not zoned
    return pc.divide(moments.cast(pa.int64()), 1000)


def _plain_numbers(texts: pa.Array, grouping: str | None) -> pa.Array | None:
    """The numbers, if every cell is empty or is a number that can be read in only one way."""
    if pa.types.is_floating(texts.type) or pa.types.is_integer(texts.type):
        return texts.cast(pa.float64(), safe=False)
    if not pa.types.is_string(texts.type):
        return None
    if grouping and pc.any(pc.match_substring(texts, grouping)).as_py():
        return None
    sizes = pc.binary_length(texts)
    if (pc.max(sizes).as_py() or 0) > _MAX_NUMBER_CHARS:
        return None
    try:
        texts = pc.if_else(pc.equal(sizes, 0), None, pc.replace_substring(texts, ",", "."))
        numbers = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    # Arrow knows more spellings of NaN than `read_number` does.
    return None if pc.any(pc.is_nan(numbers)).as_py() else numbers

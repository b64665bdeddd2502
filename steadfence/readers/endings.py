"""Units that a portal writes into every cell of a column, as in `45 km/h` or `48.1372°`."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from udfs.admission.names import UNITS, Unit, squashed

_WITH_ENDING = re.compile(r"[-+]?[\d.,]+\s*(°|[A-Za-z/]{1,20})?").fullmatch
_ANGLES = ("lat", "lon", "heading_deg")


class Ending(NamedTuple):
    text: str
    unit: Unit | None

    def off_cells(self, cells: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(cells, rf" *{self.text} *$", "")

    def off(self, value: object) -> object:
        return value.rstrip(" ").removesuffix(self.text) if type(value) is str else value


def ending_of(column: str, values: list[str]) -> Ending | None:
    """The unit after the numbers, if they all have the same one and it suits the column."""
    numbers = filter(None, map(_WITH_ENDING, values))
    text = first[1] if (first := next(numbers, None)) else None
    if not text or any(number[1] != text for number in numbers):
        return None
    if text == "°":
        return Ending(text, None) if column in _ANGLES else None
    unit = UNITS.get(column, {}).get(squashed(text))
    return Ending(text, unit) if unit else None

"""Units that a portal writes into every cell of a column, as in `45 km/h` or `48.1372°`, and the like."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from udfs.admission.names import UNITS, Unit, squashed

_WITH_ENDING = re.compile(r"[-+]?[\d.,]+\s*(°|[A-Za-z/]{1,20})?").fullmatch
_ANGLES = ("lat", "lon", "heading_deg")


_PADDING = "[ \t\n\xa0\0]*"
_WRAPPED_ID = _PADDING.join(["^", r"\{", "['\"]id['\"]", ":", "['\"]([^'\"]*)['\"]", r"\}", "$"])
"""Geotab refers to a device as an object, which a table of its records shows as `{'id': 'b7'}`."""


class Ending(NamedTuple):
    pattern: str
    unit: Unit | None
    kept: str = ""
    """What takes the place of the pattern."""

    def off_cells(self, cells: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(cells, self.pattern, self.kept)

    def off(self, value: object) -> object:
        return re.sub(self.pattern, self.kept, value) if type(value) is str else value


def ending_of(column: str, values: list[str]) -> Ending | None:
    """The unit after the numbers, if they all have the same one and it suits the column."""
    if column == "device_id":
        return Ending(_WRAPPED_ID, None, r"\1") if any(map(re.compile(_WRAPPED_ID).match, values)) else None
    numbers = filter(None, map(_WITH_ENDING, values))
    text = first[1] if (first := next(numbers, None)) else None
    if not text or any(number[1] != text for number in numbers):
        return None
    if text == "°":
        return Ending(" *° *$", None) if column in _ANGLES else None
    unit = UNITS.get(column, {}).get(squashed(text))
    return Ending(f" *{text} *$", unit) if unit else None

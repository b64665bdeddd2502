"""Which of a file's columns holds each column of a fix, and in what unit."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from job.errors import UserError
from steadfence.readers.endings import Ending, ending_of
from steadfence.readers.lines import OtherContent, stem_of
from steadfence.readers.reading import ReadOptions
from udfs.admission.degrees import SIDES
from udfs.admission.names import (
    DATE,
    MICRODEGREES,
    UNITS,
    UNSTATED_UNITS,
    Unit,
    is_ais_flag,
    meaning_of,
    squashed,
)
from udfs.admission.rules import REQUIRED
from udfs.admission.values import NO_FIX, Refusal, read_number

NAMED_AFTER_FILE = "the device is the file's name"
SAMPLE_ROWS = 10_000
Sample = Callable[[int], Sequence[object]]
"""The values at one place in the first rows."""

_TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d").match
_IS_SCALED = re.compile(r"-?\d{4,9}(\.0)?").fullmatch
_HAS_DIGIT = re.compile(r"^[^\[{]*\d").match
_ZONED = re.compile(r"(?:z|utc|gmt|:\d\d(?:[.,]\d+)?\s*[+-]\d\d(?::?\d\d)?|^[\d.,]+)\s*$", re.I).search


SIDE_NAMES = {
    axis: re.compile(
        rf"(gps)?(({names})?({sides})(indicator)?|({names})(dir|direction|ref|hem|hemi)|({names})?hemisphere)"
    ).fullmatch
    for axis, names, sides in (
        ("lat", "lat|latitude", "ns|northsouth"),
        ("lon", "lon|lng|long|longitude", "ew|eastwest"),
    )
}
_KIND = "kind of fix"
_KIND_NAME = re.compile(
    r"(gps|gnss)?(fix(type|quality|status|mode|valid)?|validity|isvalid)|(gps|gnss)(valid|status)"
).fullmatch
_NO_FIX = (*NO_FIX, "none", "no", "false", "0", "0.0")


class NotFixes(OtherContent):
    """The file holds something other than fixes."""


@dataclass
class Layout:
    names: list[str]
    places: dict[str, int] = field(default_factory=dict)
    units: dict[str, Unit] = field(default_factory=dict)
    endings: dict[str, Ending] = field(default_factory=dict)
    device: str | None = None
    """The device of every row, if no column names one."""
    named_after_file: bool = False
    zone: tzinfo | None = None
    passed_over: dict[int, str] = field(default_factory=dict)
    """Why a likely column is not used."""

    def cells(self, column_at: Callable[[int], pa.Array]) -> dict[str, pa.Array]:
        cells = {column: column_at(place) for column, place in self.places.items()}
        cells |= {column: ending.off_cells(cells[column]) for column, ending in self.endings.items()}
        for axis in SIDES:
            if (sides := cells.pop(f"{axis} hemisphere", None)) is not None:
                cells[axis] = pa.nulls(len(sides), pa.float64())  # which leaves each row to `completed`
        if _KIND in cells:
            kinds = pc.utf8_lower(pc.utf8_trim_whitespace(cells.pop(_KIND).cast(pa.string())))
            cells["valid"] = pc.invert(pc.is_in(kinds, pa.array(_NO_FIX)))
        if DATE in cells:
            parts = (
                pc.utf8_trim_whitespace(part.cast(pa.string())) for part in (cells.pop(DATE), cells["ts"])
            )
            cells["ts"] = pc.binary_join_element_wise(*parts, " ")
        if self.device is not None:
            cells["device_id"] = pa.repeat(self.device, len(cells["ts"]))
        return cells

    def completed(self, fields: dict[str, Any], grouping: str) -> dict[str, Any]:
        """As `cells` and the units, for the values at `places` of one row."""
        if DATE in fields:
            parts = fields.pop(DATE), fields.get("ts")
            fields["ts"] = None if None in parts else " ".join(str(part).strip() for part in parts)
        if self.device is not None:
            fields.setdefault("device_id", self.device)
        for column, ending in self.endings.items():
            fields[column] = ending.off(fields.get(column))
        for axis in SIDES:
            side = fields.pop(f"{axis} hemisphere", None)
            if f"{axis} hemisphere" in self.places and fields.get(axis) not in (None, ""):
                fields[axis] = f"{fields[axis]} {str(side or '').strip() or '(no hemisphere)'}"
        if _KIND in fields:
            fields["valid"] = (
                str(fields.pop(_KIND) if fields[_KIND] is not None else "").strip().lower() not in _NO_FIX
            )
        for column, unit in self.units.items():
            with suppress(Refusal):  # admission refuses the same value, in its turn
                if (number := read_number(column, fields.get(column), grouping)) is not None:
                    fields[column] = unit.convert(number)
        return fields

    @property
    def remarks(self) -> list[str]:
        remarks = [NAMED_AFTER_FILE] if self.named_after_file else []
        for column, place in self.places.items():
            name, unit = self.names[place], self.units.get(column)
            converted = f" in {unit.name}" if unit and (unit.factor != 1 or column == "speed_mps") else ""
            if column == "ts" and DATE in self.places:
                remarks.append(f"ts is {self.names[self.places[DATE]]!r} and {name!r}")
            elif column != DATE and (squashed(name) != squashed(column) or (unit and unit.factor != 1)):
                remarks.append(f"{column} is {name!r}{converted}")
        remarks += [f"{self.names[place]!r} {why}" for place, why in self.passed_over.items()]
        known = {*self.places.values(), *self.passed_over}
        if unused := [name for place, name in enumerate(self.names) if name and place not in known]:
            remarks.append(f"not used: {', '.join(map(repr, unused)):.300}")
        return remarks


def lay_out(
    path: Path, where: str, names: list[str], sample: Sample, reading: ReadOptions, noun: str = "column"
) -> Layout:
    """`where` is the place of the names, for messages."""
    layout = Layout(names)
    places = layout.places

    def filled(place: int) -> list[str]:
        return [text for value in sample(place) if value is not None and (text := str(value).strip())]

    for column, name in reading.columns.items():
        places |= _mapped(where, names, column, name)
    _place_usual_names(layout, where, filled, reading)
    if DATE in places and "ts" not in reading.columns:
        date = places.pop(DATE)
        if "ts" in places and any(map(_TIME_OF_DAY, filled(places["ts"]))):
            places[DATE] = date
        places.setdefault("ts", date)
    if missing := [column for column in REQUIRED[1:] if column not in places]:
        free = [place for place in range(len(names)) if place not in places.values()]
        remedy = f"Say which it is with --map {missing[0]}=NAME, or name it so in the file."
        if sum(any(map(_HAS_DIGIT, filled(place))) for place in free) < len(missing) and (
            len(free) < len(missing) or any(map(filled, free))
        ):
            remedy = (
                f"A fix needs a time, a latitude and a longitude, each in a {noun} of its own. Export those."
            )
        raise NotFixes(f"{where} has no {noun} {', '.join(missing)}: it has {names!r:.300}. {remedy}")
    _place_hemispheres(layout, filled)
    if "valid" not in places and "valid" not in reading.columns:
        _place_kind_of_fix(layout, filled)
    if "device_id" not in places and "device_id" not in reading.columns:
        _place_bare_id(layout, where, filled)
    if "device_id" not in places and "device_id" not in reading.columns:
        _refuse_several_lists(names, where, filled)
    if "device_id" not in places:
        layout.device, layout.named_after_file = reading.device or stem_of(path), not reading.device
    for column in [column for column in ("device_id", "lat", "lon", *UNITS) if column in places]:
        if ending := ending_of(column, filled(places[column])):
            layout.endings[column] = ending
        if column in SIDES and (scale := _scale_of(layout, column, filled)):
            layout.units[column] = scale
        if column not in UNITS:
            continue
        if unit := (ending and ending.unit) or unit_of(column, names[places[column]], reading):
            layout.units[column] = unit
        else:
            why = "states no unit, so speed comes from the track (or give --speed-unit)"
            layout.passed_over[places.pop(column)] = why

    time = names[places["ts"]]
    layout.zone = UTC if re.search(r"^utc|(utc|gmt)$", squashed(time)) else reading.zone
    if not layout.zone and "local" in squashed(time) and not all(map(_ZONED, filled(places["ts"]))):
        raise UserError(f"{where}: {time!r} is a local time. Give its zone, as in --tz America/Chicago.")
    return layout


def unit_of(column: str, name: str, reading: ReadOptions) -> Unit | None:
    if column == "speed_mps" and reading.speed_unit:
        return reading.speed_unit
    if (meaning := meaning_of(name)) and meaning.column == column:
        return meaning.unit
    last_word = re.search(r"[ _(\[]([a-z/]+)[)\]]?$", name.lower())
    return UNITS[column].get(squashed(last_word[1]) if last_word else "", UNSTATED_UNITS.get(column))


def _scale_of(layout: Layout, axis: str, filled: Callable[[int], list[str]]) -> Unit | None:
    """As the name states it. Webfleet's `pos_latitude` is in millionths, but others give that name to degrees."""
    name = layout.names[layout.places[axis]]
    if squashed(name) in ("poslatitude", "poslongitude"):
        values = [value for one in SIDES for value in filled(layout.places[one])]
        return (
            MICRODEGREES
            if 2 * sum(map(bool, map(_IS_SCALED, values))) > len(values) - values.count("0")
            else None
        )
    return meaning.unit if (meaning := meaning_of(name)) and meaning.column == axis else None


def _mapped(where: str, names: list[str], column: str, name: str) -> dict[str, int]:
    def matching(wanted: str) -> list[int]:
        exact = [place for place, name in enumerate(names) if name == wanted]
        return exact or [n for n, name in enumerate(names) if squashed(name) == squashed(wanted) != ""]

    if not name:
        return {}
    wanted = {column: name}
    if column == "ts" and "+" in name and not matching(name):
        wanted = dict(zip((DATE, "ts"), name.split("+", 1), strict=True))
    for part in wanted.values():
        if len(found := matching(part)) != 1:
            fault = "several columns" if found else "no column"
            raise NotFixes(f"{where} has {fault} {part!r}, which --map names: it has {names!r:.300}.")
    return {column: matching(part)[0] for column, part in wanted.items()}


def _place_usual_names(
    layout: Layout, where: str, filled: Callable[[int], list[str]], reading: ReadOptions
) -> None:
    names, places = layout.names, layout.places
    settled = {*reading.columns, *([DATE] if "ts" in reading.columns else [])}
    free = (place for place in range(len(names)) if place not in places.values())
    for (rank, column, _), place in sorted((m, place) for place in free if (m := meaning_of(names[place]))):
        if column in settled:
            continue
        if column in places:
            if squashed(names[place]) == squashed(names[places[column]]):
                raise UserError(f"{where} has two columns for {column}. Remove or rename one of them.")
        elif rank and column in UNITS and (values := filled(place)) and not _are_numbers(column, values):
            layout.passed_over[place] = f"is not used, as it holds {values[0]!r:.30} and no plain number"
        elif column == "accuracy_m" and is_ais_flag(names[place], filled(place), names):
            layout.passed_over[place] = "is not used, as it is AIS's flag of 0 or 1, not metres"
        else:
            places[column] = place


def _place_hemispheres(layout: Layout, filled: Callable[[int], list[str]]) -> None:
    """Known by their names or, if each stands beside its coordinate, by their letters."""
    free = [place for place in range(len(layout.names)) if place not in layout.places.values()]

    def holds_sides(axis: str, place: int) -> bool:
        values = filled(place) if place in free else []
        return 2 * sum(value.lower() in SIDES[axis] for value in values) > len(values)

    for step in 1, -1:
        if all(holds_sides(axis, layout.places[axis] + step) for axis in SIDES):
            layout.places |= {f"{axis} hemisphere": layout.places[axis] + step for axis in SIDES}
            return
    for axis, is_named in SIDE_NAMES.items():
        for place in free:
            if is_named(squashed(layout.names[place])) and holds_sides(axis, place):
                layout.places.setdefault(f"{axis} hemisphere", place)


def _place_kind_of_fix(layout: Layout, filled: Callable[[int], list[str]]) -> None:
    """A bare `status` is the receiver's only if it holds NMEA's two letters. Movebank's outliers are not `visible`."""
    is_movebank = squashed(layout.names[layout.places["lon"]]) == "locationlong"
    for place, name in enumerate(map(squashed, layout.names)):
        if place not in layout.places.values() and (
            _KIND_NAME(name)
            or (name == "visible" and is_movebank)
            or (name == "status" and {"A", "V"} >= set(filled(place)) != set())
        ):
            layout.places.setdefault(_KIND, place)


def _are_numbers(column: str, values: list[str]) -> bool:
    return any(map(_is_number, values)) or ending_of(column, values) is not None


def _is_number(text: str) -> bool:
    try:
        read_number("", text)
    except Refusal:
        return False
    return True


def _refuse_several_lists(names: list[str], where: str, filled: Callable[[int], list[str]]) -> None:
    """A JSON document may have a list for each device, or for each trip. Google's timeline is of one phone."""
    for name in "parent.name", "parent.id", "parent.key":
        if name in names and len(set(filled(names.index(name))) - {"rawSignals"}) > 1:
            raise UserError(
                f"{where} has several lists of fixes that name no device. Give --map device_id={name} if each "
                "is a device, or --map device_id= if all are one."
            )


def _place_bare_id(layout: Layout, where: str, filled: Callable[[int], list[str]]) -> None:
    """`id` is the device in some exports and the row's number in others."""
    place = next((place for place, name in enumerate(layout.names) if squashed(name) == "id"), None)
    if place is None or not (ids := filled(place)):
        return
    if len(ids) == 1 or len(set(ids)) <= len(ids) * 0.9:
        layout.places["device_id"] = place
        return
    name = layout.names[place]
    raise UserError(
        f"{where}: {name!r} hardly repeats, so it may stand for the device or for the row. "
        f"Give --map device_id={name}, or --map device_id= to name the device after the file."
    )

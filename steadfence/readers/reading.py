"""What the user says about files of fixes, where the files do not say it themselves."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path

from job.errors import UserError
from steadfence.zones import zone_of
from udfs.admission.names import DATE, UNITS, Unit, meaning_of, squashed
from udfs.admission.rules import OPTIONAL, REQUIRED

_DAY_FIRST = {"dayfirst": True, "dmy": True, "monthfirst": False, "mdy": False}


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """The file's name for each of these columns. An empty name says that the file has none."""
    speed_unit: Unit | None = None
    zone: tzinfo | None = None
    day_first: bool | None = None
    not_fixes: tuple[Path, ...] = ()
    """The command's other files, which may lie in a folder of fixes."""
    device: str | None = None
    """In place of the file's name, for fixes that name no device."""


def parse_reading(
    maps: Iterable[str] | None = None,
    speed_unit: str | None = None,
    tz: str | None = None,
    dates: str | None = None,
    not_fixes: Iterable[Path | None] = (),
) -> ReadOptions:
    """From the text of `--map`, `--speed-unit`, `--tz` and `--dates`."""
    unit = None if speed_unit is None else UNITS["speed_mps"].get(squashed(speed_unit))
    if speed_unit is not None and unit is None:
        raise UserError(f"--speed-unit {speed_unit!r} is not known. Use m/s, km/h, mph or knots.")
    day_first = None if dates is None else _DAY_FIRST.get(squashed(dates))
    if dates is not None and day_first is None:
        raise UserError(f"--dates {dates!r} is not known. Use day-first or month-first.")
    zone = None if tz is None else zone_of(tz)
    return ReadOptions(_columns(maps or ()), unit, zone, day_first, tuple(filter(None, not_fixes)))


def _columns(maps: Iterable[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in (pair for text in maps for pair in re.split(r",(?=\s*\w+=)", text)):
        ours, equals, theirs = pair.partition("=")
        meaning = meaning_of(ours)
        if not equals or not meaning or meaning.column == DATE:
            raise UserError(
                f"--map {pair!r} must be a column, then =, then its name in the file, as in lat=Breite. "
                f"The columns are {', '.join(REQUIRED + OPTIONAL)}."
            )
        if columns.setdefault(meaning.column, theirs.strip()) != theirs.strip():
            raise UserError(f"--map gives {meaning.column} two names. Keep one.")
    return columns

"""The names under which trackers, portals and spreadsheets give each column, and the units that they state."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from udfs.admission.rules import COLUMNS
from udfs.admission.values import Refusal

KNOT_MPS = 1852 / 3600
DATE = "date"
"""This is not a field of a fix. A table may split `ts` into a date column and a time column."""


class Unit(NamedTuple):
    name: str
    factor: float = 1
    """The multiplier that converts to metres, metres a second or degrees."""
    unknown: float | None = None
    """What the source writes when it has no value."""

    def convert(self, number: float) -> float | None:
        return None if number == self.unknown else number * self.factor


class Meaning(NamedTuple):
    rank: int
    """If a record has two names for the same column, the one with the lower rank is used."""
    column: str
    unit: Unit | None


def _units(*spelled: tuple[Unit, str]) -> dict[str, Unit]:
    return {word: unit for unit, words in spelled for word in words.split()}


_METRES, _DEGREES = Unit("metres"), Unit("degrees")
UNITS = {
    "speed_mps": _units(
        (Unit("m/s"), "mps ms metrespersecond meterspersecond"),
        (Unit("km/h", 1 / 3.6), "kmh kph kmph kmhr"),
        (Unit("mph", 0.44704), "mph mih milesperhour"),
        (Unit("knots", KNOT_MPS), "knots knot kn kt kts"),
    ),
    "accuracy_m": _units(
        (_METRES, "m metres meters"),
        (Unit("feet", 0.3048), "ft feet"),
        (Unit("centimetres", 0.01), "cm"),
        (Unit("millimetres", 0.001), "mm"),
    ),
    "heading_deg": _units((_DEGREES, "deg degrees")),
}
UNSTATED_UNITS = {"accuracy_m": _METRES, "heading_deg": _DEGREES}
"""The unit assumed when a name states none. Speed has no default, because m/s, km/h, mph and knots are all common."""
MICRODEGREES = Unit("millionths of a degree", 1e-6)
_SCALED_ANGLES = _units(
    (Unit("ten-millionths of a degree", 1e-7), "e7"), (MICRODEGREES, "e6 microdeg microdegrees mdeg")
)
"""Webfleet's `latitude_mdeg` is in millionths too."""

# Best first. `direction` and `acc` are left out: they are as often a bus route's direction and the ignition.
# OpenSky's `time` is that of the row, which repeats a position until `lastposupdate` moves on.
_NAMES = {
    "device_id": """deviceid device trackerid tracker uniqueid vehicleid vehicle assetid asset unitid mmsi imei
        devicename trackername vehiclename assetname unitname vehiclenumber vehicleno unitnumber truckid truck
        busid taxiid carid vin registration registrationnumber licenseplate licenceplate numberplate platenumber
        plate icao24 individuallocalidentifier fahrzeug kennzeichen véhicule vehículo matrícula objectno
        userid""",
    "ts": """ts fixtime lastposupdate timeposition timestamp datetime basedatetime dateandtime devicetime
        sampletime recordedat eventtime trackedat time unixtime unixtimestamp epochtime epoch utctime
        utcdatetime utc localtime localdatetime tst zeitstempel zeit uhrzeit dateheure heure fechahora hora""",
    DATE: "date utcdate localdate datum fecha",
    "lat": "lat latitude latitudens latitud breitengrad",
    "lon": "lon longitude longitudeew lng long longitud längengrad",
    "accuracy_m": """accuracy horizontalaccuracy haccuracy hacc genauigkeit eobshorizontalaccuracyestimate
        locationerrornumerical""",
    "speed_mps": "speed groundspeed speedoverground sog velocity geschwindigkeit vitesse velocidad",
    "heading_deg": "course courseoverground cog bearing heading",
}
_PREFIXES = ("", "gps", "position", "location", "coords", "pos")
_TIME_ENDINGS = ("", "utc", "gmt", "iso", "ms", "millis", "s", "seconds", "us", "ns", "local")
_ANGLE_ENDINGS = ("", "deg", "degrees", "dd", "wgs84")
_ENDINGS = {"ts": _TIME_ENDINGS, DATE: _TIME_ENDINGS, "lat": _ANGLE_ENDINGS, "lon": _ANGLE_ENDINGS}
_MAX_NAME_CHARS = 100
_MAX_KEYS_REMEMBERED = 64


def squashed(name: str) -> str:
    """Case, accents, spaces and punctuation do not tell names apart."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", name).lower())


def _meanings() -> dict[str, Meaning]:
    # AIS gives these two their names, their units and their marks for "not available".
    ais = {"sog": Unit("knots", KNOT_MPS, 102.3), "cog": Unit("degrees", 1, 360)}
    own = {column: next(iter(UNITS[column].values())) if column in UNITS else None for column in COLUMNS}
    found = {squashed(column): Meaning(0, column, unit) for column, unit in own.items()}
    for column, names in _NAMES.items():
        for name in map(squashed, names.split()):
            endings: dict[str, Unit | None] = dict.fromkeys(_ENDINGS.get(column, ()))
            endings |= {"": ais.get(name, UNSTATED_UNITS.get(column)), **UNITS.get(column, {})}
            endings |= _SCALED_ANGLES if column in ("lat", "lon") else {}
            for prefix in _PREFIXES:
                for ending, unit in endings.items():
                    unusable = column in UNITS and unit is None
                    rank = len(found) + (1_000_000 if unusable else 0)
                    found.setdefault(prefix + name + ending, Meaning(rank, column, unit))
    return found


_MEANINGS = _meanings()


def meaning_of(name: str) -> Meaning | None:
    return _MEANINGS.get(squashed(name)) if len(name) <= _MAX_NAME_CHARS else None


def is_ais_flag(name: str, values: Sequence[object], beside: Iterable[str]) -> bool:
    """Whether an accuracy column is really the AIS flag, which is 1 if the position is good to 10 m and otherwise 0."""
    return (
        2 * sum(value in (0, 1, "0", "1", "0.0", "1.0", "0,0", "1,0") for value in values) > len(values)
        and squashed(name).endswith("accuracy")
        and any(squashed(other).endswith("mmsi") for other in beside)
    )


def usual_fields(record: dict[str, Any]) -> dict[str, Any]:
    """A message's fields under the product's names and in its units; or `Refusal`."""
    keys = tuple(record)
    small = len(keys) <= _MAX_KEYS_REMEMBERED and max(map(len, keys), default=0) <= _MAX_NAME_CHARS
    fields = {}
    for key, (rank, column, unit) in (_remembered if small else _best_keys)(keys):
        value = record[key]
        if rank == 0 or (column not in UNITS and not unit):
            fields[column] = value
        elif column == "accuracy_m" and is_ais_flag(key, [value], keys):
            continue
        elif unit and type(value) in (int, float) and abs(value) < 2**63:
            # Only numbers are converted. Another value, such as a `heading` of "NE", is ignored so that the fix is not
            # rejected.
            fields[column] = unit.convert(value)
    return fields


def _best_keys(keys: tuple[str, ...]) -> list[tuple[str, Meaning]]:
    best: dict[str, tuple[str, Meaning]] = {}
    for meaning, key in sorted((meaning, key) for key in keys if (meaning := meaning_of(key))):
        if best.setdefault(meaning.column, (key, meaning))[0] != key and best[meaning.column][1] == meaning:
            raise Refusal("unreadable", f"two keys stand for {meaning.column}")
    return [found for column, found in best.items() if column != DATE]


_remembered = lru_cache(256)(_best_keys)

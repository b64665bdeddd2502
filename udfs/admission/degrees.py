"""A position as people and loggers write it: with hemispheres, minutes and seconds."""

import re

from udfs.admission.values import Refusal, read_number, unreadable

SIDES = {"lat": {"n": 1, "north": 1, "s": -1, "south": -1}, "lon": {"e": 1, "east": 1, "w": -1, "west": -1}}
_MAX_CHARS = 60
_PART = r"\d+(?:\.\d+)?"
_ANGLE = re.compile(
    rf"(?P<before>[a-z]*) ?(?P<sign>[-+]?)(?P<degrees>{_PART})"
    rf"(?:(?:[°º] ?| )(?P<minutes>{_PART})(?:(?:['′’] ?| )(?P<seconds>{_PART})(?:[\"″”]|'')?|['′’])?|[°º])?"
    r" ?(?P<after>[a-z]*)"
).fullmatch


def read_position(lat: object, lon: object) -> tuple[float | None, float | None]:
    try:
        return read_number("lat", lat), read_number("lon", lon)
    except Refusal:
        (north, packed), (east, also_packed) = _angle("lat", lat), _angle("lon", lon)
    if packed != also_packed and north is not None and east is not None:
        raise unreadable("lat", lat, f"is not written like lon, {lon!r:.60}; give both in decimal degrees")
    return north, east


def _angle(name: str, value: object) -> tuple[float | None, bool]:
    """The degrees, and whether they were packed with their minutes, as in NMEA's `4807.038 N`."""
    try:
        return read_number(name, value), False
    except Refusal:
        text = " ".join(value.lower().split()) if type(value) is str and len(value) <= _MAX_CHARS else ""
        if not (found := _ANGLE(text.replace(",", ".").replace("−", "-"))):
            raise
    side = found["before"] + found["after"]
    sign = SIDES[name].get(side) if side else -1 if found["sign"] == "-" else 1
    if sign is None:
        raise unreadable(name, value, "is not a number")
    if sign > 0 and found["sign"] == "-":
        raise unreadable(name, value, "has a minus that its hemisphere contradicts")
    parts = [part for part in found.group("degrees", "minutes", "seconds") if part]
    digits = len(parts[0].partition(".")[0])
    if packed := bool(side) and len(parts) == 1 and digits >= 4:
        parts = [parts[0][: digits - 2], parts[0][digits - 2 :]]
    # Without a hemisphere or a degree sign, a space might be a thousands separator.
    spaced = not side and not re.search("[°º]", text)
    if spaced or "." in "".join(parts[:-1]) or any(float(part) >= 60 for part in parts[1:]):
        raise unreadable(name, value, "is not a number, nor degrees and minutes")
    degrees, minutes, seconds = [*map(float, parts), 0.0, 0.0][:3]
    return (degrees + minutes / 60 + seconds / 3600) * sign, packed

"""A feature's properties, sorted into its settings and the user's own metadata."""

import re
from contextlib import suppress
from functools import lru_cache
from math import isfinite
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Meta

from state_schemas.config import AlertKind, Terms
from state_schemas.setting_limits import LoggedRules, Seconds, input_types, types_of
from state_schemas.settings import Rules
from state_schemas.times import from_iso
from udfs.fences.errors import FenceError, SettingError, quoted
from udfs.fences.hours import checked_hours, checked_zone

MAX_ID_CHARS = 256
MAX_NESTING = 16

RULE_TYPES, LOGGED_RULE_TYPES = input_types(Rules), types_of(LoggedRules)
"""What a fence may override: in a user's file, and in the config topic."""
SIZES = ("radius_m", "width_m")
AUDIENCE = ("devices", "groups", "people")
"""The settings that say whom a fence is for. An empty list is nobody."""
HOURS = ("hours", "alert_hours", "expected_hours")
TERMS = Terms.__struct_fields__
LISTS = (*AUDIENCE, "alert_on", "notify")
SETTINGS = (*LOGGED_RULE_TYPES, *SIZES, *AUDIENCE, *TERMS, "owner", "effective_at", "removed")
MAX_NOTIFIED = 100

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_SECONDS = "a number of seconds, from 0 to a year"
_WANTED = {
    "policy": "balanced, billing or safety",
    "false_crossing_p": "a probability from 1e-12 to 0.5, such as 0.001",
    "band_m": "a number of metres, 0 or more",
    "confirm_n": "a whole number from 1 to 32",
    "confirm_m": "a whole number from 1 to 32",
    "dwell_s": _SECONDS,
    "min_stay_s": _SECONDS,
    "cooldown_s": _SECONDS,
    "devices": f'a list of ids of up to {MAX_ID_CHARS} characters, such as ["a", "b"]',
    "groups": f'a list of names of up to {MAX_ID_CHARS} characters, such as ["a", "b"]',
    "people": f'a list of ids of up to {MAX_ID_CHARS} characters, such as ["ann", "bob"]',
    "notify": f'a list of up to {MAX_NOTIFIED} ids, such as ["ann", "bob"]',
    "alert_on": f"a list of some of {', '.join(get_args(AlertKind))}",
    "speed_limit_kmh": "a speed in km/h, from 1 to 2000, such as 20",
    "max_inside": "a whole number of devices, 0 or more",
    "warn_s": "a number of seconds, from 1 to 7200, such as 600",
    "owner": f"one person's id, of up to {MAX_ID_CHARS} characters",
    "free_s": _SECONDS,
    "effective_at": "an ISO 8601 time, such as 2025-03-01T08:00:00Z",
}
_TERM_TYPES: dict[str, Any] = {
    "free_s": Seconds,
    "speed_limit_kmh": Annotated[float, Meta(ge=1, le=2000)],
    "max_inside": Annotated[int, Meta(ge=0, le=10**9)],
    "warn_s": Annotated[float, Meta(ge=1, le=7200)],
}
_WHOM = re.compile("(device|person|people|user|group)s?(id|uuid|name|list)?s?").fullmatch
_TIMES = range(from_iso("1900-01-01"), from_iso("9000-01-01"))


def is_blank(value: object) -> bool:
    """Tables export an empty cell in all these ways."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or value == [] or (isinstance(value, float) and value != value)


def text_of(value: object) -> str | None:
    """An id as text, so that 7, 7.0 and "7" name one thing. None if it cannot be an id."""
    if isinstance(value, str):
        return value.replace("\xa0", " ").rstrip("\0").strip() or None  # as a fix's device_id is read
    if isinstance(value, float) and isfinite(value):
        return str(int(value) if value.is_integer() else value)
    if type(value) is int and value.bit_length() <= 4 * MAX_ID_CHARS:
        return str(value)
    return None


def split(
    properties: dict[str, Any], names: tuple[str, ...] = SETTINGS
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings that have a value, unchecked and under their proper names, and the rest."""
    settings: dict[str, Any] = {}
    rest = {}
    for key, value in properties.items():
        name = str(key).strip().lower()
        if name not in names:
            rest[key] = value
        elif is_blank(value) and not (name in LISTS and value == []):
            continue
        elif settings.setdefault(name, value) != value:
            raise SettingError(f"{name} is given twice, in different letter case. Keep one.")
    return settings, rest


def checked(name: str, value: Any, rule_types: dict[str, Any] = RULE_TYPES) -> Any:
    """The value of a setting other than a size, in its proper type."""
    if name in LOGGED_RULE_TYPES and name not in rule_types:
        raise SettingError(f"{name} is no longer a setting. Remove it.")
    if name in HOURS:
        return checked_hours(name, value)
    if name == "tz":
        return checked_zone(value)
    kind = _TERM_TYPES.get(name) or rule_types.get(name, bool)
    try:
        if name == "owner":
            [owner] = names_in([value])
            return owner
        if name == "alert_on":
            return _alert_kinds(value)
        if name == "notify" and len(names_in(value)) > MAX_NOTIFIED:
            raise ValueError
        if name == "effective_at":
            return time_ms(value)
        if name in LISTS:
            return names_in(value)
        plain = value.strip().lower() if isinstance(value, str) else value
        if kind is bool:
            return plain if isinstance(plain, bool) else _FLAGS[text_of(plain) or ""]
        return msgspec.convert(number_of(plain), kind, strict=False)
    except (ValueError, KeyError, OverflowError, msgspec.DecodeError):
        wanted = (
            "true or false" if name not in _WANTED and kind is bool else _WANTED.get(name, "another value")
        )
        raise SettingError(f"{name} cannot be {quoted(value)}. Give {wanted}.") from None


def number_of(value: Any) -> Any:
    """Text that spells a number, as that number; anything else as it is."""
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


def time_ms(value: object) -> int:
    number = number_of(value)
    if isinstance(number, int | float):
        # Only where seconds and milliseconds cannot be mistaken for each other, or for 20250301.
        if 1e9 <= number < 1e10:
            return round(number * 1000)
        if 1e12 <= number < 1e13:
            return round(number)
    if isinstance(value, str) and (ms := from_iso(value.strip().upper().replace("/", "-"))) in _TIMES:
        return ms
    raise ValueError


def _alert_kinds(value: object) -> frozenset[str]:
    kinds = frozenset(name.lower().removeprefix("geofence_") for name in names_in(value))
    if kinds - set(get_args(AlertKind)):
        raise ValueError
    return kinds


def names_in(value: object) -> frozenset[str]:
    """The names in a list, or in text such as `a; b`. Raises `ValueError` or `msgspec.DecodeError`."""
    if isinstance(value, str):
        is_list = value.lstrip().startswith("[")
        value = msgspec.json.decode(value, type=list[str | int]) if is_list else re.split("[,;]", value)
    items = value if isinstance(value, list) else [value]
    names = frozenset(text_of(item) or "" for item in items if not is_blank(item))
    if items and not names:
        raise ValueError
    if not all(0 < len(name) <= MAX_ID_CHARS and _clean(name) == name for name in names):
        raise ValueError
    return names


def _clean(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def storable(value: object, nesting: int = 0) -> Any:
    """Metadata as both JSON and MessagePack can carry it, with its keys in order."""
    if nesting > MAX_NESTING:
        raise FenceError(f"Its properties nest more than {MAX_NESTING} deep. Flatten them.")
    if isinstance(value, dict):
        items = {_clean(str(key)): storable(item, nesting + 1) for key, item in value.items()}
        return dict(sorted(items.items()))
    if isinstance(value, list | tuple):
        return [storable(item, nesting + 1) for item in value]
    if isinstance(value, float):
        return value if isfinite(value) else None
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**64 else text_of(value)
    return None if value is None else _clean(str(value))


@lru_cache(maxsize=1024)
def setting_near(key: str) -> str | None:
    """The setting that this property was probably meant to be: it differs only by one typo, its unit or its
    separators."""
    typed = key.strip().lower()
    bare = re.sub("[ _-]", "", typed)
    for name in SETTINGS:
        spellings = name.replace("_", ""), re.sub("_[msp]$", "", name).replace("_", "")
        if bare in spellings or (len(name) > 2 and _one_typo_apart(typed, name)):
            return name
    return None


@lru_cache(maxsize=1024)
def audience_near(key: str) -> str | None:
    """The setting of `AUDIENCE`, if this property looks meant to say whom the fence is for."""
    if whom := _WHOM(re.sub(r"[\W_]", "", key.lower())):
        return {"group": "groups", "device": "devices"}.get(whom[1], "people")
    return name if (name := setting_near(key)) in AUDIENCE else None


def _one_typo_apart(a: str, b: str) -> bool:
    same = next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    a, b = a[same:], b[same:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a[1::-1] + a[2:] == b

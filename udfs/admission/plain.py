"""The usual live message, quickly: one usable fix, in the product's own columns and no others.

This is only a shortcut past `messages.decode_any`, to which it leaves every other message and so every
rejection. A property test holds the two equal.
"""

import re
from functools import lru_cache
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from state_schemas.fixes import Delivery, Fix
from udfs.admission.rules import GPS_EPOCH_MS, NO_POSITION_DEG
from udfs.admission.values import LAST_MS, Refusal, Spelling, read_id

_MAX_BYTES = 4096
_Measure = Annotated[float, Meta(ge=-1e9, le=1e9)] | None


class _Plain(Struct, forbid_unknown_fields=True, gc=False):
    device_id: str | int
    ts: int | float | str
    lat: Annotated[float, Meta(ge=-90, le=90)]
    lon: Annotated[float, Meta(ge=-180, le=180)]
    accuracy_m: _Measure = None
    speed_mps: _Measure = None
    heading_deg: _Measure = None
    received_at: int | float | str | None = None
    person_id: str | int | None = None
    group: str | int | None = None
    valid: bool = True


_decode = msgspec.json.Decoder(_Plain).decode
_spelled = Spelling().time
_SECONDS_MS = {f"{second:02}": second * 1000 for second in range(60)}
_ENDINGS_MS = {"Z": 0} | {f".{ms:03}Z": ms for ms in range(1000)}


def _time(value: float | str) -> int | None:
    """Fixes that arrive together share their minute, so that is read once."""
    if type(value) is str:
        seconds_ms, ms = _SECONDS_MS.get(value[17:19]), _ENDINGS_MS.get(value[19:])
        if seconds_ms is not None and ms is not None and (minute := _minute_ms(value[:17])):
            return minute + seconds_ms + ms
    return _spelled("ts", value)


@lru_cache(maxsize=256)
def _minute_ms(start: str) -> int | None:
    return _spelled("ts", f"{start}00Z") if re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:", start) else None


def plain_delivery(payload: bytes | None, received_at: int, origin: str) -> Delivery | None:
    if not payload or len(payload) > _MAX_BYTES:
        return None
    try:
        sent = _decode(payload)
        device_id = read_id("device_id", sent.device_id)
        ts = sent.ts if type(sent.ts) is int and GPS_EPOCH_MS <= sent.ts <= LAST_MS else _time(sent.ts)
        group = None if sent.group is None else read_id("group", sent.group)
        person_id = None if sent.person_id is None else read_id("person_id", sent.person_id)
    except (ValueError, Refusal):
        return None
    if device_id is None or ts is None or ts < GPS_EPOCH_MS or not sent.valid:
        return None
    if sent.lat == sent.lon and sent.lat in NO_POSITION_DEG:
        return None
    accuracy_m, speed_mps, heading_deg = sent.accuracy_m, sent.speed_mps, sent.heading_deg
    fix = Fix(
        ts,
        sent.lat,
        sent.lon,
        accuracy_m if accuracy_m is not None and accuracy_m > 0 else None,
        speed_mps if speed_mps is not None and speed_mps >= 0 else None,
        heading_deg % 360 if heading_deg is not None and 0 <= heading_deg <= 360 else None,
        group,
        received_at,
        person_id,
        origin,
    )
    return Delivery(device_id, [fix])

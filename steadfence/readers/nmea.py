"""Fixes from NMEA 0183. The sentences of one moment make one fix."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from math import hypot
from pathlib import Path
from typing import Any

import pynmea2

from job.errors import UserError
from steadfence.readers.intake import Intake
from steadfence.readers.layout import NAMED_AFTER_FILE
from steadfence.readers.lines import OtherContent, as_bytes, numbered_lines, stem_of, suffix_of
from udfs.admission.names import KNOT_MPS
from udfs.admission.values import Refusal, Spelling, read_number

SUFFIXES = (".nmea", ".nma")
# Loggers put their own stamps before and after a sentence.
_SENTENCE = re.compile(r"[$!](?P<name>[A-Z][A-Z0-9]{2,9}),[^*]{0,300}(?:\*\w{0,2})?").search
_OPENING = re.compile(r"(NMEA,|[^,;|\t$]{0,60})\$(G[A-Z]{4}|[A-Z]{2}(RMC|GGA|GLL|GNS|ZDA)),").match
_AIS = re.compile(r"(\\[^\\]*\\|[^,;|\t$!]{0,60})![A-Z]{2}VD[MO],").match
"""A receiver may put a tag block, between backslashes, before the sentence."""
_USED = frozenset({"RMC", "GGA", "GLL", "GNS", "ZDA", "GST", "VTG"})
_MAX_SENTENCES = 100


@dataclass
class _Moment:
    line: int
    time: time | None
    texts: list[str] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)


def is_nmea(path: Path) -> bool:
    return suffix_of(path) in SUFFIXES or any(_OPENING(text) or _AIS(text) for text in _top(path))


def _top(path: Path) -> Iterator[str]:
    return (text.lstrip() for _, text in islice(numbered_lines(path), 100))


def read_nmea(path: Path, intake: Intake) -> list[str]:
    """Gives the file's fixes to `intake`, and says how it was read."""
    dated = ((m.fields["date"], m.time) for m in _moments(path, None) if m.time and "date" in m.fields)
    if not (first := next(dated, None)):
        if any(map(_AIS, _top(path))):
            raise OtherContent(
                f"{path} holds raw AIS sentences, which are not read. Decode them, as with pyais or gpsd's "
                "gpsdecode, to CSV with MMSI, time, lat and lon."
            )
        raise UserError(f"{path} has no RMC or ZDA sentence with a date. Log one of them with the positions.")
    latest, device, spelling = datetime.combine(*first, UTC), stem_of(path), Spelling()
    for moment in _moments(path, intake):
        fields = moment.fields
        if moment.time:
            stated = fields.get("date")
            ts = datetime.combine(stated or latest, moment.time, UTC)
            # With no date of its own, a time is on whichever side of midnight is nearer to the last one.
            latest = ts if stated else ts + timedelta(round((latest - ts) / timedelta(1)))
            fields["ts"] = latest.isoformat()
        if "valid" in fields:
            record = as_bytes("\n".join(moment.texts))
            intake.offer(moment.line, record, fields | {"device_id": device}, spelling)
    return ["NMEA", NAMED_AFTER_FILE]


def _moments(path: Path, intake: Intake | None) -> Iterator[_Moment]:
    moment = _Moment(0, None)
    for line, text in numbered_lines(path):
        found = _SENTENCE(text)
        if not text.strip() or (found and (found["name"][2:] not in _USED or found["name"][0] == "P")):
            continue
        try:
            fields = _fields_in(found[0].strip() if found else text[:300])
        except Refusal as refusal:
            if intake:
                intake.reject(line, as_bytes(text), refusal, stem_of(path))
            continue
        at = fields.pop("time", moment.time)
        if at != moment.time or not moment.texts or len(moment.texts) >= _MAX_SENTENCES:
            yield moment
            moment = _Moment(line, at)
        moment.texts.append(text)
        if fields.get("valid") is False:
            moment.fields["valid"] = False
        moment.fields = {key: value for key, value in fields.items() if value is not None} | moment.fields
    yield moment


def _fields_in(text: str) -> dict[str, Any]:
    try:
        sentence = pynmea2.parse(text)
        kind = getattr(sentence, "sentence_type", None)
        if kind not in _USED:
            raise ValueError(text)
        fields = {} if kind == "VTG" else {"time": _typed(sentence.timestamp, time)}
        if kind in ("RMC", "VTG"):
            names = ("spd_over_grnd", "true_course") if kind == "RMC" else ("spd_over_grnd_kts", "true_track")
            knots, course = (read_number(name, getattr(sentence, name)) for name in names)
            fields |= {"speed_mps": knots and knots * KNOT_MPS, "heading_deg": course}
        if kind == "RMC" or (kind == "ZDA" and sentence.year):
            fields["date"] = _typed(sentence.datestamp, date)
        if kind == "GST" and sentence.std_dev_latitude and sentence.std_dev_longitude:
            fields["accuracy_m"] = hypot(sentence.std_dev_latitude, sentence.std_dev_longitude)
        if kind in ("RMC", "GGA", "GLL", "GNS"):
            fields["valid"] = _is_valid(sentence)
            # pynmea2 gives 0 for a coordinate that lacks its digits or its hemisphere.
            if (
                sentence.lat
                and sentence.lat_dir in ("N", "S")
                and sentence.lon
                and sentence.lon_dir in ("E", "W")
            ):
                fields |= {"lat": sentence.latitude, "lon": sentence.longitude}
    except pynmea2.ChecksumError:
        raise Refusal("unreadable", "its checksum is wrong") from None
    except (ValueError, TypeError, IndexError, OverflowError):
        raise Refusal("unreadable", "it is not a whole NMEA sentence") from None
    return fields


def _typed(value: object, kind: type) -> Any:
    """pynmea2 hands back the text of a field that it cannot convert."""
    if value is not None and not isinstance(value, kind):
        raise ValueError(value)
    return value


def _is_valid(sentence: Any) -> bool:
    """Not pynmea2's `is_valid`, which refuses the GGA qualities past 5 that phones give to good fixes."""
    if sentence.sentence_type == "GGA":
        return bool(sentence.gps_qual not in (0, None))
    if sentence.sentence_type == "GNS":
        return set(sentence.mode_indicator) != {"N"}
    mode = sentence.data[11:12] if sentence.sentence_type == "RMC" else sentence.data[6:7]
    return sentence.status in ("A", "D", "", None) and mode not in (["N"], ["V"])

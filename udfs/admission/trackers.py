"""The records of Traccar and its client, OwnTracks, Overland and Amazon Location, under the product's column names.

Each is known by its shape, so a record that was rejected from a batch can be sent again by itself.
"""

import re
from collections.abc import Callable
from typing import Any

from mypy_extensions import mypyc_attr

from udfs.admission.values import Refusal, read_number

Fields = dict[str, Any]

BATCH_KEYS = ("locations", "Updates")
"""Where Overland and Amazon Location keep their lists of records."""

OWNTRACKS_NOT_FIXES = (
    *("beacon", "card", "clear", "cmd", "configuration", "dump", "encrypted", "lwt", "request", "status"),
    *("steps", "transition", "waypoint", "waypoints"),
)
_OWNTRACKS_SUBTOPICS = (
    "beacon",
    "cmd",
    "dump",
    "event",
    "info",
    "request",
    "status",
    "step",
    "waypoint",
    "waypoints",
)
"""OwnTracks publishes messages other than fixes one level below the phone's topic, as in `owntracks/ann/phone/event`.
"""
_MOVE_MODE = 2
_LEAST_PING_AGE_S = 60
"""If a ping's position is newer than this, it is a fresh fix and not a repeat. iOS sends such pings."""
_WALKING_KMH = 6
_UNREPORTED_M = 50
"""How far a phone goes before it reports again, if it is set up as docs/guides/phones.md says."""
_KNOT_MPS = 1852 / 3600
_ADDED = ("device_id", "person_id", "group", "received_at")
"""What the program that forwards a record may add to it."""


@mypyc_attr(native_class=False)
class TrackerRefusal(Refusal):
    """A refusal of a tracker's message that has no usable fix, but may still name its device or person."""

    def __init__(self, reason: str, detail: str, device_id: object, person_id: object = None) -> None:
        super().__init__(reason, detail)
        self.device_id, self.person_id = device_id, person_id


def tracker_of(record: Fields) -> str | None:
    if "device_id" in record and "ts" in record:
        return None
    if "_type" in record and _is_owntracks(record):
        return "OwnTracks"
    if "uniqueId" in _object(record, "device") or "fixTime" in _object(record, "position"):
        return "Traccar"
    if record.get("type") == "Feature":
        return "Overland"
    if "Position" in record and ("DeviceId" in record or "SampleTime" in record):
        return "Amazon Location"
    if "detail-type" in record and "Position" in _object(record, "detail"):
        return "Amazon Location"
    if "lat" not in record and {"coords", "timestamp"} <= _object(record, "location").keys():
        return "Traccar Client"
    return None


def _is_owntracks(record: Fields) -> bool:
    """Other systems have a `_type` too."""
    kind, topic = record["_type"], record.get("topic")
    on_its_topic = type(topic) is str and topic.startswith("owntracks/")
    return "tst" in record or on_its_topic or kind == "location" or kind in OWNTRACKS_NOT_FIXES


def translated(record: Fields, tracker: str) -> Fields:
    """The record's fields; or `Refusal`."""
    read, device_is = _TRACKERS[tracker]
    fields = read(record) | {name: record[name] for name in _ADDED if record.get(name) is not None}
    names = fields["device_id"], fields.get("person_id")
    if "not_a_fix" in fields:
        raise TrackerRefusal("not_a_fix", fields["not_a_fix"], *names)
    if fields["device_id"] in (None, ""):
        detail = f"{tracker} names the device in {device_is}, which is missing"
        raise TrackerRefusal("no_device", detail, *names)
    return fields


def names_in_topic(topic: str, is_fix: bool) -> tuple[str, str | None]:
    """The device and the person: `owntracks/ann/phone` is the device `ann/phone` of `ann`."""
    levels = topic.split("/")
    if not is_fix and len(levels) > 3 and levels[-1] in _OWNTRACKS_SUBTOPICS:
        levels.pop()
    # In a topic with no user, such as owntracks/phone, the level before the last is the same for everyone.
    return "/".join(levels[-2:]), levels[-2] if len(levels) > 2 else None


# Each function below returns the fields of a fix. For any other message, it returns the sender's ids, and an
# explanation under the key `not_a_fix`.


def _traccar(record: Fields) -> Fields:
    position, device_id = _object(record, "position"), _object(record, "device").get("uniqueId")
    if not position:
        return {"device_id": device_id, "not_a_fix": "this Traccar message has no position"}
    return {
        "device_id": device_id,
        # Not deviceTime. When a tracker sends no position, as in a heartbeat or a tunnel, Traccar's server copies
        # its last one under a new deviceTime. The tracker never said that it is still there.
        "ts": position.get("fixTime"),
        "lat": position.get("latitude"),
        "lon": position.get("longitude"),
        "accuracy_m": position.get("accuracy"),
        "speed_mps": _scaled(position.get("speed"), _KNOT_MPS),
        "heading_deg": position.get("course"),
        "valid": position.get("valid"),
    }


def _traccar_client(record: Fields) -> Fields:
    location = record["location"]
    coords = _object(location, "coords")
    return {
        "device_id": record.get("device_id"),
        "ts": location["timestamp"],
        "lat": coords.get("latitude"),
        "lon": coords.get("longitude"),
        "accuracy_m": coords.get("accuracy"),
        "speed_mps": coords.get("speed"),
        "heading_deg": coords.get("heading"),
    }


def _owntracks(record: Fields) -> Fields:
    kind, topic = record["_type"], record.get("topic")
    device_id, person_id = names_in_topic(topic, kind == "location") if type(topic) is str else (topic, None)
    names = {"device_id": device_id, "person_id": person_id}
    if kind == "encrypted":
        return names | {
            "not_a_fix": "its OwnTracks _type is 'encrypted'; clear the encryption key in the app"
        }
    if kind != "location":
        shown = repr(kind) if type(kind) is str and re.fullmatch(r"\w{1,30}", kind) else "unknown"
        return names | {"not_a_fix": f"its OwnTracks _type is {shown}, and only a location is a fix"}
    fix = {
        "ts": record.get("tst"),
        "lat": record.get("lat"),
        "lon": record.get("lon"),
        "accuracy_m": record.get("acc"),
        "speed_mps": _scaled(record.get("vel"), 1 / 3.6),
        "heading_deg": record.get("cog"),
    }
    return names | fix | _ping(record)


def _ping(record: Fields) -> Fields:
    """What to change in a fix, if it is a ping.

    Every 15 minutes, OwnTracks for Android repeats its last fix with `t` of "p" and a new `created_at`. It would
    have reported any move beyond its set distance, so that says that the phone is still about there. In Move mode
    it reports all the time, so there an old fix says only that the phone cannot find itself, and keeps its date.
    """
    if record.get("t") != "p" or record.get("m") == _MOVE_MODE:
        return {}
    fixed_at, sent_at, speed_kmh, accuracy_m = (
        number if type(number := record.get(key, 0)) in (int, float) and abs(number) < 2**53 else 0
        for key in ("tst", "created_at", "vel", "acc")
    )
    if not fixed_at or sent_at < fixed_at + _LEAST_PING_AGE_S:
        return {}
    ping = {"ts": sent_at, "speed_mps": None, "heading_deg": None}
    # A phone that was moving at its last fix stopped somewhere beyond it, so widen the accuracy.
    return ping | {"accuracy_m": max(accuracy_m, _UNREPORTED_M)} if speed_kmh > _WALKING_KMH else ping


def _overland(record: Fields) -> Fields:
    properties = _object(record, "properties")
    given_id = properties.get("device_id")
    device_id = properties.get("unique_id") if given_id in (None, "") else given_id
    if properties.get("action") or properties.get("type") == "trip":
        # These carry an earlier position under the present time.
        return {"device_id": device_id, "not_a_fix": "it is Overland's note of a trip or of an action"}
    return _place(_object(record, "geometry").get("coordinates")) | {
        "device_id": device_id,
        "ts": properties.get("timestamp"),
        "accuracy_m": properties.get("horizontal_accuracy"),
        "speed_mps": properties.get("speed"),
        "heading_deg": properties.get("course"),
    }


def _amazon(record: Fields) -> Fields:
    record = record if "Position" in record else record["detail"]
    return _place(record.get("Position")) | {
        "device_id": record.get("DeviceId"),
        "ts": record.get("SampleTime"),
        "accuracy_m": _object(record, "Accuracy").get("Horizontal"),
    }


def _object(record: Fields, key: str) -> Fields:
    value = record.get(key)
    return value if type(value) is dict else {}


def _place(position: object) -> Fields:
    lon, lat = position[:2] if type(position) is list and len(position) >= 2 else (None, None)
    return {"lat": lat, "lon": lon}


def _scaled(speed: object, unit_mps: float) -> object:
    try:
        number = read_number("speed", speed, ",")
    except Refusal:
        # Leave it for `admit` to refuse, so that the rejection names the device.
        return speed
    return None if number is None else number * unit_mps


_TRACKERS: dict[str, tuple[Callable[[Fields], Fields], str]] = {
    "Traccar": (_traccar, "device.uniqueId"),
    "Traccar Client": (_traccar_client, "device_id"),
    "OwnTracks": (_owntracks, "topic"),
    "Overland": (_overland, "properties.device_id"),
    "Amazon Location": (_amazon, "DeviceId"),
}

"""The records of Traccar and its client, OwnTracks, Overland and Amazon Location, under the product's column names.

Each is known by its shape, so a record that was rejected from a batch can be sent again by itself.
"""

from collections.abc import Callable
from typing import Any

from udfs.admission.values import Refusal, read_number

Record = dict[str, Any]

BATCH_KEYS = ("locations", "Updates")
"""Where Overland and Amazon Location keep their lists of records."""

_KNOT_MPS = 1852 / 3600
_UNDATED = ("location", "card", "cmd", "configuration", "encrypted", "lwt", "request", "status", "waypoints")
"""The types that show a record to be OwnTracks' even with no `tst`. Other systems have a `_type` too."""
_ADDED = ("device_id", "person_id", "group", "received_at")
"""What the program that forwards a record may add to it."""


def tracker_of(record: Record) -> str | None:
    if "device_id" in record and "ts" in record:
        return None
    if "_type" in record and ("tst" in record or record["_type"] in _UNDATED):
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


def translated(record: Record, tracker: str) -> Record:
    """The record's fields; or `Refusal`."""
    read, device_is = _TRACKERS[tracker]
    fields = read(record) | {name: record[name] for name in _ADDED if record.get(name) is not None}
    if fields["device_id"] in (None, ""):
        raise Refusal("no_device", f"{tracker} names the device in {device_is}, which is missing")
    return fields


def _traccar(record: Record) -> Record:
    position = _object(record, "position")
    if not position:
        raise Refusal("not_a_fix", "this Traccar message has no position")
    return {
        "device_id": _object(record, "device").get("uniqueId"),
        # Not deviceTime: a heartbeat repeats the last position with a new one of those.
        "ts": position.get("fixTime"),
        "lat": position.get("latitude"),
        "lon": position.get("longitude"),
        "accuracy_m": position.get("accuracy"),
        "speed_mps": _scaled(position.get("speed"), _KNOT_MPS),
        "heading_deg": position.get("course"),
        "valid": position.get("valid"),
    }


def _traccar_client(record: Record) -> Record:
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


def _owntracks(record: Record) -> Record:
    kind, topic = record["_type"], record.get("topic")
    if kind != "location":
        raise Refusal("not_a_fix", f"its OwnTracks _type is {kind!r:.60}, and only a location is a fix")
    levels = topic.split("/") if type(topic) is str else []
    return {
        "device_id": "/".join(levels[-2:]) if levels else topic,
        # In a topic with no user, such as owntracks/phone, that level is the same for everyone.
        "person_id": levels[-2] if len(levels) > 2 else None,
        "ts": record.get("tst"),
        "lat": record.get("lat"),
        "lon": record.get("lon"),
        "accuracy_m": record.get("acc"),
        "speed_mps": _scaled(record.get("vel"), 1 / 3.6),
        "heading_deg": record.get("cog"),
    }


def _overland(record: Record) -> Record:
    properties = _object(record, "properties")
    if properties.get("action") or properties.get("type") == "trip":
        # These carry an earlier position under the present time.
        raise Refusal("not_a_fix", "it is Overland's note of a trip or of an action")
    return _place(_object(record, "geometry").get("coordinates")) | {
        "device_id": properties.get("unique_id")
        if properties.get("device_id") in (None, "")
        else properties["device_id"],
        "ts": properties.get("timestamp"),
        "accuracy_m": properties.get("horizontal_accuracy"),
        "speed_mps": properties.get("speed"),
        "heading_deg": properties.get("course"),
    }


def _amazon(record: Record) -> Record:
    record = record if "Position" in record else record["detail"]
    return _place(record.get("Position")) | {
        "device_id": record.get("DeviceId"),
        "ts": record.get("SampleTime"),
        "accuracy_m": _object(record, "Accuracy").get("Horizontal"),
    }


def _object(record: Record, key: str) -> Record:
    value = record.get(key)
    return value if type(value) is dict else {}


def _place(position: object) -> Record:
    lon, lat = position[:2] if type(position) is list and len(position) >= 2 else (None, None)
    return {"lat": lat, "lon": lon}


def _scaled(speed: object, unit_mps: float) -> object:
    try:
        number = read_number("speed", speed, ",")
    except Refusal:
        return speed  # for admission to refuse, under the device's name
    return None if number is None else number * unit_mps


_TRACKERS: dict[str, tuple[Callable[[Record], Record], str]] = {
    "Traccar": (_traccar, "device.uniqueId"),
    "Traccar Client": (_traccar_client, "device_id"),
    "OwnTracks": (_owntracks, "topic"),
    "Overland": (_overland, "properties.device_id"),
    "Amazon Location": (_amazon, "DeviceId"),
}

"""What each app sends, written from its source. The values are made up.

Each function names the files that it follows. Every position is 48.1372 N 11.5756 E, to 6 m, at 10 m/s.
"""

from state_schemas.times import to_iso

LAT, LON = 48.1372, 11.5756
SECRETS = ("hunter2", "Clinic", "47.4242", "10.9876")
"""Each message that is no fix holds some of these, and no fix holds any."""
_PLACE = {"_type": "waypoint", "desc": "Clinic", "lat": 47.4242, "lon": 10.9876, "rad": 50, "tst": 1700000000}


def ios_location(ts, topic="owntracks/ann/phone"):
    """OwnTracks for iOS: `waypointAsJSON` in OwnTracking.m. Connection.m adds `topic` in HTTP mode only."""
    fix = {"_type": "location", "lat": LAT, "lon": LON, "tst": ts // 1000, "acc": 6, "vel": 36, "cog": 90}
    extras = {"alt": 520, "vac": 3, "p": 95.3, "conn": "w", "m": 1, "tid": "ne", "batt": 80, "bs": 1}
    return fix | extras | {"motionactivities": ["automotive"], "topic": topic}


def android_location(ts, topic="owntracks/ann/phone"):
    """OwnTracks for Android: MessageLocation.kt. It always has `created_at` and `_id`."""
    fix = {"_type": "location", "lat": LAT, "lon": LON, "tst": ts // 1000, "acc": 6, "vel": 36, "cog": 90}
    extras = {"created_at": ts // 1000 + 1, "_id": "5f3a9c1e", "source": "fused", "m": 1, "conn": "m"}
    return fix | extras | {"batt": 80, "bs": 1, "inregions": [], "tid": "ne", "topic": topic}


def android_ping(fixed_at, sent_at, **changes):
    """SendLocationPingWorker.kt publishes the last fix again."""
    return android_location(fixed_at) | {"t": "p", "created_at": sent_at // 1000} | changes


def owntracks_others(ts, topic="owntracks/ann/phone"):
    """OwnTracksAppDelegate.m, Settings.m and Tours.m on iOS, and model/messages/ on Android."""
    tst = ts // 1000
    configuration = {
        "_type": "configuration",
        "username": "ann",
        "password": "hunter2",
        "waypoints": [_PLACE],
    }
    by_subtopic = [
        (
            "/event",
            _PLACE | {"_type": "transition", "event": "enter", "t": "c", "wtst": 1700000000, "tst": tst},
        ),
        ("/waypoint", _PLACE),
        ("/waypoints", {"_type": "waypoints", "waypoints": [_PLACE]}),
        ("/dump", {"_type": "dump", "configuration": configuration}),
        ("/dump", configuration),
        ("/info", {"_type": "card", "name": "Clinic", "face": "aGVsbG8="}),
        ("/status", {"_type": "status", "iOS": {"deviceModel": "Clinic"}}),
        ("/beacon", {"_type": "beacon", "desc": "Clinic", "uuid": "0", "prox": 1, "tst": tst}),
        ("/step", {"_type": "steps", "steps": 47.4242, "from": tst - 60, "to": tst, "tst": tst}),
        ("/request", {"_type": "request", "request": "tour", "tour": {"label": "Clinic"}}),
        ("/cmd", {"_type": "cmd", "action": "setConfiguration", "configuration": configuration}),
        ("", {"_type": "lwt", "tst": tst}),
        ("", {"_type": "encrypted", "data": "hunter2"}),
        ("", {"_type": "yet_to_be_invented", "desc": "Clinic"}),
    ]
    return [message | {"topic": topic + subtopic} for subtopic, message in by_subtopic]


def _feature(lat, lon, ts, device_id, **properties):
    usual = {
        "timestamp": to_iso(ts)[:19] + "Z",
        "wifi": "",
        "battery_state": "unplugged",
        "battery_level": 0.8,
    }
    geometry = {"type": "Point", "coordinates": [lon, lat]}
    named = {"device_id": device_id} if device_id else {}
    return {"type": "Feature", "geometry": geometry, "properties": usual | named | properties}


def overland_location(ts, device_id="phone"):
    """`currentDictionaryFromLocation` in GLManager.m. It has no `device_id` until the user gives one."""
    accuracies = {
        "horizontal_accuracy": 6,
        "vertical_accuracy": 3,
        "speed_accuracy": 0.5,
        "course_accuracy": 9,
    }
    return _feature(
        LAT, LON, ts, device_id, speed=10, course=90, altitude=520, motion=["driving"], **accuracies
    )


def overland_others(ts, device_id="phone"):
    """`didVisit`, `logAction` and the end of a trip, in GLManager.m."""
    place = (47.4242, 10.9876, ts, device_id)
    return [
        _feature(
            *place, action="visit", arrival_date=to_iso(ts), departure_date=None, horizontal_accuracy=30
        ),
        _feature(*place, action="paused_location_updates"),
        _feature(*place, type="trip", mode="walk", start_location=_feature(*place), distance=900),
    ]


def overland_batch(ts, device_id="phone"):
    """`sendQueueNow`. Beside the queue it sends the newest fix, which the queue will bring later, and the trip."""
    return {
        "locations": [*overland_others(ts, device_id), overland_location(ts, device_id)],
        "current": overland_location(ts + 1000, device_id),
        "trip": {"mode": "walk", "start_location": _feature(47.4242, 10.9876, ts, device_id)},
    }


def traccar_client_parameters(ts, device_id="phone"):
    """Traccar Client: a query up to release 8 (ProtocolFormatter.kt), and a form from 10 (HttpUploader.kt)."""
    fix = {"id": device_id, "timestamp": ts // 1000, "lat": LAT, "lon": LON, "accuracy": 6.0}
    return fix | {"speed": 19.44, "bearing": 90.0, "altitude": 520.0, "batt": 80, "charge": "true"}


def traccar_client_json(ts, device_id="phone"):
    """Traccar Client 9: `_locationTemplate` in preferences.dart."""
    coords = {"latitude": LAT, "longitude": LON, "accuracy": 6, "speed": 10, "heading": 90, "altitude": 520}
    location = {"timestamp": to_iso(ts), "coords": coords, "is_moving": True, "odometer": 12, "event": ""}
    location |= {"battery": {"level": 0.8, "is_charging": False}, "activity": {"type": "in_vehicle"}}
    location |= {"extras": {}, "_": f"&id={device_id}&lat={LAT}&lon={LON}&timestamp={to_iso(ts)}&"}
    return {"location": location, "device_id": device_id}


def osmand_address(template, ts):
    """OsmAnd fills in the address that it was given: `getLiveUrl` in LiveSender.java."""
    return template.format(LAT, LON, ts, 6.0, 520.0, 10.0, 90.0)


def traccar_forwarded(ts, device_id="van-7", **changes):
    """Traccar's server: PositionData.java. A heartbeat has a later `deviceTime` (OutdatedHandler.java)."""
    times = dict.fromkeys(("serverTime", "deviceTime", "fixTime"), to_iso(ts).replace("Z", "+00:00"))
    position = {"id": 0, "attributes": {"ignition": True}, "deviceId": 7, "protocol": "teltonika", **times}
    position |= {"valid": True, "latitude": LAT, "longitude": LON, "altitude": 520.0, "speed": 19.44}
    position |= {"course": 90.0, "address": None, "accuracy": 6.0, "network": None, "geofenceIds": None}
    device = {
        "id": 7,
        "attributes": {},
        "groupId": 0,
        "name": "Van",
        "uniqueId": device_id,
        "status": "online",
    }
    return {"position": position | changes, "device": device}


def traccar_event(ts, device_id="van-7"):
    """EventData.java, for an event that has no position."""
    event = {"id": 3, "attributes": {}, "deviceId": 7, "type": "deviceOffline", "eventTime": to_iso(ts)}
    return {"event": event, "device": traccar_forwarded(ts, device_id)["device"] | {"contact": "Clinic"}}

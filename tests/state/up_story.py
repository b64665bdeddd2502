"""What happens in the kept folder of `up`: before it is stopped, and after it is started again.

The second part runs at any later date, so it notes only what does not depend on the length of the pause.
"""

import json
import time

from state_schemas.times import to_iso
from tests.cluster.deployment import now_ms
from tests.gateway.served import soon
from tests.story import HOME, circle

GATE_M, YARD_M, ROAD_M = 0, 80, 160
LANE_M, HOUSE_M, PARK_M = 5000, 5080, 5160

ENDED_VISIT = "/v1/visits?device=van-7&fence=gate"
_TOKENS = {
    "van": {"scope": "device", "subject": "van-7"},
    "watch": {"scope": "device", "subject": "bobs-watch", "person_id": "bob"},
    "ann": {"scope": "person", "subject": "ann"},
    "bob": {"scope": "person", "subject": "bob"},
    "reader": {"scope": "read"},
}
_QUESTIONS = {
    "admin": ["/v1/tokens", "/v1/fences/home?owner=ann"],
    "reader": ["/v1/fences", "/v1/links", "/v1/devices", "/v1/fences/yard/inside", "/v1/fences/gate/inside"],
    "ann": ["/v1/fences/home", "/v1/fences/home/inside", "/v1/links"],
}
_EVENTS_BEFORE, _EVENTS_AFTER = 4, 2
_TIMELESS = {
    *("type", "device_id", "device_name", "device_metadata", "person_id", "to"),
    *("fence_id", "fence_version", "owner", "metadata", "visit_id", "seq", "cause", "provisional"),
}


def begin(up):
    """The van passes the gate and stays in the yard. Ann comes home, and Bob is near her. Returns the tokens."""
    fences = {
        "gate": circle(30, GATE_M, name="gate", provisional=False),
        "yard": circle(30, YARD_M, name="yard", provisional=False, customer="Acme"),
        "home?owner=ann": circle(30, HOUSE_M, name="home", provisional=False, notify="bob"),
    }
    van = {"name": "Van 7", "group": ["vans"], "person_id": "dan", "metadata": {"plate": "B-SF 7"}}
    up.http.put("/v1/links/ann/bob", json={"near_m": 300}).raise_for_status()
    up.http.put("/v1/devices/van-7", json=van).raise_for_status()
    for path, fence in fences.items():
        up.http.put(f"/v1/fences/{path}", json=fence).raise_for_status()
    tokens = {
        name: up.http.post("/v1/tokens", json=wanted).raise_for_status().json()["token"]
        for name, wanted in _TOKENS.items()
    }
    _stay(up, tokens, van=GATE_M, ann=LANE_M, watch=LANE_M)
    _stay(up, tokens, van=YARD_M, ann=HOUSE_M, watch=LANE_M)
    soon(lambda: len(up.http.get("/v1/recent/events").json()["records"]) == _EVENTS_BEFORE, 60)
    return tokens


def carry_on(up, tokens):
    """Asks what the gateway knows, and then the van and Ann leave. Returns all that was seen."""
    seen = {
        f"{name} gets {path}": [up.client(tokens.get(name, up.token)).get(path).raise_for_status().json()]
        for name, paths in _QUESTIONS.items()
        for path in paths
    }
    ended = up.http.get(ENDED_VISIT).raise_for_status().json()["visits"]
    # Its status changes after a day, once no backlog can revise it.
    seen[ENDED_VISIT] = [{name: visit[name] for name in visit if name != "status"} for visit in ended]
    with up.subscribe(tokens["bob"], stream="alerts", fence="home") as socket:
        _stay(up, tokens, van=ROAD_M, ann=PARK_M, watch=LANE_M)
        _snapshot, alert = (json.loads(socket.recv(60))["data"] for _ in range(2))
    tail = up.shell(
        f"steadfence tail --from-start --json --stream events --count {_EVENTS_BEFORE + _EVENTS_AFTER}"
    )
    assert tail.returncode == 0, tail.stderr
    events = [json.loads(line) for line in tail.stdout.splitlines()]
    return seen | {
        "earlier events": events[:_EVENTS_BEFORE],
        "later events": [_timeless(event) for event in events[_EVENTS_BEFORE:]],
        "bob's alerts": [_timeless(alert)],
    }


def _stay(up, tokens, **east_m):
    """Each sender reports one place for eight seconds, with its own token."""
    devices = {"van": "van-7", "ann": "anns-phone", "watch": "bobs-watch"}
    clients = {name: up.client(tokens[name]) for name in east_m}
    for _ in range(8):
        for name, x in east_m.items():
            lon, lat = HOME.lonlat(x, 0)
            fix = {"device_id": devices[name], "ts": to_iso(now_ms()), "lat": lat, "lon": lon}
            clients[name].post("/v1/fixes", json=fix | {"accuracy_m": 5}).raise_for_status()
        time.sleep(1)


def _timeless(record):
    return {name: value for name, value in record.items() if name in _TIMELESS}

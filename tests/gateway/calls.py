"""What the tests send to a gateway, and how they look at what it wrote."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from confluent_kafka import Consumer, TopicPartition

from job.kafka.clients import client_config
from job.kafka.reading import latest_offsets, records_of
from state_schemas.fixes import Delivery
from tests.cluster.deployment import now_ms
from udfs.admission.messages import decode_message


def log_of(served):
    return (served.folder / "gateway.log").read_text()


def fix(device_id, **fields):
    return {"device_id": device_id, "ts": now_ms(), "lat": 48.0, "lon": 11.0} | fields


def location(**fields):
    return {"_type": "location", "lat": 48.0, "lon": 11.0, "tst": now_ms() // 1000} | fields


def circle(radius_m=100, lon=11.0, **properties):
    geometry = {"type": "Point", "coordinates": [lon, 48.0]}
    return {"type": "Feature", "geometry": geometry, "properties": {"radius_m": radius_m} | properties}


def log_text(served):
    """All that the fixes topic holds."""
    records = (one for number in (0, 1) for one in records_of(served.kafka, "fixes", number, 0))
    return b"\n".join(one.value() for one in records).decode(errors="replace")


def logged(served):
    """Each key of the fixes topic, with what the job makes of the record."""
    records = (one for number in (0, 1) for one in records_of(served.kafka, "fixes", number, 0))
    return [
        ((one.key() or b"").decode(), made) for one in records for made in decode_message(one.value(), 0, "")
    ]


def heard(served, *device_ids):
    deliveries = [made for _, made in logged(served) if isinstance(made, Delivery)]
    return [fix for name in device_ids for one in deliveries if one.device_id == name for fix in one.fixes]


def rejected(served, device_id):
    return [
        made for _, made in logged(served) if made.device_id == device_id and not isinstance(made, Delivery)
    ]


def token_for(served, scope, subject=None, **fields):
    return served.http.post("/v1/tokens", json={"scope": scope, "subject": subject} | fields).json()["token"]


def together(*calls):
    """Each edit takes two seconds to come into force."""
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call(), calls))


def commit(kafka):
    """Says, as a job's checkpoint does, that every fix so far has been judged."""
    ends = [TopicPartition(kafka.topic("fixes"), *end) for end in latest_offsets(kafka, "fixes").items()]
    with closing(Consumer(client_config(kafka, {"group.id": kafka.prefix}))) as job:
        job.commit(offsets=ends, asynchronous=False)

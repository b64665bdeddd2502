"""From a fix's append to its event being readable, on a cluster at half load. See benchmarks/README.md.

python benchmarks/latency.py [--fences N] [--devices N] [--checkpoint-s N]
"""

import argparse
import json
import threading
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition
from fleet import Fleet
from rig import Rig, now_ms
from stack import a_broker, a_cluster, a_job

from job.kafka.clients import client_config
from job.kafka.config_log import ConfigLog
from job.kafka.topics import ensure_topics
from job.live_settings import KafkaSettings
from state_schemas.config import LEAD_MS
from state_schemas.settings import Settings
from state_schemas.times import from_iso
from udfs.config.messages import fence_message, settings_message

READ = (("events", "read_uncommitted"), ("events", "read_committed"), ("synthetic", "read_uncommitted"))
NO_HOLD = settings_message(Settings(reorder_s=0))
WARM_UP_S, QUIET_S, EDITS, EDIT_EVERY_S = 80, 120, 4, 3


def read(kafka, stream, isolation, seen, done):
    own = {"group.id": "bench", "isolation.level": isolation, "enable.auto.commit": False}
    with closing(Consumer(client_config(kafka, own))) as consumer:
        consumer.assign([TopicPartition(kafka.topic(stream), 0, 0)])
        while not done.is_set():
            if record := consumer.poll(0.2):
                seen.append((time.time() * 1000, record.value()))


def send(kafka, fleet, start_ms):
    """Each fix as its time comes."""
    producer = Producer(client_config(kafka, {"linger.ms": 4}))
    for ts, value in fleet.messages(start_ms):
        if (early_ms := ts - now_ms()) > 0:
            time.sleep(max(early_ms, 4) / 1000)
        producer.produce(kafka.topic("fixes"), value)
        producer.poll(0)
    producer.flush()


def spread(name, values):
    p50, p95, p99, most = np.percentile(values, [50, 95, 99, 100])
    print(
        f"{name:<28}{len(values):>7,}   p50 {p50:7,.0f}   p95 {p95:7,.0f}   p99 {p99:7,.0f}   max {most:7,.0f} ms"
    )


def main(fleet, devices, checkpoint_s):
    with a_broker() as broker, a_cluster() as cluster:
        if not devices:
            rig = Rig(broker, fleet)
            with a_job(cluster, rig.kafka):
                devices = round(rig.feed_product(60, NO_HOLD) / 2)
        print(f"{devices:,} fixes/s, {fleet.fences:,} fences", flush=True)
        fleet = replace(fleet, devices=devices, seconds=WARM_UP_S + QUIET_S + (EDITS + 1) * EDIT_EVERY_S)
        kafka = KafkaSettings(brokers=broker.address, prefix="latency", partitions=1)
        ensure_topics(kafka)
        log, done = ConfigLog(kafka), threading.Event()
        log.append([NO_HOLD, *(fence_message(feature["id"], [feature]) for feature in fleet.features())])
        readers = {reader: [] for reader in READ}
        with a_job(cluster, kafka, checkpoint_s=checkpoint_s, origin=None):
            for (stream, isolation), seen in readers.items():
                threading.Thread(target=read, args=[kafka, stream, isolation, seen, done]).start()
            time.sleep(5 + fleet.fences / 2000)
            start_ms = now_ms()
            (sender := threading.Thread(target=send, args=[kafka, fleet, start_ms])).start()
            time.sleep(WARM_UP_S + QUIET_S)
            quiet, edits = range(start_ms + WARM_UP_S * 1000, now_ms()), []
            for number in range(EDITS):
                edits.append(log.append([fence_message(f"fence-{number}", [fleet.feature(number, 90)])]))
                time.sleep(EDIT_EVERY_S)
            sender.join()
            time.sleep(checkpoint_s + 2)
            done.set()
    events, committed, estimates = (
        [(at, from_iso((record := json.loads(value))["issued_at"]), record) for at, value in seen]
        for seen in readers.values()
    )
    voted = [one for one in events if one[1] in quiet and one[2]["evidence"]["settled_by"] == "votes"]
    voted = [one for one in voted if not one[2]["provisional"]]
    spread("append to readable", [at - due for at, due, _ in voted])
    spread("confirmation delay", [from_iso(e["decided_at"]) - from_iso(e["ts"]) for _, _, e in voted])
    committed_at = {event["id"]: at for at, _, event in committed}
    spread("wait for the commit", [committed_at[event["id"]] - at for at, _, event in voted])
    # Estimates fall due all the time, so they show any stall.
    timed = [(at, due) for at, due, estimate in estimates if estimate["tier"] == "dead_reckoning"]
    spread("estimates", [at - due for at, due in timed if due in quiet])
    for name, lead_ms in (("as an edit is logged", LEAD_MS), ("as it takes effect", 0)):
        near = [at - due for at, due in timed if any(-50 <= due - edit + lead_ms < 300 for edit in edits)]
        spread(f"  {name}", near)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fences", type=int, default=Fleet.fences)
    parser.add_argument("--devices", type=int, help="By default, half of what the job is found to sustain.")
    parser.add_argument("--checkpoint-s", type=float, default=10)
    options = parser.parse_args()
    main(Fleet(fences=options.fences), options.devices, options.checkpoint_s)

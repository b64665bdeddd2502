"""From a fix's append to its event being readable, at half of the load that a cluster holds. See benchmarks/README.md.

python benchmarks/latency.py [--fences N] [--devices N] [--every-s N] [--checkpoint-s N] [--seconds N]
"""

import argparse
import json
import time
from contextlib import ExitStack, contextmanager
from itertools import count
from math import inf
from uuid import uuid4

import jobs
import numpy as np
from cloudpickle import register_pickle_by_value
from fleet import Fleet
from real_time import reading, sending
from rig import add_baseline, now_ms
from stack import a_broker, a_cluster, a_job, a_plain_job, resident_mb

from job.kafka.clients import Record, write
from job.kafka.config_log import ConfigLog
from job.kafka.topics import ensure_topics
from job.live_settings import KafkaSettings
from state_schemas.settings import Settings
from state_schemas.times import from_iso
from udfs.config.messages import fence_message, settings_message

NO_HOLD = settings_message(Settings(reorder_s=0))
FEWEST, MOST, GROWTH = 4000, 60_000, 1.15
JOINING_S, LOOK_S, HELD_MS = 8, 5, 500
WARM_UP_S, EDIT_EVERY_S = 60, 3


def new_topics(broker):
    ensure_topics(kafka := KafkaSettings(brokers=broker.address, prefix=uuid4().hex[:8], partitions=1))
    return kafka


@contextmanager
def our_job(broker, cluster, fleet, checkpoint_s):
    """It has its fences, and holds no fix back."""
    kafka = new_topics(broker)
    with a_job(cluster, kafka, checkpoint_s=checkpoint_s, origin=None):
        log = ConfigLog(kafka)
        log.append([NO_HOLD, *(fence_message(feature["id"], [feature]) for feature in fleet.features())])
        with reading(kafka, "rejected") as rejected:
            write(kafka, [Record(kafka.topic("config"), 0, b"last", b"a bad record")])
            while not rejected:
                time.sleep(0.2)
        yield kafka, log


def lag_ms(seen):
    """The median of the next few seconds. It is endless if the job says nothing."""
    first = len(seen)
    time.sleep(LOOK_S)
    lags = [at - from_iso(json.loads(value)["issued_at"]) for at, value in seen[first:]]
    return np.median(lags) if lags else inf


def rate_held(broker, fleet, checkpoint_s):
    """Devices join in steps, in real time, until the job falls behind and gains no ground."""
    with (
        a_cluster() as cluster,
        our_job(broker, cluster, fleet, checkpoint_s) as (kafka, _),
        reading(kafka, "events") as seen,
        sending(kafka, fleet.fences, MOST) as crowd,
    ):
        held = 0
        while held < MOST:
            crowd.value, before = min(round(held * GROWTH), MOST) or FEWEST, inf
            time.sleep(JOINING_S)
            while HELD_MS < (lag := lag_ms(seen)) < before:
                before = lag
            print(f"{crowd.value:>7,} fixes/s: {lag:,.0f} ms behind", flush=True)
            if lag > HELD_MS:
                break
            held = crowd.value
    if not held:
        raise SystemExit(f"The job does not hold {FEWEST:,} fixes a second. Give --devices.")
    return held


def spread(name, values):
    p50, p95, p99, most = np.percentile(values, [50, 95, 99, 100], method="higher")
    print(
        f"{name:<22}{len(values):>7,}   p50 {p50:7,.0f}   p95 {p95:7,.0f}   p99 {p99:7,.0f}   max {most:7,.0f} ms"
    )


def measure(broker, fleet, devices, checkpoint_s, seconds):
    """The do-nothing job has the other TaskManager, and a topic of its own with a hundred records a second."""
    with a_cluster() as cluster, ExitStack() as stack:
        enter, plain = stack.enter_context, new_topics(broker)
        kafka, log = enter(our_job(broker, cluster, fleet, checkpoint_s))
        enter(a_plain_job(cluster, checkpoint_s, lambda env: add_baseline(env, plain, jobs.do_nothing)))
        events, marks = enter(reading(kafka, "events")), enter(reading(plain, "events"))
        committed = enter(reading(kafka, "events", "read_committed"))
        enter(sending(kafka, fleet.fences, devices, witnessed=plain, every_s=fleet.every_s)).value = devices
        time.sleep(WARM_UP_S)
        measured = range(now_ms(), now_ms() + seconds * 1000)
        for number in count():
            if now_ms() not in measured:
                break
            log.append([fence_message(f"fence-{number}", [fleet.feature(number, 90)])])
            time.sleep(EDIT_EVERY_S)
        time.sleep(checkpoint_s + 2)
        print(f"The larger TaskManager holds {max(map(resident_mb, cluster.task_managers)):,.0f} MB")
    issued = ((at, json.loads(value)) for at, value in events)
    settled = [
        (at, event)
        for at, event in issued
        if from_iso(event["issued_at"]) in measured and not event["provisional"]
    ]
    if not settled:
        raise SystemExit("The job did not keep up.")
    spread("append to readable", [at - from_iso(event["issued_at"]) for at, event in settled])
    stamped = ((at, json.loads(value)[1]) for at, value in marks)
    spread("  the do-nothing job", [at - stamp for at, stamp in stamped if stamp in measured])
    spread("confirmation delay", [from_iso(e["decided_at"]) - from_iso(e["ts"]) for _, e in settled])
    committed_at = {json.loads(value)["id"]: at for at, value in committed}
    spread("wait for the commit", [committed_at.get(event["id"], inf) - at for at, event in settled])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fences", type=int, default=Fleet.fences)
    parser.add_argument("--devices", type=int, help="By default, half as many as the job is found to hold.")
    parser.add_argument("--every-s", type=int, default=1, help="Between the fixes of each of --devices.")
    parser.add_argument("--checkpoint-s", type=float, default=10)
    parser.add_argument("--seconds", type=int, default=100, help="Of the measurement.")
    options = parser.parse_args()
    fleet = Fleet(fences=options.fences, every_s=options.every_s)
    register_pickle_by_value(jobs)
    with a_broker() as broker:
        devices = options.devices or rate_held(broker, fleet, options.checkpoint_s) // 2
        print(f"At {devices // fleet.every_s:,} fixes/s among {fleet.fences:,} fences", flush=True)
        measure(broker, fleet, devices, options.checkpoint_s, options.seconds)


if __name__ == "__main__":
    main()

"""Sends a fleet's fixes as their times come, and notes when each record of a stream can be read."""

import multiprocessing
import threading
import time
from contextlib import contextmanager

from confluent_kafka import Producer
from fleet import Fleet, message
from rig import consuming

from job.kafka.clients import client_config

SEND_EVERY_MS, WITNESS_EVERY_MS = 2, 10


def _send(kafka, fences, devices, crowd, witnessed, every_s):
    class Growing(Fleet):
        def crowd(self):
            return crowd.value

    producer, topic = Producer(client_config(kafka, {"linger.ms": 4})), kafka.topic("fixes")
    sent_until = witness_at = 0
    for ts, value in Growing(devices, fences, seconds=86_400, every_s=every_s).messages(
        round(time.time() * 1000)
    ):
        if ts >= sent_until:
            time.sleep(max(ts / 1000 - time.time(), 0))
            producer.poll(0)
            sent_until = ts + SEND_EVERY_MS
        if witnessed and ts >= witness_at:
            producer.produce(witnessed.topic("fixes"), message("witness", "", 0, 0))
            witness_at = ts + WITNESS_EVERY_MS
        producer.produce(topic, value)


@contextmanager
def sending(kafka, fences, devices, witnessed=None, every_s=1):
    """Gives a value to set: how many of the devices report. It has a process of its own, so as to delay no reader."""
    context = multiprocessing.get_context("spawn")
    crowd = context.Value("i", 1)
    sender = context.Process(target=_send, args=[kafka, fences, devices, crowd, witnessed, every_s])
    sender.start()
    try:
        yield crowd
        if not sender.is_alive():
            raise RuntimeError("The sender failed.")
    finally:
        sender.kill()
        sender.join()


@contextmanager
def reading(kafka, stream, isolation="read_uncommitted"):
    """Gives a list that fills with the wall clock's milliseconds and a record."""
    seen, done = [], threading.Event()

    def read():
        with consuming(kafka, stream, {"isolation.level": isolation}) as consumer:
            while not done.is_set():
                if record := consumer.poll(0.2):
                    seen.append((time.time() * 1000, record.value()))

    (reader := threading.Thread(target=read)).start()
    try:
        yield seen
    finally:
        done.set()
        reader.join()

"""Alerts a second from a real broker to a loopback receiver: python -m benchmarks.webhooks"""

import asyncio
import resource
import tempfile
import time

from aiohttp import web
from confluent_kafka import Producer

from job.kafka.clients import client_config
from job.kafka.topics import ensure_topics
from job.live_settings import KafkaSettings, Webhook
from steadfence.webhooks.background import Stop, delivering
from steadfence.webhooks.senders import Sender
from tests.cluster.broker import Broker, free_ports
from tests.webhooks.receiver import SECRET, alert

PEOPLE = 5000


async def rate(kafka: KafkaSettings, count: int, delay_s: float, old: int) -> float:
    """The clock runs from the first request to the last. `old` stale alerts lie between them."""
    ensure_topics(kafka, ["alerts"])
    producer = Producer(client_config(kafka, {"queue.buffering.max.messages": 0}))
    for number in range(count + old):
        age_s = 86_400 * (count // 2 <= number < count // 2 + old)
        producer.produce(kafka.topic("alerts"), alert(f"n{number}", age_s=age_s), f"p{number % PEOPLE}")
    producer.flush()
    times = []

    async def take(request: web.BaseRequest) -> web.Response:
        await request.read()
        await asyncio.sleep(delay_s)
        times.append(time.monotonic())
        return web.Response(status=204)

    runner, [port] = web.ServerRunner(web.Server(take)), free_ports(1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    with delivering(
        kafka,
        {Sender("webhooks.alerts"): Webhook(f"http://127.0.0.1:{port}", SECRET)},
        Stop(),
        lambda _: None,
    ):
        while len(times) < count:
            await asyncio.sleep(0.1)
    await runner.cleanup()
    return (count + old) / (times[-1] - times[0])


def main() -> None:
    cases = {"at-once": (30_000, 0, 0), "after-50-ms": (5000, 0.05, 0), "stale": (100, 0, 200_000)}
    with tempfile.TemporaryDirectory() as folder:
        broker = Broker(folder).start()
        try:
            for name, case in cases.items():
                kafka = KafkaSettings(brokers=broker.address, prefix=name)
                print(f"{name}: {asyncio.run(rate(kafka, *case)):,.0f} alerts a second")
        finally:
            broker.stop()
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MiB")


if __name__ == "__main__":
    main()

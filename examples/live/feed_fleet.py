"""Send fixes to the live job in real time, from a fleet among the fences of `steadfence simulate`."""

import time
from typing import Annotated

import msgspec
import typer
from confluent_kafka import Producer

from job.errors import UserError
from job.kafka.clients import client_config
from job.kafka.topics import partitions_of
from job.settings import load_settings
from state_schemas.times import to_iso
from steadfence.cli import run_app
from steadfence.cli.options import SettingsOption
from steadfence.simulate import Fleet, Scenario

MONTH_S = 31 * 86_400
SENT = ("lat", "lon", "accuracy_m", "speed_mps", "heading_deg")

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command(help=__doc__)
def feed(
    settings: SettingsOption = None,
    devices: Annotated[int, typer.Option(min=1, max=100_000)] = 50,
    seconds: Annotated[int, typer.Option(min=1, max=MONTH_S)] = MONTH_S,
) -> None:
    kafka = load_settings(settings).kafka
    topic = kafka.topic("fixes")
    if not partitions_of(kafka, "fixes"):
        raise UserError(f"The topic {topic} does not exist. Create it with: steadfence submit")

    def delivered(error: object, _message: object) -> None:
        if error:
            raise UserError(f"Cannot write to {topic}: {error}")

    producer = Producer(client_config(kafka, {"enable.idempotence": True}))
    fleet = Fleet(Scenario(devices=devices, seconds=seconds, start=int(time.time()) * 1000))
    for device_id, fix in fleet.fixes():
        if (early_s := fix.ts / 1000 - time.time()) > 0:
            time.sleep(early_s)
        message = {"device_id": device_id, "ts": to_iso(fix.ts)} | {name: getattr(fix, name) for name in SENT}
        # The key keeps a device's fixes in one partition, and so in order.
        producer.produce(topic, msgspec.json.encode(message), device_id.encode(), on_delivery=delivered)
        producer.poll(0)
    producer.flush()


if __name__ == "__main__":
    run_app(app)

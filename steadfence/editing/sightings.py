"""Whether the fixes topic knows an id, as a device's or a person's."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from job.errors import UserError
from job.kafka.reading import earliest_offsets, offsets_after, records_of
from job.kafka.registry import translator
from job.kafka.topics import partitions_of
from job.live_settings import KafkaSettings
from state_schemas.fixes import Delivery
from state_schemas.times import NEVER
from udfs.admission.messages import decode_message

PATIENCE_S = 30
_FIRST_DEPTH = 10_000


@dataclass
class Sightings:
    id: str
    last_received_at: int | None = None
    """Of the device with this id."""
    devices: set[str] = field(default_factory=set)
    """Those whose fixes name the person with this id."""
    cut_short: str | None = None
    """Why not all of the topic was searched."""

    def add(self, payload: bytes, logged_at: int) -> None:
        # Decoding is the cost. A space may have been sent as another kind, and JSON may escape anything.
        if self.id.split(" ")[0].encode() not in payload and b"\\" not in payload:
            return
        for delivery in decode_message(payload, logged_at, ""):
            if isinstance(delivery, Delivery):
                people = {fix.person_id for fix in delivery.fixes if fix.person_id}
                if delivery.device_id == self.id:
                    self.last_received_at = max(self.last_received_at or 0, logged_at)
                if self.id in people:
                    self.devices.add(delivery.device_id)


def search(kafka: KafkaSettings, wanted: str, as_device: bool, patience_s: float = PATIENCE_S) -> Sightings:
    """Goes back from the newest fixes. One stretch that has a device settles it, but a person may have more."""
    found, deadline, as_json = Sightings(wanted), time.monotonic() + patience_s, translator(kafka)
    try:
        for partition, start, stop in _stretches(kafka):
            for record in records_of(kafka, "fixes", partition, start, stop):
                found.add(as_json(record.value() or b""), record.timestamp()[1])
                if time.monotonic() > deadline:
                    found.cut_short = f"Only the newest fixes were searched, for {patience_s:g} s."
                    return found
            if as_device and found.last_received_at is not None:
                break
    except UserError as error:
        found.cut_short = f"The fixes could not all be searched. {error}"
    return found


def _stretches(kafka: KafkaSettings) -> Iterator[tuple[int, int, int]]:
    if not partitions_of(kafka, "fixes"):
        return
    earliest, stops = earliest_offsets(kafka, "fixes"), offsets_after(kafka, "fixes", NEVER)
    depth = _FIRST_DEPTH
    while stops := {number: stop for number, stop in stops.items() if stop > earliest.get(number, 0)}:
        for number, stop in stops.items():
            stops[number] = max(stop - depth, earliest.get(number, 0))
            yield number, stops[number], stop
        depth *= 4

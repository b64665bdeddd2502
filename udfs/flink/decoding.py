"""The operators that have no state. They turn what the sources read into rows for those that do."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, get_args

import msgspec

from state_schemas.codec import encode
from state_schemas.config import LEAD_MS, Breaker, Clock, Config, Forget, Keyed
from state_schemas.config_lines import config_in
from state_schemas.fixes import Delivery
from state_schemas.outputs import Rejected
from state_schemas.own import Claim, ForOwner
from state_schemas.times import BEGINNING_OF_TIME
from udfs.admission.messages import decode_message
from udfs.config.messages import BREAKER_KEY, at_offset, breaker_signal, decode_config
from udfs.device.addressed import StageName, addressed_of
from udfs.device.frames import unframe, wrap
from udfs.fences.formats import Formats
from udfs.flink.batches import Batch, Worker
from udfs.flink.metrics import Counters
from udfs.people.owner import CLAIM_EVERY_MS, for_owners, is_broadcast
from udfs.storage.carried import CarriedState

KNOWN, WAKE = b"known: ", b"wake!"
_MOST_CLAIMS = 300_000
_PART_BYTES = 1 << 20

_decode_line = msgspec.json.Decoder(tuple[int, str, int, int]).decode
_decode_claims = msgspec.json.Decoder(list[tuple[str, str, int]]).decode


class DecodeFixes(Worker):
    """For the Kafka messages in which `steadfence.Keys` finds no plain device id."""

    def __init__(self, java: Any, group: Any, topic: str, as_json: Callable[[bytes], bytes]) -> None:
        """`as_json` translates a message that may be in another format. If it raises, the job starts again."""
        super().__init__(java, True)
        self._topic, self._as_json = topic, as_json
        self._claimed: set[tuple[str, str, int]] = set()

    def work(self, batch: Batch) -> Iterator[None]:
        for _, value in batch.records:
            payload, logged_at, origin, _, _ = unframe(value, self._topic)
            for record in decode_message(payload and self._as_json(payload), logged_at, origin):
                self.orders.send("track", record.device_id or "", wrap(record))
                if isinstance(record, Delivery):
                    for fix in record.fixes:
                        if fix.person_id:
                            self._claim(fix.person_id, record.device_id, fix.received_at)
        return iter([])

    def _claim(self, owner: str, device_id: str, at: int) -> None:
        if (claim := (owner, device_id, at // CLAIM_EVERY_MS)) not in self._claimed:
            if len(self._claimed) >= _MOST_CLAIMS:
                self._claimed.clear()
            self._claimed.add(claim)
            self.orders.send("owner", owner, encode([Claim(device_id, at)]))


class FetchDeliveries(Worker):
    """Each line of a file run's index points at a delivery in `contents`."""

    def __init__(self, java: Any, group: Any, contents: Path) -> None:
        super().__init__(java, False)
        self._file = contents.open("rb")

    def work(self, batch: Batch) -> Iterator[None]:
        sent = 0
        for _, line in batch.records:
            _, device_id, place, size = _decode_line(line)
            self._file.seek(place)
            self.orders.send("track", device_id, self._file.read(size))
            if (sent := sent + size) > _PART_BYTES:
                sent = 0
                yield

    def close(self) -> None:
        self._file.close()


class ConfigInput(Worker):
    """Routes config records to the operators that need them. Each record passes here once, whereas every TRACK subtask
    sees a broadcast one."""

    def distribute(self, records: Iterable[Config | Keyed], begins_at: int = BEGINNING_OF_TIME) -> None:
        by_owner: dict[str, list[ForOwner]] = {}
        for record in records:
            if is_broadcast(record):
                self.orders.send("all-devices", "", encode(record))
            for owner, own in for_owners(record, begins_at):
                by_owner.setdefault(owner, []).append(own)
            for addressed in addressed_of(record):
                self.address(addressed)
            if isinstance(record, Forget) and record.kind == "device":
                self.orders.send("all-owners", "", encode(record))
            elif isinstance(record, Breaker):
                signal = breaker_signal(record)
                self.orders.publish(signal.stream, signal, BREAKER_KEY)
        for owner, theirs in by_owner.items():
            self.orders.send("owner", owner, encode(theirs))


class ValidateConfig(ConfigInput):
    def __init__(self, java: Any, group: Any, topic: str, formats: Formats) -> None:
        """`formats` are those of the log up to this job's own release, which a restored job may not read again."""
        super().__init__(java, True)
        self._topic, self._formats, self._counters = topic, formats, Counters(group)

    def work(self, batch: Batch) -> Iterator[None]:
        for _, value in batch.records:
            payload, logged_at, origin, offset, is_heartbeat = unframe(value, self._topic)
            if is_heartbeat:
                self.distribute([Clock(logged_at + LEAD_MS - 1)])
                continue
            for result in decode_config(payload, logged_at, origin, self._formats.of(offset, payload)):
                if isinstance(result, Rejected):
                    self._counters.add("rejected", 1, ("reason", result.reason))
                    self.orders.publish(result.stream, result, "")
                else:
                    self.distribute([at_offset(result, offset)])
        self._counters.flush()
        return iter([])


class DecodeConfig(ConfigInput):
    """For a file run. A line that begins with `KNOWN` holds records that the keyed state already has, `WAKE` wakes
    that state, and a line of JSON holds the claims of the fixes."""

    def __init__(self, java: Any, group: Any, begins_at: int, ends_at: int, carried: Path | None) -> None:
        super().__init__(java, False)
        self._begins_at, self._ends_at, self._carried = begins_at, ends_at, carried

    def work(self, batch: Batch) -> Iterator[None]:
        for _, line in batch.records:
            if line.startswith(KNOWN):
                for record in config_in(line.removeprefix(KNOWN)):
                    self.orders.send("all-devices", "", encode(record))
            elif line.startswith(b"["):
                for owner, device_id, at in _decode_claims(line):
                    self.orders.send("owner", owner, encode([Claim(device_id, at)]))
            elif line == WAKE and self._carried:
                self._wake(self._carried)
            else:
                self.distribute(config_in(line), self._begins_at)
            yield

    def _wake(self, path: Path) -> None:
        with closing(CarriedState(path)) as carried:
            for stage in get_args(StageName):
                idle = [(key, encode([])) for key in carried.keys_of(stage)]
                for key, items in [*idle, *carried.take_later(stage, self._ends_at)]:
                    self.orders.send(stage, key, items)

"""The operators that have state: TRACK, OWNER and the later stages. Each turns its logic's outputs into orders for
Java."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from state_schemas.codec import Decoder, encode
from state_schemas.fixes import Delivery
from state_schemas.outputs import Alert, Forecast, Presence, Proximity, Rejected, RuleEvent
from state_schemas.people import Inbox
from state_schemas.record import replace
from state_schemas.times import NEVER
from udfs.device.addressed import Addressed, StageName
from udfs.device.context import Tally
from udfs.device.frames import wrap
from udfs.device.operator import Tracker
from udfs.flink.batches import Batch, Worker, decode_rows
from udfs.flink.carry import Carry
from udfs.flink.collector import Collector
from udfs.flink.keys import name_in
from udfs.flink.metrics import Counters, TrackMetrics
from udfs.flink.orders import TALLY
from udfs.naming import INTERNAL_ERROR
from udfs.people.ordering import Rules, Stage, Wanted, time_of
from udfs.people.owners import Owners
from udfs.storage.carried import State
from udfs.storage.keyed import KeyedOperator

_PART_STEPS, _PART_WRITES = 20_000, 2000
_BEHIND_RECORDS = 1024
"""A batch with this many records or more is taken as a sign that the job is behind."""
_WRITTEN_AT_LEISURE = 100

_decode_inbox = Decoder[Inbox](Inbox)


class KeyedWorker(Worker):
    operator: KeyedOperator
    """Each kind of worker makes its own, at the latest in `restore`."""

    def __init__(self, java: Any, name: str, cells: int, ends_at: int, carried: Path | None) -> None:
        """`ends_at` is where a file's input ends, and NEVER for a live job."""
        super().__init__(java, ends_at == NEVER)
        self.ends_at = ends_at
        self.carry = Carry(carried, name, cells, self.orders) if carried else None
        self._has_ended, self._collector = False, Collector()

    def spell(self, key: str, outputs: list[object]) -> None:
        raise NotImplementedError

    def end_part(self) -> None:
        """Called just before a part's orders are returned to Java."""

    def to_carry(self, state: State) -> State:
        return state

    def next_due(self) -> int:
        return self.operator.next_due() if self.is_live else min(self.operator.next_due(), self.ends_at + 1)

    def close(self) -> None:
        if self.carry:
            self.carry.close()

    def work(self, batch: Batch) -> Iterator[None]:
        operator, changes = self.operator, self.operator.changes
        self._take(batch)
        if self.carry and batch.watermark > self.ends_at and not self._has_ended:
            self._has_ended = True
            yield from self._run(self.ends_at)
            while not operator.write(_PART_WRITES):
                yield
            self.carry.save(self.to_carry)
        yield from self._run(batch.watermark)
        if batch.is_snapshot:
            while not operator.write(_PART_WRITES):
                yield
        else:
            # A checkpoint waits for all that is unwritten, so writes are put off only while the job is behind.
            keeps_up = self.is_live and len(batch.records) < _BEHIND_RECORDS
            operator.write(operator.changes - changes + _WRITTEN_AT_LEISURE if keeps_up else 0)
        self._collector.after_batch()

    def _take(self, batch: Batch) -> None:
        operator, carry = self.operator, self.carry
        operator.watermark = batch.before
        for _, value in batch.shared:
            operator.take_shared(value)
        for key, record in batch.records:
            if carry is not None and carry.restore(name_in(key)):
                # The key's timer belonged to the previous run, so it must be set again.
                operator.fire(name_in(key))
            operator.take(name_in(key), record)
        for key, _ in batch.fired:
            operator.fire(name_in(key))

    def _run(self, watermark: int) -> Iterator[None]:
        self.operator.pass_time(watermark)
        while not self._run_part():
            yield

    def _run_part(self) -> bool:
        is_done = self.operator.run(_PART_STEPS)
        for key, outputs in self.operator.outputs:
            self.spell(key, outputs)
        self.operator.outputs.clear()
        self.end_part()
        return is_done


class TrackWorker(KeyedWorker):
    def __init__(self, java: Any, group: Any, ends_at: int, topic: str, carried: Path | None) -> None:
        super().__init__(java, "track", 2, ends_at, carried)
        self._metrics, self._topic, self._tally = TrackMetrics(group, self.is_live), topic, Tally()

    def restore(self, shared: bytes) -> bool:
        tracker = Tracker(self.orders, _unpickled(shared), self._metrics, self.ends_at, self._topic)
        self.operator, self._tally = tracker, tracker.tally
        return True

    def restore_keys(self, cells: bytes) -> None:
        for key, arrivals in decode_rows(cells):
            self.operator.restore(name_in(key), arrivals)

    def spell(self, key: str, outputs: list[object]) -> None:
        for output in outputs:
            if isinstance(output, Addressed):
                self.address(output)
                if self.carry and self.operator.watermark <= self.ends_at < (at := time_of(output.item)):
                    self.carry.carried.put_later(output.stage, output.key, at, encode([output.item]))
            else:
                published: Any = output
                self.orders.publish(published.stream, output, key)
                if isinstance(output, Presence) and output.erased:
                    self.orders.publish(output.stream, None, key)

    def end_part(self) -> None:
        tally = self._tally
        if not self.is_live and (tally.used or tally.repeated):
            counts = tally.used, tally.repeated, tally.near_a_fence, self.operator.watermark > self.ends_at
            self.orders.publish(TALLY, counts, "")
            tally.used = tally.repeated = 0


class OwnerWorker(KeyedWorker):
    def __init__(self, java: Any, group: Any, ends_at: int, carried: Path | None) -> None:
        super().__init__(java, "owner", 1, ends_at, carried)

    def restore(self, shared: bytes) -> bool:
        self.operator = Owners(self.orders, _unpickled(shared), self.ends_at)
        return False

    def spell(self, key: str, outputs: list[object]) -> None:
        for output in outputs:
            assert isinstance(output, Delivery | Rejected)
            self.orders.send("track", output.device_id or "", wrap(output))


class StageWorker(KeyedWorker):
    def __init__(
        self, java: Any, group: Any, name: StageName, rules: Rules, ends_at: int, carried: Path | None
    ) -> None:
        super().__init__(java, name, 1, ends_at, carried)
        self.operator, self._counters = Stage(self.orders, name, rules, ends_at), Counters(group)
        # A counter must exist at zero for its first rise to show in a rate.
        self._counters.add("alerts_sent", 0)
        self._counters.add("alerts_held_back", 0)
        self._counters.add("rejected", 0, ("reason", INTERNAL_ERROR))
        self._counters.observe("alerts_per_pair_hour", 0, 0)
        self.end_part()

    def spell(self, key: str, outputs: list[object]) -> None:
        for output in outputs:
            if isinstance(output, Addressed):
                self.address(output)
            elif isinstance(output, Proximity):
                self._tell(output)
            elif isinstance(output, Alert):
                self._counters.add("alerts_sent", 0 if output.retracts else 1)
                self.orders.publish(output.stream, output, key)
            elif isinstance(output, RuleEvent | Forecast):
                self.orders.publish(output.stream, output, output.device_id)
            elif isinstance(output, Wanted):
                self._counters.add("alerts_held_back", 0 if output.sent else 1)
                self._counters.observe("alerts_per_pair_hour", output.in_past_hour)
            elif isinstance(output, Rejected):
                self._counters.add("rejected", 1, ("reason", INTERNAL_ERROR))
                self.orders.publish(output.stream, output, output.device_id or "")

    def _tell(self, event: Proximity) -> None:
        self.orders.publish(event.stream, event, event.person_id)
        if self.is_live:
            pair = f" {len(event.person_id)}:{event.person_id}{event.friend_id}"  # No device's id begins with a space.
            self.orders.publish(Presence.stream, event, pair)
            if event.type == "friend_departed":
                self.orders.publish(Presence.stream, None, pair)

    def end_part(self) -> None:
        if self.is_live:
            self._counters.flush()

    def to_carry(self, state: State) -> State:
        """Drops the waiting items before the state is carried. They are dated after this run's end, and the next run is
        sent them again."""
        [stored], pages = state
        inbox = _decode_inbox(stored) if stored else Inbox()
        for _, page in inbox.spilled:
            del pages[page]
        return [encode(replace(inbox, waiting=[], spilled=[])) if inbox.state else None], pages


def _unpickled(shared: bytes) -> list[bytes]:
    return [pickle.loads(value) for _, value in decode_rows(shared)]

"""TRACK: runs the operator over each batch that `steadfence.Track` brings, and spells out what it returns."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import msgpack

from state_schemas.codec import encode
from state_schemas.outputs import Presence, Rejected
from state_schemas.times import NEVER
from udfs.device.addressed import Addressed
from udfs.device.context import Out
from udfs.device.operator import Operator, stored_config
from udfs.flink.buffers import LINE, STAGE, Orders
from udfs.flink.carry import Carry
from udfs.flink.collector import Collector
from udfs.flink.keys import key_for, name_in
from udfs.flink.metrics import JavaGroup, TrackMetrics
from udfs.flink.release import RELEASE, require_release
from udfs.flink.split import packed, tagged, tagged_together, tombstone
from udfs.flink.wrapping import unwrap

TALLY = "tally"

_MOST_STEPS = 2000
"""A longer batch is carried out in parts, so that its orders take little memory."""
_BEHIND_RECORDS = 256
"""A job that keeps up has smaller batches."""
_MOST_UNWRITTEN, _WRITTEN_AT_LEISURE = 30_000, 64
"""Writes that wait spare RocksDB, but a checkpoint stops for them all. So they wait only while the job is behind."""

_decode_values = msgpack.Decoder(list[tuple[bytes]]).decode
_decode_timers = msgpack.Decoder(list[tuple[str, int]]).decode
_decode_keyed = msgpack.Decoder(list[tuple[str, bytes]]).decode
_pack = msgpack.Encoder().encode


class Tracking:
    """A record is what `unwrap` reads, and an edit a pickled list of encoded config records."""

    def __init__(self, ends_at: int, topic: str = "", carried: Path | None = None) -> None:
        """`ends_at` is where a file's input ends, and NEVER for a live job."""
        self._ends_at, self._live, self._release = ends_at, ends_at == NEVER, RELEASE
        self._topic, self._carried = topic, carried

    def open(self, java: Any, metrics: Any) -> None:
        require_release(self._release)
        self._orders, self._metrics = Orders(java), TrackMetrics(JavaGroup(metrics), self._live)
        self._carry = Carry(self._carried, "track", self._ends_at, self._orders.cells, self._orders)
        self._collector, self._unwritten = Collector(), 0

    def restore_config(self, stored: bytes) -> None:
        config, orders = (
            stored_config(pickle.loads(value) for (value,) in _decode_values(stored)),
            self._orders,
        )
        self._operator = Operator(*orders.cells, orders, config, self._metrics, self._ends_at)

    def restore_devices(self, stored: bytes) -> None:
        for key, arrivals in _decode_keyed(stored):
            self._operator.restore(name_in(key), arrivals)

    def begin(self, edits: bytes, records: bytes, fired: bytes, watermark: int, is_snapshot: bool) -> bytes:
        orders, values = self._orders, _decode_values(records)
        orders.reaches, orders.due = watermark, dict.fromkeys(_decode_timers(fired))
        if is_snapshot:
            self._unwritten = 0
        elif len(values) >= _BEHIND_RECORDS:
            self._unwritten = _MOST_UNWRITTEN
        else:
            self._unwritten = max(orders.unwritten() - _WRITTEN_AT_LEISURE, 0)
        self._steps = self._work(_decode_values(edits), values)
        return self.go_on()

    def go_on(self) -> bytes:
        """Some orders, and whether they are the batch's last."""
        is_done = all(count < _MOST_STEPS for count, _ in enumerate(self._steps))
        if is_done:
            self._collector.after_batch()
        return _pack((self._orders.take(self._unwritten), int(is_done)))

    def _work(self, edits: list[tuple[bytes]], records: list[tuple[bytes]]) -> Iterator[None]:
        """The records came before the watermark, and are taken as of the one before it."""
        operator, orders, carry, topic = self._operator, self._orders, self._carry, self._topic
        for (edit,) in edits:
            operator.on_config(pickle.loads(edit), orders)
        for (value,) in records:
            for record in unwrap(value, topic):
                if isinstance(record, Rejected):
                    self._metrics.note(record, None)
                    orders.given.append(
                        (LINE, tagged(record.stream, record, record.device_id or ""), 0, None)
                    )
                    continue
                orders.key = key_for(record.device_id)
                if carry.carried:
                    carry.restore(record.device_id, orders)
                if (outputs := operator.on_fixes(record, orders)) or not self._live:
                    self._send(record.device_id, outputs)
            yield
        orders.watermark = orders.reaches
        orders.due.update(
            {(key_for(device_id), NEVER): None for device_id in operator.woken(orders.watermark)}
        )
        while orders.due:
            (orders.key, fired), _ = orders.due.popitem()
            device_id = name_in(orders.key)
            if carry.is_due(device_id, orders):
                self._send(device_id, operator.on_timer(device_id, fired, carry.at_the_end(orders)))
                carry.save(device_id, operator.wake_at(device_id))
            self._send(
                device_id, operator.on_timer(device_id, fired, orders), orders.watermark > self._ends_at
            )
            yield

    def _send(self, device_id: str, outputs: Out, past_the_end: bool = False) -> None:
        if self._live and not outputs:
            return
        given = self._orders.given
        published = [output for output in outputs if not isinstance(output, Addressed)]
        addressed = [output for output in outputs if isinstance(output, Addressed)]
        if addressed:
            given += [(STAGE, f"to-{stage}", 0, pickle.dumps(record)) for stage, record in packed(addressed)]
        if self._live:
            for output in published:
                given.append((LINE, tagged(output.stream, output, device_id), 0, None))
                if isinstance(output, Presence) and output.erased:
                    given.append((LINE, tombstone(output.stream, device_id), 0, None))
            return
        if (carried := self._carry.carried) and not past_the_end:
            for sent in addressed:
                if (at := getattr(sent.item, "at", 0)) > self._ends_at:
                    carried.put_later(sent.stage, sent.key, at, encode([sent.item]))
        tally = self._metrics.take_tally()
        tally.past_the_end = past_the_end
        progress = [tagged(TALLY, tally, device_id)] if tally.used or tally.repeated else []
        given += [(LINE, line, 0, None) for line in (*tagged_together(published), *progress)]

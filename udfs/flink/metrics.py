"""Metrics. Each call into Flink costs as much as judging a fix, so counts are kept here and flushed together."""

import time
from bisect import bisect_left
from math import inf
from typing import Any, get_args

from state_schemas.compiled import IS_COMPILED
from state_schemas.config import Clock
from state_schemas.device import Counted, Device, Nap, Slot
from state_schemas.outputs import (
    Correction,
    DeadLetter,
    DeviceWarning,
    Event,
    Fault,
    Rejected,
    SignalChange,
    Suppressed,
    Synthetic,
)
from state_schemas.times import from_iso
from udfs.config.in_force import InForce
from udfs.device.addressed import Addressed
from udfs.device.context import Tally
from udfs.device.sleepers import RECENTLY_LOST_MS
from udfs.device.watcher import Watcher
from udfs.dropout.signal import is_moving
from udfs.naming import INTERNAL_ERROR

Label = tuple[str, str]

_HOUR_MS = 3_600_000
_BUCKETS: dict[str, tuple[Any, ...]] = {
    "confirmation_delay_seconds": (1, 2, 3, 5, 10, 20, 30, 60, 120, 300, inf),
    "reorder_hold_seconds": (0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300, inf),
    "pipeline_latency_seconds": (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, inf),
    "interpolation_latency_seconds": (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, inf),
    "alerts_per_pair_hour": (1, 2, 3, 5, 10, 20, 50, inf),
    "recovery_drift_meters": (5, 10, 25, 50, 100, 200, 500, inf),
    "transitions_per_device_hour": (0, 1, 2, 5, 10, 20, 50, 100, inf),
}
_COUNTERS = (
    "fixes_behind_watermark",
    "transitions",
    "suppressed",
    "dropouts",
    "synthetic_fixes",
    "dead_letters",
    "provisional_events",
)
_COUNTED_AS: tuple[tuple[str, ...], ...] = (
    (),
    ("moving_devices",),
    ("moving_devices", "devices_in_fallback"),
    ("moving_devices", "devices_recently_lost"),
)


class Counters:
    def __init__(self, group: Any) -> None:
        """`group` is Flink's own, in Java."""
        self._group = group.addGroup("steadfence")
        self._unflushed: dict[tuple[str, Label | None], int] = {}
        self._observed: dict[tuple[str, int], int] = {}
        self._counters: dict[tuple[str, Label | None], Any] = {}

    def add(self, name: str, count: int = 1, label: Label | None = None) -> None:
        self._unflushed[name, label] = self._unflushed.get((name, label), 0) + count

    def observe(self, name: str, value: float, count: int = 1) -> None:
        bucket = name, bisect_left(_BUCKETS[name], value)
        self._observed[bucket] = self._observed.get(bucket, 0) + count

    def flush(self) -> None:
        # Prometheus's cumulative buckets are kept as counters.
        for (name, lowest), count in self._observed.items():
            for bound in _BUCKETS[name][lowest:]:
                self.add(f"{name}_bucket", count, ("le", "+Inf" if bound == inf else str(bound)))
        self._observed.clear()
        for key, count in self._unflushed.items():
            if key not in self._counters:
                name, label = key
                self._counters[key] = (self._group.addGroup(*label) if label else self._group).counter(name)
            if count:
                self._counters[key].inc(count)
        self._unflushed.clear()


class TrackMetrics(Watcher):
    """TRACK's metrics.

    Keyed state cannot be iterated, so the gauges are updated as each device changes. After a restart, every device that
    is not asleep runs within a minute and is counted again. `Counted.by` records whether this run of this subtask has
    counted it yet.
    """

    def __init__(self, group: Any, live: bool) -> None:
        self.counters, self._live, self._run = Counters(group), live, time.time_ns() // 1000
        self._by_kind, self._held, self._pairs = [0] * len(_COUNTED_AS), 0, 0
        self._reported: dict[str, int] = {}
        # A counter must exist at zero for its first rise to show in a rate.
        for name in _COUNTERS:
            self.counters.add(name, 0)
        self.counters.add("rejected", 0, ("reason", INTERNAL_ERROR))
        for fault in get_args(Fault):
            self.counters.add("device_warnings", 0, ("reason", fault))
        for outcome in ("confirmed", "corrected"):
            self.counters.add("corrections", 0, ("outcome", outcome))
        for name in _BUCKETS:
            self.counters.observe(name, 0, count=0)

    def behind_watermark(self, count: int) -> None:
        self.counters.add("fixes_behind_watermark", count)

    def did(self, outputs: list[object], slot: Slot, now: int, is_gone: bool) -> None:
        if not self._live:
            return
        device, counted = slot.device, slot.counted
        for output in outputs:
            if not isinstance(output, Addressed):
                self.note(output, slot)
        self._take_out(counted)
        if is_gone:
            return
        counted.by, counted.kind = self._run, _kind_of(device, now)
        counted.held, counted.pairs = len(device.waiting.held), len(device.track.pairs)
        for _, _, count in device.waiting.spilled:
            counted.held += count
        self._count(counted.kind, counted.held, counted.pairs, 1)
        if (hour := now // _HOUR_MS) > counted.hour:
            if device.heard.heard_at >= counted.hour * _HOUR_MS > 0:
                self.counters.observe("transitions_per_device_hour", counted.transitions)
            counted.hour, counted.transitions = hour, 0

    def falls_asleep(self, slot: Slot, nap: Nap) -> None:
        self._take_out(slot.counted)
        nap.counted = slot.counted.kind, slot.counted.pairs
        self.count_nap(nap, 1)

    def count_nap(self, nap: Nap, sign: int) -> None:
        self._count(nap.counted[0], 0, nap.counted[1], sign)

    def _take_out(self, counted: Counted) -> None:
        if counted.by == self._run:
            counted.by = 0
            self._count(counted.kind, counted.held, counted.pairs, -1)

    def _count(self, kind: int, held: int, pairs: int, sign: int) -> None:
        self._by_kind[kind] += sign
        self._held, self._pairs = self._held + sign * held, self._pairs + sign * pairs

    def note(self, output: object, slot: Slot) -> None:
        counters = self.counters
        if isinstance(output, Rejected):
            counters.add("rejected", label=("reason", output.reason))
        elif isinstance(output, Suppressed):
            counters.add("suppressed")
        elif isinstance(output, Synthetic):
            counters.add("dead_letters" if isinstance(output, DeadLetter) else "synthetic_fixes")
            counters.observe("interpolation_latency_seconds", time.time() - slot.device.waiting.now / 1000)
        elif isinstance(output, SignalChange):
            counters.add("dropouts", output.state == "fallback")
            if output.drift_m is not None:
                counters.observe("recovery_drift_meters", output.drift_m)
        elif isinstance(output, DeviceWarning):
            counters.add("device_warnings", label=("reason", output.reason))
        elif isinstance(output, Correction):
            counters.add("corrections", label=("outcome", "confirmed" if output.confirms else "corrected"))
        elif isinstance(output, Event):
            counters.add("provisional_events", output.provisional)
            if output.type not in ("geofence_enter", "geofence_exit"):
                return
            slot.counted.transitions += 1
            counters.add("transitions")
            if output.cause in ("crossing", "pass_through"):
                ts, decided_at, issued_at = map(from_iso, (output.ts, output.decided_at, output.issued_at))
                counters.observe("confirmation_delay_seconds", (decided_at - ts) / 1000)
                counters.observe("reorder_hold_seconds", (issued_at - decided_at) / 1000)
                counters.observe("pipeline_latency_seconds", time.time() - issued_at / 1000)

    def tick(self, config: InForce, clock: Clock, tally: Tally) -> None:
        if not self._live:
            return
        levels = {
            "devices": sum(self._by_kind),
            "held_fixes": self._held,
            "live_pairs": self._pairs,
            "accuracy_limited_fences": len(config.catalog.accuracy_limited),
            "breaker_open": int(config.controls.breaker.at(clock.complete_until).open),
            "runs_compiled": int(IS_COMPILED),
        }
        for kind, names in enumerate(_COUNTED_AS):
            for name in names:
                levels[name] = levels.get(name, 0) + self._by_kind[kind]
        # In thread mode, a reporter would call a gauge with the task's own Python thread state, and sooner or
        # later crash the TaskManager. So each level is a counter that also goes down.
        for name, level in levels.items():
            self.counters.add(name, level - self._reported.get(name, 0))
        self._reported = levels
        self.counters.add("fixes_used", tally.used)
        self.counters.add("fixes_repeated", tally.repeated)
        tally.used = tally.repeated = 0
        self.counters.flush()


def _kind_of(device: Device, horizon: int) -> int:
    """Its place in `_COUNTED_AS`."""
    if (episode := device.reception.episode) and episode.state == "lost":
        return 3 if horizon - device.heard.heard_at < RECENTLY_LOST_MS else 0
    return 2 if episode and episode.state == "fallback" else int(is_moving(device))

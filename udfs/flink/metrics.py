"""Metrics. Each call into Flink costs as much as judging a fix, so counts are kept here and flushed together."""

import time
from bisect import bisect_left
from collections import Counter
from itertools import chain
from math import inf
from typing import Any, get_args

from state_schemas.config import Clock
from state_schemas.device import Device, Nap, Slot
from state_schemas.outputs import (
    Correction,
    DeadLetter,
    DeviceWarning,
    Event,
    Fault,
    Output,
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
from udfs.dropout.signal import is_moving
from udfs.naming import INTERNAL_ERROR

Label = tuple[str, str]

_HOUR_MS = 3_600_000
_BUCKETS = {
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
_COUNTED_AS = (
    (),
    ("moving_devices",),
    ("moving_devices", "devices_in_fallback"),
    ("moving_devices", "devices_recently_lost"),
)
_GAUGES = ("devices", "held_fixes", "live_pairs", "accuracy_limited_fences", "breaker_open")


class JavaGroup:
    """Flink's own group of metrics, under the names that PyFlink's has."""

    def __init__(self, group: Any) -> None:
        self._group = group

    def add_group(self, *names: str) -> "JavaGroup":
        return JavaGroup(self._group.addGroup(*names))

    def counter(self, name: str) -> Any:
        return self._group.counter(name)


class Counters:
    def __init__(self, group: Any) -> None:
        self._group = group.add_group("steadfence")
        self._unflushed: Counter[tuple[str, Label | None]] = Counter()
        self._observed: Counter[tuple[str, int]] = Counter()
        self._counters: dict[tuple[str, Label | None], Any] = {}

    def add(self, name: str, count: int = 1, label: Label | None = None) -> None:
        self._unflushed[name, label] += count

    def observe(self, name: str, value: float, count: int = 1) -> None:
        self._observed[name, bisect_left(_BUCKETS[name], value)] += count

    def flush(self) -> None:
        # PyFlink has no histogram, so Prometheus's cumulative buckets are kept as counters.
        for (name, lowest), count in self._observed.items():
            for bound in _BUCKETS[name][lowest:]:
                self.add(f"{name}_bucket", count, ("le", "+Inf" if bound == inf else str(bound)))
        self._observed.clear()
        for key, count in self._unflushed.items():
            if key not in self._counters:
                name, label = key
                self._counters[key] = (self._group.add_group(*label) if label else self._group).counter(name)
            if count:
                self._counters[key].inc(count)
        self._unflushed.clear()


class TrackMetrics:
    """Keyed state cannot be iterated, so gauges follow each device's changes. A device that does not sleep wakes
    within a minute, and `Counted.by` says whether this run of this subtask has counted it yet."""

    def __init__(self, group: JavaGroup, live: bool) -> None:
        self.counters, self._tally, self._live = Counters(group), Tally(), live
        self._run = time.time_ns() // 1000
        self.levels = dict.fromkeys([*_GAUGES, *chain(*_COUNTED_AS)], 0)
        self._reported = self.levels.copy()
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

    def did(self, outputs: list[Output | Addressed], tally: Tally, slot: Slot) -> None:
        self._tally.add(tally)
        for output in outputs if self._live else ():
            if not isinstance(output, Addressed):
                self.note(output, slot)

    def take_tally(self) -> Tally:
        tally, self._tally = self._tally, Tally()
        return tally

    def check_out(self, slot: Slot) -> None:
        if slot.counted.by == self._run:
            self._level(slot, -1)

    def check_in(self, slot: Slot, horizon: int) -> None:
        slot.counted.by, slot.counted.kind = self._run, _kind_of(slot.device, horizon)
        self._level(slot, 1)
        hour = horizon // _HOUR_MS
        if hour > slot.counted.hour:
            if slot.device.heard.heard_at >= slot.counted.hour * _HOUR_MS > 0:
                self.counters.observe("transitions_per_device_hour", slot.counted.transitions)
            slot.counted.hour, slot.counted.transitions = hour, 0

    def falls_asleep(self, slot: Slot, nap: Nap) -> None:
        """From now on it is counted by its nap, which a restore finds without waking it."""
        self.check_out(slot)
        slot.counted.by, nap.counted = 0, (slot.counted.kind, len(slot.device.track.pairs))

    def count_nap(self, nap: Nap, sign: int) -> None:
        kind, pairs = nap.counted
        self.levels["live_pairs"] += sign * pairs
        for name in ("devices", *_COUNTED_AS[kind]):
            self.levels[name] += sign

    def _level(self, slot: Slot, sign: int) -> None:
        device, levels = slot.device, self.levels
        levels["devices"] += sign
        levels["held_fixes"] += sign * len(device.waiting.held)
        for _, _, count in device.waiting.spilled:
            levels["held_fixes"] += sign * count
        levels["live_pairs"] += sign * len(device.track.pairs)
        for name in _COUNTED_AS[slot.counted.kind]:
            levels[name] += sign

    def note(self, output: Output, slot: Slot | None) -> None:
        counters = self.counters
        if isinstance(output, Rejected):
            counters.add("rejected", label=("reason", output.reason))
        elif isinstance(output, Suppressed):
            counters.add("suppressed")
        elif isinstance(output, Synthetic):
            counters.add("dead_letters" if isinstance(output, DeadLetter) else "synthetic_fixes")
            counters.observe("interpolation_latency_seconds", time.time() - from_iso(output.issued_at) / 1000)
        elif isinstance(output, SignalChange):
            counters.add("dropouts", output.state == "fallback")
            if output.drift_m is not None:
                counters.observe("recovery_drift_meters", output.drift_m)
        elif isinstance(output, DeviceWarning):
            counters.add("device_warnings", label=("reason", output.reason))
        elif isinstance(output, Correction):
            counters.add("corrections", label=("outcome", "confirmed" if output.confirms else "corrected"))
        elif isinstance(output, Event) and slot:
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

    def tick(self, config: InForce, clock: Clock) -> None:
        self.levels["accuracy_limited_fences"] = len(config.catalog.accuracy_limited)
        self.levels["breaker_open"] = int(config.controls.breaker.at(clock.complete_until).open)
        # In thread mode, a reporter would call a gauge with the task's own Python thread state, and sooner or
        # later crash the TaskManager. So each level is a counter that also goes down.
        for name, level in self.levels.items():
            self.counters.add(name, level - self._reported[name])
        self._reported = self.levels.copy()
        tally = self.take_tally()
        self.counters.add("fixes_used", tally.used)
        self.counters.add("fixes_repeated", tally.repeated)
        self.counters.flush()


def _kind_of(device: Device, horizon: int) -> int:
    """Its place in `_COUNTED_AS`."""
    if (episode := device.reception.episode) and episode.state == "lost":
        return 3 if horizon - device.heard.heard_at < RECENTLY_LOST_MS else 0
    return 2 if episode and episode.state == "fallback" else int(is_moving(device))

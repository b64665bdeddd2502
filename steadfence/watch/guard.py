"""Joins the gauges, the decisions and the config log."""

import time
from collections.abc import Callable

from job.errors import UserError
from job.kafka.config_log import ConfigLog
from job.live_settings import WatchSettings
from state_schemas.config import Breaker, Valve
from state_schemas.times import to_iso
from steadfence.watch.decisions import Governor, Levels
from udfs.config.messages import breaker_message, valve_message

_PAUSE_S, _IDLE_PAUSE_S = 1, 10


class Guard:
    """Making one raises if Kafka, or a Flink that it needs, cannot be reached. Later outages it waits out."""

    def __init__(
        self,
        read: Callable[[], Levels | str],
        log: ConfigLog,
        limits: WatchSettings,
        say: Callable[[str], None],
        needs_flink: bool = True,
    ) -> None:
        """`read` gives a reading, or why there is none."""
        self._read, self._log, self._limits, self._say = read, log, limits, say
        self._obstacle: str | None = None
        # The JobManager answers with the metrics of the time before, so this also refreshes them.
        try:
            self._read()
        except UserError:
            if needs_flink:
                raise
        self._governor: Governor | None = self._take_up()

    def look(self) -> float:
        """Takes one reading, and pushes what follows from it. Returns the seconds until the next is due."""
        try:
            reading = self._read()
        except UserError as error:
            reading = str(error)
        try:
            self._act(reading if isinstance(reading, Levels) else None)
        except UserError as error:
            # A write that timed out may have been logged all the same. Only the log can tell.
            self._governor, reading = None, str(error)
        obstacle = None if isinstance(reading, Levels) else reading
        if obstacle != self._obstacle:
            self._say(f"Deciding nothing for now. {obstacle}" if obstacle else "Deciding again.")
        self._obstacle = obstacle
        if self._governor and isinstance(reading, Levels) and self._governor.is_idle(reading):
            # The next reading will be as old as this pause, and must not look like a job that is behind.
            return max(min(_IDLE_PAUSE_S, self._limits.max_lag_s / 3), _PAUSE_S)
        return _PAUSE_S

    def _act(self, reading: Levels | None) -> None:
        if self._governor is None:
            self._governor = self._take_up()
            return  # The reading has aged while Kafka was away.
        for record, reason in self._governor.decide(reading, time.monotonic()):
            if isinstance(record, Breaker):
                message, change = breaker_message(record), f"breaker {'opens' if record.open else 'closes'}"
            else:
                message, change = valve_message(record), f"step becomes {_step(record.step_s)}"
            self._say(f"The {change} at {to_iso(self._log.append([message]))}: {reason}.")

    def _take_up(self) -> Governor:
        is_open, step_s = False, 0.0
        for edit in self._log.read("breaker", "valve"):
            if isinstance(edit, Breaker):
                is_open = edit.open
            elif isinstance(edit, Valve):
                step_s = edit.step_s
        state = "open" if is_open else "closed"
        self._say(f"The breaker is {state}, and the step is {_step(step_s)}.")
        return Governor(self._limits, is_open, step_s)


def _step(step_s: float) -> str:
    return f"at least {step_s:g} s" if step_s else "the usual one"

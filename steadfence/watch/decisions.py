"""When the breaker and the valve move. No I/O and no clock: each reading comes with its time.

breaker   closed ── many in fallback ──► open ── few dark, for a while ──► closed
valve     0 ◄──► half of max_step_s ◄──► max_step_s     wider under pressure, narrower after a calm
"""

from math import inf
from typing import NamedTuple

from job.live_settings import WatchSettings
from state_schemas.config import Breaker, Valve

MAX_PATIENCE = 16
"""The longest calm that narrowing waits for, in multiples of `narrow_after_s`."""


class Levels(NamedTuple):
    moving: int
    """Includes those in fallback and those recently lost."""
    in_fallback: int
    recently_lost: int
    back_pressure: float
    """The share of its time for which the most hindered subtask could not send its output on."""


class Decision(NamedTuple):
    record: Breaker | Valve
    reason: str


class _Spell:
    """An unbroken run of readings that meet a condition."""

    def __init__(self) -> None:
        self._since_s = inf

    def has_lasted(self, span_s: float, met: bool, now_s: float) -> bool:
        self._since_s = min(self._since_s, now_s) if met else inf
        return now_s - self._since_s >= span_s

    def end(self) -> None:
        self._since_s = inf


class Governor:
    """Takes each decision that it returns to be in force."""

    def __init__(self, settings: WatchSettings, breaker_open: bool = False, step_s: float = 0) -> None:
        self.breaker_open, self.step_s = breaker_open, step_s
        self._settings = settings
        self._recovery, self._pressure, self._calm = _Spell(), _Spell(), _Spell()
        self._patience, self._narrowed_at_s = 1, -inf

    def decide(self, reading: Levels | None, now_s: float) -> list[Decision]:
        """With no reading nothing moves, and whatever had to last starts again."""
        if reading is None:
            for spell in (self._recovery, self._pressure, self._calm):
                spell.end()
            return []
        return [made for made in (self._breaker(reading, now_s), self._valve(reading, now_s)) if made]

    def is_idle(self, reading: Levels) -> bool:
        """Nothing is in force, and the fleet is too small and the job too calm for that to change soon."""
        limits = self._settings
        is_calm = reading.moving < limits.min_devices and reading.back_pressure < limits.narrow_pressure
        return is_calm and not (self.breaker_open or self.step_s)

    def _breaker(self, reading: Levels, now_s: float) -> Decision | None:
        limits, moving = self._settings, reading.moving
        if self.breaker_open:
            # An outage that outlasts the estimates empties fallback, so the lost count too.
            dark = reading.in_fallback + reading.recently_lost
            # In a fleet that has shrunk to a handful, one dark device must not hold the breaker open.
            few = dark / max(moving, limits.min_devices) < limits.close_share
            if not self._recovery.has_lasted(limits.close_after_s, few, now_s):
                return None
            reason = f"{dark} of {moving} moving devices are in fallback or recently lost"
        elif moving >= limits.min_devices and reading.in_fallback / moving > limits.open_share:
            reason = f"{reading.in_fallback} of {moving} moving devices are in fallback"
        else:
            return None
        self._recovery.end()
        self.breaker_open = not self.breaker_open
        return Decision(Breaker(self.breaker_open, reason), reason)

    def _valve(self, reading: Levels, now_s: float) -> Decision | None:
        limits, share = self._settings, reading.back_pressure
        steps = (0, limits.max_step_s / 2, limits.max_step_s)
        wider = [step for step in steps if step > self.step_s]
        narrower = [step for step in steps if step < self.step_s]
        pressed = self._pressure.has_lasted(limits.widen_after_s, share > limits.widen_pressure, now_s)
        calm_s = limits.narrow_after_s * self._patience
        calm = self._calm.has_lasted(calm_s, share < limits.narrow_pressure, now_s)
        if pressed and wider:
            # Pressure soon after narrowing means that the calm was the wider step's own doing.
            relapse = now_s - self._narrowed_at_s < limits.narrow_after_s * MAX_PATIENCE
            self._patience = min(2 * self._patience, MAX_PATIENCE) if relapse else 1
            self.step_s = wider[0]
        elif calm and narrower:
            self.step_s, self._narrowed_at_s = narrower[-1], now_s
        else:
            return None
        self._pressure.end()
        self._calm.end()
        return Decision(Valve(self.step_s), f"back-pressure is {share:.0%}")

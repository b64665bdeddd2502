"""Tells the stages after TRACK where a linked person's device is, and when it is gone."""

from state_schemas.fixes import Fix
from state_schemas.people import Position
from state_schemas.settings import Settings
from state_schemas.times import ALWAYS, NEVER
from udfs.crossing.band import sigma_of
from udfs.device import habit
from udfs.device.addressed import Addressed
from udfs.device.context import Context
from udfs.device.notices import POLL_MS, device_forgotten


class Positions:
    def __init__(self, context: Context) -> None:
        self._context, self._device = context, context.device

    def quiet_until(self, settings: Settings) -> int:
        is_linked = self._context.config.linked.may_hold(self._person_id(), self._device.heard.heard_at)
        return ALWAYS if is_linked else NEVER

    def take(self, fix: Fix, received_at: int, settings: Settings) -> None:
        """Only real fixes that were believed come here."""
        device, now = self._device, self._device.waiting.now
        if self._context.config.linked.may_hold(self._person_id(), received_at, received_at):
            device.habit = habit.note(device.habit, fix, settings)
            self._tell(
                settings, now, habit.expires_at(device.habit, device.track.intervals_ms, now, settings)
            )

    def withdraw(self, settings: Settings) -> None:
        device_id, now, person_id = self._context.device_id, self._device.waiting.now, self._person_id()
        # A silent device may learn this late that it was forgotten, and no stage must have moved on.
        at = now + POLL_MS
        was_linked = self._device.habit or self._context.config.linked.may_hold(person_id, now, now)
        if self._device.track.last and was_linked:
            self._tell(settings, at, at)
        if person_id != device_id:
            self._context.out.append(
                Addressed("cooldown", person_id, device_forgotten(person_id, device_id, at))
            )

    def _person_id(self) -> str:
        return self._context.person_id(self._device.heard.newest_ts) or self._context.device_id

    def _tell(self, settings: Settings, at: int, expires_at: int) -> None:
        fix, person_id = self._device.track.last, self._person_id()
        assert fix
        sigma_m = sigma_of(fix.accuracy_m, settings)
        position = Position(
            at, person_id, self._context.device_id, fix.ts, fix.lat, fix.lon, sigma_m, expires_at
        )
        self._context.out.append(Addressed("fuse", person_id, position))

"""Tells the stages after TRACK where a linked person's device is, and when it is gone."""

from state_schemas.fixes import Fix
from state_schemas.people import Habit, Position
from state_schemas.settings import Settings
from udfs.crossing.band import sigma_of
from udfs.device import habit
from udfs.device.addressed import Addressed
from udfs.device.context import Context
from udfs.device.notices import POLL_MS, device_forgotten
from udfs.fences.catalog import RECENT_MS


class Positions:
    def __init__(self, context: Context) -> None:
        self._context = context

    def take(self, fix: Fix, received_at: int, settings: Settings) -> None:
        """Sends the position of a linked person's device to FUSE. Call it only with real fixes that were believed."""
        device, now = self._context.device, self._context.device.waiting.now
        if self._is_linked(received_at, received_at):
            if device.habit is None or device.habit.person_id not in (None, fix.person_id):
                device.habit = Habit(fix.person_id)
            else:
                device.habit.person_id = fix.person_id
                habit.note(device.habit, device.track)
            self._tell(settings, now, habit.expires_at(device.habit, device.track, now, settings))

    def withdraw(self, settings: Settings) -> None:
        device_id, now, person_id = (
            self._context.device_id,
            self._context.device.waiting.now,
            self._person_id(),
        )
        # A silent device may see a forget up to `POLL_MS` late. Date the items that much later, so that no later stage
        # has already passed their time.
        at = now + POLL_MS
        if person_id and (self._context.device.habit or self._is_linked(now, now)):
            self._tell(settings, at, at)
        since = max(now - RECENT_MS, self._context.device.heard.born_at)
        for holder in sorted(self._context.custody.holders(since, now)):
            self._context.out.append(Addressed("cooldown", holder, device_forgotten(holder, device_id, at)))

    def _is_linked(self, since: int, until: int) -> bool:
        person_id = self._person_id()
        return person_id is not None and self._context.config.linked.may_hold(person_id, since, until)

    def _person_id(self) -> str | None:
        """The person whose fix was the last to be believed."""
        last = self._context.device.track.last
        return self._context.catalog.person_for(self._context.device_id, last, last.ts) if last else None

    def _tell(self, settings: Settings, at: int, expires_at: int) -> None:
        fix, person_id = self._context.device.track.last, self._person_id()
        assert fix and person_id
        sigma_m = sigma_of(fix.accuracy_m, settings)
        position = Position(
            at, person_id, self._context.device_id, fix.ts, fix.lat, fix.lon, sigma_m, expires_at
        )
        self._context.out.append(Addressed("fuse", person_id, position))

"""The end of a device's life, when it is forgotten or long silent, and what must not come back afterwards."""

from state_schemas.fixes import Fix
from state_schemas.outputs import Rejected
from state_schemas.settings import Settings
from state_schemas.times import ALWAYS, NEVER, to_iso
from udfs.device.agenda import Expectations
from udfs.device.backlog import Backlog
from udfs.device.context import Context
from udfs.device.crossings import Crossings
from udfs.device.positions import Positions
from udfs.fences.catalog import RECENT_MS


class Lifetime:
    def __init__(
        self,
        context: Context,
        crossings: Crossings,
        backlog: Backlog,
        positions: Positions,
        agenda: Expectations,
    ) -> None:
        self._context, self._device, self._forgets = context, context.device, context.config.forgets
        self._crossings, self._backlog, self._positions = crossings, backlog, positions
        self._agenda, self._unlisted, self.is_over = agenda, context.config.unlisted, False

    def deadline(self, limit: int, settings: Settings) -> int:
        device, due = self._device, self.quiet_until(settings)
        if device.heard.born_at == NEVER or device.published.visits or self._crossings.judge.is_inside_any():
            return due
        # After an edit's EXIT too, or old fixes that come late would begin a second life inside the first.
        return min(
            due, max(device.heard.heard_at, device.track.decided_until) + round(settings.evict_s * 1000)
        )

    def quiet_until(self, settings: Settings) -> int:
        heard = self._device.heard
        due = self._forgets.next_for(
            self._context.device_id, heard.born_at, heard.person_id, heard.person_since
        )
        if self._unlisted and not heard.person_id:
            due = min([due, *(at for at in self._unlisted if at > heard.born_at)])
        return due if self._device.forgotten_at == ALWAYS else min(due, self._device.forgotten_at + RECENT_MS)

    def expire(self, due: int, settings: Settings) -> None:
        device, person_id = self._device, self._device.heard.person_id
        if due == device.forgotten_at + RECENT_MS:
            device.forgotten_at = ALWAYS
        elif device.uploads.open:
            self._backlog.take(settings)
        else:
            is_forgotten = due == self.quiet_until(settings)
            self._crossings.close_all(due)
            self._agenda.end_life(is_forgotten)
            self._positions.withdraw(settings)
            self.is_over = True
            if person_id and due in self._forgets.times("person", person_id):
                device.forgotten_at = due

    def abandon(self) -> None:
        self.is_over = True

    def unforgotten(self, released: list[Fix]) -> list[Fix]:
        """Rejects those that are sent again after they were forgotten, and leaves them out of the rejection."""
        if not (self._forgets or self._unlisted) and self._device.forgotten_at == ALWAYS:
            return released
        detail, now = "it is from before its device or its person was forgotten", self._device.waiting.now
        self._context.out.extend(
            Rejected(reason="forgotten", detail=detail, origin=fix.origin, issued_at=to_iso(now), record="")
            for fix in filter(self._was_forgotten, released)
        )
        return [fix for fix in released if not self._was_forgotten(fix)]

    def _was_forgotten(self, fix: Fix) -> bool:
        """One that is too old is left to be refused as such, since its forget may no longer be known."""
        device_id = self._context.device_id
        times = [self._device.forgotten_at, *self._unlisted, *self._forgets.times("device", device_id)]
        times += self._forgets.times("person", fix.person_id or self._device.heard.person_id or device_id)
        return any(fix.ts < at <= fix.received_at <= fix.ts + RECENT_MS for at in times)

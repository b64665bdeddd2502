"""Ends a device's life when it is forgotten or has long been silent, and rejects forgotten fixes that are resent."""

from state_schemas.fixes import Fix
from state_schemas.ledger import Issued
from state_schemas.outputs import Rejected
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME, NEVER, to_iso
from udfs.device.agenda import Expectations
from udfs.device.backlog import Backlog
from udfs.device.context import Context
from udfs.device.crossings import Crossings
from udfs.device.positions import Positions
from udfs.device.stays import Stays
from udfs.fences.catalog import RECENT_MS
from udfs.history.revision import entries_of
from udfs.history.subject import Timed


class Lifetime(Timed):
    def __init__(
        self,
        context: Context,
        crossings: Crossings,
        backlog: Backlog,
        positions: Positions,
        agenda: Expectations,
        stays: Stays,
    ) -> None:
        self._context, self._forgets = context, context.config.forgets
        self._crossings, self._backlog, self._positions = crossings, backlog, positions
        self._agenda, self._stays, self.is_over = agenda, stays, False

    def deadline(self, limit: int, settings: Settings) -> int:
        device, due = self._context.device, self._forgetting_due()
        if device.heard.born_at == NEVER or device.published.visits or self._crossings.judge.is_inside_any():
            return due
        # Count from the last decision too, such as an EXIT caused by an edit. Otherwise old fixes that arrive after the
        # eviction could start a new life that overlaps this one.
        return min(
            due, max(device.heard.heard_at, device.track.decided_until) + round(settings.evict_s * 1000)
        )

    def _forgetting_due(self) -> int:
        due = self._forget_due()
        if self._forgets and self._context.device.published.visits:
            for at, _ in self._forgotten_events():
                due = min(due, at)
        return (
            due
            if self._context.device.forgotten_at == BEGINNING_OF_TIME
            else min(due, self._context.device.forgotten_at + RECENT_MS)
        )

    def expire(self, due: int, settings: Settings) -> None:
        device, is_forgotten = self._context.device, due == self._forget_due()
        if due == device.forgotten_at + RECENT_MS:
            device.forgotten_at = BEGINNING_OF_TIME
        elif device.uploads.open:
            self._backlog.take(settings)
        elif not is_forgotten and (entries := [one for at, one in self._forgotten_events() if at <= due]):
            for entry in entries:
                entry.person_id = None
            self._stays.changed = True
        else:
            self._crossings.close_all(due, is_forgotten)
            self._agenda.end_life(is_forgotten)
            self._positions.withdraw(settings)
            self.is_over = True
            if is_forgotten and due not in self._forgets.times("device", self._context.device_id):
                device.forgotten_at = due

    def abandon(self) -> None:
        self.is_over = True

    def unforgotten(self, released: list[Fix]) -> list[Fix]:
        """Returns the fixes that no forget covers. The others are rejected, and the rejection omits their contents."""
        if not self._forgets and self._context.device.forgotten_at == BEGINNING_OF_TIME:
            return released
        return self._without_forgotten(released)

    def _without_forgotten(self, released: list[Fix]) -> list[Fix]:
        detail, now = (
            "it is from before its device or its person was forgotten",
            self._context.device.waiting.now,
        )
        self._context.out.extend(
            Rejected(reason="forgotten", detail=detail, origin=fix.origin, issued_at=to_iso(now), record="")
            for fix in filter(self._was_forgotten, released)
        )
        return [fix for fix in released if not self._was_forgotten(fix)]

    def _forget_due(self) -> int:
        if not self._forgets:
            return NEVER
        context, born_at = self._context, self._context.device.heard.born_at
        due = self._forgets.next_for(context.device_id, born_at, self._context.device.heard.tenures)
        if not self._context.device.heard.tenures:
            for at in self._forgets.of_person(context.device_id):
                if at > born_at and context.as_person(None, at):
                    due = min(due, at)
        return due

    def _forgotten_events(self) -> list[tuple[int, Issued]]:
        """The events of open visits that name a forgotten person, each with the time of that forget."""
        return [
            (at, entry)
            for entry in entries_of(self._context.device.published.visits.values())
            for at in self._forgets.of_person(entry.person_id or "")
            if entry.ts < at
        ]

    def _was_forgotten(self, fix: Fix) -> bool:
        """Whether the fix was taken before a forget that covers it, and received after.

        A fix more than a week old is left to be rejected as too old, because its forget may no longer be stored.
        """
        context = self._context
        person_id = context.as_person(context.custody.whose(fix), fix.ts)
        times = self._forgets.times("device", context.device_id)
        # A forget erases the record of whose the device was, so a fix that names nobody is checked against
        # `forgotten_at`.
        times += self._forgets.of_person(person_id or "") + [self._context.device.forgotten_at] * (
            not fix.person_id
        )
        return any(fix.ts < at <= fix.received_at <= fix.ts + RECENT_MS for at in times)

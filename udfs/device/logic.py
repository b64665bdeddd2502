"""One life of a device: the way of a released fix through its components, and the loop over their deadlines."""

from math import inf
from typing import Protocol

from state_schemas.fixes import Fix
from state_schemas.outputs import DeviceWarning, Raw, SignalChange, Suppressed, Synthetic
from state_schemas.settings import Settings
from state_schemas.times import ALWAYS, NEVER, from_iso
from udfs.device.agenda import Expectations
from udfs.device.backlog import Backlog
from udfs.device.context import Context, Out
from udfs.device.crossings import Crossings
from udfs.device.events import EventWriter
from udfs.device.faults import FaultFinder
from udfs.device.hearing import Hearing
from udfs.device.lifetime import Lifetime
from udfs.device.positions import Positions
from udfs.device.raw import Containment
from udfs.device.stays import Stays
from udfs.dropout.signal import Signal
from udfs.history.chapters import Chapters
from udfs.history.ledger import Ledger
from udfs.history.rejudge import bare


class Component(Protocol):
    def quiet_until(self, settings: Settings) -> int:
        """Until when prompt, sharp fixes within the track's clearing would leave it nothing to do."""


class Timed(Component, Protocol):
    """Its times are on the device's clock."""

    def deadline(self, limit: int, settings: Settings) -> int:
        """When it next has work without a fix. Past `limit`, it may be any later moment."""

    def expire(self, due: int, settings: Settings) -> None: ...


class DeviceLogic:
    def __init__(self, context: Context) -> None:
        device_id, device, pages, config, _, out = self.context = context
        self.hearing, self.faults, self.positions = Hearing(context), FaultFinder(context), Positions(context)
        stays = self._stays = Stays(context)
        self._raw, self._events = Containment(context), EventWriter(context, stays)
        self.agenda = Expectations(context, self._events, stays)
        self.chapters = Chapters(device, pages)
        self.ledger = Ledger(device.published, self.chapters, self._events)
        self.signal = Signal(
            device_id, device, config.catalog, config.controls, self.ledger, self.chapters, out.append
        )
        self.crossings = Crossings(context, self.chapters, self.ledger, self.signal)
        self.backlog = Backlog(context, self.hearing, self.crossings, self.faults)
        self.lifetime = Lifetime(context, self.crossings, self.backlog, self.positions, self.agenda, stays)
        self._timed: tuple[Timed, ...] = self.crossings, self.signal, self.backlog, self.agenda, self.lifetime
        """Of those that are due together, the first goes first."""

    def deadline(self, limit: int, settings: Settings) -> int:
        due = NEVER
        for component in self._timed:
            if (own := component.deadline(limit, settings)) < due:
                due = own
        return due

    def deadline_besides(self, one: Timed, limit: int, settings: Settings) -> int:
        return min(other.deadline(limit, settings) for other in self._timed if other is not one)

    def expire(self, due: int, settings: Settings) -> None:
        """Does one thing that is due."""
        next(one for one in self._timed if one.deadline(due, settings) <= due).expire(due, settings)

    def quiet_until(self, settings: Settings) -> int:
        until = NEVER
        others: tuple[Component, ...] = self.hearing, self.faults, self.positions, self._raw
        for component in self._timed + others:
            if (own := component.quiet_until(settings)) == ALWAYS:
                return ALWAYS
            until = own if own < until else until
        return until

    def end_step(self, live: bool) -> None:
        """What follows from the visits as they now stand."""
        has_changed = self._stays.changed or self.lifetime.is_over
        self.agenda.review()
        if live and has_changed:
            self._events.presence(self.lifetime.is_over)

    def stamp(self, outputs: Out) -> None:
        """Writes on each record whose it is. Events and rejections already say."""
        if outputs and self.context.device.heard.tenures:
            custody = self.context.custody
            for one in outputs:
                if isinstance(one, Synthetic | SignalChange | DeviceWarning | Suppressed | Raw):
                    one.person_id = custody.shown_at(from_iso(one.ts))

    def tell_restored_visits(self) -> None:
        """Format 1 had no `open`."""
        if self.context.device.published.visits and not self.context.device.numbering.has_presence:
            self._events.presence(is_over=False)

    def take(self, released: list[Fix], settings: Settings) -> None:
        """Takes the fixes that left the hold together."""
        if not (released := self.lifetime.unforgotten(released)):
            return
        self.faults.hear(released, settings)
        fixes = self.hearing.sift(released, settings, self.faults.rejected)
        if self.context.device.heard.newest_ts == ALWAYS:
            self._events.number_from(self.context.device.heard.born_at)
        previous = None
        for fix in (
            sorted(fixes, key=lambda fix: (fix.ts, fix.accuracy_m or inf)) if len(fixes) > 1 else fixes
        ):
            if fix.ts == previous:
                self.context.tally.repeated += 1
            elif self.backlog.is_late(fix):
                self.backlog.gather(fix, settings)
            else:
                self._judge(fix, settings)
            previous = fix.ts

    def _judge(self, given: Fix, settings: Settings) -> None:
        heard = self.context.device.heard
        after_gap = self.signal.is_gap(given.ts - heard.ahead_ms, settings)
        person_id = self.hearing.note(given)
        self.context.tally.used += 1
        fix = bare(given, heard.newest_ts, heard.group, person_id)
        self._raw.take(fix, settings)
        believed = self.crossings.take(fix, after_gap, settings)
        self.faults.judged(fix, believed, settings)
        if believed:
            self.positions.take(fix, given.received_at, settings)
        self.chapters.close_if_full()

    def take_quiet(self, given: list[Fix], fixes: list[Fix], settings: Settings) -> None:
        """The rest of `take`, at once, for a run of fixes that the judge has taken in a lull."""
        self.hearing.note(next((fix for fix in reversed(given) if fix.person_id), given[-1]))
        self.hearing.note(given[-1])
        self.context.tally.used += len(fixes)
        self.faults.used(len(fixes))
        self.signal.moved(settings)
        self.chapters.extend(fixes)
        self.chapters.close_if_full()

"""One life of a device: the way of a released fix through its components, and the loop over their deadlines."""

from state_schemas.fixes import Fix, bare
from state_schemas.outputs import DeviceWarning, Raw, SignalChange, Suppressed, Synthetic
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME, NEVER, from_iso
from udfs.device import minutes
from udfs.device.agenda import Expectations
from udfs.device.backlog import Backlog
from udfs.device.context import Context
from udfs.device.crossings import Crossings
from udfs.device.events import EventWriter
from udfs.device.faults import FaultFinder
from udfs.device.hearing import Hearing
from udfs.device.lifetime import Lifetime
from udfs.device.occupancy import Occupancy
from udfs.device.positions import Positions
from udfs.device.progress import Forecasting
from udfs.device.raw import Containment
from udfs.device.rule_events import RuleWriter
from udfs.device.silence import Silences
from udfs.device.stays import Stays
from udfs.dropout.signal import Signal
from udfs.history.chapters import Chapters
from udfs.history.ledger import Ledger
from udfs.history.marks import MarkLedger
from udfs.history.subject import Timed


class DeviceLogic:
    def __init__(self, context: Context) -> None:
        self.context, self.faults, self.positions = context, FaultFinder(context), Positions(context)
        self.hearing, self._stays, self._raw = (
            Hearing(context, self.faults),
            Stays(context),
            Containment(context),
        )
        self._events = EventWriter(context, self._stays)
        self.agenda = Expectations(context, self._events, self._stays)
        self.chapters = Chapters(context)
        self.ledger = Ledger(self.chapters, self._events)
        self.signal = Signal(context, context.config.controls, self.ledger, self.chapters)
        rules = RuleWriter(context, self._events)
        self.crossings = Crossings(
            context, self.chapters, self.ledger, self.signal, MarkLedger(context, rules.write)
        )
        self._silences, self._occupancy = Silences(context, rules), Occupancy(context, rules, self._stays)
        self._forecasting = Forecasting(context, rules, self.agenda)
        self.backlog = Backlog(context, self.hearing, self.crossings, self.faults, self._silences)
        self.lifetime = Lifetime(
            context, self.crossings, self.backlog, self.positions, self.agenda, self._stays
        )
        self._timed: list[Timed] = [
            self.crossings,
            self.signal,
            self.backlog,
            self.agenda,
            self._silences,
            self.lifetime,
            self._forecasting,
        ]
        """If several components are due at the same time, they run in this order."""

    def begin_turn(self) -> None:
        """Call it whenever the context has been given another device."""
        self.crossings.begin_turn()
        self.agenda.begin_turn()
        self._stays.begin_turn()
        self.lifetime.is_over = False

    def deadline(self, limit: int, settings: Settings) -> int:
        due = NEVER
        for component in self._timed:
            due = min(due, component.deadline(limit, settings))
        return due

    def expire(self, due: int, settings: Settings) -> None:
        """Does one thing that is due."""
        next(one for one in self._timed if one.deadline(due, settings) <= due).expire(due, settings)

    def end_step(self, live: bool) -> None:
        """Updates what depends on the visits: occupancy, forecasts, overdue events and the list of open visits."""
        has_changed = self._stays.changed or self.lifetime.is_over
        if has_changed or self.crossings.met_edit:
            self._occupancy.review(self.lifetime.is_over)
            self.crossings.met_edit = False
        if has_changed:
            self._forecasting.review(self._stays.entered, self.lifetime.is_over)
            self._stays.entered.clear()
        self.agenda.review()
        if live and has_changed:
            self._events.presence(self.lifetime.is_over)

    def stamp(self, first: int) -> None:
        """Sets `person_id` on the outputs from index `first` on. Events and rejections already have theirs."""
        if len(self.context.out) > first and self.context.device.heard.tenures:
            custody = self.context.custody
            for one in self.context.out[first:]:
                if isinstance(one, (Synthetic, SignalChange, DeviceWarning, Suppressed, Raw)):
                    one.person_id = custody.shown_at(from_iso(one.ts))

    def tell_restored_visits(self) -> None:
        """Publishes the open visits of a device restored from state format 1, which had no `open` stream."""
        if self.context.device.published.visits and not self.context.device.numbering.has_presence:
            self._events.presence(is_over=False)

    def take(self, released: list[Fix], settings: Settings) -> None:
        """Takes the fixes that left the hold together."""
        if not (released := self.lifetime.unforgotten(released)):
            return
        if minutes.may_lack_seconds(self.context, released):
            released = minutes.with_seconds(self.context, self.chapters, released)
        self.faults.hear(released, settings)
        fixes = self.hearing.sift(released, settings)
        if self.context.device.heard.newest_ts == BEGINNING_OF_TIME:
            self._events.number_from(self.context.device.heard.born_at)
        previous = BEGINNING_OF_TIME
        for fix in fixes:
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
        if settings.raw:
            self._raw.take(fix)
        before = self.context.device.track.last
        believed = self.crossings.take(fix, after_gap, settings)
        if self.context.device.silences:
            self._silences.hear([fix.ts])
        self.faults.judged(fix, believed, settings)
        if believed:
            self.positions.take(fix, given.received_at, settings)
            if self.context.device.schedule.has_appointments or self.context.device.schedule.trail:
                self._forecasting.take(fix, before)
        self.chapters.close_if_full()

"""Puts a device's work in order: fixes and a time go in, outputs and a wake-up come out.

`advance` does all that is due by a horizon, in the order in which it fell due, and work due at T sees
only fixes received by T. So the horizons that it is given decide when work is done, never its result.
"""

from bisect import bisect_right, insort
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from state_schemas.codec import Decoder, encode
from state_schemas.device import Device, Lull
from state_schemas.fixes import Fix
from state_schemas.own import ForDevice
from state_schemas.settings import Settings
from state_schemas.times import ALWAYS, NEVER
from udfs.config.in_force import InForce
from udfs.crossing.motion import silence_ms
from udfs.device.context import Context, Out, Tally
from udfs.device.hearing import latest_believed, on_receipt_clock
from udfs.device.hold import MAX_HELD_FIXES, Hold
from udfs.device.logic import DeviceLogic
from udfs.device.lull import LONGEST_WAIT_MS, lull_of, may_wait, stride
from udfs.device.records import rejection
from udfs.device.salvage import set_aside
from udfs.history.page_file import put_fixes, take_fixes
from udfs.storage.pages import Draft, Pages, is_logic_fault

HOT_HELD = 64
_LOADED = 1024

_decode_device = Decoder[Device](Device)


class Scheduler:
    def __init__(
        self,
        device_id: str,
        device: Device,
        pages: Pages,
        config: InForce,
        tally: Tally,
        ends_at: int = NEVER,
        careful: bool = False,
    ) -> None:
        """`ends_at` is where a file's input ends: no later deadline fires. If `careful`, a step on which the
        logic fails is undone and set aside, which costs a copy of the state for each."""
        self.device, self._waiting, self._pages, self._config = device, device.waiting, Draft(pages), config
        self._ends_at, self._careful, self._horizon = ends_at, careful, ALWAYS
        self._settings_at = config.catalog.settings_at
        self._logic = DeviceLogic(Context(device_id, device, self._pages, config, tally, []))

    @property
    def is_empty(self) -> bool:
        """Nothing need be kept."""
        waiting = self._waiting
        return not (
            self._has_deadlines() or waiting.held or waiting.spilled or self.device.tidy_own_at < NEVER
        )

    def expect(self, records: list[ForDevice]) -> None:
        self._logic.agenda.add(records)

    def advance(self, horizon: int, fixes: list[Fix]) -> Out:
        """Takes new fixes. All records received by `horizon`, config included, must now be in."""
        horizon = self._horizon = NEVER - 1 if horizon > self._ends_at else horizon
        waiting, enough = self._waiting, _LOADED
        waiting.held += fixes
        if self._ends_at == NEVER:
            self._logic.tell_restored_visits()
        while waiting.spilled and waiting.spilled[0][0] <= horizon:
            first_received_at, page, _ = waiting.spilled.pop(0)
            if len(waiting.held) > enough:
                self._run(first_received_at - 1)
                enough = max(_LOADED, 2 * len(waiting.held))
            waiting.held += take_fixes(self._pages, page)
        self._run(horizon)
        if len(waiting.held) > HOT_HELD and waiting.held[-HOT_HELD - 1].received_at > horizon:
            self._spill()
        self._pages.save()
        out = self._logic.context.out.copy()
        self._logic.context.out.clear()
        return out

    def next_wake(self) -> tuple[int, Lull | None]:
        """After `advance`: the latest horizon by which it must be called again, and the lull that it is in."""
        horizon, held, spilled = self._horizon, self._waiting.held, self._waiting.spilled
        settings = self._settings_at(held[0].received_at if held else self.device.heard.heard_at)
        release_at = held[0].received_at + round(settings.reorder_s * 1000) if held else NEVER
        if held and held[0].received_at > self._config.complete_until:
            release_at = max(held[0].received_at, horizon + 1)  # Its hold is not yet known.
        intervals = self.device.track.intervals_ms
        # The fixes of a slow device could not wait long enough to be taken together.
        lull = None if spilled or (intervals and intervals[-1] > LONGEST_WAIT_MS) else self._lull(settings)
        if lull and held:
            if held[-1].received_at <= self._config.complete_until and all(
                may_wait(lull, fix) for fix in held
            ):
                return release_at + lull.patience_ms, lull
            lull = None
        wake_at = self._deadline(NEVER)[0]
        if held:
            # A deadline that is past was put off until a held fix has been judged.
            wake_at = min(wake_at, release_at) if wake_at > horizon else release_at
        return min(wake_at, self._logic.backlog.ends_at(), spilled[0][0] if spilled else NEVER), lull

    def _run(self, horizon: int) -> None:
        waiting, hold, stopped_at = self._waiting, Hold(self._waiting.held), None
        while True:
            logic, heard, release_at = self._logic, self.device.heard, NEVER
            if first := hold.first():
                settings = self._settings_at(first.received_at)
                release_at = max(first.received_at + round(settings.reorder_s * 1000), waiting.now)
                if (
                    release_at <= horizon
                    and first is not stopped_at
                    and logic.crossings.judge.is_in_clearing(first)
                ):
                    stopped_at = self._stride(hold, horizon, settings)
                    continue
            fire_at, deadline = self._deadline(min(release_at, horizon))
            if first and fire_at < release_at and hold.has_dated_by(deadline + heard.ahead_ms, fire_at):
                fire_at = NEVER
            now = min(release_at, fire_at, logic.backlog.ends_at())
            if first and hold.overflows_at() <= min(now, horizon):
                hold = self._shed(hold.remaining(), min(now, horizon))
            if now > horizon:
                break
            waiting.now = now
            if now == release_at:
                released = hold.release(latest_believed(heard, hold.due()), now)
                self._attempt(partial(logic.take, released, settings), released)
            elif now < fire_at:
                self._attempt(partial(logic.backlog.take, self._settings()))
            else:
                self._attempt(partial(logic.expire, deadline, self._settings()))
                if not (first or self._careful) and self._logic.signal.is_estimating():
                    self._coast(min(horizon, self._ends_at, logic.backlog.ends_at() - 1))
        waiting.held = hold.remaining()

    def _attempt(self, step: Callable[[], None], released: list[Fix] | None = None) -> None:
        failed, out = False, self._logic.context.out
        said = len(out)
        if self._careful:
            failed = self._fails(step, released)
        else:
            step()
            self._logic.end_step(self._ends_at == NEVER)
        self._logic.stamp(out[said:])
        if released and not failed:
            self._waiting.failures = 0
        if self._logic.lifetime.is_over:
            self._waiting.failures = 0
            old = self.device
            outliving = Device(self._waiting, old.next_page, old.forgotten_at)
            self._go_on_from(replace(outliving, tidy_own_at=old.tidy_own_at, schedule=old.schedule))

    def _fails(self, step: Callable[[], None], released: list[Fix] | None) -> bool:
        out, tally = self._logic.context.out, self._logic.context.tally
        before = encode(replace(self.device, waiting=replace(self._waiting, held=[])))
        said, counts = len(out), (tally.used, tally.repeated)
        self._pages.save()
        try:
            step()
            self._logic.end_step(self._ends_at == NEVER)
            if not self._logic.lifetime.is_over:
                self._logic.deadline(self._waiting.now, self._settings())
        except Exception as error:
            if not is_logic_fault(error):
                raise
            self._pages.discard()
            del out[said:]
            tally.used, tally.repeated = counts
            self._waiting.failures += 1
            self._go_on_from(replace(_decode_device(before), waiting=self._waiting))
            set_aside(self._logic, released, error)
            return True
        return False

    def _go_on_from(self, device: Device) -> None:
        self.device, self._logic = device, DeviceLogic(self._logic.context._replace(device=device))

    def _lull(self, settings: Settings) -> Lull | None:
        return None if self._careful or self._waiting.failures else lull_of(self._logic, settings)

    def _stride(self, hold: Hold, horizon: int, settings: Settings) -> Fix | None:
        """Returns the fix that must be taken in full, if it came to one."""
        logic, hold_ms = self._logic, round(settings.reorder_s * 1000)
        given = hold.orderly(horizon, self._waiting.now, hold_ms, logic.chapters.room())
        if not (given and (lull := self._lull(settings)) and (taken := stride(logic, lull, given, settings))):
            return hold.first()
        last = given[len(taken) - 1]
        self._waiting.now = max(self._waiting.now, last.received_at + hold_ms)
        logic.take_quiet(given[: len(taken)], taken, settings)
        hold.drop(len(taken))
        return hold.first() if len(taken) < len(given) else None

    def _coast(self, until: int) -> None:
        """Estimates in a row, for as long as they trigger nothing. So long, no other deadline can move."""
        logic, waiting, settings = self._logic, self._waiting, self._settings()
        signal, heard, hold_ms = logic.signal, self.device.heard, round(settings.reorder_s * 1000)
        if (due := signal.deadline(until, settings)) + hold_ms > until:
            return
        before = min(logic.deadline_besides(signal, until, settings), until + 1)
        silent_ms, said = silence_ms(self.device.track, settings), len(logic.context.out)
        while due < before and (now := on_receipt_clock(heard, due, silent_ms) + hold_ms) <= until:
            waiting.now = max(waiting.now, now)
            if not signal.estimate(due, settings):
                break
            due = signal.deadline(until, settings)
        logic.end_step(self._ends_at == NEVER)
        logic.stamp(logic.context.out[said:])

    def _spill(self) -> None:
        """While the horizon lags, the fixes past it are paged out, so that each new one costs the same."""
        waiting = self._waiting
        cut = bisect_right(waiting.held, self._horizon, key=lambda fix: fix.received_at)
        waiting.held, later = waiting.held[:cut], waiting.held[cut:]
        insort(
            waiting.spilled, (later[0].received_at, put_fixes(self.device, self._pages, later), len(later))
        )

    def _shed(self, held: list[Fix], until: int) -> Hold:
        """Rejects the fixes that found the hold full."""
        context, stop = self._logic.context, bisect_right(held, until, key=lambda fix: fix.received_at)
        detail = f"a device may have {MAX_HELD_FIXES:,} fixes in the reorder hold at most"
        context.out.extend(
            rejection(context, fix, "too_many", detail, fix.received_at) for fix in held[MAX_HELD_FIXES:stop]
        )
        return Hold(held[:MAX_HELD_FIXES] + held[stop:])

    def _settings(self) -> Settings:
        return self._settings_at(self.device.heard.heard_at)

    def _has_deadlines(self) -> bool:
        device = self.device
        return device.heard.born_at < NEVER or device.forgotten_at > ALWAYS or device.schedule.due < NEVER

    def _deadline(self, limit: int) -> tuple[int, int]:
        """When, on the receipt clock, the next deadline fires, and its time on the device's."""
        device, now, settings = self.device, self._waiting.now, self._settings()
        try:
            fire_at = deadline = self._logic.deadline(limit, settings) if self._has_deadlines() else NEVER
        except Exception as error:
            if not (self._careful and is_logic_fault(error)):
                raise
            return now, now  # Expiring fails as well, and so ends it.
        if deadline > self._ends_at or deadline == NEVER:
            return NEVER, NEVER
        if deadline <= limit:
            fire_at = on_receipt_clock(device.heard, deadline, silence_ms(device.track, settings))
        return max(fire_at + round(settings.reorder_s * 1000), now), deadline

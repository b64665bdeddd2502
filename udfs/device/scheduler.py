"""Puts a device's work in order: fixes and a time go in, outputs and a wake-up come out.

`advance` does all that is due by a horizon, in the order in which it fell due, and work due at T sees
only fixes received by T. So the horizons that it is given decide when work is done, never its result.
"""

from bisect import bisect_right, insort
from operator import attrgetter

from state_schemas.codec import Decoder, encode
from state_schemas.device import Device
from state_schemas.fixes import Fix
from state_schemas.own import ForDevice
from state_schemas.record import replace
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.config.in_force import InForce
from udfs.crossing.motion import silence_ms
from udfs.device.context import Context
from udfs.device.hearing import on_receipt_clock
from udfs.device.hold import MAX_HELD_FIXES, Hold, hold_of
from udfs.device.logic import DeviceLogic
from udfs.device.records import rejection
from udfs.device.salvage import set_aside
from udfs.history.page_file import put_fixes, take_fixes
from udfs.storage.pages import Draft, is_logic_fault

HOT_HELD = 64
_LOADED = 1024
_TAKE_FIXES, _MEET_DEADLINE, _TAKE_UPLOAD = 0, 1, 2
"""The kinds of step."""

_decode_device = Decoder[Device](Device)
_received_at = attrgetter("received_at")


class Scheduler:
    def __init__(self, config: InForce, ends_at: int = NEVER) -> None:
        """`ends_at` is where a file's input ends: no later deadline fires."""
        self.context = Context(config)
        self._logic, self._ends_at, self._careful, self._horizon = (
            DeviceLogic(self.context),
            ends_at,
            False,
            BEGINNING_OF_TIME,
        )

    def turn_to(
        self, device_id: str, device: Device, pages: Draft, config: InForce, careful: bool = False
    ) -> None:
        """Switches to a device.

        If `careful` is set, a step that raises an exception is undone and set aside. This is slower, because the state
        is copied before each step.
        """
        context, self._careful = self.context, careful
        context.device_id, context.pages, context.config, context.catalog = (
            device_id,
            pages,
            config,
            config.catalog,
        )
        context.tally.used = context.tally.repeated = 0
        self._go_on_from(device)

    @property
    def is_empty(self) -> bool:
        """Whether the device has no state that must be kept."""
        device = self.context.device
        is_waiting = len(device.waiting.held) > 0 or len(device.waiting.spilled) > 0
        return not (self._has_deadlines() or is_waiting or device.tidy_own_at < NEVER)

    def expect(self, records: list[ForDevice]) -> None:
        self._logic.agenda.add(records)

    def advance(self, horizon: int, fixes: list[Fix]) -> list[object]:
        """Takes new fixes. All records received by `horizon`, config included, must now be in."""
        horizon = self._horizon = NEVER - 1 if horizon > self._ends_at else horizon
        context, enough = self.context, _LOADED
        waiting = context.device.waiting
        waiting.held.extend(fixes)
        context.out = []
        if self._ends_at == NEVER:
            self._logic.tell_restored_visits()
        while waiting.spilled and waiting.spilled[0][0] <= horizon:
            first_received_at, page, _ = waiting.spilled.pop(0)
            if len(waiting.held) > enough:
                self._run(first_received_at - 1)
                enough = max(_LOADED, 2 * len(waiting.held))
            waiting.held += take_fixes(context.pages, page)
        self._run(horizon)
        if len(waiting.held) > HOT_HELD and waiting.held[-HOT_HELD - 1].received_at > horizon:
            self._spill()
        return context.out

    def next_wake(self, config_until: int) -> int:
        """The latest horizon by which `advance` must be called again. The config is complete up to `config_until`."""
        waiting, wake_at = self.context.device.waiting, self._deadline(NEVER)[0]
        if waiting.held:
            received_at = waiting.held[0].received_at
            release_at = received_at + round(self.context.catalog.settings_at(received_at).reorder_s * 1000)
            if received_at > config_until:
                # The config for that time has not arrived, so `reorder_s` is not yet known.
                release_at = max(received_at, self._horizon + 1)
            # A deadline that is past was put off until a held fix has been judged.
            wake_at = min(wake_at, release_at) if wake_at > self._horizon else release_at
        wake_at = min(wake_at, self._logic.backlog.ends_at())
        return min(wake_at, waiting.spilled[0][0]) if waiting.spilled else wake_at

    def _run(self, horizon: int) -> None:
        context, waiting = self.context, self.context.device.waiting
        hold = hold_of(waiting.held)
        while True:
            heard, release_at, first = context.device.heard, NEVER, hold.first()
            settings = context.catalog.settings_at(first.received_at if first else heard.heard_at)
            if first:
                release_at = max(first.received_at + round(settings.reorder_s * 1000), waiting.now)
            fire_at, deadline = self._deadline(min(release_at, horizon))
            if first and fire_at < release_at and hold.has_dated_by(deadline + heard.ahead_ms, fire_at):
                fire_at = NEVER
            now = min(min(release_at, fire_at), self._logic.backlog.ends_at())
            if first and hold.overflows_at() <= min(now, horizon):
                hold = self._shed(hold.remaining(), min(now, horizon))
            if now > horizon:
                break
            waiting.now = now
            if now == release_at:
                self._attempt(_TAKE_FIXES, hold.release(heard, now), deadline, settings)
            else:
                self._attempt(
                    _TAKE_UPLOAD if now < fire_at else _MEET_DEADLINE, [], deadline, self._settings()
                )
        waiting.held = hold.remaining()

    def _step(self, kind: int, released: list[Fix], deadline: int, settings: Settings) -> None:
        if kind == _TAKE_FIXES:
            self._logic.take(released, settings)
        elif kind == _MEET_DEADLINE:
            self._logic.expire(deadline, settings)
        else:
            self._logic.backlog.take(settings)
        self._logic.end_step(self._ends_at == NEVER)

    def _attempt(self, kind: int, released: list[Fix], deadline: int, settings: Settings) -> None:
        failed, said = False, len(self.context.out)
        if self._careful:
            failed = self._fails(kind, released, deadline, settings)
        else:
            self._step(kind, released, deadline, settings)
        self._logic.stamp(said)
        old = self.context.device
        if (kind == _TAKE_FIXES and not failed) or self._logic.lifetime.is_over:
            old.waiting.failures = 0
        if self._logic.lifetime.is_over:
            self._go_on_from(
                Device(
                    old.waiting,
                    old.next_page,
                    old.forgotten_at,
                    tidy_own_at=old.tidy_own_at,
                    schedule=old.schedule,
                )
            )

    def _fails(self, kind: int, released: list[Fix], deadline: int, settings: Settings) -> bool:
        context, tally, waiting = self.context, self.context.tally, self.context.device.waiting
        before = encode(replace(context.device, waiting=replace(waiting, held=[])))
        said, counts, pages = len(context.out), (tally.used, tally.repeated), context.pages
        context.pages = Draft(pages)
        try:
            self._step(kind, released, deadline, settings)
            if not self._logic.lifetime.is_over:
                self._logic.deadline(waiting.now, self._settings())
        except Exception as error:
            if not is_logic_fault(error):
                raise
            context.pages = pages
            del context.out[said:]
            tally.used, tally.repeated = counts
            waiting.failures += 1
            self._go_on_from(replace(_decode_device(before), waiting=waiting))
            set_aside(self._logic, released, error)
            return True
        context.pages.save()
        context.pages = pages
        return False

    def _go_on_from(self, device: Device) -> None:
        self.context.device = device
        self._logic.begin_turn()

    def _spill(self) -> None:
        """Moves the fixes received after the horizon to a page, so that the hot state stays small while the horizon
        lags."""
        device, waiting = self.context.device, self.context.device.waiting
        cut = bisect_right(waiting.held, self._horizon, key=_received_at)
        waiting.held, later = waiting.held[:cut], waiting.held[cut:]
        insort(
            waiting.spilled, (later[0].received_at, put_fixes(device, self.context.pages, later), len(later))
        )

    def _shed(self, held: list[Fix], until: int) -> Hold:
        """Rejects the fixes that found the hold full."""
        context, stop = self.context, bisect_right(held, until, key=_received_at)
        detail = f"a device may have {MAX_HELD_FIXES:,} fixes in the reorder hold at most"
        context.out.extend(
            rejection(context, fix, "too_many", detail, fix.received_at) for fix in held[MAX_HELD_FIXES:stop]
        )
        return hold_of(held[:MAX_HELD_FIXES] + held[stop:])

    def _settings(self) -> Settings:
        return self.context.catalog.settings_at(self.context.device.heard.heard_at)

    def _has_deadlines(self) -> bool:
        device = self.context.device
        return (
            device.heard.born_at < NEVER
            or device.forgotten_at > BEGINNING_OF_TIME
            or device.schedule.due < NEVER
            or len(device.schedule.forecasting) > 0
        )

    def _deadline(self, limit: int) -> tuple[int, int]:
        """The next deadline as two times: when it fires on the receipt clock, and when it is due on the
        device's clock."""
        device, settings = self.context.device, self._settings()
        now = device.waiting.now
        try:
            fire_at = deadline = self._logic.deadline(limit, settings) if self._has_deadlines() else NEVER
        except Exception as error:
            if not (self._careful and is_logic_fault(error)):
                raise
            # Fire now. That step will fail in the same way, and `set_aside` will then end the device's life.
            return now, now
        if deadline > self._ends_at or deadline == NEVER:
            return NEVER, NEVER
        if deadline <= limit:
            fire_at = on_receipt_clock(device.heard, deadline, silence_ms(device.track, settings))
        return max(fire_at + round(settings.reorder_s * 1000), now), deadline

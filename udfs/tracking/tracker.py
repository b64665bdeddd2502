"""The seam between the logic and Flink: records and a time go in, outputs and a wake-up come out.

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
from state_schemas.outputs import Output
from state_schemas.settings import Settings
from state_schemas.times import ALWAYS, NEVER
from udfs.backlog import upload
from udfs.crossing.motion import silence_ms
from udfs.fences.catalog import RECENT_MS, Catalog
from udfs.stages.parcels import Parcel
from udfs.tracking import clock
from udfs.tracking.follower import Follower, Tally
from udfs.tracking.hold import MAX_HELD_FIXES, Hold
from udfs.tracking.lull import lasts, lull_of, wait_ms
from udfs.tracking.pages import Draft, Pages, is_logic_fault
from udfs.tracking.records import rejection
from udfs.tracking.salvage import set_aside
from udfs.tracking.stride import stride

__all__ = ["Tally", "Tracker"]

HOT_HELD = 64
_LOADED = 1024

_decode_fixes = Decoder[list[Fix]](list[Fix])
_decode_device = Decoder[Device](Device)


class Tracker:
    def __init__(
        self,
        device_id: str,
        device: Device,
        pages: Pages,
        catalog: Catalog,
        tally: Tally,
        ends_at: int = NEVER,
        careful: bool = False,
    ) -> None:
        """`ends_at` is where a file's input ends: no later deadline fires. If `careful`, a step on which the
        logic fails is undone and set aside, which costs a copy of the state for each."""
        self._careful = careful
        self.device, self.pages, self.catalog, self.ends_at = device, Draft(pages), catalog, ends_at
        self._out: list[Output | Parcel] = []
        self._horizon = ALWAYS
        self._follower = Follower(device_id, device, self.pages, catalog, tally, self._out)

    @property
    def is_empty(self) -> bool:
        """Nothing need be kept."""
        device = self.device
        return not (device.next_seq or device.held or device.spilled or device.forgotten_at > ALWAYS)

    def advance(self, horizon: int, fixes: list[Fix]) -> list[Output | Parcel]:
        """Takes new fixes. All records received by `horizon`, config included, must now be in."""
        if horizon >= self.ends_at:
            horizon = NEVER - 1
        self._horizon = horizon
        self.device.held += fixes
        enough = _LOADED
        while self.device.spilled and self.device.spilled[0][0] <= horizon:
            first_received_at, page, _ = self.device.spilled.pop(0)
            if len(self.device.held) > enough:
                self._run(first_received_at - 1)
                enough = max(_LOADED, 2 * len(self.device.held))
            self.device.held += _decode_fixes(self.pages[page])
            del self.pages[page]
        self._run(horizon)
        if len(self.device.held) > HOT_HELD and self.device.held[-HOT_HELD - 1].received_at > horizon:
            self._spill()
        self.pages.save()
        self._follower.tally.near_a_fence |= self._follower.judge.came_near
        out = self._out.copy()
        self._out.clear()
        return out

    def rest(self) -> tuple[int, Lull | None]:
        """After `advance`: the latest horizon by which it must be called again, and the lull that it is in."""
        device, horizon, held = self.device, self._horizon, self.device.held
        settings = self.catalog.settings_at(held[0].received_at if held else device.heard_at)
        release_at = held[0].received_at + round(settings.reorder_s * 1000) if held else NEVER
        if held and held[0].received_at > self.catalog.complete_until:
            release_at = max(held[0].received_at, horizon + 1)  # Its hold is not yet known.
        lull = None if device.spilled or self._careful else lull_of(device, self._follower.judge, settings)
        if lull and held:
            patience_ms = wait_ms(settings)
            if held[-1].received_at <= self.catalog.complete_until:
                for fix in held:
                    if not lasts(lull, fix, patience_ms):
                        break
                else:
                    return release_at + patience_ms, lull
            lull = None
        wake_at = self._deadline(NEVER)[0]
        if held:
            # A deadline that is past was put off until a held fix has been judged.
            wake_at = min(wake_at, release_at) if wake_at > horizon else release_at
        wake_at = min(wake_at, self._backlog_at())
        if device.spilled:
            wake_at = min(wake_at, device.spilled[0][0])
        return wake_at, lull

    def _spill(self) -> None:
        """While the horizon lags, the fixes past it are paged out, so that each new one costs the same."""
        device = self.device
        cut = bisect_right(device.held, self._horizon, key=lambda fix: fix.received_at)
        device.held, later = device.held[:cut], device.held[cut:]
        self.pages[device.next_page] = encode(later)
        insort(device.spilled, (later[0].received_at, device.next_page, len(later)))
        device.next_page += 1

    def _run(self, horizon: int) -> None:
        hold = Hold(self.device.held)
        while True:
            device, release_at = self.device, NEVER
            if first := hold.first():
                settings = self.catalog.settings_at(first.received_at)
                release_at = max(first.received_at + round(settings.reorder_s * 1000), device.now)
                may_stride = release_at <= horizon and device.track.clearing and not self._careful
                if may_stride and self._stride(hold, horizon, settings):
                    continue
            fire_at, deadline = self._deadline(min(release_at, horizon))
            if first and fire_at < release_at and hold.has_dated_by(deadline + device.ahead_ms, fire_at):
                fire_at = NEVER
            now = min(release_at, fire_at, self._backlog_at())
            if first and hold.overflows_at() <= min(now, horizon):
                hold = self._shed(hold.remaining(), min(now, horizon))
            if now > horizon:
                break
            device.now = now
            if now == release_at:
                released = hold.release(clock.latest_believed(device, hold.due()), now)
                self._attempt(partial(self._take, released, settings), released)
            elif now < fire_at:
                self._attempt(partial(self._follower.take_backlog, self._settings()))
            else:
                self._attempt(partial(self._expire, deadline))
        self.device.held = hold.remaining()

    def _take(self, released: list[Fix], settings: Settings) -> None:
        self._follower.take(released, settings)
        self.device.failures = 0

    def _expire(self, deadline: int) -> None:
        device = self.device
        if deadline == device.forgotten_at + RECENT_MS:
            device.forgotten_at = ALWAYS
        elif not self._follower.expire(deadline, self._settings()):
            by_person = device.person_id and deadline in self.catalog.forgotten_at("person", device.person_id)
            self._start_anew(deadline if by_person else device.forgotten_at)

    def _attempt(self, step: Callable[[], None], released: list[Fix] | None = None) -> None:
        if not self._careful:
            step()
            return
        follower, device, said = self._follower, self.device, len(self._out)
        before, tally = encode(replace(device, held=[])), replace(follower.tally)
        self.pages.save()
        try:
            step()
            if self.device.next_seq:
                self._follower.deadline(self.device.now, self._settings())
        except Exception as error:
            if not is_logic_fault(error):
                raise
            self.pages.discard()
            del self._out[said:]
            follower.tally.used, follower.tally.repeated = tally.used, tally.repeated
            self._follow(replace(_decode_device(before), held=device.held))
            if not set_aside(self._follower, released, error):
                self._start_anew(device.forgotten_at)

    def _stride(self, hold: Hold, horizon: int, settings: Settings) -> int:
        follower, device = self._follower, self.device
        fixes = hold.orderly(horizon, device.now, round(settings.reorder_s * 1000), follower.shelf.room())
        if fixes and (lull := lull_of(device, follower.judge, settings)):
            hold.drop(taken := stride(follower, lull, fixes, settings))
            return taken
        return 0

    def _shed(self, held: list[Fix], until: int) -> Hold:
        """Rejects the fixes that found the hold full."""
        stop = bisect_right(held, until, key=lambda fix: fix.received_at)
        detail = f"a device may have {MAX_HELD_FIXES:,} fixes in the reorder hold at most"
        self._out += (
            rejection(self._follower.device_id, fix, "too_many", detail, fix.received_at)
            for fix in held[MAX_HELD_FIXES:stop]
        )
        return Hold(held[:MAX_HELD_FIXES] + held[stop:])

    def _start_anew(self, forgotten_at: int) -> None:
        old = self.device
        self._follow(Device(old.now, old.held, old.spilled, old.next_page, forgotten_at=forgotten_at))

    def _follow(self, device: Device) -> None:
        follower, self.device = self._follower, device
        follower.tally.near_a_fence |= follower.judge.came_near
        self._follower = Follower(
            follower.device_id, device, self.pages, self.catalog, follower.tally, self._out
        )

    def _settings(self) -> Settings:
        return self.catalog.settings_at(self.device.heard_at)

    def _backlog_at(self) -> int:
        waiting = self.device.history.upload
        return upload.ends_at(waiting, self.catalog.settings_at(waiting.last_at)) if waiting else NEVER

    def _deadline(self, limit: int) -> tuple[int, int]:
        """When, on the receipt clock, the next deadline fires, and its time on the device's."""
        device = self.device
        settings, deadline = self._settings(), NEVER
        if device.next_seq:
            try:
                deadline = self._follower.deadline(limit, settings)
            except Exception as error:
                if not (self._careful and is_logic_fault(error)):
                    raise
                return device.now, device.now  # Expiring fails in the same way, and so ends it.
        if ALWAYS < device.forgotten_at < min(deadline, self.ends_at) - RECENT_MS:
            ends_at = device.forgotten_at + RECENT_MS
            return max(ends_at, device.now), ends_at
        if deadline > self.ends_at or deadline == NEVER:
            return NEVER, NEVER
        fire_at = deadline
        if deadline <= limit:
            fire_at = clock.on_receipt_clock(device, deadline, silence_ms(device.track, settings))
        return max(fire_at + round(settings.reorder_s * 1000), device.now), deadline

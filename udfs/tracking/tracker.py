"""The seam between the logic and Flink: records and a time go in, outputs and a wake-up come out.

`advance` does all that is due by a horizon, in the order in which it fell due, and work due at T sees
only fixes received by T. So the horizons that it is given decide when work is done, never its result.
"""

from bisect import bisect_right, insort

from state_schemas.codec import Decoder, encode
from state_schemas.device import Device, Lull
from state_schemas.fixes import Fix
from state_schemas.outputs import Output
from state_schemas.settings import Settings
from state_schemas.times import ALWAYS, NEVER
from udfs.backlog import upload
from udfs.crossing.motion import silence_ms
from udfs.fences.catalog import Catalog
from udfs.stages.parcels import Parcel
from udfs.tracking import clock
from udfs.tracking.follower import Follower, Tally
from udfs.tracking.hold import MAX_HELD_FIXES, Hold
from udfs.tracking.lull import lasts, lull_of, wait_ms
from udfs.tracking.pages import Pages
from udfs.tracking.records import rejection
from udfs.tracking.stride import stride

__all__ = ["Tally", "Tracker"]

HOT_HELD = 64
_LOADED = 1024

_decode_fixes = Decoder[list[Fix]](list[Fix])


class Tracker:
    def __init__(
        self,
        device_id: str,
        device: Device,
        pages: Pages,
        catalog: Catalog,
        tally: Tally,
        ends_at: int = NEVER,
    ) -> None:
        """`ends_at` is where a file's input ends. No later deadline fires."""
        self.device, self.pages, self.catalog, self.ends_at = device, pages, catalog, ends_at
        self._out: list[Output | Parcel] = []
        self._horizon = ALWAYS
        self._follower = Follower(device_id, device, pages, catalog, tally, self._out)

    @property
    def is_empty(self) -> bool:
        """Nothing need be kept."""
        return not (self.device.next_seq or self.device.held or self.device.spilled)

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
        lull = None if device.spilled else lull_of(device, self._follower.judge, settings)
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
                if release_at <= horizon and device.track.clearing and self._stride(hold, horizon, settings):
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
                self._follower.take(hold.release(clock.latest_believed(device, hold.due()), now), settings)
            elif now < fire_at:
                self._follower.take_backlog(self._settings())
            elif not self._follower.expire(deadline, self._settings()):
                self._start_anew()
        self.device.held = hold.remaining()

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

    def _start_anew(self) -> None:
        old, follower = self.device, self._follower
        follower.tally.near_a_fence |= follower.judge.came_near
        self.device = Device(old.now, old.held, old.spilled, old.next_page)
        self._follower = Follower(
            follower.device_id, self.device, self.pages, self.catalog, follower.tally, self._out
        )

    def _settings(self) -> Settings:
        return self.catalog.settings_at(self.device.heard_at)

    def _backlog_at(self) -> int:
        waiting = self.device.history.upload
        return upload.ends_at(waiting, self.catalog.settings_at(waiting.last_at)) if waiting else NEVER

    def _deadline(self, limit: int) -> tuple[int, int]:
        """When, on the receipt clock, the next deadline fires, and its time on the device's."""
        device = self.device
        if not device.next_seq:
            return NEVER, NEVER
        settings = self._settings()
        deadline = self._follower.deadline(limit, settings)
        if deadline > self.ends_at or deadline == NEVER:
            return NEVER, NEVER
        fire_at = deadline
        if deadline <= limit:
            fire_at = clock.on_receipt_clock(device, deadline, silence_ms(device.track, settings))
        return max(fire_at + round(settings.reorder_s * 1000), device.now), deadline

"""The seam between the logic and Flink: records and a time go in, outputs and a wake-up come out.

`advance` does all that is due by a horizon, in the order in which it fell due, and work due at T sees
only fixes received by T. So the horizons that it is given decide when work is done, never its result.
"""

from bisect import insort

from state_schemas.codec import Decoder, encode
from state_schemas.device import Device
from state_schemas.fixes import Fix
from state_schemas.outputs import Output
from state_schemas.settings import Settings
from state_schemas.times import ALWAYS, NEVER
from udfs.backlog import upload
from udfs.crossing.pair import silence_ms
from udfs.dropout.signal import gap_ms
from udfs.fences.catalog import Catalog
from udfs.stages.parcels import Parcel
from udfs.tracking import clock
from udfs.tracking.follower import Follower, Tally
from udfs.tracking.hold import Hold
from udfs.tracking.pages import Pages

__all__ = ["Tally", "Tracker"]

_HOT_HELD = 64
_QUIET_WAIT_MS = 5000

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
        while self.device.spilled and self.device.spilled[0][0] <= horizon:
            first_received_at, page, _ = self.device.spilled.pop(0)
            self._run(first_received_at - 1)
            self.device.held += _decode_fixes(self.pages[page])
            del self.pages[page]
        self._run(horizon)
        if len(self.device.held) > _HOT_HELD:
            self._spill()
        self._follower.tally.near_a_fence |= self._follower.judge.came_near
        out = self._out.copy()
        self._out.clear()
        return out

    def wake_at(self) -> int:
        """After `advance`, the latest horizon by which it must be called again."""
        device, horizon = self.device, self._horizon
        wake_at = self._deadline(NEVER)[0]
        if device.held:
            first = device.held[0].received_at
            settings = self.catalog.settings_at(first)
            release_at = first + round(settings.reorder_s * 1000)
            if self._is_quiet(settings):
                wake_at = release_at + _QUIET_WAIT_MS
            else:
                # A deadline that is past was put off until a held fix has been judged.
                wake_at = min(wake_at, release_at) if wake_at > horizon else release_at
        wake_at = min(wake_at, self._backlog_at())
        if device.spilled:
            wake_at = max(min(wake_at, device.spilled[0][0]), horizon + 1)
        return wake_at

    def _is_quiet(self, settings: Settings) -> bool:
        """Held fixes that are sure to lead to no event can wait for the device's next record, and need no timer."""
        device, judge, known_until = self.device, self._follower.judge, self.catalog.complete_until
        if settings.raw or device.ahead_ms or device.episode or device.history.upload:
            return False
        ts, longest_ms = device.newest_ts, gap_ms(device.track, settings)
        for fix in device.held:
            if not (
                0 < fix.ts - ts <= longest_ms
                and fix.ts <= fix.received_at <= known_until
                and judge.is_quiet(fix)
            ):
                return False
            if self._follower.is_linked(fix.person_id or device.person_id, NEVER - 1):
                return False
            ts = fix.ts
        until = device.held[-1].received_at + _QUIET_WAIT_MS
        return device.newest_ts >= device.track.decided_until and judge.deadline(until) > until

    def _spill(self) -> None:
        """While the horizon lags, held fixes are paged out, so that each new one costs the same."""
        device = self.device
        page, first = device.next_page, device.held[0].received_at
        self.pages[page] = encode(device.held)
        insort(device.spilled, (first, page, len(device.held)))
        device.held, device.next_page = [], page + 1

    def _run(self, horizon: int) -> None:
        hold = Hold(self.device.held)
        while True:
            device, release_at = self.device, NEVER
            if first := hold.first():
                settings = self.catalog.settings_at(first.received_at)
                release_at = max(first.received_at + round(settings.reorder_s * 1000), device.now)
            fire_at, deadline = self._deadline(min(release_at, horizon))
            if first and fire_at < release_at and hold.has_dated_by(deadline + device.ahead_ms, fire_at):
                fire_at = NEVER
            now = min(release_at, fire_at, self._backlog_at())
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

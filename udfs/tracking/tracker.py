"""The seam between the logic and Flink: records and a time go in, outputs and a wake-up come out.

`advance` does all that is due by a horizon, in the order in which it fell due, and work due at T sees
only fixes received by T. So the horizons that it is given decide when work is done, never its result.
"""

from bisect import insort
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from state_schemas.codec import Decoder, encode
from state_schemas.crossing import Finding
from state_schemas.device import Device
from state_schemas.fixes import Fix
from state_schemas.outputs import Output
from state_schemas.settings import Settings
from state_schemas.times import ALWAYS, NEVER
from udfs.crossing.judge import Judge, Result
from udfs.crossing.pair import silence_ms
from udfs.fences.catalog import Catalog
from udfs.tracking import clock
from udfs.tracking.hold import Hold
from udfs.tracking.ledger import Ledger
from udfs.tracking.pages import Pages
from udfs.tracking.raw import raw_transitions
from udfs.tracking.records import rejection, suppression

_HOT_HELD = 64
_RECENT = 8
_QUIET_WAIT_MS = 5000

_decode_fixes = Decoder[list[Fix]](list[Fix])


class Tally(Struct):
    """What became of the fixes that were not rejected."""

    used: int = 0
    repeated: int = 0
    near_a_fence: bool = False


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
        self.device_id, self.pages, self.catalog, self.tally, self.ends_at = (
            device_id,
            pages,
            catalog,
            tally,
            ends_at,
        )
        self._out: list[Output] = []
        self._horizon = ALWAYS
        self._adopt(device)

    def _adopt(self, device: Device) -> None:
        self.device = device
        self._judge = Judge(self.device_id, device.track, self.catalog)
        self._ledger = Ledger(self.device_id, device, self.catalog, self._out)

    @property
    def is_empty(self) -> bool:
        """Nothing need be kept."""
        return not (self.device.next_seq or self.device.held or self.device.spilled)

    def advance(self, horizon: int, fixes: list[Fix]) -> list[Output]:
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
        self.tally.near_a_fence |= self._judge.came_near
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
            # A deadline that is past was put off until a held fix has been judged.
            wake_at = (
                release_at if wake_at <= horizon else min(wake_at, release_at + self._may_wait_ms(settings))
            )
        if device.spilled:
            wake_at = max(min(wake_at, device.spilled[0][0]), horizon + 1)
        return wake_at

    def _may_wait_ms(self, settings: Settings) -> int:
        """Fixes that are sure to cause no output can wait for the device's next record, and need no timer."""
        known_until, is_quiet = self.catalog.complete_until, self._judge.is_quiet
        quiet = all(fix.ts <= fix.received_at <= known_until and is_quiet(fix) for fix in self.device.held)
        return _QUIET_WAIT_MS if quiet and not settings.raw and not self.device.ahead_ms else 0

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
            release_at = NEVER
            if first := hold.first():
                settings = self.catalog.settings_at(first.received_at)
                release_at = max(first.received_at + round(settings.reorder_s * 1000), self.device.now)
            fire_at, deadline = self._deadline(min(release_at, horizon))
            if fire_at < release_at and not (
                first and hold.has_dated_by(deadline + self.device.ahead_ms, fire_at)
            ):
                if fire_at > horizon:
                    break
                self.device.now = fire_at
                self._fire(deadline)
            elif release_at <= horizon:
                self.device.now = release_at
                self._release(hold, settings)
            else:
                break
        self.device.held = hold.remaining()

    # Deadlines

    def _deadline(self, limit: int) -> tuple[int, int]:
        """When, on the receipt clock, the next deadline fires, and its time on the device's."""
        device = self.device
        if not device.next_seq:
            return NEVER, NEVER
        settings = self.catalog.settings_at(device.heard_at)
        deadline = min(self._judge.deadline(limit), self._evict_at(settings), self._forget_at())
        if deadline > self.ends_at or deadline == NEVER:
            return NEVER, NEVER
        fire_at = deadline
        if deadline <= limit:
            fire_at = clock.on_receipt_clock(device, deadline, silence_ms(device.track, settings))
        return max(fire_at + round(settings.reorder_s * 1000), device.now), deadline

    def _evict_at(self, settings: Settings) -> int:
        if any(pair.inside for pair in self.device.track.pairs.values()):
            return NEVER
        return self.device.heard_at + round(settings.evict_s * 1000)

    def _forget_at(self) -> int:
        return self.catalog.next_forget(self.device_id, self.device.person_id, self.device.born_at)

    def _fire(self, deadline: int) -> None:
        old = self.device
        if self._judge.deadline(deadline) <= deadline:
            self._publish(self._judge.expire(deadline))
        else:
            self._publish(self._judge.close_all(deadline))
            self._adopt(Device(old.now, old.held, old.spilled, old.next_page))

    # Fixes

    def _release(self, hold: Hold, settings: Settings) -> None:
        device, now = self.device, self.device.now
        fixes = []
        for fix in hold.release(clock.latest_believed(device, hold.due()), now):
            if refusal := clock.misdated(self.device_id, fix, settings, now):
                self._out.append(refusal)
            elif fix.ts in device.recent_ts:
                self.tally.repeated += 1
            else:
                fixes.append(fix)
        if not fixes:
            return
        if not device.next_seq:
            # Starting from the time of first sight, numbers never repeat even after eviction.
            device.next_seq = device.born_at = min(fix.received_at for fix in fixes)
        clock.note_lead(device, fixes)
        if len(fixes) > 1:
            fixes.sort(key=lambda fix: (fix.ts, fix.accuracy_m or inf))
        for fix in fixes:
            self._admit(fix, settings)

    def _admit(self, fix: Fix, settings: Settings) -> None:
        device = self.device
        if fix.ts in device.recent_ts:
            self.tally.repeated += 1
            return
        ts = fix.ts - device.ahead_ms
        if ts <= device.newest_ts:
            detail = (
                f"arrived after a fix dated {(device.newest_ts - ts) / 1000:,.1f} s later had been judged"
            )
            self._out.append(rejection(self.device_id, fix, "late", detail, device.now))
            return
        self.tally.used += 1
        device.recent_ts = [*device.recent_ts[1 - _RECENT :], fix.ts]
        device.newest_ts, device.heard_at = ts, max(device.heard_at, fix.received_at)
        device.person_id, device.group = fix.person_id or device.person_id, fix.group or device.group
        fix = replace(fix, ts=ts, group=device.group, received_at=0, person_id=None, origin="")
        if settings.raw:
            self._out += raw_transitions(self.device_id, device, fix, self.catalog, device.now)
        self._publish(self._judge.step(fix))

    def _publish(self, results: list[Result]) -> None:
        for result in results:
            if isinstance(result, Finding):
                self._ledger.publish(result)
            else:
                version = self.catalog.drawn_at(result.fence_id, result.decided_at).fence.version
                self._out.append(suppression(self.device_id, result, version, self.device.now))

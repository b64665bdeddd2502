"""Warns of a device that cannot be judged: a shared id, a wrong clock, or fixes that are mostly set aside.

This component only observes, and changes no event. It has no deadlines, so it warns only when a fix is taken.
"""

from state_schemas.faults import Faults, Offset, Tracks
from state_schemas.fixes import Fix
from state_schemas.outputs import DeviceWarning, Fault
from state_schemas.settings import Settings
from state_schemas.times import DAY_MS, to_iso
from udfs.crossing.band import sigma_of
from udfs.device.context import Context
from udfs.geometry.earth import distance_m, hypot
from udfs.naming import name_of

_HOUR_MS = 3_600_000
_ZONE_MS = _HOUR_MS // 2
"""Some time zones are on the half hour."""
_ZONE_SLACK_MS = 180_000
_LEAST_OFFSET_MS = _HOUR_MS - _ZONE_SLACK_MS
_MOST_OFFSET_MS = 26 * _HOUR_MS + _ZONE_SLACK_MS
_STEADY_DELIVERIES = 4
_STEADY_MS = 60_000
_MOST_DRIFT = 0.05
"""The most that the offset may change, as a share of the time elapsed. A backlog can also be a whole number of hours
behind for a moment, but its lag shrinks as it catches up. The offset of a wrong time zone stays constant."""

_APART_M = 200
_SWITCHES = 10
_ONE_TRACK_FIXES = 30

_MOST_CREDIT = 300
_MOST_DEBT = 12
_PATIENCE_MS = {0.9: 300_000, 0.5: _HOUR_MS // 2, 0: _HOUR_MS}
"""How long to wait before warning, by the share of all the device's fixes that were set aside. A device with a good
record gets longer, because it may only be underground."""
_AIRLINER_MPS = 350
_USELESS_VAGUENESS = 3
"""A fix counts as set aside if its σ is over this many times `vague_sigma_m`. Phones indoors are slightly vague for
hours, and such fixes are still useful for a large fence."""


class FaultFinder:
    def __init__(self, context: Context) -> None:
        self._context = context

    @property
    def faults(self) -> Faults:
        return self._context.device.faults

    def hear(self, released: list[Fix], settings: Settings) -> None:
        """Takes fixes that left the hold together, whatever is to become of them."""
        device, before = self._context.device, self._context.device.track.last
        if len(released) > 1:
            released = sorted(released, key=_time_and_place)
        self._check_clock(released[-1])
        for given in released:
            if sigma_of(given.accuracy_m, settings) > settings.vague_sigma_m:
                # A phone without GPS keeps falling back to one distant mast, which would look like a second device.
                continue
            fix = Fix(given.ts - device.heard.ahead_ms, given.lat, given.lon, given.accuracy_m)
            if self.faults.tracks:
                self._check_tracks(self.faults.tracks, fix, settings)
            elif before and _are_apart(before, fix, settings):
                self.faults.tracks = Tracks(fix, before, fix.ts)
            before = fix

    def judged(self, fix: Fix, believed: bool, settings: Settings) -> None:
        if not believed:
            if not _may_be_flying(self._context.device.track.last, fix, settings):
                self.set_aside("did not fit the ones before")
        elif sigma_of(fix.accuracy_m, settings) > _USELESS_VAGUENESS * settings.vague_sigma_m:
            self.set_aside(f"claimed an accuracy of {fix.accuracy_m or 0:,.0f} m")
        else:
            self.used(1)

    def used(self, count: int) -> None:
        faults = self.faults
        faults.balance = min(faults.balance + count, _MOST_CREDIT)
        faults.used += count
        if faults.balance >= 0:
            faults.overdrawn_at = None

    def rejected(self, reason: str) -> None:
        self.set_aside(f"was rejected as `{reason}`")

    def set_aside(self, why: str) -> None:
        faults, now = self.faults, self._context.device.waiting.now
        faults.balance = max(faults.balance - 1, -_MOST_DEBT)
        faults.set_aside += 1
        if faults.balance < 0 and faults.overdrawn_at is None:
            faults.overdrawn_at = now
        # A wrong clock or a shared id also sets fixes aside. Those warnings name the cause, so they replace this one.
        explained = (faults.offset and "clock_offset" in faults.seen_at) or (
            faults.tracks and "two_devices" in faults.seen_at
        )
        share = faults.set_aside / (faults.set_aside + faults.used)
        patience_ms = next(ms for least, ms in _PATIENCE_MS.items() if share >= least)
        lasting = faults.overdrawn_at is not None and now - faults.overdrawn_at >= patience_ms
        if faults.balance == -_MOST_DEBT and lasting and not explained:
            self._warn("fixes_set_aside", f"most of its fixes are set aside: the latest {why}")

    def _check_clock(self, newest: Fix) -> None:
        faults, offset_ms = self.faults, newest.ts - newest.received_at
        zones = round(offset_ms / _ZONE_MS)
        if (
            not _LEAST_OFFSET_MS <= abs(offset_ms) <= _MOST_OFFSET_MS
            or abs(offset_ms - zones * _ZONE_MS) > _ZONE_SLACK_MS
        ):
            faults.offset = None
            return
        run = faults.offset
        if run is None or round(run.first_ms / _ZONE_MS) != zones:
            run = faults.offset = Offset(newest.received_at, offset_ms)
        run.count += 1
        lasted_ms = newest.received_at - run.first_at
        if (
            run.count >= _STEADY_DELIVERIES
            and lasted_ms >= _STEADY_MS
            and abs(offset_ms - run.first_ms) <= _MOST_DRIFT * lasted_ms
        ):
            hours = zones * _ZONE_MS / _HOUR_MS
            way = "ahead" if hours > 0 else "behind"
            self._warn("clock_offset", f"its clock is {abs(hours):g} h {way}: check its time zone", hours)

    def _check_tracks(self, tracks: Tracks, fix: Fix, settings: Settings) -> None:
        if not _are_apart(tracks.current, fix, settings):
            tracks.current, tracks.since_switch = fix, tracks.since_switch + 1
            if tracks.since_switch >= _ONE_TRACK_FIXES:
                self.faults.tracks = None
            return
        apart_m = _apart_m(tracks.current, fix)
        # Count a switch only if the fix returns to the other track. Wild fixes and aircraft do not return.
        if _are_apart(tracks.other, fix, settings) or _apart_m(tracks.other, fix) > apart_m / 2:
            self.faults.tracks = Tracks(fix, tracks.current, fix.ts)
            return
        tracks.current, tracks.other = fix, tracks.current
        tracks.switches, tracks.since_switch = tracks.switches + 1, 0
        if tracks.switches >= _SWITCHES and fix.ts - tracks.since >= _STEADY_MS:
            self._warn(
                "two_devices",
                f"its fixes alternate between two tracks {apart_m / 1000:,.1f} km apart: "
                "do two devices share this id?",
            )

    def _warn(self, fault: Fault, detail: str, offset_h: float | None = None) -> None:
        """Warns of a fault the first time it is seen, and again only after it has been absent for a day."""
        seen_at, now = self.faults.seen_at, self._context.device.waiting.now
        if fault not in seen_at or now - seen_at[fault] > DAY_MS:
            warning = DeviceWarning(
                type="device_warning",
                id=name_of(self._context.device_id, fault, now),
                device_id=self._context.device_id,
                reason=fault,
                detail=detail,
                offset_h=offset_h,
                ts=to_iso(now),
                issued_at=to_iso(now),
            )
            self._context.out.append(warning)
        seen_at[fault] = now


def _time_and_place(fix: Fix) -> tuple[int, float, float]:
    return fix.ts, fix.lat, fix.lon


def _apart_m(one: Fix, other: Fix) -> float:
    return distance_m(one.lat, one.lon, other.lat, other.lon)


def _may_be_flying(last: Fix | None, fix: Fix, settings: Settings) -> bool:
    """Whether the fix is too fast for `max_speed_mps` but possible for an airliner. Later fixes may confirm it."""
    if last is None:
        return False
    seconds = (fix.ts - last.ts) / 1000
    return settings.max_speed_mps * seconds < _apart_m(last, fix) <= _AIRLINER_MPS * seconds


def _are_apart(one: Fix, other: Fix, settings: Settings) -> bool:
    """Neither can be reached from the other, by a clear margin."""
    excess_m = _apart_m(one, other) - settings.max_speed_mps * abs(one.ts - other.ts) / 1000 - _APART_M
    return excess_m > 0 and excess_m > 3 * hypot(
        sigma_of(one.accuracy_m, settings), sigma_of(other.accuracy_m, settings)
    )

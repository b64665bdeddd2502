"""Reports once that a device has been silent for `silent_s`, and withdraws the report if a backlog fills the gap."""

from msgspec.structs import asdict

from state_schemas.device import Unheard
from state_schemas.outputs import RuleSignal
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, NEVER, to_iso
from udfs.device.context import Context
from udfs.device.rule_events import RuleWriter
from udfs.fences.catalog import REACH_BACK_MS
from udfs.history.subject import Timed
from udfs.naming import name_of

_KIND = "device_silent"
_MOST_KEPT = 20


class Silences(Timed):
    def __init__(self, context: Context, writer: RuleWriter) -> None:
        self._context, self._writer = context, writer

    def deadline(self, limit: int, settings: Settings) -> int:
        """A limit that is set during a silence counts from the last fix, but does not act before it was set."""
        device, catalog = self._context.device, self._context.catalog
        last_ts = at = device.heard.newest_ts
        is_signalled = len(device.silences) > 0 and device.silences[-1].until == NEVER
        if last_ts == BEGINNING_OF_TIME or (is_signalled and device.silences[-1].seq):
            return NEVER
        while True:
            limit_ms = self._limit_ms(at)
            due = max(last_ts + (limit_ms or DAY_MS), at) if limit_ms or not is_signalled else NEVER
            edited_at = NEVER if catalog.next_edit(at) == NEVER else catalog.next_edit_among([], at)
            if due <= edited_at:
                return due
            at = edited_at

    def expire(self, due: int, settings: Settings) -> None:
        context, last_ts, limit_ms = self._context, self._context.device.heard.newest_ts, self._limit_ms(due)
        if due > last_ts + limit_ms > last_ts:
            self._writer.follows_edit(due)
        silence = Unheard(last_ts, limit_ms or DAY_MS, 0, last_ts, NEVER, context.custody.shown_at(due))
        silence.seq = self._tell(silence, limit_ms > 0, None)
        ended = [one for one in context.device.silences if due - REACH_BACK_MS < one.until < NEVER]
        context.device.silences = [*ended[-_MOST_KEPT:], silence]

    def hear(self, times: list[int]) -> None:
        """Takes the times of fixes, late or not, in order."""
        device = self._context.device
        for silence in list(device.silences):
            for ts in times:
                if silence.since < ts < silence.until:
                    if ts - silence.since <= silence.limit_ms:
                        silence.since = ts
                    else:
                        silence.until = ts
            if (
                min(silence.until, device.waiting.now) - silence.since <= silence.limit_ms
                and silence.since > silence.last_ts
            ):
                self._tell(silence, silence.seq > 0, "backlog")
                device.silences.remove(silence)
            elif silence.until < device.waiting.now - REACH_BACK_MS:
                device.silences.remove(silence)

    def _limit_ms(self, at: int) -> int:
        """0 if none is set."""
        catalog = self._context.catalog
        listing = catalog.listing_at(at)
        limit_s = (listing.silent_s if listing else None) or catalog.settings_at(at).silent_s
        return 0 if limit_s is None else round(limit_s * 1000)

    def _tell(self, silence: Unheard, is_event: bool, reason: str | None) -> int:
        device_id, ts = self._context.device_id, silence.last_ts + silence.limit_ms
        fields = {"since": to_iso(silence.last_ts), "limit_s": silence.limit_ms / 1000}
        if is_event:
            return self._writer.tell(_KIND, ts, silence.person_id, None, fields, silence.seq, reason)
        event = self._writer.event(_KIND, name_of(device_id, _KIND, ts), ts, silence.person_id, None, fields)
        if reason:
            event.id, event.retracts = name_of(event.id, reason), event.id
            event.type, event.reason = f"{_KIND}_corrected", reason
        self._context.out.append(RuleSignal(**asdict(event)))
        return 0

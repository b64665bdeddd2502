"""Builds and numbers the output records for stops and rule events."""

from typing import Any

from state_schemas.config import Fence, fence_id_in
from state_schemas.journey import Mark
from state_schemas.outputs import RuleEvent, StopEvent
from state_schemas.sites import Voice
from state_schemas.times import BEGINNING_OF_TIME, NEVER, to_iso
from udfs.device.context import Context
from udfs.device.events import EventWriter
from udfs.device.notices import POLL_MS, alerted_types, recipients, rule_outputs
from udfs.naming import name_of


class RuleWriter:
    def __init__(self, context: Context, events: EventWriter) -> None:
        self._context, self._events = context, events

    def write(self, mark: Mark, reason: str | None) -> int:
        """Publishes a mark, or with a reason withdraws it. Returns the record's `seq`, or 0 if there is none."""
        context = self._context
        forgets = context.config.forgets.of_person(mark.person_id or "")
        if any(mark.since <= at <= context.device.waiting.now for at in forgets):
            return 0
        if mark.kind in ("stop_began", "stop_ended"):
            return self._stop(mark, reason)
        fields: dict[str, Any] = {"lat": round(mark.lat, 7), "lon": round(mark.lon, 7)}
        fence = context.catalog.drawn_at(mark.fence_keys[0], mark.ts).fence if mark.fence_keys else None
        if fence:
            fields |= {"speed_limit_kmh": fence.terms.speed_limit_kmh, "peak_kmh": mark.amount}
        else:
            fields |= {"since": to_iso(mark.since), "limit_s": (mark.ts - mark.since) / 1000}
        return self.tell(mark.kind, mark.ts, mark.person_id, fence, fields, mark.seq, reason)

    def tell(
        self,
        kind: str,
        ts: int,
        person_id: str | None,
        fence: Fence | None,
        fields: dict[str, Any],
        seq: int,
        reason: str | None,
    ) -> int:
        """Publishes a rule event in the device's sequence of events. With a `reason`, it withdraws the event `seq`
        instead."""
        context, numbering = self._context, self._context.device.numbering
        event = self.event(kind, name_of(context.device_id, numbering.next_seq), ts, person_id, fence, fields)
        if reason:
            event.type, event.retracts, event.reason = (
                f"{kind}_corrected",
                name_of(context.device_id, seq),
                reason,
            )
        numbering.next_seq += 1
        alerts = alerted_types(fence, ts) if fence else [kind]
        order = context.device_id, event.seq
        context.out += rule_outputs(
            event, alerts, recipients(fence) if fence else None, self.sent_at(), order
        )
        return event.seq

    def event(
        self,
        kind: str,
        event_id: str,
        ts: int,
        person_id: str | None,
        fence: Fence | None,
        fields: dict[str, Any],
    ) -> RuleEvent:
        device = self._context.device
        return RuleEvent(
            id=event_id,
            seq=device.numbering.next_seq,
            type=kind,
            ts=to_iso(ts),
            issued_at=to_iso(device.waiting.now),
            provisional=False,
            **self._events.names(fence, ts, person_id),
            **fields,
        )

    def voice(self, fence: Fence, ts: int, person_id: str | None) -> Voice:
        names, seq = self._events.names(fence, ts, person_id), self._context.device.numbering.next_seq
        return Voice(names, seq, alerted_types(fence, ts), recipients(fence))

    def next_order(self) -> tuple[str, int]:
        self._context.device.numbering.site_items += 1
        return self._context.device_id, self._context.device.numbering.site_items

    def follows_edit(self, edited_at: int) -> None:
        """Dates later items at least `POLL_MS` after an edit that was made while the device was silent.

        In the live job, the device may see the edit that late, and the later stages must not have passed the items'
        time.
        """
        device = self._context.device
        if edited_at > device.heard.heard_at:
            device.numbering.notices_from = max(device.numbering.notices_from, edited_at + POLL_MS)

    def sent_at(self) -> int:
        return max(self._context.device.waiting.now, self._context.device.numbering.notices_from)

    def _stop(self, mark: Mark, reason: str | None) -> int:
        device_id, device = self._context.device_id, self._context.device
        # Start at the time the device was first heard, so that numbers do not repeat after an eviction.
        seq = max(device.numbering.next_stop_seq, device.heard.born_at)
        device.numbering.next_stop_seq = seq + 1
        record = StopEvent(
            id=name_of(device_id, "stops", seq),
            seq=seq,
            type=f"{mark.kind}_corrected" if reason else mark.kind,
            stop_id=name_of(device_id, "stop", mark.since),
            device_id=device_id,
            device_name=self._events.names(None, mark.ts, mark.person_id)["device_name"],
            person_id=mark.person_id,
            ts=to_iso(mark.ts),
            arrival=to_iso(mark.since),
            sure_from=to_iso(mark.sure_from) if mark.sure_from > BEGINNING_OF_TIME else None,
            sure_until=to_iso(mark.sure_until) if mark.sure_until < NEVER else None,
            lat=round(mark.lat, 7),
            lon=round(mark.lon, 7),
            fence_ids=sorted({fence_id_in(key) for key in mark.fence_keys}),
            trip_m=None if mark.amount is None else round(mark.amount),
            issued_at=to_iso(device.waiting.now),
            retracts=name_of(device_id, "stops", mark.seq) if reason else None,
            reason=reason,
        )
        self._context.out.append(record)
        return seq

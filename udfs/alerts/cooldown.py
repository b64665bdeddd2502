"""COOLDOWN: one alert for each person, fence or friend, and type, in each cooldown."""

from collections.abc import Iterator
from typing import ClassVar

from state_schemas.codec import Decoder
from state_schemas.config import Forget
from state_schemas.outputs import Alert
from state_schemas.people import Cooldowns, Notice, Sent
from state_schemas.times import DAY_MS, NEVER, to_iso
from udfs.stages.ordering import Wanted
from udfs.tracking.records import name_of

_HOUR_MS = 3_600_000
_RETRACTABLE_MS = {
    "geofence_dwell": 7 * DAY_MS,
    "geofence_enter": DAY_MS + _HOUR_MS,
    "geofence_exit": DAY_MS + _HOUR_MS,
}
"""A backlog reaches back a day. A dwell is also withdrawn when a long silence turns out to have held the exit."""


class Cooldown:
    decode: ClassVar[Decoder[Cooldowns]] = Decoder(Cooldowns)

    def __init__(self, key: str, state: Cooldowns | None) -> None:
        self.state = state or Cooldowns()

    def is_empty(self) -> bool:
        return not self.state.sent

    def take(self, item: Notice | Forget, now: int) -> Iterator[Alert | Wanted]:
        if isinstance(item, Forget):
            self.state = Cooldowns()
        elif item.retracts:
            yield from self._withdraw(item, now)
        else:
            yield from self._gate(item, now)

    def deadline(self) -> int:
        return min((sent.kept_until for sent in self.state.sent), default=NEVER)

    def expire(self, now: int) -> list[Alert]:
        self.state.sent = [sent for sent in self.state.sent if sent.kept_until > now]
        return []

    def _gate(self, notice: Notice, now: int) -> Iterator[Alert | Wanted]:
        state, topic = self.state, (notice.about, notice.kind)
        # Both clocks count: a backlog's old events must not buzz together, nor one arrival twice.
        cooling = any(
            min(now - sent.at, abs(notice.ts - sent.ts)) < notice.cooldown_ms
            for sent in state.sent
            if (sent.about, sent.kind) == topic
        )
        state.wanted = [*(wanted for wanted in state.wanted if wanted[0] > now - _HOUR_MS), (now, *topic)]
        yield Wanted(not cooling, sum(wanted[1:] == topic for wanted in state.wanted))
        if not cooling:
            kept_until = now + max(notice.cooldown_ms, _RETRACTABLE_MS.get(notice.kind, _HOUR_MS))
            state.sent.append(Sent(now, *topic, notice.event_id, notice.ts, kept_until))
            yield _alert(notice, now)

    def _withdraw(self, notice: Notice, now: int) -> Iterator[Alert]:
        """The cooldown goes with the alert, so that what really happened can be told."""
        kept = [sent for sent in self.state.sent if sent.event_id != notice.retracts]
        if len(kept) < len(self.state.sent):
            self.state.sent = kept
            yield _alert(notice, now)


def _alert(notice: Notice, now: int) -> Alert:
    return Alert(
        id=name_of("alert", notice.event_id),
        type=notice.kind,
        event_id=notice.event_id,
        retracts=notice.retracts and name_of("alert", notice.retracts),
        ts=to_iso(notice.ts),
        issued_at=to_iso(now),
        **notice.fields,
    )

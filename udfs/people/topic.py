"""One person and one fence or friend: which alerts go at once, which are held back, and when those go after all."""

from collections.abc import Callable, Iterator

from state_schemas.outputs import RULE_TYPES, Alert
from state_schemas.people import Notice, Sent, Topic
from state_schemas.record import replace
from state_schemas.times import DAY_MS, NEVER, to_iso
from udfs.device.notices import TRANSITIONS
from udfs.naming import name_of
from udfs.people.ordering import Wanted

_HOUR_MS = 3_600_000
_RETRACTABLE_MS = {
    "geofence_dwell": 7 * DAY_MS,
    "geofence_overdue": 7 * DAY_MS,
    **dict.fromkeys(RULE_TYPES, 7 * DAY_MS),
    "geofence_enter": DAY_MS + _HOUR_MS,
    "geofence_exit": DAY_MS + _HOUR_MS,
}
"""A backlog reaches back a day. A dwell is also withdrawn when a long silence turns out to have held the exit."""
_UNTOLD_OF_A_DEVICE = 8
"""How many unsent transitions are kept for each device. Only the newest is used, unless it is retracted."""


def take(topic: Topic, notice: Notice, now: int) -> Iterator[Alert | Wanted]:
    if notice.retracts:
        yield from _withdraw(topic, notice, now)
    elif notice.silent:
        if notice.kind in TRANSITIONS and (topic.sent or topic.untold):
            _keep_untold(topic, notice)
    else:
        # Check both clocks. The receipt clock stops a backlog's old events from alerting all at once. The event's own
        # time stops one arrival from alerting twice.
        cooling = any(
            min(now - sent.at, abs(notice.ts - sent.ts)) < notice.cooldown_ms
            for sent in topic.sent
            if sent.kind == notice.kind
        )
        topic.wanted = [*(one for one in topic.wanted if one[0] > now - _HOUR_MS), (now, notice.kind)]
        yield Wanted(not cooling, sum(kind == notice.kind for _, kind in topic.wanted))
        if not cooling:
            yield from _send(topic, notice, now)
        elif notice.kind in TRANSITIONS:
            _keep_untold(topic, notice)


def forget(topic: Topic, device_id: str) -> None:
    topic.untold = [notice for notice in topic.untold if _device_of(notice) != device_id]


def only_for(notice: Notice, may_be_told: Callable[[str], bool]) -> Notice:
    """Removes the recipients who may not be told. If none is left, the notice becomes silent and starts no cooldown."""
    if notice.to is None or notice.retracts:
        return notice
    to = list(filter(may_be_told, notice.to))
    return replace(notice, to=to, silent=notice.silent or not to)


def restrict(topic: Topic, may_be_told: Callable[[str], bool]) -> None:
    """Removes the recipients who may not be told, so that they get neither held-back alerts nor withdrawals."""
    topic.untold = [only_for(notice, may_be_told) for notice in topic.untold]
    topic.sent = [replace(one, to=one.to and list(filter(may_be_told, one.to))) for one in topic.sent]


def deadline(topic: Topic) -> int:
    """When a held-back alert is next due or an entry expires. It is NEVER if the topic is empty."""
    owed = _owed(topic)
    return min(
        [
            _cooled_at(topic, owed) if owed else NEVER,
            *(sent.kept_until for sent in topic.sent),
            *(_kept_until(notice, notice.at) for notice in topic.untold),
        ]
    )


def expire(topic: Topic, now: int) -> Iterator[Alert]:
    if (owed := _owed(topic)) and _cooled_at(topic, owed) <= now:
        topic.untold.remove(owed)
        yield from _send(topic, owed, now)
    if (told := _last_told(topic)) and told.kept_until <= now:
        # The last alert is about to be dropped. Drop the held-back transitions that agree with it too, or they would
        # then look like changes and be sent.
        topic.untold = [owed] if (owed := _owed(topic)) else []
    topic.sent = [sent for sent in topic.sent if sent.kept_until > now]
    topic.untold = [notice for notice in topic.untold if _kept_until(notice, notice.at) > now]


def _last_told(topic: Topic) -> Sent | None:
    return max((sent for sent in topic.sent if sent.kind in TRANSITIONS), key=_happened, default=None)


def _owed(topic: Topic) -> Notice | None:
    """The held-back transition that must still be sent: a device's latest, if it contradicts the last alert.

    For example, someone leaves and comes back within the cooldown. The last alert says that they left, so the ENTER is
    sent when the cooldown ends.
    """
    told = _last_told(topic)
    latest = {_device_of(notice): notice for notice in topic.untold}.values()
    owed = [
        notice
        for notice in latest
        if not notice.silent
        and (not told or (notice.kind != told.kind and _happened(notice) > _happened(told)))
    ]
    return min(owed, key=_happened, default=None)


def _happened(transition: Notice | Sent) -> tuple[int, bool]:
    """A visit may take no time, and then its exit comes second."""
    return transition.ts, transition.kind == "geofence_exit"


def _device_of(notice: Notice) -> str:
    return notice.order[0]


def _cooled_at(topic: Topic, notice: Notice) -> int:
    ends = (sent.at + notice.cooldown_ms for sent in topic.sent if sent.kind == notice.kind)
    return max([notice.at, *ends])


def _kept_until(notice: Notice, since: int) -> int:
    return since + max(notice.cooldown_ms, _RETRACTABLE_MS.get(notice.kind, _HOUR_MS))


def _keep_untold(topic: Topic, notice: Notice) -> None:
    topic.untold = sorted([*topic.untold, notice], key=lambda one: (one.ts, one.order))
    own = [one for one in topic.untold if _device_of(one) == _device_of(notice)]
    if len(own) > _UNTOLD_OF_A_DEVICE:
        topic.untold.remove(own[0])


def _send(topic: Topic, notice: Notice, now: int) -> Iterator[Alert]:
    kept_until = _kept_until(notice, now)
    topic.sent.append(Sent(now, notice.about, notice.kind, notice.event_id, notice.ts, kept_until, notice.to))
    return _alerts(notice, notice.to, now)


def _withdraw(topic: Topic, notice: Notice, now: int) -> Iterator[Alert]:
    """Withdraws an alert and ends its cooldown, so that the corrected event can alert at once."""
    topic.untold = [one for one in topic.untold if one.event_id != notice.retracts]
    if sent := next((sent for sent in topic.sent if sent.event_id == notice.retracts), None):
        topic.sent.remove(sent)
        yield from _alerts(notice, sent.to, now)


def _alerts(notice: Notice, recipients: list[str] | None, now: int) -> Iterator[Alert]:
    for to in [notice.subject] if recipients is None else recipients:
        copy = [to] if recipients else []
        yield Alert(
            id=name_of("alert", notice.event_id, *copy),
            type=notice.kind,
            event_id=notice.event_id,
            retracts=notice.retracts and name_of("alert", notice.retracts, *copy),
            to=to,
            ts=to_iso(notice.ts),
            issued_at=to_iso(now),
            **notice.fields,
        )

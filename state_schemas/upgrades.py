"""Upgrades stored records from each format to the next. A step works on plain lists, so old classes need not be kept.

A record that only gained fields at its end needs no step. A field that is only a cache can simply be dropped.
"""

from collections.abc import Callable
from typing import Any

from state_schemas.device import Arrivals, Slot
from state_schemas.own import Owner
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, NEVER

Step = Callable[[list[Any]], list[Any]]


def _slot_from_1(slot: list[Any]) -> list[Any]:
    """The one record of 21 fields is cut into parts, and the metrics' four are dropped."""
    now, held, spilled, next_page, next_seq, born_at, heard_at, newest_ts, newest_given, *rest = slot[4]
    ahead_ms, track, history, visits, parked_at, person_id, group, stalls, *rest = rest
    episode, provisional, queued, contained_in = rest
    *history, upload = history
    heard = [born_at, heard_at, newest_ts, newest_given, ahead_ms, stalls, group, person_id]
    published, reception = [visits, provisional, queued], [episode, parked_at]
    device = [
        [now, held, spilled],
        next_page,
        BEGINNING_OF_TIME,
        heard,
        track,
        history,
        [upload],
        published,
        [next_seq],
    ]
    return [[*device, reception, [], None, contained_in]]


def _arrivals_from_1(arrivals: list[Any]) -> list[Any]:
    wake_at, _lull, log, count = arrivals
    return [wake_at, None, log, count]


def _slot_from_2(slot: list[Any]) -> list[Any]:
    """The last person that a fix named becomes the device's one tenure, and a habit keeps only its person and pause."""
    if len(slot[0]) > 11 and (habit := slot[0][11]):
        slot[0][11] = [[*habit[0], *[None] * 9][8], *habit[4:]]
    heard = slot[0][3]
    newest_ts, (person_id, since) = heard[2], [*heard[7:], BEGINNING_OF_TIME][:2]
    heard[7:] = (
        [[min(since, newest_ts), person_id, newest_ts - newest_ts % DAY_MS]] if person_id else [],
        True,
    )
    return slot


def _arrivals_from_2(arrivals: list[Any]) -> list[Any]:
    """The second field was a cache that is no longer kept."""
    return [arrivals[0], *arrivals[2:]]


def _never_from_2(value: Any) -> Any:
    """Replaces the old value of `NEVER`, 2**62.

    In a map with text keys, only the values that are records are changed, because the map may be a user's metadata.
    """
    if isinstance(value, list):
        return list(map(_never_from_2, value))
    if isinstance(value, dict):
        return {
            key: _never_from_2(inner) if isinstance(key, int) or isinstance(inner, list) else inner
            for key, inner in value.items()
        }
    return NEVER if type(value) is int and value == 2**62 else value


def _owner_from_2(owner: list[Any]) -> list[Any]:
    """It is not known which claims came of the roster, so none may lapse."""
    return [*owner, list(owner[1])]


STEPS: dict[tuple[int, object], Step] = {
    (1, Slot): _slot_from_1,
    (1, Arrivals): _arrivals_from_1,
    (2, Slot): _slot_from_2,
    (2, Arrivals): _arrivals_from_2,
    (2, Owner): _owner_from_2,
}
"""By the format that it reads, and the kind of record."""


def upgrade(record: Any, kind: object, stored_format: int, wanted_format: int) -> Any:
    for version in range(stored_format, wanted_format):
        if step := STEPS.get((version, kind)):
            record = step(record)
    return _never_from_2(record) if stored_format <= 2 else record

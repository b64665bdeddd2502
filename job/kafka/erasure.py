"""Which records of the config log a later `forget` has ended, so that no copy of the log need keep them."""

from collections.abc import Iterable, Sequence

from job.kafka.config_log import Entry
from job.kafka.logged_config import decoded
from state_schemas.config import Appointment, Fence, Forget, Invitation, Link, Listing, Logged, Pause

Log = Sequence[tuple[Entry, Logged]]


def erased_offsets(entries: Iterable[Entry]) -> set[int]:
    """Those of a forgotten person's places, links, pauses and rows, and a forgotten device's rows and appointments.

    Give the whole log. Without them, it leaves the same in force.
    """
    log = list(decoded(entries))
    erased = forgotten_offsets(log)
    return erased.union(*uncovered_rows(log, erased).values())


def forgotten_offsets(log: Log) -> set[int]:
    last: dict[tuple[str, str], int] = {
        (one.kind, one.id): entry.offset for entry, one in log if isinstance(one, Forget)
    }
    return {
        entry.offset
        for entry, record in log
        if any(last.get(subject, -1) > entry.offset for subject in _subjects(record))
    }


def uncovered_rows(log: Log, erased: set[int]) -> dict[str, list[int]]:
    """By device, the earlier rows of the roster that would be in force again once its last row is erased."""
    rows: dict[str, list[tuple[int, Listing]]] = {}
    for entry, record in log:
        if isinstance(record, Listing):
            rows.setdefault(record.device_id, []).append((entry.offset, record))
    uncovered: dict[str, list[int]] = {}
    for device_id, own in rows.items():
        for offset, row in reversed(own) if own[-1][0] in erased else ():
            if row.removed:
                break
            if offset not in erased:
                uncovered.setdefault(device_id, []).append(offset)
    return uncovered


def _subjects(record: Logged) -> list[tuple[str, str]]:
    match record:
        case Fence(owner=str(owner)):
            return [("person", owner)]
        case Link():
            return [("person", record.a), ("person", record.b)]
        case Invitation():
            return _subjects(record.link)
        case Pause():
            return [("person", record.person_id)]
        case Listing(person_id=str(person_id)):
            return [("person", person_id), ("device", record.device_id)]
        case Listing() | Appointment():
            return [("device", record.device_id)]
    return []

"""For a run that resumes: how its files differ from the config that the last run ended with."""

from collections.abc import Collection, Iterator
from typing import Any

from state_schemas.config import Appointment, Fence, Link, Listing, Logged, Retune, Roads
from state_schemas.record import replace
from state_schemas.times import BEGINNING_OF_TIME
from udfs.config.in_force import in_force
from udfs.fences.catalog import RECENT_MS
from udfs.fences.versions import Versions


def carried_over(known: list[Logged], given: Collection[type]) -> list[Logged]:
    """What stays as it was, since no file of its kind was given."""
    return [record for record in known if type(record) not in given]


def edits(known: list[Logged], wanted: list[Logged], at: int) -> list[Logged]:
    """What turns one into the other from `at` on. An appointment that is no longer listed stays."""
    found: list[Logged] = list(_fence_edits(known, wanted, at))
    had, want = _latest(known), _latest(wanted)
    for name, record in want.items():
        is_stale = isinstance(record, Appointment) and record.due_at < at - RECENT_MS
        if record != had.get(name) and not is_stale and (name in had or not _is_removal(record)):
            found.append(replace(record, starts_at=at))
    ids = {name[1] for name in want if name[0] is Appointment}
    for name, record in had.items():
        # An appointment whose id is now another device's has moved.
        is_gone = isinstance(record, Link | Listing) or (isinstance(record, Appointment) and record.id in ids)
        if is_gone and name not in want:
            found.append(replace(record, removed=True, starts_at=at))
    return sorted(found, key=lambda record: record.starts_at)


def still_needed(records: list[Logged], now: int) -> list[Logged]:
    """So that the config of a day does not grow with the days before it."""
    shared = [record for record in records if isinstance(record, Fence | Retune | Roads)]
    # Of two that start together, the later replaced the other.
    shared = list({(type(one), getattr(one, "key", ""), one.starts_at): one for one in shared}.values())
    ended = set(map(id, in_force(shared).prune(now)))
    rows = [
        one
        for one in _latest(records).values()
        if isinstance(one, Link | Listing | Appointment) and not one.removed
        if not (isinstance(one, Appointment) and one.due_at < now - RECENT_MS)
    ]
    return [*(one for one in shared if id(one) not in ended), *rows]


def _is_removal(record: Logged) -> bool:
    return bool(getattr(record, "removed", False))


def _latest(records: list[Logged]) -> dict[tuple[Any, ...], Logged]:
    """Of all but the fences, undated."""
    names = {
        Link: ("a", "b"),
        Listing: ("device_id",),
        Appointment: ("id", "device_id"),
        Retune: (),
        Roads: (),
    }
    return {
        (type(record), *(getattr(record, name) for name in names[type(record)])): replace(
            record, starts_at=BEGINNING_OF_TIME
        )
        for record in records
        if type(record) in names
    }


def _fence_edits(known: list[Logged], wanted: list[Logged], at: int) -> Iterator[Fence]:
    had, want = _versions(known), _versions(wanted)
    for key in sorted(had.keys() | want.keys()):
        both = [own[key] for own in (had, want) if key in own]
        times = sorted(
            {at, *(one.starts_at for versions in both for one in versions.all if one.starts_at > at)}
        )
        before, after = ([_drawn(own.get(key), time) for time in times] for own in (had, want))
        if [one and one.version for one in before] != [one and one.version for one in after]:
            named = both[0].all[0].fence
            for time, fence in zip(times, after, strict=True):
                yield replace(fence or Fence(named.id, "", owner=named.owner), starts_at=time)


def _versions(records: list[Logged]) -> dict[str, Versions]:
    versions: dict[str, Versions] = {}
    for record in records:
        if isinstance(record, Fence):
            versions.setdefault(record.key, Versions()).add(record)
    return versions


def _drawn(versions: Versions | None, time: int) -> Fence | None:
    version = versions.at(time) if versions else None
    return version.fence if version and version.fence.parts else None

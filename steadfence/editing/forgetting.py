"""Logs a forget, and takes what it ends out of the config topic."""

from collections import Counter
from typing import Literal, NamedTuple

from job.kafka.config_log import ConfigLog, Entry
from job.kafka.erasure import forgotten_offsets, uncovered_rows
from job.kafka.logged_config import decoded, edits_in
from state_schemas.config import Fence, Forget, Link, Listing
from steadfence.editing.standing import Standing
from udfs.config.messages import forget_message, link_message, listing_message
from udfs.custody import device_digest

_TYPES = ("fence", "link", "invitation", "pause", "device", "appointment", "forget", "release")


class Forgotten(NamedTuple):
    in_force_at: int
    ended: Counter[str]
    """How many places, links, roster rows and appointments were in force."""
    listed: list[str]
    """The devices whose rows those were."""
    records: int
    """How many records of theirs the topic holds, with those that had been replaced."""


def enact_forget(log: ConfigLog, kind: Literal["device", "person"], name: str) -> Forgotten:
    """Returns once it is in force. If it is cut short, repeating it finishes the erasure."""
    # The job ends their links by itself, but only a removal takes their id out of each friend's state too.
    links = [pair for pair in Standing.of(log, "link").links if name in pair] if kind == "person" else []
    removals = [link_message(Link(*pair, removed=True)) for pair in links]
    in_force_at = log.enact(
        [*removals, forget_message(kind, name, _held(log, name) if kind == "person" else None)]
    )
    entries = list(log.entries(*_TYPES, owners=[name]))
    whole = list(decoded(entries))
    own = {
        entry.offset for entry, one in whole if isinstance(one, Forget) and (one.kind, one.id) == (kind, name)
    }
    theirs = forgotten_offsets(
        [(e, one) for e, one in whole if e.offset in own or not isinstance(one, Forget)]
    )

    # A job that is behind may never read the erased row, and would keep the one before it.
    uncovered = uncovered_rows(whole, theirs)
    log.append([listing_message(Listing(device_id, removed=True)) for device_id in uncovered])
    log.erase(_last_under_their_keys(entries, theirs))

    earlier = [(entry, one) for entry, one in whole if entry.offset < max(own)]
    before, after, ended_before = Standing(earlier), Standing(whole), forgotten_offsets(earlier)
    places = {
        one.id: bool(one.parts)
        for entry, one in earlier
        if isinstance(one, Fence) and entry.offset in theirs and entry.offset not in ended_before
    }
    listed = sorted(before.roster.keys() - after.roster.keys())
    ended = Counter(
        places=sum(places.values()),
        links=len(links),
        rows=len(listed),
        appointments=len(before.appointments.keys() - after.appointments.keys()),
    )
    return Forgotten(in_force_at, ended, listed, len(theirs))


def _held(log: ConfigLog, person_id: str) -> list[tuple[str, int]]:
    rows = (one for one in edits_in(log.entries("device", "release")) if isinstance(one, Listing))
    return [(device_digest(row.device_id), row.starts_at) for row in rows if row.person_id == person_id]


def _last_under_their_keys(entries: list[Entry], theirs: set[int]) -> list[bytes]:
    """Compaction keeps only a key's last record. If that is someone else's, theirs goes with no overwriting."""
    last = {entry.key: entry.offset for entry in entries}
    return [key for key, offset in last.items() if key is not None and offset in theirs]

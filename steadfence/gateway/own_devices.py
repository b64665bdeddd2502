"""As which device, and as whose, a token's fixes are logged."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from state_schemas.times import NEVER
from steadfence.gateway.problems import Refusal
from steadfence.gateway.view.custody import custody_of
from steadfence.gateway.view.database import Connection
from steadfence.gateway.view.follower import Follower, now_ms
from steadfence.gateway.view.view import View
from udfs.custody import Custody, device_digest
from udfs.fences.properties import MAX_ID_CHARS

_SUFFIX_CHARS = 8


def device_of_person(view: View, person_id: str, given_id: str | None, ts: int) -> str:
    """The device that a person's token sends as: one that the roster gives them, or else one of their own.

    So Ann's `tablet` is `ann/tablet`, and no id that she chooses can be that of a van. If even that one has gone to
    someone else, hers is `ann/tablet~2`. It never refuses, since some apps delete a fix that is refused.
    """
    now, prefix = now_ms(), _namespace(person_id)
    with _reading(view, view.traffic) as tables:
        if given_id and _may_keep(view, custody_of(tables, given_id), person_id, min(ts, now)):
            return given_id
        own = prefix + ((given_id or "").removeprefix(prefix) or "device")
        if len(own) > MAX_ID_CHARS - _SUFFIX_CHARS:
            own = f"{prefix[: MAX_ID_CHARS // 2]}{device_digest(own)}"
        names = (f"{own}~{number}" if number > 1 else own for number in count(1))
        return next(name for name in names if _is_free(tables, name, person_id, min(ts, now), now))


def person_of_device(view: View, device_id: str, person_id: str | None, since: int, ts: int) -> str | None:
    """The person to write on a fix from a device's token that was made for `person_id` at the time `since`."""
    if person_id is None:
        return None
    # A device in someone's own namespace is theirs again once the roster lets go of it.
    since = NEVER if device_id.startswith(_namespace(person_id)) else since
    with _reading(view, view.config) as tables:
        return custody_of(tables, device_id).of_sender(person_id, since, min(ts, now_ms()))


def _may_keep(view: View, custody: Custody, person_id: str, ts: int) -> bool:
    """A device that was theirs alone before an upgrade keeps its id, or its open visits would never end."""
    is_old = any(one.since < view.own_ids_since for one in custody.heard[:1])
    is_theirs_alone = {one.person_id for one in custody.heard} == {person_id} and custody.at(ts) == person_id
    return custody.listed_at(ts) == person_id or (is_old and is_theirs_alone)


def _namespace(person_id: str) -> str:
    """A slash in the id is escaped, or `a` and `a/b` could both name the device `a/b/c`."""
    return person_id.replace("%", "%25").replace("/", "%2F") + "/"


def _is_free(tables: Connection, device_id: str, person_id: str, ts: int, now: int) -> bool:
    custody = custody_of(tables, device_id)
    if listed := {custody.listed_at(ts), custody.listed_at(now)} - {None}:
        return listed == {person_id}
    others = """SELECT 1 FROM devices WHERE device_id = ?1 AND ts IS NOT NULL AND person_id IS NOT ?2
        UNION ALL SELECT 1 FROM tokens WHERE subject = ?1 AND scope = 'device' AND person_id IS NOT ?2"""
    return not tables.execute(others, [device_id, person_id]).fetchone()


@contextmanager
def _reading(view: View, needed: Follower) -> Iterator[Connection]:
    if not needed.caught_up.is_set():
        raise Refusal(503, "starting", "The gateway is still learning whose each device is. Try again.")
    with view.database.reading() as tables:
        yield tables

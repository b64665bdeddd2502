"""A replay lacks the records that `forget` has erased from the log, and so may differ from production."""

from collections.abc import Sequence

from job.kafka.config_log import Entry
from job.kafka.logged_config import edits_in
from job.live_settings import HEARTBEAT_KEY
from state_schemas.config import Forget
from state_schemas.record import replace
from steadfence.audit.difference import Difference


def forgets_behind_gaps(entries: Sequence[Entry], offset: int, is_archived: bool = False) -> list[Forget]:
    """Those from that offset on, unless the log still has every record that was overwritten since.

    An archive has taken the fixes of them all out.
    """
    later = [entry for entry in entries if entry.offset >= offset]
    gone = {entry.key for entry in later if entry.payload == b"{}"} - {None, HEARTBEAT_KEY.encode()}
    gone.difference_update(entry.key for entry in entries if entry.payload != b"{}")
    return [edit for edit in edits_in(later) if isinstance(edit, Forget)] if gone or is_archived else []


def excused(differences: list[Difference], forgets: Sequence[Forget]) -> list[Difference]:
    """Events are numbered by device, so one that is lacking changes the ids of all that follow it."""
    people = {forget.id for forget in forgets if forget.kind == "person"}
    devices = {forget.id for forget in forgets if forget.kind == "device"}

    def is_of_a_person(one: Difference) -> bool:
        return bool(people & _named(one, "person_id", "owner", "friend_id"))

    devices.update(*(_named(one, "device_id") for one in differences if is_of_a_person(one)))

    def is_excused(one: Difference) -> bool:
        # No erasure makes production publish an id twice.
        is_theirs = is_of_a_person(one) or bool(devices & _named(one, "device_id"))
        return is_theirs and not one.release and len(one.published) < 2

    return [replace(one, kind="forgotten") if is_excused(one) else one for one in differences]


def _named(difference: Difference, *fields: str) -> set[str]:
    values = (record.get(field) for record in difference.records for field in fields)
    return {value for value in values if isinstance(value, str)}

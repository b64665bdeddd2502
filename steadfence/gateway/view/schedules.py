"""What is in force and scheduled for some fences, as edits need it, with no reading of the config topic."""

from collections.abc import Iterable

from state_schemas.codec import Decoder
from state_schemas.config import Fence
from state_schemas.settings import Settings
from steadfence.editing.plan import ASKED_FOR, Schedule
from steadfence.gateway.view.database import Database

_decode = Decoder[Fence](Fence)


def schedule_of(
    database: Database, fence_id: str, owners: Iterable[str], now: int, settings: Settings
) -> Schedule:
    schedule = Schedule([], now, settings)
    versions = """SELECT record, instr(features, ?) FROM fences
        WHERE owner = ? AND fence_id = ? AND ends_at > ? ORDER BY starts_at"""
    for owner in owners:
        for record, asked_for in database.rows(versions, [f'"{ASKED_FOR}":', owner, fence_id, now]):
            schedule.add_standing(_decode(record), bool(asked_for))
    return schedule

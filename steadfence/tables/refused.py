"""The fixes that are among the input, but that the job did not judge."""

import msgspec

from state_schemas.outputs import Rejected
from state_schemas.times import from_iso

CAME_LATE = ("too_old", "late", "too_many")
"""The reasons for which `rejudge` can still use a fix."""
BY_THE_TRACKER = ("future", *CAME_LATE)


class _Times(msgspec.Struct):
    ts: str
    received_at: str


def times_of(rejected: Rejected) -> tuple[int, int] | None:
    """The `ts` and `received_at` of such a fix. None for a record that was refused on reading."""
    if rejected.reason not in BY_THE_TRACKER or not rejected.device_id:
        return None
    try:
        times = msgspec.json.decode(rejected.record, type=_Times)
        return from_iso(times.ts), from_iso(times.received_at)
    except ValueError:
        return None

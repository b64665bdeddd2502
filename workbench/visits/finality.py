"""How long after it was decided an event can still be withdrawn."""

from state_schemas.history import Upload
from state_schemas.settings import Settings
from state_schemas.times import DAY_MS
from udfs.backlog import upload


def revisable_ms(settings: Settings) -> int:
    """The oldest fix that a backlog may bring, which then waits in the hold and for the rest of its upload."""
    endless = Upload(first_at=0, last_at=DAY_MS, newest_ts=0)
    reach_s = min(settings.backlog_s, settings.max_age_s)
    return round((reach_s + settings.reorder_s) * 1000) + upload.ends_at(endless, settings)

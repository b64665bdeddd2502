"""How long after it was decided an event can still be withdrawn."""

from state_schemas.settings import Settings
from udfs.crossing.belief import STRAYS_MS
from udfs.history import upload


def revisable_ms(settings: Settings) -> int:
    """The oldest fix that a backlog may bring, which then waits in the hold and for the rest of its upload."""
    reach_ms = round(min(settings.backlog_s, settings.max_age_s) * 1000) + upload.LONGEST_LOT_MS
    return max(reach_ms, STRAYS_MS) + round(settings.reorder_s * 1000)

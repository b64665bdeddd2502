"""How long after it was decided an event can still be withdrawn."""

from collections.abc import Iterable

from state_schemas.settings import Settings
from udfs.crossing.belief import STRAYS_MS
from udfs.history import upload


def revisable_ms(settings: Settings) -> int:
    """The oldest fix that a backlog may bring, which then waits in the hold and for the rest of its upload."""
    reach_ms = round(min(settings.backlog_s, settings.max_age_s) * 1000) + upload.LONGEST_LOT_MS
    return max(reach_ms, STRAYS_MS) + round(settings.reorder_s * 1000)


def final_before(ends_at: int, settings: Iterable[Settings]) -> int:
    """By those of the settings that let a backlog reach furthest, or with none by the defaults."""
    return ends_at - max(map(revisable_ms, settings), default=revisable_ms(Settings()))

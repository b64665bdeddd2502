"""For how long things are kept."""

from sqlite3 import Connection
from typing import NamedTuple

from job.live_settings import HistorySettings, days_in
from state_schemas.times import DAY_MS
from steadfence.keeping.store import fact, set_fact

RECENT_MS = 7 * DAY_MS
"""Kafka and the view keep every stream for this long, unless the history itself is to be shorter."""


class Terms(NamedTuple):
    keep_days: int = 400
    keep_fixes_days: int = 90

    @property
    def keep_ms(self) -> int:
        return self.keep_days * DAY_MS

    @property
    def keep_fixes_ms(self) -> int:
        return self.keep_fixes_days * DAY_MS

    @property
    def recent_ms(self) -> int:
        return min(RECENT_MS, self.keep_ms)


def terms_in(history: Connection) -> Terms:
    return Terms(*fact(history, "terms", ()))


def settle_terms(history: Connection, asked: HistorySettings) -> Terms:
    """A term that is not given stays as it was, or a start without `--keep 800d` would delete 400 days."""
    given = zip((asked.keep, asked.keep_fixes), terms_in(history), strict=True)
    terms = Terms(*(days_in(text) if text else days for text, days in given))
    set_fact(history, "terms", terms)
    return terms

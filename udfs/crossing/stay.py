"""When a visit has lasted long enough for its DWELL, or to be a visit at all.

An edit cannot reach into the past. If `dwell_s` falls from an hour to a minute when a visit is ten minutes old,
the visit has lasted long enough at the edit, and not nine minutes before it.
"""

from collections.abc import Callable

from state_schemas.settings import Rules
from udfs.fences.catalog import RECENT_MS, Catalog
from udfs.fences.versions import Version

Due = Callable[[Version, int, Rules], int]
"""Given a version, a visit's start and the rules: when the visit becomes long enough, ignoring any edits."""


def dwells_at(catalog: Catalog, key: str, since: int, now: int) -> int:
    return _lasted_at(catalog, key, since, now, Version.dwells_at)


def counts_at(catalog: Catalog, key: str, since: int, now: int) -> int:
    """When the minimum stay is over."""
    return _lasted_at(
        catalog, key, since, now, lambda _, since, rules: since + round(rules.min_stay_s * 1000)
    )


def min_stay_ms(catalog: Catalog, key: str, at: int, now: int) -> int:
    """The minimum stay in force at `at`. It looks back a week at most, because older versions may have been dropped."""
    at = max(at, now - RECENT_MS)
    return round(catalog.drawn_at(key, at).rules(catalog.settings_at(at).defaults).min_stay_s * 1000)


def _lasted_at(catalog: Catalog, key: str, since: int, now: int, due_by: Due) -> int:
    """When the visit first became long enough.

    It steps back through edits while that was already true before the edit.
    """
    at, lasted_at = now, None
    while True:
        version = catalog.drawn_at(key, at)
        due = due_by(version, since, version.rules(catalog.settings_at(at).defaults))
        edited_at = max(version.starts_at, catalog.retuned_at(at))
        if lasted_at is not None and due >= lasted_at:
            return lasted_at
        if due >= edited_at or not now - RECENT_MS < edited_at <= at:
            return max(due, edited_at)
        at, lasted_at = edited_at - 1, edited_at

"""A device's track: its recent fixes from the view, and older ones from the archive."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from steadfence.gateway.view.custody import custody_of
from steadfence.gateway.view.database import Database
from steadfence.gateway.view.forgotten import forgotten_at
from steadfence.gateway.view.present import as_plain
from steadfence.keeping.store import ARCHIVE
from steadfence.tables.period import Period

MOST_FIXES = 3000
_FIELDS = ["ts", "lat", "lon", "accuracy_m", "person_id"]
_RING = f"SELECT {', '.join(_FIELDS)} FROM tracks WHERE device_id = ? ORDER BY ts"

Track = list[dict[str, Any]]


def recent_track(database: Database, device_id: str) -> Track:
    fixes = list(map(as_plain, database.rows(_RING, [device_id])))
    # The ring also holds odd fixes from long before, in the slots that no later one has taken.
    steps = sorted(later["ts"] - fix["ts"] for fix, later in pairwise(fixes))
    since = fixes[-1]["ts"] - max(3_600_000, 100 * steps[len(steps) // 2]) if steps else 0
    return [fix for fix in fixes if fix["ts"] >= since]


def track_during(database: Database, device_id: str, period: Period) -> Track:
    """The archive grows each hour, and the view has the last hour, so Kafka need not be read."""
    found = [*_archived(database.folder / ARCHIVE, device_id, period), *recent_track(database, device_id)]
    by_time = {fix["ts"]: fix for fix in found if period.start <= fix["ts"] < period.end}
    thinned = [by_time[ts] for ts in sorted(by_time)[:: len(by_time) // MOST_FIXES + 1]]
    # A forget takes a minute to reach the archive.
    with database.reading() as view:
        custody = custody_of(view, device_id)
        erased_until = cache(lambda person_id: forgotten_at(view, device_id, person_id))
        return [
            fix
            for fix in thinned
            if fix["ts"] >= max(erased_until(fix["person_id"]), erased_until(custody.at(fix["ts"])))
        ]


def _archived(folder: Path, device_id: str, period: Period) -> Iterator[dict[str, Any]]:
    """Arrow is imported only here, since it would slow the gateway's start."""
    from steadfence.audit.archive import held
    from steadfence.keeping.fixes import archived_rows

    if folder.exists():
        with held(folder):
            for rows in archived_rows(folder, "ts", period.start, period.end, [device_id]):
                yield from rows.select(_FIELDS).to_pylist()

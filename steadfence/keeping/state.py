"""How the history stands: the room that it takes, and what needs someone's attention."""

import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from state_schemas.times import DAY_MS, to_iso
from steadfence.keeping import store
from steadfence.keeping.terms import terms_in

_LEAST_FREE_BYTES, _LEAST_DAYS_LEFT = 1_000_000_000, 14
_MOST_LISTED = 100

_UNJUDGED = """
    SELECT device_id, count(*), min(starts_at) FROM spans AS late WHERE kind = 'late' AND NOT EXISTS (
        SELECT 1 FROM spans WHERE device_id = late.device_id AND kind = 'rejudging'
        AND starts_at <= late.starts_at AND ends_at >= late.ends_at)
    GROUP BY device_id ORDER BY min(starts_at), device_id"""


class Late(Struct):
    """A device's fixes that came too late for the job, and that no `rejudge` has used."""

    device_id: str
    fixes: int
    since: str


class HistoryState(Struct):
    keep_days: int
    keep_fixes_days: int
    history_bytes: int
    archive_bytes: int
    free_bytes: int
    late_devices: int
    late: list[Late]
    """Those with the oldest fixes."""
    warnings: list[str]


def state_of(folder: Path) -> HistoryState:
    with store.reading(folder) as history:
        terms, failure = terms_in(history), store.fact(history, "archive_failure")
        late = [Late(name, count, to_iso(since)) for name, count, since in history.execute(_UNJUDGED)]
        [(first,)] = history.execute("SELECT min(changed_at) FROM spans")
    sizes = bytes_in(folder.glob(f"{store.FILE}*")), bytes_in((folder / store.ARCHIVE).rglob("*"))
    free, days = (
        shutil.disk_usage(folder).free,
        (time.time() * 1000 - (first or 0)) / DAY_MS if first else 0.0,
    )
    warnings = [*room_warnings(folder, free, days, zip(sizes, terms, strict=True))]
    warnings += [f"The fixes are not being archived. {failure}"] * bool(failure)
    warnings += [
        f"{path} holds a history that was damaged, and no forget reaches it. Restore a backup, or delete it."
        for path in sorted(folder.glob("damaged-history-*"))
    ]
    return HistoryState(*terms, *sizes, free, len(late), late[:_MOST_LISTED], warnings)


def room_warnings(folder: Path, free: int, days: float, stores: Iterable[tuple[int, int]]) -> Iterator[str]:
    """Each store has its size after that many `days`, and the days for which it grows."""
    coming = sum(size / max(days, 1) * min(max(kept - days, 0), _LEAST_DAYS_LEFT) for size, kept in stores)
    if free < _LEAST_FREE_BYTES + coming:
        outlook = (
            f", and the next {_LEAST_DAYS_LEFT} days will take about {spelled(coming)}"
            if coming > 1e7
            else ""
        )
        yield f"The disk of {folder} has only {spelled(free)} free{outlook}. Make room, or lower keep_fixes."


def spelled(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


def bytes_in(paths: Iterable[Path]) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):
            total += path.stat().st_size if path.is_file() else 0
    return total

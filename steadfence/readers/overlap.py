"""For a run that resumes: the rows from before the last run's end."""

from pathlib import Path
from typing import NamedTuple

from duckdb import DuckDBPyConnection
from pyarrow.dataset import dataset, field


class Earlier(NamedTuple):
    ends_at: int
    fixes: Path
    """Those that were judged, as `Inputs` keeps them."""
    devices: list[str]
    """Each that has state, and so must be woken."""


def drop_overlap(database: DuckDBPyConnection, earlier: Earlier) -> tuple[int, int]:
    """Drops from `fixes` those that were judged, and has the others come late. Returns how many there were of each."""
    old, named = "fixes.received_at <= $end", {"end": earlier.ends_at}
    [(first, last)] = database.execute(f"SELECT min(ts), max(ts) FROM fixes WHERE {old}", named).fetchall()
    if first is None:
        return 0, 0
    database.register("judged", dataset(earlier.fixes).filter((field("ts") >= first) & (field("ts") <= last)))
    same = " AND ".join(f"judged.{name} = fixes.{name}" for name in ("device_id", "ts", "lat", "lon"))
    dropping = f"DELETE FROM fixes WHERE {old} AND EXISTS (SELECT 1 FROM judged WHERE {same})"
    [(repeated,)] = database.execute(dropping, named).fetchall()
    [(late,)] = database.execute(f"UPDATE fixes SET received_at = $end + 1 WHERE {old}", named).fetchall()
    return repeated, late

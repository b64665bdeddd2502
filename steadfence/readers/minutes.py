"""For a file whose times were cut to the minute, and that does not say when its rows were received."""

from duckdb import DuckDBPyConnection

from udfs.device.minutes import MINUTE_MS

_SPREAD = f"""
    WITH coarse AS (
        SELECT device_id FROM fixes GROUP BY ALL HAVING bool_and(ts % {MINUTE_MS} = 0 AND received_at = ts)
    ), positions AS (
        SELECT device_id, ts, lat, lon, min((source, line, arrival)) AS place
        FROM fixes SEMI JOIN coarse USING (device_id) GROUP BY ALL
    ), spread AS (
        SELECT *, (row_number() OVER (minute ORDER BY place) - 1) * {MINUTE_MS} // count(*) OVER minute AS later_ms
        FROM positions WINDOW minute AS (PARTITION BY device_id, ts)
    )
    UPDATE fixes SET received_at = fixes.ts + later_ms FROM spread
    WHERE later_ms > 0
        AND (fixes.device_id, fixes.ts, fixes.lat, fixes.lon) = (spread.device_id, spread.ts, spread.lat, spread.lon)
"""


def spread_receipts(database: DuckDBPyConnection) -> int:
    """Takes the positions of each minute to have been received evenly over it, so that the job dates them so.

    Returns how many rows that moved.
    """
    [(moved,)] = database.execute(_SPREAD).fetchall()
    return int(moved)

"""A check on devices that are named after files: a fleet read as one device would give nonsense."""

from duckdb import DuckDBPyConnection

from job.errors import UserError

_LEAP_M = 200
_AIRLINER_MPS = 350
_LEAST_LEAPS = 3
_LEAST_SHARE = 0.2
"""A bad receiver leaps too, but not at every fifth fix."""

_QUERY = f"""
    WITH steps AS (
        SELECT device_id, source, (ts - lag(ts) OVER track) / 1000 AS seconds,
            111195 * sqrt((lat - lag(lat) OVER track) ** 2
                + (cos(radians(lat)) * (180 - abs(180 - abs(lon - lag(lon) OVER track)))) ** 2) AS metres
        FROM fixes WHERE source IN (SELECT unnest(?))
        WINDOW track AS (PARTITION BY device_id ORDER BY ts, arrival)
    )
    SELECT device_id, min(source), max(source) FROM steps GROUP BY device_id
    HAVING count_if(metres > {_LEAP_M} + {_AIRLINER_MPS} * seconds)
        >= greatest({_LEAST_LEAPS}, {_LEAST_SHARE} * count(*))
    ORDER BY device_id LIMIT 1
"""


def refuse_mingled(database: DuckDBPyConnection, sources: list[int], names: list[str]) -> None:
    for device, first, last in database.execute(_QUERY, [sources]).fetchall() if sources else ():
        if first != last:
            raise UserError(
                f"{names[first]} and {names[last]} both name the device {device!r}, but are in different "
                "places at the same time. Give each device's files a name of their own."
            )
        raise UserError(
            f"{names[first]} has no known column for the device, and its positions leap about as if it held "
            "several. Name the column with --map device_id=NAME (in GPX, device_id=track), "
            "or give --map device_id= if it is one device."
        )

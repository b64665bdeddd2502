"""What `--tz` takes, in every command."""

import re
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from job.errors import UserError

_OFFSET = re.compile(r"(?:utc|gmt)?([+-])(\d\d?)(?::?(\d\d))?", re.ASCII).fullmatch
_MISLEADING = {"est", "mst", "factory", "localtime"}
"""The database has these. The first two have no summer time, which is not what most who type them mean."""


def zone_of(text: str) -> tzinfo:
    """A zone's name in any letter case, or an offset from UTC."""
    word = text.strip().lower()
    if word == "utc":
        return UTC
    if (offset := _OFFSET(word)) and int(offset[2]) <= 14 and int(offset[3] or 0) < 60:
        return datetime.strptime(f"{offset[1]}{offset[2]:0>2}{offset[3] or '00'}", "%z").tzinfo or UTC
    for name in available_timezones():
        if name.lower() == word and word not in _MISLEADING:
            return ZoneInfo(name)
    raise UserError(
        f"--tz {text!r} is not a time zone. Give a place or an offset, like America/Chicago or +05:30."
    )

"""The job's integer milliseconds, and their spelling on the wire."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache

BEGINNING_OF_TIME = -(2**62)
"""A time before every real time: minus infinity, as an integer.

A fence that starts then has always been in force. As the time of the latest something, such as `newest_ts`, it means
"none yet". As a deadline, it means "due at once".
"""
NEVER = 2**61
"""A time after every real time: plus infinity, as an integer. A deadline of `NEVER` means that nothing is due.

Compiled code is fast only with integers below 2**62. This value is half of that, so that a duration can be added to it.
"""
DAY_MS = 86_400_000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_SECONDS = [f":{second:02}" for second in range(60)]
_THOUSANDTHS = [f".{thousandth:03}Z" for thousandth in range(1000)]


def to_iso(ms: int) -> str:
    minute: str = _minute(ms // 60_000)
    return f"{minute}{_SECONDS[ms // 1000 % 60]}{_THOUSANDTHS[ms % 1000]}"


@lru_cache(maxsize=256)
def _minute(minutes: int) -> str:
    return (_EPOCH + timedelta(minutes=minutes)).isoformat(timespec="minutes")[:-6]


def to_ms(moment: datetime) -> int:
    """A time with no zone is UTC."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND


def from_iso(text: str) -> int:
    return to_ms(datetime.fromisoformat(text))

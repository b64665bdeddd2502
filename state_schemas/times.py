"""The job's integer milliseconds, and their spelling on the wire."""

from datetime import UTC, datetime, timedelta

ALWAYS = -(2**62)
NEVER = 2**62
DAY_MS = 86_400_000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def to_iso(ms: int) -> str:
    return (_EPOCH + ms * _MILLISECOND).isoformat(timespec="milliseconds")[:-6] + "Z"


def to_ms(moment: datetime) -> int:
    """A time with no zone is UTC."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND


def from_iso(text: str) -> int:
    return to_ms(datetime.fromisoformat(text))

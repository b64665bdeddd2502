"""A billing period. Periods that meet share no second, and no visit unless it is split."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from state_schemas.times import BEGINNING_OF_TIME, NEVER, to_ms
from steadfence.tables.visit import Visit

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Period(NamedTuple):
    start: int = BEGINNING_OF_TIME
    end: int = NEVER
    """The first moment that is not in it."""
    split: bool = False
    """Whether a visit is cut at the edges. If not, it belongs whole to the period in which it began."""

    def overlaps(self, visit: Visit) -> bool:
        return visit.starts_at < self.end and (visit.starts_at >= self.start or visit.ends_at > self.start)

    def share(self, visit: Visit) -> tuple[int, int] | None:
        """The stretch of the visit that this period answers for."""
        if self.split and self.overlaps(visit):
            return max(visit.starts_at, self.start), min(visit.ends_at, self.end)
        return (visit.starts_at, visit.ends_at) if self.start <= visit.starts_at < self.end else None


def local(ms: int, zone: tzinfo) -> datetime:
    return (_EPOCH + timedelta(milliseconds=ms)).astimezone(zone)


def local_iso(ms: int, zone: tzinfo) -> str:
    return local(ms, zone).isoformat(timespec="milliseconds")


def moment_of(text: str, zone: tzinfo) -> int:
    """A date is its first moment in the zone. A ValueError says what is wrong with anything else."""
    try:
        # Where clocks change at midnight, the first of a repeated time and the end of a skipped one are both fold 0.
        return to_ms(datetime.combine(date.fromisoformat(text), time(), zone))
    except ValueError:
        pass
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("is not a date or a time. Write it as 2024-05-01 or 2024-05-01T06:00") from None
    if moment.tzinfo:
        return to_ms(moment)
    first, second = (moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if to_ms(first) != to_ms(second):
        how = "comes twice" if to_ms(first) < to_ms(second) else "is skipped"
        raise ValueError(
            f"{how} in {zone}, as the clocks change. Write {first.isoformat()} or {second.isoformat()}"
        )
    return to_ms(first)

"""Whether a person has links, so that TRACK must pass their positions on."""

from zlib import crc32

from state_schemas.config import Linked
from state_schemas.times import NEVER

_BUCKETS = 2**16

Spans = dict[str, dict[int, int]]
"""For each person, the periods in which they had links, as a map from start to end."""


def bucket_of(person_id: str) -> int:
    return crc32(person_id.encode()) % _BUCKETS


class LinkedPeople:
    """A device learns of its own person's links from OWNER. Format 1 told every device, by buckets of ids."""

    def __init__(self, buckets: dict[int, int] | None = None, spans: Spans | None = None) -> None:
        self._buckets, self._spans = {} if buckets is None else buckets, spans or {}

    def add(self, record: Linked) -> None:
        self._buckets.setdefault(record.bucket, record.starts_at)

    def including(self, spans: Spans) -> "LinkedPeople":
        return LinkedPeople(self._buckets, spans)

    def may_hold(self, person_id: str, since: int, until: int = NEVER - 1) -> bool:
        """Whether the person may have had a link at any time from `since` to `until`."""
        if self._buckets and self._buckets.get(bucket_of(person_id), NEVER) <= until:
            return True
        spans = self._spans.get(person_id)
        return spans is not None and any(start <= until and since < end for start, end in spans.items())

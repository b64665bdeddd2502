"""Who may have a link. Links are too many to broadcast, but which buckets hold a linked person is not."""

from zlib import crc32

from state_schemas.config import Linked
from state_schemas.times import NEVER

_BUCKETS = 2**16


def bucket_of(person_id: str) -> int:
    return crc32(person_id.encode()) % _BUCKETS


class LinkedPeople:
    def __init__(self) -> None:
        self._since: dict[int, int] = {}

    def add(self, record: Linked) -> bool:
        if record.bucket in self._since:
            return False
        self._since[record.bucket] = record.starts_at
        return True

    def may_hold(self, person_id: str, time: int = NEVER - 1) -> bool:
        return bool(self._since) and self._since.get(bucket_of(person_id), NEVER) <= time

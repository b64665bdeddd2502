"""Who has been forgotten of late, and when."""

from collections.abc import Iterable

from state_schemas.config import Forget
from state_schemas.times import ALWAYS, DAY_MS, NEVER
from udfs.fences.catalog import RECENT_MS


class Forgets:
    def __init__(self, records: Iterable[Forget] = ()) -> None:
        self._records: dict[tuple[str, str], list[Forget]] = {}
        self.latest = ALWAYS
        for record in records:
            self.add(record)

    def __bool__(self) -> bool:
        return bool(self._records)

    def add(self, record: Forget) -> None:
        self._records.setdefault((record.kind, record.id), []).append(record)
        self.latest = max(self.latest, record.starts_at)

    def times(self, kind: str, forgotten_id: str) -> list[int]:
        return [forget.starts_at for forget in self._records.get((kind, forgotten_id), ())]

    def next_for(self, device_id: str, born_at: int, person_id: str | None, person_since: int) -> int:
        """Forgetting a person leaves alone a device that became theirs only afterwards."""
        if not self._records:
            return NEVER
        own = [at for at in self.times("device", device_id) if at > born_at]
        theirs = [
            at for at in self.times("person", person_id or device_id) if at > max(born_at, person_since)
        ]
        return min(own + theirs, default=NEVER)

    def prune(self, now: int) -> list[Forget]:
        """Each is kept until no fix from before it can still come."""
        too_old = now - RECENT_MS - DAY_MS
        ended = [key for key, own in self._records.items() if all(one.starts_at < too_old for one in own)]
        return [record for key in ended for record in self._records.pop(key)]

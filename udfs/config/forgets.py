"""Who has been forgotten of late, and when."""

from collections.abc import Iterable

from state_schemas.config import Forget
from state_schemas.own import Tenure
from state_schemas.times import DAY_MS, NEVER
from udfs.fences.catalog import RECENT_MS


class Forgets:
    def __init__(self, records: Iterable[Forget] = ()) -> None:
        self._records: dict[tuple[str, str], list[Forget]] = {}
        for record in records:
            self.add(record)

    def __bool__(self) -> bool:
        return len(self._records) > 0

    def add(self, record: Forget) -> None:
        self._records.setdefault((record.kind, record.id), []).append(record)

    def times(self, kind: str, forgotten_id: str) -> list[int]:
        records = self._records.get((kind, forgotten_id))
        return [forget.starts_at for forget in records] if records else []

    def of_person(self, person_id: str) -> list[int]:
        return self.times("person", person_id)

    def next_for(self, device_id: str, born_at: int, tenures: list[Tenure]) -> int:
        """The first forget after `born_at` of the device, or of the person who held it just before that forget."""
        times, until = self.times("device", device_id), NEVER
        # Check the last two tenures. A fix in the same millisecond as the forget is judged first, and may begin a new
        # one.
        for tenure in reversed(tenures[-2:]):
            times += [at for at in self.of_person(tenure.person_id or "") if tenure.since < at <= until]
            until = tenure.since
        return min([NEVER, *[at for at in times if at > born_at]]) if times else NEVER

    def prune(self, now: int) -> list[Forget]:
        """Each is kept until no fix from before it can still come."""
        too_old = now - RECENT_MS - DAY_MS
        ended = [key for key, own in self._records.items() if all(one.starts_at < too_old for one in own)]
        return [record for key in ended for record in self._records.pop(key)]

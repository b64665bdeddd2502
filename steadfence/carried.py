"""A device's fixes as the job judges them, each with its group and its person filled in."""

from collections.abc import Iterable, Iterator, Sequence

from state_schemas.fixes import Fix
from state_schemas.own import Tenure
from state_schemas.record import replace
from udfs.custody import Custody


def carried(fixes: Iterable[Fix], handovers: Sequence[Tenure] = ()) -> Iterator[Fix]:
    """The fixes must be in order of time."""
    group, custody = None, Custody([], list(handovers))
    for fix in fixes:
        group, person_id = fix.group or group, custody.note(fix.ts, fix.person_id)
        is_whole = fix.group == group and fix.person_id == person_id
        yield fix if is_whole else replace(fix, group=group, person_id=person_id)

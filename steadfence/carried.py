"""A fix that names no group or person has the last that its device named."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from state_schemas.fixes import Fix


def carried(fixes: Iterable[Fix]) -> Iterator[Fix]:
    group = person_id = None
    for fix in fixes:
        group, person_id = fix.group or group, fix.person_id or person_id
        is_whole = fix.group == group and fix.person_id == person_id
        yield fix if is_whole else replace(fix, group=group, person_id=person_id)

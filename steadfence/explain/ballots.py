"""Puts a device's fixes through the job's judge again, for its trace of one fence."""

from collections.abc import Iterable

from state_schemas.crossing import Pair, Track
from state_schemas.fixes import Fix
from state_schemas.own import Tenure
from state_schemas.times import NEVER
from udfs.config.in_force import InForce
from udfs.crossing.judge import Judge
from udfs.crossing.results import Result
from udfs.crossing.trace import Trace
from udfs.crossing.visiting import Abandoned
from udfs.geometry.apart import lie_apart


class Recount(Trace):
    """The judge's trace, with what it gave up on, and what held an arrival back."""

    def __init__(self, fence_id: str) -> None:
        super().__init__(fence_id)
        self.abandoned: list[Abandoned] = []
        self.held_by: dict[int, str] = {}
        """By the time of a fix that was across the line: a fence, apart from this, that was not yet left."""

    def note(self, results: Iterable[Result]) -> None:
        self.abandoned += [
            one for one in results if isinstance(one, Abandoned) and one.fence_id == self.fence_id
        ]

    def note_place(self, judge: Judge, at: int) -> None:
        pairs, catalog = judge.track.pairs, judge.catalog
        if (own := pairs.get(self.fence_id)) and own.crossing and not own.inside:
            for key in (key for key, pair in pairs.items() if pair.inside):
                if lie_apart(*(catalog.drawn_at(one, at).shape for one in sorted((key, self.fence_id)))):
                    self.held_by[at] = key


def trace_of(
    device_id: str, fence_id: str, fixes: list[Fix], config: InForce, until: int, inside_since: int | None
) -> Recount:
    """`inside_since` stands in for the fixes of an arrival that are gone."""
    trace, forget_at = Recount(fence_id), NEVER
    pairs = {} if inside_since is None else {fence_id: Pair(True, inside_since, dwelt_at=inside_since)}
    judge = Judge(device_id, Track(pairs=pairs), config.catalog, trace)
    for fix in fixes:
        _pass_time(judge, trace, fix.ts - 1, forget_at)
        forget_at = config.forgets.next_for(device_id, fix.ts, [Tenure(fix.ts, fix.person_id)])
        trace.note(judge.step(fix))
        trace.note_place(judge, fix.ts)
    _pass_time(judge, trace, until, forget_at)
    return trace


def _pass_time(judge: Judge, trace: Recount, until: int, forget_at: int) -> None:
    limit, last = min(until, forget_at), judge.track.last
    while (due := judge.deadline(limit)) <= limit:
        trace.note(judge.expire(due))
    evicted = (
        last
        and not judge.is_inside_any()
        and until - last.ts > judge.catalog.settings_at(last.ts).evict_s * 1000
    )
    if forget_at <= until or evicted:
        judge.close_all(limit)
        judge.adopt(Track())

"""Puts fixes through the job's crossing logic again, and notes what each said of one fence."""

from itertools import takewhile
from typing import Literal

from msgspec import Struct

from state_schemas.crossing import Finding, Pair, Track
from state_schemas.fixes import Fix
from state_schemas.times import NEVER
from udfs.crossing.judge import Judge, Result, Strayed
from udfs.crossing.reading import Reader, Reading
from udfs.fences.catalog import Catalog
from udfs.tracking.forgetting import next_forget

Vote = Literal["enter", "exit", "abstain", "inside", "outside", "vague", "jump", "stray", "no_fence"]
"""`inside` and `outside` agree with the committed side, and so clear the votes."""


class Ballot(Struct, gc=False):
    fix: Fix
    depth_m: float
    reading: Reading | None
    vote: Vote
    votes: str | None = None
    """The votes that stood after it, newest last."""


class Recount:
    def __init__(self, device_id: str, fence_id: str, catalog: Catalog, inside_since: int | None) -> None:
        """`inside_since` stands in for the fixes of an arrival that are gone."""
        self.device_id, self.fence_id, self.catalog = device_id, fence_id, catalog
        self.ballots: list[Ballot] = []
        self.findings: list[Finding] = []
        self._judge, self._forget_at = Judge(device_id, Track(), catalog), NEVER
        self._entered_unseen = inside_since is not None
        if inside_since is not None:
            self._judge.track.pairs[fence_id] = Pair(True, inside_since, dwelt_at=inside_since)

    def take(self, fix: Fix) -> None:
        self.pass_time(fix.ts - 1)
        track, inside = self._judge.track, self._pair().inside
        self._forget_at = next_forget(self.catalog, self.device_id, fix.person_id, fix.ts, fix.ts)
        results = self._judge.step(fix)
        for place, result in reversed(list(enumerate(results))):
            if isinstance(result, Strayed):
                inside, results = self._strike(result.since), results[place + 1 :]
        found = self._note(results)
        self.ballots.append(ballot := self._read(fix))
        if track.last is not fix:
            ballot.vote = "jump"
            return
        for counted in self.ballots[-len(self._judge.believed) :]:
            inside = self._count(counted, inside, found)
        if ballot.reading and (votes := self._pair().votes):
            ballot.votes = f"{votes:0{self._reader(fix.ts).rules.confirm_m}b}"

    def pass_time(self, until: int) -> None:
        judge, limit = self._judge, min(until, self._forget_at)
        while (due := judge.deadline(limit)) <= limit:
            self._note(judge.expire(due))
        if self._forget_at <= until:
            self._note(judge.close_all(self._forget_at))
            judge.track, self._forget_at = Track(), NEVER
        last = judge.track.last
        if (
            last
            and not any(pair.inside for pair in judge.track.pairs.values())
            and until - last.ts > self.catalog.settings_at(last.ts).evict_s * 1000
        ):
            judge.track = Track()

    def _strike(self, since: int) -> bool:
        """Takes out the strays, and what came of them. Returns the side that was committed before them."""
        for ballot in takewhile(lambda one: one.fix.ts >= since, reversed(self.ballots)):
            ballot.vote, ballot.votes = "stray", None
        self.findings = [finding for finding in self.findings if finding.decided_at < since]
        return self.findings[-1].kind == "enter" if self.findings else self._entered_unseen

    def _pair(self) -> Pair:
        return self._judge.track.pairs.get(self.fence_id) or Pair()

    def _note(self, results: list[Result]) -> list[Finding]:
        """An ENTER that waits for its minimum stay counts from when it was settled."""
        own = [one for one in [*results, self._pair().withheld] if isinstance(one, Finding)]
        own = [one for one in own if one.fence_id == self.fence_id and one.kind != "dwell" and not one.undo]
        known = {(one.kind, one.crossing) for one in self.findings[-2:]}
        found = [one for one in own if (one.kind, one.crossing) not in known]
        self.findings += found
        return found

    def _reader(self, at: int) -> Reader:
        return Reader(
            self.catalog.drawn_at(self.fence_id, at), self._judge.track, self.catalog.settings_at(at)
        )

    def _read(self, fix: Fix) -> Ballot:
        reader, version = self._reader(fix.ts), self.catalog.at(self.fence_id, fix.ts)
        depth_m = reader.version.shape.depth(fix.lat, fix.lon)
        if not (version and version.applies_to(self.device_id, fix.group)):
            return Ballot(fix, depth_m, None, "no_fence")
        return Ballot(fix, depth_m, reader.read_fix(fix, depth_m), "vague")

    def _count(self, ballot: Ballot, inside: bool, found: list[Finding]) -> bool:
        """Notes the fix's vote. Returns the side that is committed after it."""
        reading = ballot.reading
        if reading is None:
            return inside
        now = [finding for finding in found if finding.decided_at == ballot.fix.ts]
        # The rest or the path before a fix, or an edit at its very moment, is settled before the fix votes.
        for finding in now:
            early = finding.settled_by in ("rest", "path") and finding.depth_m != reading.depth_m
            if early or finding.settled_by == "edit":
                inside = finding.kind == "enter"
        if (reading.depth_m > 0) == inside:
            ballot.vote = "inside" if inside else "outside"
        else:
            ballot.vote = "abstain" if reading.past_m(inside) <= 0 else "exit" if inside else "enter"
        for finding in now:
            if finding.kind == ballot.vote:
                ballot.votes, inside = finding.votes, not inside
        return inside

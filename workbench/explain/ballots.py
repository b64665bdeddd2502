"""Puts fixes through the job's crossing logic again, and notes what each said of one fence."""

from typing import Literal

from msgspec import Struct

from state_schemas.crossing import Finding, Pair, Track
from state_schemas.fixes import Fix
from state_schemas.times import NEVER
from udfs.crossing.judge import Judge, Result
from udfs.crossing.motion import reachable
from udfs.crossing.pair import Machine, Reading
from udfs.fences.catalog import Catalog

Vote = Literal["enter", "exit", "abstain", "inside", "outside", "vague", "jump", "no_fence"]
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
        if inside_since is not None:
            self._judge.track.pairs[fence_id] = Pair(True, inside_since, dwelt_at=inside_since)

    def take(self, fix: Fix) -> None:
        self.pass_time(fix.ts - 1)
        track, settings = self._judge.track, self.catalog.settings_at(fix.ts)
        last, suspects, inside = track.last, len(track.suspects), self._pair().inside
        self._forget_at = self.catalog.next_forget(self.device_id, fix.person_id, fix.ts)
        found = self._note(self._judge.step(fix))
        self.ballots.append(ballot := self._read(fix))
        if track.last is not fix:
            ballot.vote = "jump"
            return
        vouched_for = suspects if last and not reachable(last, fix, settings) else 0
        for counted in self.ballots[-1 - vouched_for :]:
            inside = self._count(counted, inside, found)
        if ballot.reading and (votes := self._pair().votes):
            ballot.votes = f"{votes:0{self._machine(Pair(), fix.ts).rules.confirm_m}b}"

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
            and not self._pair().inside
            and until - last.ts > self.catalog.settings_at(last.ts).evict_s * 1000
        ):
            judge.track = Track()

    def _pair(self) -> Pair:
        return self._judge.track.pairs.get(self.fence_id) or Pair()

    def _note(self, results: list[Result]) -> list[Finding]:
        """An ENTER that waits for its minimum stay counts from when it was settled."""
        found = [one for one in [*results, self._pair().withheld] if isinstance(one, Finding)]
        known = {(one.kind, one.crossing) for one in self.findings[-2:]}
        found = [
            one
            for one in found
            if one.kind != "dwell" and not one.undo and (one.kind, one.crossing) not in known
        ]
        self.findings += found
        return found

    def _machine(self, pair: Pair, at: int) -> Machine:
        version, settings = self.catalog.drawn_at(self.fence_id, at), self.catalog.settings_at(at)
        return Machine(pair, version, self._judge.track, settings, [])

    def _read(self, fix: Fix) -> Ballot:
        machine, version = self._machine(Pair(), fix.ts), self.catalog.at(self.fence_id, fix.ts)
        depth_m = machine.version.shape.depth(fix.lat, fix.lon)
        if not (version and version.applies_to(self.device_id, fix.group)):
            return Ballot(fix, depth_m, None, "no_fence")
        return Ballot(fix, depth_m, machine.read_fix(fix, depth_m), "vague")

    def _count(self, ballot: Ballot, inside: bool, found: list[Finding]) -> bool:
        """Has an idle pair count the fix, to learn its vote. Returns the side that is committed after it."""
        if ballot.reading is None:
            return inside
        now = [finding for finding in found if finding.decided_at == ballot.fix.ts]
        # The path to a fix, or an edit at its very moment, is settled before the fix votes.
        for finding in now:
            if finding.settled_by == "edit" or (finding.kind, finding.settled_by) == ("enter", "path"):
                inside = finding.kind == "enter"
        idle = Pair(inside)
        self._machine(idle, ballot.fix.ts).vote(ballot.fix, ballot.reading, "crossing")
        if idle.votes or idle.inside != inside:
            ballot.vote = "exit" if inside else "enter"
        else:
            ballot.vote = "abstain" if idle.crossing else "inside" if inside else "outside"
        for finding in now:
            if finding.kind == ballot.vote:
                ballot.votes, inside = finding.votes, not inside
        return inside

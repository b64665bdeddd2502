"""What each fix said of one fence, as the judge itself counted it."""

from typing import Literal

from mypy_extensions import mypyc_attr

from state_schemas.crossing import Finding
from state_schemas.fixes import Fix
from udfs.crossing.reading import Reading

Vote = Literal["enter", "exit", "abstain", "inside", "outside", "vague", "jump", "stray", "no_fence"]
"""`inside` and `outside` agree with the committed side, and so clear the votes."""


class Ballot:
    def __init__(
        self, fix: Fix, depth_m: float, vote: Vote, reading: Reading | None = None, votes: str | None = None
    ) -> None:
        self.fix, self.depth_m, self.reading = fix, depth_m, reading
        self.vote: Vote = vote
        self.votes = votes
        """The votes that stood with it, newest last."""


@mypyc_attr(allow_interpreted_subclasses=True)
class Trace:
    def __init__(self, fence_id: str) -> None:
        self.fence_id = fence_id
        self.ballots: dict[int, Ballot] = {}
        """Keyed by the fix's time. If a fix is set aside and later believed, its ballot is replaced."""
        self.findings: list[Finding] = []
        """Each ENTER and EXIT as it was settled, before any minimum stay."""

    def cast(self, ballot: Ballot) -> None:
        self.ballots[ballot.fix.ts] = ballot

    def strike(self, since: int) -> None:
        """Marks the fixes from `since` on as strays, and drops the findings decided since then."""
        for ts in reversed(self.ballots):
            if ts < since:
                break
            self.ballots[ts].vote, self.ballots[ts].votes = "stray", None
        self.findings = [finding for finding in self.findings if finding.decided_at < since]

"""The stretches of time that each release decided."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from state_schemas.release import FIRST_VERSION, VERSION, Release
from state_schemas.times import BEGINNING_OF_TIME, NEVER, to_iso


class Term(NamedTuple):
    """One release published the records with `since <= issued_at < until`. Terms may overlap."""

    starts: tuple[Release, ...]
    """The job may have been started many times in it."""
    since: int
    until: int

    @property
    def version(self) -> str:
        return self.starts[0].version

    def __str__(self) -> str:
        since = "the start" if self.since == BEGINNING_OF_TIME else to_iso(self.since)
        until = "on" if self.until == NEVER else f"to {to_iso(self.until)}"
        return f"Release {self.version} decided from {since} {until}"


class Releases:
    def __init__(self, starts: Iterable[Release]) -> None:
        """`starts` are in the order of the log."""
        self.terms: list[Term] = []
        for start, following in pairwise([Release(FIRST_VERSION), *starts, Release("", NEVER)]):
            term = Term((start,), start.decides_from, max(following.decides_from, following.earlier_until))
            if term.since >= term.until:
                continue
            if self.terms and (last := self.terms[-1]).version == term.version:
                term = Term((*last.starts, start), min(last.since, term.since), term.until)
                self.terms.pop()
            self.terms.append(term)

    def during(self, first: int, last: int) -> list[Term]:
        return [term for term in self.terms if term.since <= last and first < term.until]

    def others(self, first: int, last: int) -> list[Term]:
        """Those of releases other than this one."""
        return [term for term in self.during(first, last) if term.version != VERSION]

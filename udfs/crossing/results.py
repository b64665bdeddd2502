"""What the judge returns."""

from typing import NamedTuple

from state_schemas.crossing import Finding
from udfs.crossing.visiting import Abandoned


class Strayed(NamedTuple):
    """The latest fixes were strays, and these findings, which came of them, are withdrawn."""

    findings: list[Finding]


Result = Finding | Abandoned | Strayed


def gather(found: list[list[Finding]], results: list[Result]) -> None:
    """Appends new findings to the last list in `found`, and removes findings caused by strays from whichever list has
    them."""
    for result in results:
        if isinstance(result, Finding):
            found[-1].append(result)
        elif isinstance(result, Strayed):
            for finding in result.findings:
                next(some for some in reversed(found) if finding in some).remove(finding)

"""Findings as they were published."""

from msgspec import Struct

from state_schemas.crossing import Finding


class Issued(Struct, array_like=True, gc=False):
    finding: Finding
    ts: int
    """As published. A confirmed estimate keeps its own, which differs from the finding's."""
    seq: int = 0
    """Zero for what was never published: a withdrawal, or what a replay found and withdrew at once."""
    visit_seq: int = 0
    """The `seq` of the ENTER that opened the visit."""


class Visit(Struct, array_like=True, omit_defaults=True, gc=False):
    enter: Issued
    dwell: Issued | None = None

"""A record in which production and a replay differ."""

from typing import Literal

import msgspec

from job.kafka.published import Record


class Difference(msgspec.Struct, omit_defaults=True):
    stream: str
    id: str
    kind: Literal["altered", "missing", "extra", "repeated", "other_release", "carried_over", "forgotten"]
    replayed: Record | None
    published: list[Record]
    release: str | None = None
    """The other release that decided it, or that left the state which it follows from."""

    @property
    def records(self) -> list[Record]:
        return [self.replayed, *self.published] if self.replayed else self.published

    @property
    def is_unverifiable(self) -> bool:
        return bool(self.release) or self.kind == "forgotten"

    def __str__(self) -> str:
        ours, copies = self.replayed, self.published
        theirs = next((record for record in copies if record != ours), None)
        if ours and theirs:
            fields = sorted(key for key in ours | theirs if ours.get(key) != theirs.get(key))
            said = ", ".join(
                f"{key} {theirs.get(key)!r} where the replay has {ours.get(key)!r}" for key in fields
            )
        else:
            said = {0: "no such record", 1: "it, and the replay does not"}.get(len(copies), "it twice")
        why = {"other_release": "decided by", "carried_over": "follows on from"}.get(self.kind)
        note = f" ({why} release {self.release})" if why else ""
        note = " (of someone since forgotten)" if self.kind == "forgotten" else note
        return f"{self.stream} {self.id!r}{note}: production has {said}"

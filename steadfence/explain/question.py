"""A device, a fence and a time that someone asks about."""

from difflib import get_close_matches
from typing import NamedTuple

from state_schemas.config import fence_id_in
from steadfence.fence_names import label_of
from steadfence.tables.folder import FolderError


class Question(NamedTuple):
    device_id: str
    fence: str
    """An id, or a private place with its owner, as in `home (ann)`."""
    at: int
    within_ms: int
    """How far to look on each side of the time."""

    def fence_key(self, keys: set[str], own: set[str]) -> str:
        """Of fences that share an id, those in `own` come first."""
        named = {key for key in keys if self.fence in (fence_id_in(key), label_of(key))}
        likely = named & own or named
        if len(likely) == 1:
            return likely.pop()
        if self.fence in likely:
            return self.fence
        if likely:
            choices = ", ".join(repr(label_of(key)) for key in sorted(likely)[:5])
            raise FolderError(f"Several people have a place {self.fence!r}. Say whose, as in {choices}.")
        near = get_close_matches(self.fence, sorted(map(label_of, keys)), 1)
        raise FolderError(
            f"There is no fence {self.fence!r} in the data, so it had no events. "
            + (
                f"Did you mean {near[0]!r}?"
                if near
                else "It may have been refused, or be another person's place."
            )
        )

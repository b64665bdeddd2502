"""The fences at which the settings lose crossings or hours that clearly happened."""

from msgspec import Struct

from steadfence.tune.scores import Outcome


class Miss(Struct):
    fence_id: str
    clear_crossings: int
    missed_before: int
    missed_after: int
    stayed_s: int
    lost_s_before: int
    lost_s_after: int


def misses(before: Outcome, after: Outcome) -> list[Miss]:
    """The worst first."""
    found = []
    for fence_id, old in sorted(before.fences.items()):
        if old.has_misses:
            new = after.fences[fence_id]
            found.append(
                Miss(fence_id, old.clear, old.missed, new.missed, old.stayed_s, old.lost_s, new.lost_s)
            )
    return sorted(found, key=lambda miss: (-miss.lost_s_before, -miss.missed_before))

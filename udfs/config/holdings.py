"""Updates a copy of one owner's places and links, and drops the parts that are no longer needed."""

from state_schemas.config import Fence
from state_schemas.own import Holding
from state_schemas.times import NEVER
from udfs.fences.versions import Versions


def add_news(holding: Holding, news: Holding) -> None:
    """Applies a change. Applying the same change twice has no further effect."""
    holding.places = list({(one.id, one.starts_at): one for one in holding.places + news.places}.values())
    holding.linked |= news.linked
    holding.forgotten = sorted({*holding.forgotten, *news.forgotten})
    holding.claimed_at = max(holding.claimed_at, news.claimed_at)


def ending(holding: Holding, at: int) -> Holding:
    """The change that forgets the owner.

    Their places are removed 1 ms after the forget, so that open visits end as `forgotten` and not as `fence_removed`.
    """
    ends = {(place.id, max(place.starts_at, at + 1)) for place in holding.places}
    ends |= {(place_id, at + 1) for place_id, _ in ends}
    removals = [Fence(place_id, "", start, owner=holding.owner) for place_id, start in sorted(ends)]
    unlinked = {since: at for since, until in holding.linked.items() if until == NEVER}
    return Holding(holding.owner, removals, unlinked, [at])


def erase(holding: Holding, forgotten_at: int) -> None:
    holding.places = [place for place in holding.places if place.starts_at > forgotten_at + 1]
    holding.linked = {since: until for since, until in holding.linked.items() if until > forgotten_at}


def prune(holding: Holding, too_old: int) -> None:
    if has_past(holding):
        versions: dict[str, Versions] = {}
        for place in holding.places:
            versions.setdefault(place.id, Versions()).add(place)
        for own in versions.values():
            own.prune(too_old)
        holding.places = [version.fence for own in versions.values() for version in own.all]


def has_past(holding: Holding) -> bool:
    return len({place.id for place in holding.places if place.parts}) < len(holding.places)


def is_empty(holding: Holding) -> bool:
    return not (holding.places or holding.linked or holding.forgotten)

"""What two people have both agreed to, and who may therefore be told of whom."""

from collections.abc import Iterator, Sequence

from state_schemas.config import Fence, Link
from udfs.fences.errors import quoted
from udfs.people.nearness import tells


def agreed(one: Link, other: Link) -> Link | None:
    """The link that tells no more than either of these does. None if they are one-way in opposite directions."""
    if one.told and other.told and one.told != other.told:
        return None
    return Link(
        one.a,
        one.b,
        min(one.near_m, other.near_m),
        min(one.far_m, other.far_m),
        max(one.cooldown_s, other.cooldown_s),
        max(one.moved_s, other.moved_s),
        told=one.told or other.told,
    )


def unlinked_recipients(records: Sequence[object]) -> Iterator[tuple[str, str]]:
    """Each private place's key, with a remark, where its `notify` names someone whom no link lets it tell."""
    links = {(one.a, one.b): one for one in records if isinstance(one, Link)}
    for place in records:
        if isinstance(place, Fence) and (owner := place.owner):
            for to in sorted((place.terms.notify or frozenset()) - {owner}):
                if not tells(links.get((min(owner, to), max(owner, to))), to):
                    yield (
                        place.key,
                        f"will not tell {quoted(to)}, who has no link to hear of its owner by. Add one",
                    )

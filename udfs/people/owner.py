"""OWNER: holds each person's private places, and sends them to every device that may be theirs.

It comes before TRACK and passes everything on at once. So by the time that TRACK's watermark reaches a fix, the
places of that fix's person are there. Which of them apply is for TRACK to say.
"""

from collections.abc import Callable, Iterable, Iterator
from zlib import crc32

from state_schemas.config import Appointment, Config, Fence, Forget, Keyed, Link, Listing
from state_schemas.fixes import Delivery
from state_schemas.outputs import Rejected
from state_schemas.own import Claim, Expected, ForDevice, ForOwner, Holding, Owner
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, NEVER, to_iso
from udfs.config import holdings
from udfs.custody import NAMED_FOR_MS, subject_of
from udfs.fences.catalog import KEPT_MS, RECENT_MS

MAX_PLACES = 1000
CLAIM_EVERY_MS = DAY_MS
"""A device claims each person that its fixes name once in each such period, or more often."""
_REVIEW_MS = 5 * DAY_MS
FORGETS_KEPT_MS = 2 * _REVIEW_MS
"""How long a device's forget is kept. It does not name the owner, so each owner checks the recent forgets for their own
devices."""


def is_broadcast(record: Config | Keyed) -> bool:
    return not (isinstance(record, Keyed) or (isinstance(record, Fence) and record.owner))


def for_owners(record: Config | Keyed, begins_at: int = BEGINNING_OF_TIME) -> Iterator[tuple[str, ForOwner]]:
    """What OWNER must have of a config record, by key. Nobody is expected anywhere before `begins_at`."""
    match record:
        case Fence():
            if record.owner:
                yield record.owner, record
            for device_id in sorted(record.devices or ()) if record.terms.expected_hours else ():
                if record.owner:
                    yield record.owner, Claim(device_id, record.starts_at, lasts=True)
                expected = Expected(device_id, record.key, max(record.starts_at, begins_at))
                yield subject_of(record.owner, device_id)[1], expected
        case Link() if not record.removed:
            yield from ((record.a, record), (record.b, record))
        case Forget():
            yield record.id, record
        case Listing():
            _, key = subject_of(record.person_id, record.device_id)
            if record.person_id or record.stands_in:
                yield key, Claim(record.device_id, record.starts_at, lasts=True)
            yield key, record
        case Appointment():
            yield record.device_id, record


def take(owner: Owner, records: Iterable[ForOwner]) -> list[Delivery | Rejected]:
    holding, sent, rejected = owner.holding, dict[str, list[ForDevice]](), []

    def send(device_id: str, news: Holding) -> None:
        if not holdings.is_empty(news):
            copy = Holding(
                news.owner, news.places, dict(news.linked), news.forgotten, owner.claims[device_id]
            )
            sent.setdefault(device_id, []).append(copy)

    for record in records:
        if isinstance(record, Claim):
            owner.claims[record.device_id] = max(
                record.at, owner.claims.get(record.device_id, BEGINNING_OF_TIME)
            )
            if record.lasts:
                owner.lasting.add(record.device_id)
            send(record.device_id, holding)
        elif isinstance(record, Listing | Appointment | Expected):
            sent.setdefault(record.device_id, []).append(record)
        elif isinstance(record, Forget) and record.kind == "device":
            sent.setdefault(record.id, []).append(record)
        elif isinstance(record, Fence) and _is_one_too_many(holding, record):
            rejected.append(_too_many(record))
        elif news := _news_of(holding, record):
            holdings.add_news(holding, news)
            for device_id in owner.claims:
                send(device_id, news)
    return [*(Delivery(device_id, [], own=own) for device_id, own in sent.items()), *rejected]


def tidy(owner: Owner, now: int, forgotten_at: Callable[[str], int]) -> int:
    """Drops what no claim from now on can need. Returns when to do so again.

    `forgotten_at` says when a device was last forgotten. That need be known only for `FORGETS_KEPT_MS`.
    """
    holding, due = owner.holding, NEVER
    for at in [at for at in holding.forgotten if at + 1 < now]:
        holdings.erase(holding, at)
        if at + RECENT_MS <= now:
            # Only now drop the claims from before the forget. Until now, a device that is still theirs may not have
            # renewed its claim.
            owner.claims = {device_id: seen for device_id, seen in owner.claims.items() if seen > at}
            holding.forgotten.remove(at)
    holdings.prune(holding, now - KEPT_MS)
    if holdings.has_past(holding):
        due = min((at for one in holding.places if (at := one.starts_at + KEPT_MS) > now), default=NEVER)
    owner.claims = {
        device_id: seen
        for device_id, seen in owner.claims.items()
        # Drop a claim made before the device was forgotten. A device still in use renews its claim within two periods.
        if not seen < forgotten_at(device_id) < now - 2 * CLAIM_EVERY_MS
        if device_id in owner.lasting or now < seen + NAMED_FOR_MS + 2 * CLAIM_EVERY_MS
    }
    owner.lasting &= owner.claims.keys()
    if owner.claims:
        # Offset the review by a hash of the owner's id, so that owners do not all wake at once.
        since = max(now, *owner.claims.values())
        due = min(due, since + _REVIEW_MS - (since - crc32(holding.owner.encode())) % _REVIEW_MS)
    return min([due, *(at + 2 if at + 2 > now else at + RECENT_MS for at in holding.forgotten)])


def is_empty(owner: Owner) -> bool:
    return not owner.claims and holdings.is_empty(owner.holding)


def _news_of(holding: Holding, record: Fence | Link | Forget) -> Holding | None:
    if isinstance(record, Forget):
        return holdings.ending(holding, record.starts_at)
    if isinstance(record, Fence):
        return Holding(holding.owner, [record])
    return (
        None if NEVER in holding.linked.values() else Holding(holding.owner, linked={record.starts_at: NEVER})
    )


def _is_one_too_many(holding: Holding, place: Fence) -> bool:
    if len(holding.places) < MAX_PLACES or not place.parts:
        return False
    latest = {one.id: one for one in sorted(holding.places, key=lambda one: one.starts_at)}
    return sum(bool(one.parts) for one in latest.values() if one.id != place.id) >= MAX_PLACES


def _too_many(place: Fence) -> Rejected:
    return Rejected(
        reason="bad_fence",
        detail=f"fence {place.id!r}: {place.owner!r} has {MAX_PLACES:,} private places, which is the limit",
        origin="config",
        issued_at=to_iso(place.starts_at) if place.starts_at > BEGINNING_OF_TIME else None,
        record="",
    )

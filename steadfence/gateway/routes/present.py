"""Who is inside, where a device is, and who is nearby."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from state_schemas.codec import Decoder
from state_schemas.config import Listing
from steadfence.gateway.access import AsReader, AsReaderOrPerson, require_person
from steadfence.gateway.conditions import tag_of_row, tagged
from steadfence.gateway.context import TheGateway
from steadfence.gateway.problems import Refusal, refusals
from steadfence.gateway.view.custody import custody_of
from steadfence.gateway.view.follower import now_ms
from steadfence.gateway.view.present import DEVICES, INSIDE, NEARBY, UNHEARD, as_device, as_plain

router = APIRouter(tags=["now"], responses=refusals(404))

_decode_listing = Decoder[Listing](Listing)

Limit = Annotated[int, Query(ge=1, le=10_000)]
After = Annotated[str, Query(description="The `next` of the page before.")]


class OpenVisit(BaseModel):
    device_id: str
    device_name: str | None
    person_id: str | None
    fence_id: str
    owner: str | None
    visit_id: str
    since: str
    cause: str


class Inside(BaseModel):
    devices: list[OpenVisit]
    count: int
    next: str | None


class Position(BaseModel):
    ts: str
    lat: float
    lon: float
    accuracy_m: float | None
    person_id: str | None = Field(
        None, description="Whose the device was then, if it has changed hands since."
    )


class Whereabouts(BaseModel):
    device_id: str
    name: str | None
    person_id: str | None
    signal: str | None
    position: Position | None
    heard_at: str | None


class Device(Whereabouts):
    group: list[str]
    metadata: dict[str, Any]
    max_stop_s: float | None
    silent_s: float | None
    listed: bool = Field(description="Whether it is in the roster.")
    visits: list[OpenVisit]


class Positions(BaseModel):
    devices: list[Whereabouts]
    next: str | None


class Friend(BaseModel):
    friend_id: str
    distance_m: int | None
    ts: str


class Nearby(BaseModel):
    friends: list[Friend]


def as_json(value: object) -> Response:
    """Much quicker than through the route's model, which then only describes it."""
    return Response(msgspec.json.encode(value), media_type="application/json")


@router.get("/v1/fences/{id:path}/inside", response_model=Inside)
def inside(
    id: str,
    grant: AsReaderOrPerson,
    gateway: TheGateway,
    owner: str = "",
    limit: Limit = 1000,
    after: After = "",
) -> Response:
    """Who is inside a fence, and since when. A person's token asks about their own place of this id."""
    owner = owner or (grant.subject if grant.scope == "person" else "")
    require_person(grant, owner)
    with gateway.database.reading() as view:
        fence = "fence_id = ? AND inside.owner = ?"
        query = f"{INSIDE} WHERE {fence} AND device_id > ? ORDER BY device_id LIMIT ?"
        rows = view.execute(query, [id, owner, after, limit + 1]).fetchall()
        [count] = view.execute(f"SELECT count(*) FROM inside WHERE {fence}", [id, owner]).fetchone()
        drawn = (
            "SELECT 1 FROM fences WHERE owner = ? AND fence_id = ? AND ends_at > ? AND features IS NOT NULL"
        )
        if not count and not view.execute(drawn, [owner, id, now_ms()]).fetchone():
            raise Refusal(404, "not_found", f"There is no fence {id!r:.80}. A private place needs ?owner=.")
    following = rows[limit - 1]["device_id"] if len(rows) > limit else None
    return as_json({"devices": list(map(as_plain, rows[:limit])), "count": count, "next": following})


@router.get("/v1/positions", response_model=Positions)
def positions(
    grant: AsReader,
    gateway: TheGateway,
    q: Annotated[str, Query(description="Part of an id, a name or a person.", max_length=256)] = "",
    unheard: Annotated[bool, Query(description="Also the roster's devices that have no position.")] = False,
    limit: Limit = 1000,
    after: After = "",
) -> Response:
    """The last position of each device that was heard in the past week, or is inside a fence."""
    names = "device_id || ' ' || coalesce(name, '') || ' ' || coalesce(person_id, '')"
    query = f"""SELECT * FROM ({DEVICES} WHERE ts IS NOT NULL {f"UNION ALL {UNHEARD}" if unheard else ""})
        WHERE device_id > :after AND (:q = '' OR instr(casefold({names}), :q)) ORDER BY device_id LIMIT :limit"""
    rows = gateway.database.rows(query, {"after": after, "q": q.casefold(), "limit": limit + 1})
    following = rows[limit - 1]["device_id"] if len(rows) > limit else None
    return as_json({"devices": list(map(as_device, rows[:limit])), "next": following})


@router.get("/v1/devices/{id:path}", response_model=Device)
def device(id: str, grant: AsReaderOrPerson, gateway: TheGateway) -> Response:
    """A device's last position, its signal, its open visits and its row in the roster."""
    with gateway.database.reading() as view:
        heard = view.execute(f"{DEVICES} WHERE device_id = ?", [id]).fetchone()
        listed = view.execute("SELECT record FROM roster WHERE device_id = ?", [id]).fetchone()
        open_visits = view.execute(f"{INSIDE} WHERE device_id = ? ORDER BY since", [id]).fetchall()
        holder = custody_of(view, id).at(now_ms())
        require_person(grant, holder)
        if grant.scope == "person":
            heard = heard if heard and heard["position_of"] == holder else None
            open_visits = [visit for visit in open_visits if visit["person_id"] == holder]
    listing, visits = _decode_listing(listed[0]) if listed else Listing(id), list(map(as_plain, open_visits))
    found = as_device((id, listing.name, holder, *(heard[3:] if heard else [None] * 7)))
    if not (found["position"] or visits or listed):
        raise Refusal(404, "not_found", f"No device {id!r:.80} has been heard of, or is in the roster.")
    row = {"group": sorted(listing.groups), "metadata": listing.metadata, "listed": bool(listed)}
    limits = {"max_stop_s": listing.max_stop_s, "silent_s": listing.silent_s}
    return tagged(as_json(found | row | limits | {"visits": visits}), tag_of_row(listing if listed else None))


@router.get("/v1/people/{id:path}/nearby")
def nearby(id: str, grant: AsReaderOrPerson, gateway: TheGateway) -> Nearby:
    """The friends who are near a person, nearest first. It never gives coordinates."""
    require_person(grant, id)
    rows = gateway.database.rows(f"{NEARBY} AND person_id = ? ORDER BY distance_m, friend_id", [id])
    return Nearby(friends=[Friend(**as_plain(row)) for row in rows])

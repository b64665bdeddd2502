"""Links, the roster and appointments. Each is given as it is taken."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from state_schemas.codec import Decoder
from state_schemas.config import LEAD_MS, Invitation, Link, Listing, Row
from state_schemas.outputs import Rejected
from state_schemas.record import replace
from state_schemas.times import BEGINNING_OF_TIME, to_iso
from steadfence.editing.consent import agreed
from steadfence.editing.fleet import Fleet
from steadfence.editing.row_edits import (
    RowPlan,
    message_of,
    plan_appointments,
    plan_cancelling,
    plan_links,
    plan_roster,
)
from steadfence.editing.standing import Standing
from steadfence.gateway.access import AsAdmin, AsAdminOrPerson, AsReader, AsReaderOrPerson, require_person
from steadfence.gateway.bodies import id_in, object_in, takes
from steadfence.gateway.conditions import require_unchanged, tag_of_row, tagged, turn_for
from steadfence.gateway.context import Gateway, TheGateway
from steadfence.gateway.problems import Refusal, refusals
from steadfence.gateway.routes.present import After, Limit, as_json
from steadfence.gateway.tokens import Grant
from steadfence.gateway.view.follower import now_ms
from steadfence.gateway.view.schedules import schedule_of
from udfs.admission import values
from udfs.config.messages import Message, decode_config, encode_config, invitation_message, link_message
from udfs.fences.errors import quoted

router = APIRouter(tags=["links, roster and appointments"], responses=refusals(404, 412))

_decode, _decode_link = Decoder[Row](Row), Decoder[Link](Link)
MAX_INVITATIONS = 100
"""That one person has sent, and that are still open."""
_READ_ONLY = (
    "in_force_at",
    "changed",
    "pending",
    "invited_by",
    "signal",
    "position",
    "heard_at",
    "visits",
    "listed",
)
"""So that what was got can be put back."""
_STOP = {
    "device_id": "van-7",
    "fence_id": "depot",
    "from": "2030-03-01T08:00:00Z",
    "by": "2030-03-01T09:00:00Z",
}


class LinkBody(BaseModel):
    near_m: float | None = Field(None, description="5000, or in proportion to far_m if only that is given.")
    far_m: float | None = Field(None, description="6000, or in proportion to near_m if only that is given.")
    cooldown_s: float = 3600
    moved_s: float = 60
    one_way: bool = Field(False, description="Only a is told of b.")


class ListingBody(BaseModel):
    name: str | None = None
    group: list[str] = []
    person_id: str | None = None
    metadata: dict[str, Any] = {}
    max_stop_s: float | None = None
    silent_s: float | None = None


class AppointmentBody(BaseModel):
    device_id: str
    fence_id: str
    opens: str = Field(alias="from")
    by: str
    metadata: dict[str, Any] = {}


class Edited(BaseModel, extra="allow"):
    """With the fields of the row."""

    in_force_at: str
    changed: bool


class Linked(Edited):
    pending: bool = Field(description="What was asked for waits for the other person to agree.")


class PeopleLink(LinkBody):
    a: str
    b: str


class OpenInvitation(PeopleLink):
    invited_by: str


class RosterRow(ListingBody):
    device_id: str


class Appointment(AppointmentBody):
    id: str


class Invitations(BaseModel):
    invitations: list[OpenInvitation]
    next: str | None


class Links(BaseModel):
    links: list[PeopleLink]
    next: str | None


class Roster(BaseModel):
    devices: list[RosterRow]
    next: str | None


class Appointments(BaseModel):
    appointments: list[Appointment]
    next: str | None


@router.get("/v1/links", response_model=Links)
def links(
    grant: AsReaderOrPerson, gateway: TheGateway, person: str = "", limit: Limit = 1000, after: After = ""
) -> Response:
    """All the links, or one person's."""
    person = person or (grant.subject if grant.scope == "person" else "")
    require_person(grant, person)
    where = "(a = :only OR b = :only)" if person else "TRUE"
    found, following = _page(gateway, "links", ("a", "b"), where, person, limit, after)
    return as_json({"links": found, "next": following})


@router.get("/v1/links/{a}/{b}", response_model=PeopleLink)
def link(a: str, b: str, grant: AsReaderOrPerson, gateway: TheGateway) -> Response:
    return as_json(_shown(_one(_linked(gateway, _pair(a, b, grant)).links, "such link")))


@router.put("/v1/links/{a}/{b}", openapi_extra=takes(LinkBody, {"near_m": 500}))
async def put_link(a: str, b: str, request: Request, grant: AsAdminOrPerson, gateway: TheGateway) -> Linked:
    """The administrator links two people at once. A person's token invites the other, or accepts their invitation."""
    pair = _pair(a, b, grant)
    wanted = await _record(request, "link", dict(zip("ab", pair, strict=True)))
    await gateway.editor.refresh()
    if grant.scope == "person":
        return await _invite(gateway, wanted, grant.subject)
    done = await _enact(gateway, plan_links(_linked(gateway, pair), [wanted]), wanted)
    return Linked(pending=False, **done.model_dump())


async def _invite(gateway: Gateway, wanted: Link, by: str) -> Linked:
    """The link gets what both have agreed to. So either may narrow it alone, and it takes both to widen it."""
    other = wanted.b if by == wanted.a else wanted.a
    standing = _linked(gateway, [by, other]).links.get((wanted.a, wanted.b))
    invitation = "SELECT record FROM invitations WHERE sender = ? AND recipient = ?"

    def accepted() -> Link | None:
        theirs = gateway.database.rows(invitation, [other, by])
        return agreed(wanted, _decode_link(theirs[0][0])) if theirs else None

    link, messages = accepted(), list[Message]()
    if link is None:
        narrowed = standing and (agreed(wanted, standing) or replace(standing, removed=True))
        messages += [link_message(narrowed)] if narrowed and narrowed != standing else []
        if narrowed == wanted:
            link = wanted
        else:
            _require_room(gateway, by, other)
            messages.append(invitation_message(Invitation(wanted, by)))
    else:
        messages.append(link_message(link))
    in_force_at = await gateway.editor.enact(messages)
    # The other may have invited this one at the same moment.
    if link is None and (link := accepted()):
        in_force_at = await gateway.editor.enact([link_message(link)])
    shown = _shown(link or wanted)
    return Linked(in_force_at=to_iso(in_force_at), changed=bool(messages), pending=link is None, **shown)


def _require_room(gateway: Gateway, by: str, other: str) -> None:
    [(count,)] = gateway.database.rows(
        "SELECT count(*) FROM invitations WHERE sender = ? AND recipient != ?", [by, other]
    )
    if count >= MAX_INVITATIONS:
        raise Refusal(
            400, "bad_request", f"A person may have {MAX_INVITATIONS} invitations open. Withdraw one first."
        )


@router.delete("/v1/links/{a}/{b}")
async def delete_link(a: str, b: str, grant: AsAdminOrPerson, gateway: TheGateway) -> Edited:
    """Either of the two may end it. That also withdraws or declines an invitation."""
    pair = _pair(a, b, grant)
    await gateway.editor.refresh()
    invited = _standing(gateway, "invitations WHERE sender IN (?1, ?2) AND recipient IN (?1, ?2)", *pair)
    old = _one(_linked(gateway, pair).links or invited.links, "such link or invitation")
    return await _enact(gateway, RowPlan([("remove", Link(old.a, old.b, removed=True))], 0), old)


@router.get("/v1/invitations", response_model=Invitations)
def invitations(
    grant: AsReaderOrPerson, gateway: TheGateway, person: str = "", limit: Limit = 1000, after: After = ""
) -> Response:
    """The links that wait for someone to agree, each with `invited_by`: all, or those from and to one person."""
    person = person or (grant.subject if grant.scope == "person" else "")
    require_person(grant, person)
    where = "(sender = :only OR recipient = :only)" if person else "TRUE"
    rows, following = _rows(gateway, "invitations", ("sender", "recipient"), where, person, limit, after)
    found = [_shown(_decode(row["record"])) | {"invited_by": row["sender"]} for row in rows]
    return as_json({"invitations": found, "next": following})


@router.get("/v1/devices", response_model=Roster)
def roster(grant: AsReaderOrPerson, gateway: TheGateway, limit: Limit = 1000, after: After = "") -> Response:
    """The roster. `/v1/positions` has the devices that were heard, listed or not."""
    where = "person_id = :only" if grant.scope == "person" else "TRUE"
    found, following = _page(gateway, "roster", ("device_id",), where, grant.subject, limit, after)
    return as_json({"devices": found, "next": following})


@router.put("/v1/devices/{id:path}", openapi_extra=takes(ListingBody, {"name": "Van 7", "group": ["vans"]}))
async def put_device(id: str, request: Request, grant: AsAdmin, gateway: TheGateway) -> Edited:
    wanted = await _record(request, "device", {"device_id": id_in("The id", id)})
    async with _editing(request, gateway, "device", wanted.device_id) as listed:
        return await _enact(gateway, plan_roster(listed, [wanted]), wanted)


@router.delete("/v1/devices/{id:path}")
async def delete_device(id: str, request: Request, grant: AsAdmin, gateway: TheGateway) -> Edited:
    """It leaves the roster, and is still tracked. `/v1/forget` erases it."""
    async with _editing(request, gateway, "device", id) as listed:
        old = _one(listed.roster, f"device {quoted(id)} in the roster")
        return await _enact(gateway, RowPlan([("remove", Listing(id, removed=True))], 0), old)


@router.get("/v1/appointments", response_model=Appointments)
def appointments(
    grant: AsReader,
    gateway: TheGateway,
    device: Annotated[str, Query(description="Only this device's.")] = "",
    limit: Limit = 1000,
    after: After = "",
) -> Response:
    where = "device_id = :only" if device else "TRUE"
    found, following = _page(gateway, "appointments", ("id", "device_id"), where, device, limit, after)
    return as_json({"appointments": found, "next": following})


@router.get("/v1/appointments/{id:path}", response_model=Appointment)
def appointment(id: str, grant: AsReader, gateway: TheGateway) -> Response:
    found = _one(_booked(gateway, id).appointments, f"appointment {quoted(id)}")
    return tagged(as_json(_shown(found)), tag_of_row(found))


@router.put("/v1/appointments/{id:path}", openapi_extra=takes(AppointmentBody, _STOP))
async def put_appointment(id: str, request: Request, grant: AsAdmin, gateway: TheGateway) -> Edited:
    """A time with no zone is in UTC."""
    wanted = await _record(request, "appointment", {"id": id_in("The id", id)})
    async with _editing(request, gateway, "appointment", wanted.id) as booked:
        _require_fence(gateway, wanted)
        return await _enact(gateway, plan_appointments(booked, [wanted]), wanted)


def _require_fence(gateway: Gateway, wanted: Any) -> None:
    now = now_ms() + LEAD_MS
    fleet = Fleet(_listed(gateway, wanted.device_id).roster.values())
    owners = {"", *fleet.people_of(wanted.device_id)}
    schedule = schedule_of(gateway.database, wanted.fence_id, owners, now, gateway.intake.settings)
    versions = (
        (key, one)
        for key in schedule.ids()
        for one in (schedule.at(key, now), *schedule.changes(key).values())
    )
    try:
        fleet.fence_for({key: one for key, one in versions if one}, wanted.device_id, wanted.fence_id)
    except values.Refusal as refusal:
        raise Refusal(400, "bad_appointment", f"Nothing was written: {refusal.detail}.") from None


@router.delete("/v1/appointments/{id:path}")
async def delete_appointment(id: str, request: Request, grant: AsAdmin, gateway: TheGateway) -> Edited:
    async with _editing(request, gateway, "appointment", id) as booked:
        old = _one(booked.appointments, f"appointment {quoted(id)}")
        return await _enact(gateway, plan_cancelling(booked, [id]), old)


@asynccontextmanager
async def _editing(request: Request, gateway: Gateway, kind: str, id: str) -> AsyncIterator[Standing]:
    """Gives a device's row or an appointment as it stands now, if that is what the request expects."""
    async with turn_for(kind, id):
        await gateway.editor.refresh()
        standing = _listed(gateway, id) if kind == "device" else _booked(gateway, id)
        rows: list[Row] = [*standing.roster.values(), *standing.appointments.values()]
        require_unchanged(request, tag_of_row(next(iter(rows), None)), f"the {kind} {quoted(id)}")
        yield standing


def _pair(a: str, b: str, grant: Grant) -> list[str]:
    pair = [id_in("A person's id", one) for one in (a, b)]
    require_person(grant, grant.subject if grant.subject in pair else None)
    return pair


async def _record(request: Request, kind: str, names: dict[str, str]) -> Any:
    """As the job will read it."""
    fields = {name: value for name, value in (await object_in(request)).items() if name not in _READ_ONLY}
    for name in (name for name in names if name in fields and id_in(name, fields[name]) != names[name]):
        raise Refusal(400, "bad_request", f"The body's {name} differs from the address. Leave it out.")
    [record] = decode_config(encode_config(fields | names | {"type": kind}), 0, "")
    if isinstance(record, Rejected):
        raise Refusal(400, record.reason, f"Nothing was written: {record.detail}.")
    if getattr(record, "removed", False):
        raise Refusal(400, "bad_request", "To remove it, use DELETE.")
    return replace(record, starts_at=BEGINNING_OF_TIME)


async def _enact(gateway: Gateway, plan: RowPlan, record: Row) -> Edited:
    in_force_at = await gateway.editor.enact(plan.messages)
    return Edited(in_force_at=to_iso(in_force_at), changed=bool(plan.edits), **_shown(record))


def _linked(gateway: Gateway, pair: list[str]) -> Standing:
    return _standing(gateway, "links WHERE a = ? AND b = ?", *sorted(pair))


def _listed(gateway: Gateway, device_id: str) -> Standing:
    return _standing(gateway, "roster WHERE device_id = ?", device_id)


def _booked(gateway: Gateway, appointment_id: str) -> Standing:
    return _standing(gateway, "appointments WHERE id = ?", appointment_id)


def _standing(gateway: Gateway, rows: str, *names: str) -> Standing:
    gateway.editor.require_view()
    standing = Standing([])
    for (record,) in gateway.database.rows(f"SELECT record FROM {rows}", names):
        standing.add(replace(_decode(record), starts_at=BEGINNING_OF_TIME, order=0))
    return standing


def _one(found: dict[Any, Any], what: str) -> Any:
    if not found:
        raise Refusal(404, "not_found", f"There is no {what}.")
    return next(iter(found.values()))


def _page(
    gateway: Gateway, table: str, keys: tuple[str, ...], where: str, only: str, limit: int, after: str
) -> tuple[list[dict[str, Any]], str | None]:
    rows, following = _rows(gateway, table, keys, where, only, limit, after)
    return [_shown(_decode(row["record"])) for row in rows], following


def _rows(
    gateway: Gateway, table: str, keys: tuple[str, ...], where: str, only: str, limit: int, after: str
) -> tuple[list[Any], str | None]:
    gateway.editor.require_view()
    try:
        start = dict(
            zip(keys, msgspec.json.decode(after, type=list[str]) if after else [""] * len(keys), strict=True)
        )
    except ValueError:
        raise Refusal(400, "bad_request", "Give the `next` of the page before as after.") from None
    columns = ", ".join(keys)
    rows = gateway.database.rows(
        f"""SELECT record, {columns} FROM {table} WHERE {where} AND ({columns}) > (:{", :".join(keys)})
        ORDER BY {columns} LIMIT :limit""",
        {**start, "only": only, "limit": limit + 1},
    )
    following = msgspec.json.encode(rows[limit - 1][1:]).decode() if len(rows) > limit else None
    return rows[:limit], following


def _shown(record: Row) -> dict[str, Any]:
    return {name: value for name, value in message_of(record).items() if name not in ("type", "removed")}

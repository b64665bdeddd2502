"""Fixes come in: in any shape that the job takes, or as the phone apps send them."""

from typing import Literal
from urllib.parse import parse_qsl

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from starlette.types import ASGIApp, Receive, Scope, Send

from state_schemas.times import BEGINNING_OF_TIME, from_iso
from steadfence.gateway.access import grant_of, query_of
from steadfence.gateway.bodies import body_of, takes
from steadfence.gateway.context import Gateway
from steadfence.gateway.intake import MOST_REASONS, Sifted
from steadfence.gateway.problems import Refusal
from steadfence.gateway.schemas import Fix, TrackerMessage
from steadfence.gateway.senders import Sender
from steadfence.gateway.view.follower import now_ms
from udfs.admission.osmand import osmand_record

router = APIRouter(tags=["fixes"])

_FIX = {"device_id": "van-7", "ts": "2026-03-02T10:00:00Z", "lat": 48.0, "lon": 11.0, "accuracy_m": 8}
_OSMAND = {
    "parameters": [
        {"name": name, "in": "query", "schema": {"type": "string"}}
        for name in ("id", "timestamp", "lat", "lon", "accuracy", "speed", "bearing")
    ]
}
_OWNTRACKS = {
    "_type": "location",
    "lat": 48.0,
    "lon": 11.0,
    "tst": 1772445600,
    "topic": "owntracks/ann/phone",
}
_TRACCAR = {
    "position": {
        "fixTime": "2026-03-02T10:00:00.000+00:00",
        "valid": True,
        "latitude": 48.0,
        "longitude": 11.0,
    },
    "device": {"uniqueId": "van-7"},
}


class Reason(BaseModel):
    index: int | None = None
    device_id: str | None = None
    reason: str
    detail: str


class Receipt(BaseModel):
    accepted: int
    rejected: int
    reasons: list[Reason]


class OverlandReceipt(BaseModel):
    result: str
    reasons: list[Reason] = []


@router.post(
    "/v1/fixes",
    status_code=202,
    response_model=Receipt,
    openapi_extra=takes(Fix | list[Fix] | TrackerMessage, _FIX),
)
async def fixes(request: Request) -> Response:
    """Any message that the job takes. It answers once Kafka has it, with the reasons for any unusable part."""
    gateway: Gateway = request.app.state.gateway
    sender = _sender_of(request, "api")
    sifted = gateway.intake.sift(await body_of(request), sender)
    if not sifted.accepted:
        raise _unusable(sifted)
    await gateway.writer.write(sifted.records)
    return _json(sifted.receipt(), 202)


def shortcut(app: ASGIApp) -> ASGIApp:
    """Takes the busiest route straight to its function, which saves the cost of FastAPI's routing."""

    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        is_fixes = scope.get("method") == "POST" and scope["path"] == "/v1/fixes"
        await (await fixes(Request(scope, receive)) if is_fixes else app)(scope, receive, send)

    return routed


@router.get("/v1/osmand", response_model=Receipt, openapi_extra=_OSMAND, operation_id="osmand_get")
@router.post("/v1/osmand", response_model=Receipt, openapi_extra=_OSMAND, operation_id="osmand_post")
@router.api_route("/v1/osmand/{token:path}", methods=["GET", "POST"], include_in_schema=False)
async def osmand(request: Request) -> Response:
    """OsmAnd and Traccar Client: a query, a form, or JSON. The token may be a further segment of the path."""
    sender = _sender_of(request)
    body = await body_of(request)
    if body.lstrip()[:1] not in (b"{", b"["):
        given = query_of(request.scope) | dict(parse_qsl(body[:65_536].decode(errors="replace")))
        body = msgspec.json.encode(osmand_record(given, now_ms()))
    return _json((await _from_app(request, body, sender)).receipt())


@router.post(
    "/v1/owntracks", response_model=list[TrackerMessage], openapi_extra=takes(TrackerMessage, _OWNTRACKS)
)
@router.post("/v1/owntracks/{token:path}", include_in_schema=False)
async def owntracks(request: Request) -> Response:
    """OwnTracks in HTTP mode. The token is its password, or a further segment of the path."""
    sender = _sender_of(request)
    body, query = await body_of(request), query_of(request.scope)
    user, device = (request.headers.get(f"x-limit-{key}") or query.get(key) for key in "ud")
    await _from_app(request, body, sender, f"owntracks/{user}/{device}" if user and device else None)
    return _json([])


@router.post(
    "/v1/overland", response_model=OverlandReceipt, openapi_extra=takes(TrackerMessage, {"locations": []})
)
@router.post("/v1/overland/{token:path}", include_in_schema=False)
async def overland(request: Request) -> Response:
    """Overland. The token is its access token, or a further segment of the path."""
    sender = _sender_of(request)
    sifted = await _from_app(request, await body_of(request), sender)
    return _json({"result": "ok"} | (sifted.receipt() if sifted.reasons else {}))


@router.post("/v1/traccar", response_model=Receipt, openapi_extra=takes(TrackerMessage, _TRACCAR))
async def traccar(request: Request) -> Response:
    """A Traccar server's JSON forwarding. An unusable position is a success too, or Traccar would send it again."""
    sender = _sender_of(request, "api")
    return _json((await _from_app(request, await body_of(request), sender)).receipt())


async def _from_app(
    request: Request, body: bytes, sender: Sender | None, phone_topic: str | None = None
) -> Sifted:
    """An app sends again whatever is refused, and nothing after it. So what is unusable goes to `rejected`."""
    gateway: Gateway = request.app.state.gateway
    sifted = gateway.intake.sift(body, sender, phone_topic)
    if sifted.is_too_large:
        raise _unusable(sifted)
    if sifted.records:
        await gateway.writer.write(sifted.records)
    return sifted


def _unusable(sifted: Sifted) -> Refusal:
    detail = sifted.reasons[0]["detail"] if sifted.reasons else "the message has none"
    status, word = (413, "too_large") if sifted.is_too_large else (400, "unusable")
    return Refusal(status, word, f"No fix can be used: {detail}.", sifted.reasons[:MOST_REASONS])


def _sender_of(request: Request, via: Literal["api", "app"] = "app") -> Sender | None:
    """None for the administrator and for a fleet, whose messages are believed."""
    grant = grant_of(request, "fleet", "device", "person")
    if grant.scope == "device":
        return Sender(
            grant.subject,
            grant.person_id,
            from_iso(grant.made_at) if grant.made_at else BEGINNING_OF_TIME,
            via,
        )
    return Sender(None, grant.subject, via=via) if grant.scope == "person" else None


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")

"""The visits that are kept, and why each was decided as it was."""

import asyncio
from collections.abc import Iterator
from datetime import tzinfo
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import BaseModel, create_model

from job.errors import UserError
from state_schemas.times import BEGINNING_OF_TIME, NEVER, from_iso, to_iso
from steadfence.gateway.access import AsReaderOrPerson, require_person
from steadfence.gateway.commands import Failed, output_of, while_wanted
from steadfence.gateway.context import Gateway, TheGateway
from steadfence.gateway.problems import Refusal, refusals
from steadfence.gateway.routes.present import as_json
from steadfence.gateway.tokens import Grant
from steadfence.gateway.view.follower import now_ms
from steadfence.gateway.view.visits import Asked, Place, page_of
from steadfence.keeping.spans import events_in
from steadfence.keeping.store import span_named
from steadfence.tables.files import write_rows
from steadfence.tables.period import moment_of
from steadfence.tables.table import COLUMNS, Kind
from steadfence.zones import zone_of

router = APIRouter(tags=["visits"])

_TYPES = {"text": str, "time": str, "seconds": float, "count": int, "flag": bool, "degrees": float}
_CSV_PAGE = 500
_EXPLAINING = asyncio.Semaphore(2)
"""Each takes a process, and reads the topics."""
_EXPLAIN_S = 120
_COMMIT_S = 1.5
_HANDOVER_S = 0.5
"""A page's next request may come before the news that it has dropped its last."""
_PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; sandbox"


def fields_of(columns: dict[str, Kind]) -> dict[str, Any]:
    return {name: (_TYPES[kind] | None, ...) for name, kind in columns.items()}


def as_object(columns: dict[str, Kind], row: tuple[Any, ...]) -> dict[str, Any]:
    return {
        name: to_iso(value) if kind == "time" and value is not None else value
        for (name, kind), value in zip(columns.items(), row, strict=True)
    }


Visit = create_model("Visit", **fields_of(COLUMNS), metadata=(dict[str, Any], ...))
Visits = create_model("Visits", visits=(list[Visit], ...), next=(str | None, ...))  # type: ignore[valid-type]
Zone = Annotated[
    str, Query(description="An IANA zone or an offset, for times that are given or shown without one.")
]


class Explanation(BaseModel):
    visit_id: str
    text: str


@router.get("/v1/visits", response_model=Visits, responses={200: {"content": {"text/csv": {}}}})
def visits(
    grant: AsReaderOrPerson,
    gateway: TheGateway,
    device: str = "",
    fence: str = "",
    owner: Annotated[str, Query(description="With `fence`: whose private place it is.")] = "",
    person: str = "",
    since: Annotated[str, Query(alias="from", description="The earliest arrival: a day or a time.")] = "",
    until: Annotated[str, Query(alias="to", description="Arrivals stop short of this.")] = "",
    tz: Zone = "UTC",
    order: Literal["oldest", "newest"] = "oldest",
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
    after: Annotated[str, Query(description="The `next` of the page before.")] = "",
    format: Literal["json", "csv"] = "json",
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """Visits in order of arrival, with corrections applied. CSV has them all, with no pages."""
    person = person or (grant.subject if grant.scope == "person" else "")
    require_person(grant, person)
    given = {"device_id": device, "fence_id": fence, "owner": owner, "person_id": person}
    filters = {column: value for column, value in given.items() if value}
    if fence and not (owner or person or device):
        filters["owner"] = ""  # the shared fence, and not everyone's place of that id
    zone = zone_given(tz)
    asked = Asked(
        filters,
        moment_given("from", since, zone, BEGINNING_OF_TIME),
        moment_given("to", until, zone, NEVER),
        order == "newest",
        _reader(grant),
    )
    if format == "csv" or "text/csv" in accept:
        attachment = {"Content-Disposition": 'attachment; filename="visits.csv"'}
        return StreamingResponse(_csv(gateway, asked, zone), media_type="text/csv", headers=attachment)
    with gateway.database.reading() as view:
        page = page_of(view, asked, _place(after), limit, now_ms())
    listed = [
        as_object(COLUMNS, row) | {"metadata": metadata}
        for row, metadata in zip(page.rows, page.metadata, strict=True)
    ]
    return as_json({"visits": listed, "next": page.last and f"{page.last[0]}.{page.last[1]}"})


@router.get(
    "/v1/visits/{id}/explanation",
    response_model=Explanation,
    responses=refusals(404) | {200: {"content": {"text/html": {}}}},
)
async def explanation(
    id: str,
    request: Request,
    grant: AsReaderOrPerson,
    gateway: TheGateway,
    tz: Zone = "UTC",
    format: Literal["json", "html"] = "json",
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """What `steadfence explain` says, as text or as the page for a customer. It takes some seconds."""
    zone_given(tz)
    with gateway.database.reading() as view:
        events = events_in(span["records"]) if (span := span_named(view, "visit", id)) else []
    reader = _reader(grant)
    own = [f"--for-person={reader}"] if reader else []
    if not any(not reader or (one.type, one.person_id) == ("geofence_enter", reader) for one in events):
        raise Refusal(404, "not_found", f"No events of a visit {id!r:.80} are kept.")
    issued_at = max(from_iso(one.issued_at) for one in events)
    wait_s = gateway.settings.flink.checkpoint_s + _COMMIT_S

    async def explained() -> Response:
        # It reads only what is committed.
        await asyncio.sleep(min(wait_s, (issued_at - now_ms()) / 1000 + wait_s))
        if _EXPLAINING.locked():
            await asyncio.sleep(_HANDOVER_S)
        if _EXPLAINING.locked():
            raise Refusal(429, "busy", "Two visits are being explained, which is the limit. Try again.")
        async with _EXPLAINING:
            if format == "json" and "text/html" not in accept:
                return as_json({"visit_id": id, "text": await _explain(gateway, id, tz, *own)})
            with TemporaryDirectory(prefix="steadfence-") as folder:
                await _explain(gateway, id, tz, *own, "--html", f"{folder}/page.html")
                page = Path(folder, "page.html").read_bytes()
            return HTMLResponse(page, headers={"Content-Security-Policy": _PAGE_POLICY})

    return await while_wanted(request, explained())


def _reader(grant: Grant) -> str | None:
    return grant.subject if grant.scope == "person" else None


async def _explain(gateway: Gateway, visit_id: str, tz: str, *options: str) -> str:
    try:
        async with asyncio.timeout(_EXPLAIN_S):
            folder = gateway.database.folder
            return await output_of(
                gateway.settings, folder, "explain", f"--tz={tz}", *options, "--", visit_id
            )
    except TimeoutError:
        raise Refusal(503, "too_slow", f"It took over {_EXPLAIN_S} s. Use `steadfence explain`.") from None
    except Failed as error:
        raise Refusal(503, "not_explained", str(error)) from None


def _csv(gateway: Gateway, asked: Asked, zone: tzinfo) -> Iterator[str]:
    # Without the byte order mark, Excel misreads every letter beyond ASCII.
    yield "\ufeff" + ",".join(COLUMNS) + "\r\n"
    after, now = None, now_ms()
    while True:
        with gateway.database.reading() as view:
            rows, _, after = page_of(view, asked, after, _CSV_PAGE, now)
        write_rows(COLUMNS, rows, zone, text := StringIO())
        yield text.getvalue()
        if after is None:
            return


def zone_given(text: str) -> tzinfo:
    try:
        return zone_of(text)
    except UserError as error:
        raise Refusal(400, "bad_request", str(error).replace("--tz", "tz")) from None


def moment_given(name: str, text: str, zone: tzinfo, otherwise: int) -> int:
    try:
        return moment_of(text, zone) if text else otherwise
    except (ValueError, OverflowError) as error:
        raise Refusal(400, "bad_request", f"{name} {text!r:.60} {error}.") from None


def _place(after: str) -> Place | None:
    time, _, visit_id = after.partition(".")
    if after and not (time.isascii() and time.isdecimal() and len(time) < 18):
        raise Refusal(400, "bad_request", "Give after as the next of the page before.")
    return (int(time), visit_id) if after else None

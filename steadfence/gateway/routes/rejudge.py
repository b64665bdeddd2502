"""`POST /v1/rejudge`."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from job.kafka.reading import latest_offsets
from state_schemas.times import BEGINNING_OF_TIME, to_iso
from steadfence.gateway.access import AsAdmin
from steadfence.gateway.bodies import id_in, model_in, takes
from steadfence.gateway.commands import Failed, output_of, while_wanted
from steadfence.gateway.context import TheGateway
from steadfence.gateway.editor import until
from steadfence.gateway.problems import Refusal, refusals
from steadfence.gateway.routes.visits import moment_given, zone_given
from steadfence.streams import REJUDGED

router = APIRouter(tags=["visits"])

_REJUDGING = asyncio.Lock()
_REJUDGE_S = 900


class Scope(BaseModel, extra="forbid"):
    since: str = Field(min_length=1, description="A day or a time.")
    tz: str = "UTC"
    fences: list[str | int] = Field([], max_length=200, description="By default, all.")
    devices: list[str | int] = Field([], max_length=200, description="By default, all.")
    apply: bool = False


class Stay(BaseModel):
    arrival: str | None
    departure: str | None


class Change(BaseModel):
    change: Literal["added", "removed", "changed"]
    device_id: str
    fence_id: str
    owner: str | None = None
    was: list[Stay]
    would_be: list[Stay]


class Rejudged(BaseModel):
    applied: bool
    devices: int
    fixes: int
    late_fixes: int
    stops_changed: int
    changes: list[Change]
    notes: list[str]


@router.post(
    "/v1/rejudge",
    response_model=Rejudged,
    responses=refusals(422),
    openapi_extra=takes(Scope, {"since": "2024-05-01", "fences": ["depot"]}),
)
async def rejudge(request: Request, grant: AsAdmin, gateway: TheGateway) -> Response:
    """Judges the kept fixes again with today's fences, and says what would change. With `apply`, it does change."""
    scope = await model_in(request, Scope)
    options = [
        f"--since={to_iso(moment_given('since', scope.since, zone_given(scope.tz), BEGINNING_OF_TIME))}",
        "--json",
    ]
    options += [f"--fence={id_in('fences', one)}" for one in scope.fences]
    options += [f"--device={id_in('devices', one)}" for one in scope.devices] + ["--apply"] * scope.apply
    if _REJUDGING.locked():
        raise Refusal(429, "busy", "Another rejudge is running. Try again when it has ended.")
    try:
        async with _REJUDGING, asyncio.timeout(_REJUDGE_S):
            work = output_of(gateway.settings, gateway.database.folder, "rejudge", *options)
            answer = await (work if scope.apply else while_wanted(request, work))
    except TimeoutError:
        raise Refusal(503, "too_slow", f"It took over {_REJUDGE_S} s. Use `steadfence rejudge`.") from None
    except Failed as error:
        raise Refusal(422, "not_rejudged", str(error)) from None
    if scope.apply:
        ends, read = await asyncio.to_thread(latest_offsets, gateway.kafka, REJUDGED), gateway.view.output
        await until(
            lambda: all(read.positions.get((REJUDGED, number), 0) >= end for number, end in ends.items())
        )
    return Response(answer, media_type="application/json")

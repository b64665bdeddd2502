"""Whether the job is at work, and what it could not use."""

from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from job.cluster.health import problems_of, read_vitals
from job.cluster.rest import Cluster
from job.errors import UserError
from state_schemas.times import to_iso
from steadfence.gateway.access import AsReader
from steadfence.gateway.context import Gateway, TheGateway
from steadfence.gateway.problems import Refusal, refusals
from steadfence.gateway.routes.present import as_json
from steadfence.gateway.view.follower import now_ms
from steadfence.gateway.view.forgotten import forgotten_at
from steadfence.keeping.state import state_of
from steadfence.webhooks.health import delivery_problems

open_router = APIRouter(tags=["health"])
"""It needs no token."""
router = APIRouter(tags=["health"])

_SILENT_MS = 5000


class Health(BaseModel):
    status: str


class Status(BaseModel):
    healthy: bool
    problems: list[str]
    state: str | None
    lag_s: float | None
    restarts: int | None
    subscribers: int
    history: dict[str, Any]


class RefusedMessage(BaseModel):
    device_id: str | None
    person_id: str | None
    detail: str
    issued_at: str
    times: int


class RefusedMessages(BaseModel):
    records: list[RefusedMessage]


class Recent(BaseModel):
    records: list[dict[str, Any]]


def _own_problem(gateway: Gateway) -> str | None:
    if gateway.view.is_broken:
        return "The gateway can no longer keep its view. See its log."
    if not gateway.view.output.caught_up.is_set():
        return "The gateway is still building its view."
    if now_ms() - gateway.view.job_heard_at > _SILENT_MS:
        return "No running job has written to Kafka in the last 5 seconds. One of the two is down."
    return None


@open_router.get("/healthz", responses=refusals(503))
async def healthz(gateway: TheGateway) -> Health:
    """200 once fixes will be judged."""
    if problem := _own_problem(gateway):
        raise Refusal(503, "unhealthy", problem)
    return Health(status="ok")


@router.get("/v1/status")
def status(grant: AsReader, gateway: TheGateway) -> Status:
    """The job's health, in words. It takes two seconds, since Flink fetches its metrics only when asked."""
    problems, vitals = list(filter(None, [_own_problem(gateway)])), None
    try:
        vitals = read_vitals(Cluster(gateway.settings.flink.url), gateway.kafka.prefix)
        problems += problems_of(vitals, gateway.settings.watch.max_lag_s)
        if vitals.had_internal_error:
            problems.append(
                "A fault in the job's logic has set records aside: see internal_error among the rejected."
            )
    except UserError as error:
        problems.append(str(error))
    with suppress(UserError):  # If Kafka is away, that has been said.
        problems += delivery_problems(gateway.kafka, gateway.settings.stale_s_by_sender)
    return Status(
        healthy=not problems,
        problems=problems,
        state=vitals.state if vitals else None,
        lag_s=vitals.lag_s if vitals else None,
        restarts=vitals.restarts if vitals else None,
        subscribers=len(gateway.hub.subscribers),
        history=msgspec.to_builtins(state_of(gateway.database.folder)),
    )


@router.get("/v1/recent/refused")
async def refused(grant: AsReader, gateway: TheGateway) -> RefusedMessages:
    """The latest messages of fixes that this gateway has refused whole since it started, newest first."""
    with gateway.database.reading() as view:
        return RefusedMessages(
            records=[
                RefusedMessage(issued_at=to_iso(one.at), **one._asdict())
                for one in gateway.turned_away.newest_first()
                if one.at > forgotten_at(view, one.device_id, one.person_id)
            ]
        )


@router.get("/v1/recent/{stream}", response_model=Recent)
def recent(
    stream: Literal["events", "corrections", "alerts", "proximity", "signal", "suppressed", "rejected"],
    grant: AsReader,
    gateway: TheGateway,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> Response:
    """The last `records` of a stream, newest first, such as what was rejected and why."""
    rows = gateway.database.rows(
        "SELECT data FROM journal WHERE stream = ? ORDER BY seq DESC LIMIT ?", [stream, limit]
    )
    return as_json({"records": [msgspec.Raw(data) for (data,) in rows]})

"""`POST /v1/forget`."""

from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from state_schemas.times import to_iso
from steadfence.gateway.access import AsAdminOrPerson, require_person
from steadfence.gateway.bodies import id_in, model_in, takes
from steadfence.gateway.context import TheGateway
from steadfence.gateway.editor import until
from steadfence.gateway.forgetting import forget_with_tokens
from steadfence.gateway.problems import Refusal

router = APIRouter(tags=["forget"])

_DEVICES = {
    "device": "SELECT device_id FROM devices WHERE device_id = ?",
    "person": "SELECT device_id FROM devices WHERE ? IN (person_id, holder)",
}


class Whom(BaseModel, extra="forbid"):
    """One of the two."""

    device_id: str | int | None = None
    person_id: str | int | None = None


class Forgotten(BaseModel):
    in_force_at: str
    matched: bool
    devices: list[str]
    removed: dict[str, int]


@router.post("/v1/forget", openapi_extra=takes(Whom, {"device_id": "van-7"}))
async def forget(request: Request, grant: AsAdminOrPerson, gateway: TheGateway) -> Forgotten:
    """Erases a device or a person, and revokes their tokens. It is logged even if nothing `matched`."""
    whom = await model_in(request, Whom)
    if (whom.device_id is None) == (whom.person_id is None):
        raise Refusal(400, "bad_request", "Give either a device_id or a person_id.")
    kind: Literal["device", "person"] = "device" if whom.person_id is None else "person"
    name = id_in(f"{kind}_id", getattr(whom, f"{kind}_id"))
    require_person(grant, name if kind == "person" else None)
    await gateway.editor.refresh()
    heard = [device_id for (device_id,) in gateway.database.rows(_DEVICES[kind], [name])]
    done = await run_in_threadpool(forget_with_tokens, gateway.kafka, kind, name)
    await gateway.editor.refresh()
    await until(lambda: not any(one.is_of(kind, name) for one in gateway.view.grants.values()))
    return Forgotten(
        in_force_at=to_iso(done.in_force_at),
        matched=bool(heard or done.records or done.ended["tokens"]),
        devices=sorted({*heard, *done.listed}),
        removed=done.ended,
    )

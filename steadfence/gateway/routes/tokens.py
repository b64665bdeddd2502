"""The administrator makes and revokes the narrower tokens."""

from typing import Literal

from fastapi import APIRouter, Request
from msgspec.structs import asdict
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from steadfence.gateway.access import AsAdmin
from steadfence.gateway.bodies import model_in, takes
from steadfence.gateway.context import Gateway, TheGateway
from steadfence.gateway.editor import until
from steadfence.gateway.problems import Refusal, refusals
from steadfence.gateway.token_log import granting, revoking
from steadfence.gateway.tokens import Grant, in_use, new_token, other_holder
from steadfence.gateway.view.custody import custody_of
from steadfence.gateway.view.follower import now_ms

router = APIRouter(tags=["tokens"])


class Wanted(BaseModel, extra="forbid"):
    scope: Literal["device", "fleet", "read", "person"]
    subject: str | None = None
    person_id: str | None = None
    name: str | None = None
    new_device: bool = Field(
        False, description="Refuse an id that has a token or has reported, unless it is this person's."
    )


class Token(BaseModel):
    id: str
    scope: str
    subject: str
    person_id: str | None
    name: str
    made_at: str


class NewToken(Token):
    token: str


class Tokens(BaseModel):
    tokens: list[Token]


@router.post(
    "/v1/tokens",
    status_code=201,
    responses=refusals(409),
    openapi_extra=takes(Wanted, {"scope": "device", "subject": "van-7"}),
)
async def make_token(request: Request, grant: AsAdmin, gateway: TheGateway) -> NewToken:
    """It answers once the token works here. Only this answer has the token."""
    wanted = await model_in(request, Wanted)
    token, made = new_token(wanted.scope, wanted.subject, wanted.person_id, wanted.name)
    if made.scope == "device":
        await run_in_threadpool(_require_free, gateway, made, wanted.new_device)
    await gateway.writer.write([granting(gateway.kafka, made)])
    await until(lambda: made.digest in gateway.view.grants)
    return NewToken(token=token, **asdict(made))


def _require_free(gateway: Gateway, made: Grant, is_new: bool) -> None:
    gateway.editor.require_view()
    device_id, now, grants = made.subject, now_ms(), list(gateway.view.grants.values())
    with gateway.database.reading() as view:
        custody = custody_of(view, device_id)
        is_known = bool(view.execute("SELECT 1 FROM devices WHERE device_id = ?", [device_id]).fetchone())
    people = {one.person_id for one in grants if one.is_of("device", device_id)}
    holder = other_holder(made, custody.listed_at(now), custody.at(now), grants)
    is_theirs = made.person_id is not None and made.person_id in {custody.at(now), *people}
    if holder or (is_new and (is_known or people) and not is_theirs):
        raise Refusal(409, "in_use", in_use(device_id, holder))


@router.get("/v1/tokens")
def tokens(grant: AsAdmin, gateway: TheGateway) -> Tokens:
    gateway.editor.require_view()
    grants = sorted(gateway.view.grants.values(), key=lambda one: one.made_at)
    return Tokens(tokens=[Token(**asdict(one)) for one in grants])


@router.delete("/v1/tokens/{id}", responses=refusals(404))
async def revoke_token(id: str, grant: AsAdmin, gateway: TheGateway) -> Token:
    """It answers once the token is refused here."""
    gateway.editor.require_view()
    old = next((one for one in gateway.view.grants.values() if one.id == id), None)
    if old is None:
        raise Refusal(404, "not_found", "There is no token with this id.")
    await gateway.writer.write([revoking(gateway.kafka, old)])
    await until(lambda: old.digest not in gateway.view.grants)
    return Token(**asdict(old))

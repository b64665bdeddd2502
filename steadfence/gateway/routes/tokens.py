"""The administrator makes and revokes the narrower tokens."""

from typing import Literal

from fastapi import APIRouter, Request
from msgspec.structs import asdict
from pydantic import BaseModel

from steadfence.gateway.access import AsAdmin
from steadfence.gateway.bodies import model_in, takes
from steadfence.gateway.context import TheGateway
from steadfence.gateway.editor import until
from steadfence.gateway.problems import Refusal, refusals
from steadfence.gateway.token_log import granting, revoking
from steadfence.gateway.tokens import new_token

router = APIRouter(tags=["tokens"])


class Wanted(BaseModel, extra="forbid"):
    scope: Literal["device", "fleet", "read", "person"]
    subject: str | None = None
    person_id: str | None = None
    name: str | None = None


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
    "/v1/tokens", status_code=201, openapi_extra=takes(Wanted, {"scope": "device", "subject": "van-7"})
)
async def make_token(request: Request, grant: AsAdmin, gateway: TheGateway) -> NewToken:
    """It answers once the token works here. Only this answer has the token."""
    wanted = await model_in(request, Wanted)
    token, made = new_token(wanted.scope, wanted.subject, wanted.person_id, wanted.name)
    await gateway.writer.write([granting(gateway.kafka, made)])
    await until(lambda: made.digest in gateway.view.grants)
    return NewToken(token=token, **asdict(made))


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

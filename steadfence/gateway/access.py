"""Whose token a request carries, and whether that will do. No cookie is ever taken, so no other origin has one."""

import re
from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from hmac import compare_digest
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends
from starlette.requests import HTTPConnection
from starlette.types import Scope as Connection

from steadfence.gateway.context import Gateway
from steadfence.gateway.problems import Refusal
from steadfence.gateway.tokens import Grant, Scope, digest_of

ADMIN = Grant("admin", "", "admin")
_TOKEN_IN_URL = re.compile(r"/v1/(?:stream|osmand|owntracks|overland)(?:/([^/]*)/?)?").fullmatch
"""These are for clients that can set no header."""


def authenticate(gateway: Gateway, scope: Connection, authorization: str) -> Grant:
    """An app with its token in the address may still send a password, such as one for a proxy. Either will do."""
    tokens = [_token_in(authorization)]
    if found := _TOKEN_IN_URL(scope["path"]):
        tokens.append(found[1] or query_of(scope).get("token", ""))
    if not any(tokens):
        raise Refusal(401, "no_token", "Send a token, as in the header Authorization: Bearer TOKEN.")
    knows_all = gateway.view.config.caught_up.is_set()  # Asked first, since the view may catch up meanwhile.
    for digest in map(digest_of, filter(None, tokens)):
        if (
            grant := ADMIN
            if compare_digest(digest, gateway.admin_digest)
            else gateway.view.grants.get(digest)
        ):
            return grant
    if not knows_all:
        raise Refusal(503, "starting", "The gateway is still reading its tokens. Try again.")
    raise Refusal(401, "bad_token", "This token is unknown, or was revoked.")


def query_of(scope: Connection) -> dict[str, str]:
    """Some apps add their own `?` to an address that already has one."""
    return dict(parse_qsl(scope["query_string"].decode(errors="replace").replace("?", "&")))


def grant_of(connection: HTTPConnection, *scopes: Scope) -> Grant:
    """The administrator's always will do."""
    grant: Grant = connection.scope["grant"]
    if grant.scope != "admin" and grant.scope not in scopes:
        raise Refusal(403, "forbidden", f"A {grant.scope} token may not do this.")
    return grant


def require_person(grant: Grant, person_id: str | None) -> None:
    """A person's token reaches only what is theirs."""
    if grant.scope == "person" and grant.subject != person_id:
        raise Refusal(403, "forbidden", "A person's token reaches only what is that person's.")


def _token_in(header: str) -> str:
    scheme, _, value = header.strip().partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(value).decode(errors="replace").partition(":")[2]
    return value.strip() if scheme.lower() == "bearer" else ""


def _needing(*scopes: Scope) -> Callable[[HTTPConnection], Awaitable[Grant]]:
    async def grant(connection: HTTPConnection) -> Grant:
        return grant_of(connection, *scopes)

    return grant


AsAdmin = Annotated[Grant, Depends(_needing())]
AsReader = Annotated[Grant, Depends(_needing("read"))]
AsReaderOrPerson = Annotated[Grant, Depends(_needing("read", "person"))]
AsAdminOrPerson = Annotated[Grant, Depends(_needing("person"))]
AsAnyone = Annotated[Grant, Depends(_needing("read", "person", "device"))]

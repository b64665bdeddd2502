"""What every request must pass before its route sees it or its body is read."""

import logging
import time

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from steadfence.gateway.access import ADMIN, authenticate
from steadfence.gateway.context import Gateway
from steadfence.gateway.origins import Origins
from steadfence.gateway.problems import Refusal
from udfs.admission.messages import MAX_MESSAGE_BYTES
from udfs.config.messages import MAX_CONFIG_BYTES

WRONG_TOKENS_PER_S = 20
BURST_S = 10
"""A token may spend this many seconds' requests at once, as a phone does when it is back in range."""

_NO_FAULT_OF_THE_FIX = ("too_many", "bad_host")
"""OwnTracks for iOS deletes a fix on any answer from 400 to 499. It gets these as 503, and so keeps the fix."""
_HEADERS = (
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
    (b"referrer-policy", b"no-referrer"),
)
_log = logging.getLogger(__name__)


class Guard:
    def __init__(self, app: ASGIApp, gateway: Gateway, is_local: bool) -> None:
        self._app, self._gateway = app, gateway
        self._origins = Origins(gateway.settings.gateway.hosts, is_local)
        self._spent_until: dict[str, float] = {}
        """By token. All the wrong ones count as one, so that they take no memory and lock nobody out."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        has_answered = False

        async def answer(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            if message["type"].endswith("http.response.start"):
                own = dict(message["headers"])
                message["headers"] = [*message["headers"], *(one for one in _HEADERS if one[0] not in own)]
            await send(message)

        try:
            return await self._app(scope, self._admit(scope, receive), answer)
        except ClientDisconnect:
            return None
        except Exception as error:
            if has_answered:
                raise
            if not isinstance(error, Refusal):
                _log.exception("A request failed")
            refusal = (
                error
                if isinstance(error, Refusal)
                else Refusal(500, "internal_error", "See the gateway's log.")
            )
        self._gateway.turned_away.note(scope, refusal.problem.error, refusal.problem.detail)
        if scope["path"].startswith("/v1/owntracks") and refusal.problem.error in _NO_FAULT_OF_THE_FIX:
            refusal.status = 503
        if scope["type"] == "websocket":
            return await WebSocket(scope, receive, answer).send_denial_response(refusal.response())
        return await refusal.response()(scope, receive, answer)

    def _admit(self, scope: Scope, receive: Receive) -> Receive:
        headers, path = dict(scope["headers"]), scope["path"]
        is_open = path in ("/", "/healthz") or path.startswith("/console/")
        self._origins.check_host(headers)
        self._origins.check_origin(headers, is_open)
        if is_open:
            return receive
        try:
            grant = authenticate(self._gateway, scope, headers.get(b"authorization", b"").decode("latin-1"))
        except Refusal as refusal:
            if refusal.status == 401:  # While the gateway starts, a token that it does not know may be good.
                self._spend("", WRONG_TOKENS_PER_S, "wrong tokens")
            raise
        scope["grant"] = grant
        # A fleet's server makes a request for each fix of each vehicle, and drops those that are refused too often.
        if grant.scope not in ("admin", "fleet"):
            self._spend(grant.id, self._gateway.settings.gateway.requests_per_s, "requests with this token")
        limit = MAX_CONFIG_BYTES if grant is ADMIN and path.startswith("/v1/fence") else MAX_MESSAGE_BYTES
        if int(headers.get(b"content-length", 0)) > limit:
            raise _too_large(limit)
        return _limited(receive, limit) if b"transfer-encoding" in headers else receive

    def _spend(self, key: str, per_s: float, what: str) -> None:
        now = time.monotonic()
        until = max(self._spent_until.get(key, now), now) + 1 / per_s
        if until > now + BURST_S + 1e-6:
            raise Refusal(429, "too_many", f"There are over {per_s:g} {what} a second. Slow down.")
        self._spent_until[key] = until


def _limited(receive: Receive, limit: int) -> Receive:
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise _too_large(limit)
        return message

    return counted


def _too_large(limit: int) -> Refusal:
    return Refusal(413, "too_large", f"The body may have {limit:,} bytes at most. Send less at once.")

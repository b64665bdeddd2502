"""Lets any id stand in an address.

A server decodes a path before it is routed, so `/v1/devices/a%2Ftrack` would be taken for the track of `a`, and not
for the device `a/track`. Here a path is routed with each segment still escaped, and its ids are decoded afterwards.

Browsers and proxies also rewrite paths: they drop the ids `.` and `..`, and some decode `%2F`. So an id may be given
in the query, with `-` in its place: `/v1/devices/-/track?id=..` is the track of the device `..`.
"""

from urllib.parse import quote, unquote, unquote_to_bytes

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send


def routed_by_segments(app: ASGIApp) -> ASGIApp:
    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        if b"%" in scope.get("raw_path", b""):
            segments = (quote(unquote_to_bytes(one), safe="") for one in scope["raw_path"].split(b"/"))
            scope = {**scope, "path": "/".join(segments)}
        await app(scope, receive, send)

    return routed


async def decode_ids(connection: HTTPConnection) -> None:
    """A dependency of every route, so it runs before FastAPI reads the route's own parameters."""
    ids = connection.path_params
    for name, escaped in ids.items():
        ids[name] = connection.query_params.get(name, "-") if escaped == "-" else unquote(escaped)

"""`ETag`, `If-Match` and `If-None-Match`, so that an edit never wipes one that its author has not seen."""

import asyncio
from hashlib import blake2b
from weakref import WeakValueDictionary

import msgspec
from fastapi import Request, Response

from state_schemas.config import Row
from steadfence.editing.row_edits import message_of
from steadfence.gateway.problems import Refusal

_turns = WeakValueDictionary[tuple[str, ...], asyncio.Lock]()


def tag_of(value: object) -> str:
    return f'"{blake2b(msgspec.json.encode(value), digest_size=12).hexdigest()}"'


def tag_of_row(record: Row | None) -> str | None:
    return tag_of(message_of(record)) if record else None


def tagged(response: Response, tag: str | None) -> Response:
    if tag:
        response.headers["ETag"] = tag
    return response


def turn_for(*names: str) -> asyncio.Lock:
    """Edits of one thing take turns. If not, two could both pass their check before either is logged."""
    return _turns.setdefault(names, asyncio.Lock())


def require_unchanged(request: Request, tag: str | None, what: str) -> None:
    """`tag` is None if there is no such thing now."""

    def names_it(header: str) -> bool:
        # A proxy that compresses an answer marks its tag as weak.
        given = {one.strip().removeprefix("W/") for one in request.headers[header].split(",")}
        return tag is not None and bool(given & {tag, "*"})

    if "if-match" in request.headers and not names_it("if-match"):
        how = "changed" if tag else "removed"
        raise Refusal(412, how, f"Nothing was written, since {what} has been {how} meanwhile.")
    if "if-none-match" in request.headers and names_it("if-none-match"):
        raise Refusal(412, "exists", f"Nothing was written, since {what} is there already.")

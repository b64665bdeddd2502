"""A request's JSON, whatever type it claims to be, and the ids in its address."""

from typing import Any, TypeVar

import msgspec
from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, TypeAdapter, ValidationError

from steadfence.gateway.problems import Refusal
from udfs.admission import values
from udfs.admission.nesting import MAX_NESTING, too_deep

_Model = TypeVar("_Model", bound=BaseModel)


async def body_of(request: Request) -> bytes:
    return (await request.body()).removeprefix(b"\xef\xbb\xbf")


async def object_in(request: Request) -> dict[str, Any]:
    payload = await body_of(request)
    nested = Refusal(400, "bad_request", f"The body is nested more than {MAX_NESTING} deep. Flatten it.")
    try:
        value = msgspec.json.decode(payload)
    except ValueError as error:
        raise Refusal(400, "bad_request", f"The body is not JSON in UTF-8: {error}") from None
    except RecursionError:
        raise nested from None
    if too_deep(payload, value):
        raise nested
    if not isinstance(value, dict):
        raise Refusal(400, "bad_request", "The body must be a JSON object.")
    return value


async def model_in(request: Request, model: type[_Model]) -> _Model:
    try:
        return model.model_validate(await object_in(request))
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


def takes(body: Any, example: object) -> dict[str, Any]:
    """For the `openapi_extra` of a route that reads its own body, once the token is known to do."""
    # As a list's item, even a plain model is a reference to its name. `described` moves `$defs` to the components.
    listed = TypeAdapter(list[body]).json_schema(ref_template="#/components/schemas/{model}")
    schema = listed["items"] | {"$defs": listed.get("$defs", {})}
    content = {"application/json": {"schema": schema, "example": example}}
    return {"requestBody": {"required": True, "content": content}}


def id_in(name: str, given: object) -> str:
    """As fixes spell it."""
    try:
        found = values.read_id(name, given)
    except values.Refusal as refusal:
        raise Refusal(400, "bad_request", f"{refusal.detail}.") from None
    if found is None:
        raise Refusal(400, "bad_request", f"{name} is empty. Give one.")
    return found

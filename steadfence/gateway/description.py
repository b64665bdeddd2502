"""The OpenAPI description, fit to generate a client from."""

from copy import deepcopy
from typing import Any

from fastapi import FastAPI

_SECURITY = {"token": {"type": "http", "scheme": "bearer"}, "basic": {"type": "http", "scheme": "basic"}}


def described(app: FastAPI) -> dict[str, Any]:
    """As FastAPI has it, but with our tokens and bodies, and without its 422, which we answer as 400."""
    description = deepcopy(app.openapi())
    description["components"]["securitySchemes"] = _SECURITY
    description["security"] = [{name: []} for name in _SECURITY]
    description["paths"]["/healthz"]["get"]["security"] = []
    schemas = description["components"]["schemas"]
    for name in ("HTTPValidationError", "ValidationError"):
        schemas.pop(name, None)
    for operations in description["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            for content in operation.get("requestBody", {}).get("content", {}).values():
                schemas |= content["schema"].pop("$defs", {})
    for schema in schemas.values():
        for field in schema.get("properties", {}).values():
            # A generated client would send each default as if its user had chosen it. But a default may depend on
            # another field, as `far_m` does on `near_m`, or on the job's settings, so it is the gateway's to fill in.
            field.pop("default", None)
    return description

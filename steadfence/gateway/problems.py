"""Every refusal is JSON that names its cause."""

import logging
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from job.errors import UserError
from job.kafka.clients import KafkaFailure


class Problem(BaseModel):
    error: str
    """A short fixed word."""
    detail: str
    reasons: list[dict[str, Any]] | None = None


class Refusal(Exception):
    def __init__(
        self, status: int, error: str, detail: str, reasons: list[dict[str, Any]] | None = None
    ) -> None:
        detail = detail.encode(errors="replace").decode()
        self.status, self.problem = status, Problem(error=error, detail=detail, reasons=reasons)

    def response(self) -> JSONResponse:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}
        return JSONResponse(self.problem.model_dump(exclude_none=True), self.status, headers.get(self.status))


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    return {status: {"model": Problem} for status in statuses}


def answer_in_json(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(request: Request, refusal: Refusal) -> JSONResponse:
        request.app.state.gateway.turned_away.note(
            request.scope, refusal.problem.error, refusal.problem.detail
        )
        return refusal.response()

    @app.exception_handler(UserError)
    async def unusable(request: Request, error: UserError) -> JSONResponse:
        if isinstance(error, KafkaFailure):
            logging.getLogger(__name__).warning("%s", error)
            return Refusal(503, "unavailable", "Kafka cannot be reached. Try again.").response()
        return Refusal(400, "bad_request", str(error)).response()

    @app.exception_handler(HTTPException)
    async def failed(request: Request, error: HTTPException) -> JSONResponse:
        word = {404: "not_found", 405: "method_not_allowed"}.get(error.status_code, "bad_request")
        return JSONResponse({"error": word, "detail": error.detail}, error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        causes = (
            f"{'.'.join(map(str, one['loc'][1:] or one['loc']))}: {one['msg']}" for one in error.errors()[:5]
        )
        return Refusal(400, "bad_request", "; ".join(causes)).response()

"""`POST /v1/fence-file`: `fences check` and `fences push` for a file in any format."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from job.errors import UserError
from job.kafka.config_log import ConfigLog
from state_schemas.config import fence_id_in, owner_in
from state_schemas.settings import Settings
from steadfence.editing.fence_edits import plan_push
from steadfence.editing.report import abridged, push_lines, push_notes, reading_notes
from steadfence.editing.review import review
from steadfence.gateway.access import AsAdmin
from steadfence.gateway.context import TheGateway
from steadfence.gateway.problems import Refusal
from steadfence.readers.fences import FenceFile, read_fence_files

router = APIRouter(tags=["fences"])

_MOST_SHOWN = 2000
_FILE = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


class CheckedFile(BaseModel):
    applied: bool
    edits: int = Field(description="How many fences it adds, changes or removes.")
    edited: list[str] = Field(description="The ids of the first shared ones.")
    refused: list[str] = Field(description="Why each feature that cannot be a fence is left out.")
    notes: list[str]
    plan: list[str] = Field(description="What `fences push --dry-run` says.")
    check: list[str] = Field(description="The beginning of what `fences check` says.")
    boxes: list[list[float]] = Field(description="West, south, east and north of the first fences.")


@router.post("/v1/fence-file", openapi_extra={"requestBody": _FILE})
async def fence_file(
    request: Request,
    grant: AsAdmin,
    gateway: TheGateway,
    name: Annotated[str, Query(description="Its ending says the format.", min_length=1, max_length=200)],
    radius_m: Annotated[float | None, Query(description="For points that have none.", gt=0, le=1e7)] = None,
    apply: bool = False,
    skip_refused: bool = False,
) -> CheckedFile:
    """Says what the file's fences would change. With `apply`, it pushes them. Fences that it lacks stay."""
    settings = gateway.intake.settings
    found = await run_in_threadpool(_read, name, await request.body(), radius_m, settings)
    if apply and found.refused and not skip_refused:
        raise Refusal(400, "bad_request", f"Nothing was pushed: {found.refused[0].detail}")
    plan = await run_in_threadpool(lambda: plan_push(ConfigLog(gateway.kafka), settings, found, False))
    check = await run_in_threadpool(list, review(found, settings))
    if apply:
        await gateway.editor.enact(plan.messages)
    edited = dict.fromkeys(step.key for step in plan.steps)
    return CheckedFile(
        applied=apply,
        edits=len(edited),
        edited=[fence_id_in(key) for key in edited if not owner_in(key)][:_MOST_SHOWN],
        refused=abridged(one.detail for one in found.refused),
        notes=abridged([*reading_notes(found), *push_notes(found, plan.schedule)]),
        plan=list(push_lines(plan.steps, plan.schedule, {one.fence.key for one in found.fences})),
        check=[check[-1], "", *check[:-2][:_MOST_SHOWN]],
        boxes=[list(box) for one in found.fences for box in one.fence.boxes][:_MOST_SHOWN],
    )


def _read(name: str, content: bytes, radius_m: float | None, settings: Settings) -> FenceFile:
    with TemporaryDirectory(prefix="steadfence-") as folder:
        try:
            (path := Path(folder, Path(name).name)).write_bytes(content)
        except (OSError, ValueError):
            raise Refusal(400, "bad_request", f"{name!r} cannot be a file's name. Rename it.") from None
        try:
            return read_fence_files([path], settings.defaults, None, radius_m)
        except UserError as error:
            raise UserError(str(error).replace(f"{folder}/", "")) from None

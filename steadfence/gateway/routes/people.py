"""A person's pause, during which nobody else learns anything of them."""

from fastapi import APIRouter
from pydantic import BaseModel

from state_schemas.config import Pause
from state_schemas.times import to_iso
from steadfence.gateway.access import AsAdminOrPerson, AsReaderOrPerson, require_person
from steadfence.gateway.bodies import id_in
from steadfence.gateway.context import Gateway, TheGateway
from udfs.config.messages import pause_message

router = APIRouter(tags=["people"])


class Paused(BaseModel):
    person_id: str
    paused: bool
    since: str | None


class PauseEdited(Paused):
    in_force_at: str
    changed: bool


@router.get("/v1/people/{id:path}/pause")
def pause(id: str, grant: AsReaderOrPerson, gateway: TheGateway) -> Paused:
    """Whether a person is paused, and since when."""
    require_person(grant, id)
    gateway.editor.require_view()
    return _paused(gateway, id)


@router.put("/v1/people/{id:path}/pause")
async def put_pause(id: str, grant: AsAdminOrPerson, gateway: TheGateway) -> PauseEdited:
    """Friends stop hearing how near the person is, and no fence notifies anyone else of them."""
    require_person(grant, id)
    return await _set(gateway, Pause(id_in("The id", id)))


@router.delete("/v1/people/{id:path}/pause")
async def delete_pause(id: str, grant: AsAdminOrPerson, gateway: TheGateway) -> PauseEdited:
    """Their links tell again from now on. What happened during the pause is never told."""
    require_person(grant, id)
    return await _set(gateway, Pause(id_in("The id", id), paused=False))


async def _set(gateway: Gateway, wanted: Pause) -> PauseEdited:
    await gateway.editor.refresh()
    changed = _paused(gateway, wanted.person_id).paused != wanted.paused
    in_force_at = await gateway.editor.enact([pause_message(wanted)] * changed)
    now = _paused(gateway, wanted.person_id)
    return PauseEdited(**now.model_dump(), in_force_at=to_iso(in_force_at), changed=changed)


def _paused(gateway: Gateway, person_id: str) -> Paused:
    rows = gateway.database.rows("SELECT since FROM pauses WHERE person_id = ?", [person_id])
    return Paused(person_id=person_id, paused=bool(rows), since=to_iso(rows[0][0]) if rows else None)

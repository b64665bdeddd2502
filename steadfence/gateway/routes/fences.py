"""Fences and private places, as GeoJSON."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from state_schemas.codec import Decoder
from state_schemas.config import LEAD_MS, Fence, Link, fence_key
from state_schemas.settings import Settings
from state_schemas.times import to_iso
from steadfence.editing.consent import unlinked_recipients
from steadfence.editing.fence_edits import require_now
from steadfence.editing.plan import ASKED_FOR, Schedule
from steadfence.editing.report import push_notes, reading_notes
from steadfence.editing.review import review
from steadfence.gateway import schemas
from steadfence.gateway.access import AsAdminOrPerson, AsReaderOrPerson, require_person
from steadfence.gateway.bodies import id_in, object_in, takes
from steadfence.gateway.conditions import require_unchanged, tag_of, tagged, turn_for
from steadfence.gateway.context import Gateway, TheGateway
from steadfence.gateway.problems import Refusal, refusals
from steadfence.gateway.routes.present import After, Limit
from steadfence.gateway.tokens import Grant
from steadfence.gateway.view.database import Row
from steadfence.gateway.view.follower import now_ms
from steadfence.gateway.view.schedules import schedule_of
from steadfence.readers.fence_formats.geojson import features_in
from steadfence.readers.fences import FenceFile, fences_among
from steadfence.wording import name_in
from udfs.fences.errors import quoted
from udfs.people.owner import MAX_PLACES

router = APIRouter(tags=["fences"], responses=refusals(404, 412))

_decode_link = Decoder[Link](Link)
_PAGE_CHARS = 8 * 2**20
_DRAWN = "owner = :owner AND ends_at > :now AND features IS NOT NULL"
_DEPOT = {
    "type": "Feature",
    "geometry": {"type": "Point", "coordinates": [11.0, 48.0]},
    "properties": {"name": "Depot", "radius_m": 150},
}

Owner = Annotated[str, Query(description="The person whose private place it is.")]


class Fences(BaseModel):
    type: Literal["FeatureCollection"]
    features: list[schemas.Fence]
    next: str | None


class Pushed(BaseModel):
    id: str
    owner: str | None
    version: str
    changed: bool
    in_force_at: str
    remarks: list[str]
    check: list[str]


class Removed(BaseModel):
    in_force_at: str


@router.get("/v1/fences", response_model=Fences)
def fences(
    grant: AsReaderOrPerson,
    gateway: TheGateway,
    owner: Owner = "",
    bbox: Annotated[str, Query(description="west,south,east,north")] = "",
    q: Annotated[str, Query(description="Part of an id or a name.", max_length=256)] = "",
    limit: Limit = 1000,
    after: After = "",
) -> Response:
    """The shared fences, or one owner's places, by id. The parts of a fence are features that share its id."""
    gateway.editor.require_view()
    values: dict[str, Any] = {
        "owner": _owner(grant, owner),
        "now": now_ms() + LEAD_MS,
        "after": after,
    } | _box(bbox)
    joint = "OR" if bbox and values["west"] > values["east"] else "AND"
    within = (
        f"north >= :south AND south <= :north AND (east >= :west {joint} west <= :east)" if bbox else "TRUE"
    )
    query = f"""SELECT fence_id, features, min(starts_at) AS starts_at FROM fences WHERE {_DRAWN} AND fence_id > :after
        GROUP BY fence_id HAVING {within} ORDER BY fence_id"""
    features: list[dict[str, Any]] = []
    count, chars, following = 0, 0, None
    with gateway.database.reading() as view:
        for row in view.execute(query, values):
            parts = _features(row, values["now"])
            if any(q.casefold() in name.casefold() for name in _names(parts)):
                if count == limit or chars > _PAGE_CHARS:
                    following = features[-1]["id"]
                    break
                features += parts
                count, chars = count + 1, chars + len(row["features"])
    return _geojson({"type": "FeatureCollection", "features": features, "next": following})


@router.get("/v1/fences/{id:path}", response_model=schemas.Fence | schemas.FenceInParts)
def fence(id: str, grant: AsReaderOrPerson, gateway: TheGateway, owner: Owner = "") -> Response:
    """A Feature, or a FeatureCollection of its parts, with its `version` and the times of `scheduled` changes."""
    gateway.editor.require_view()
    owner, now = _owner(grant, owner), now_ms() + LEAD_MS
    schedule = schedule_of(gateway.database, id, [owner], now, gateway.settings.tracking)
    query = f"SELECT fence_id, features, starts_at FROM fences WHERE {_DRAWN} AND fence_id = :id ORDER BY starts_at"
    key = fence_key(id, owner or None)
    for row in gateway.database.rows(query, {"owner": owner, "now": now, "id": id}):
        if version := schedule.at(key, row["starts_at"]):
            parts = _features(row, now)
            whole = (
                parts[0] if len(parts) == 1 else {"type": "FeatureCollection", "id": id, "features": parts}
            )
            about = {"version": version.version, "scheduled": [*map(to_iso, schedule.changes(key))]}
            return tagged(_geojson(whole | about), _tag(schedule, key))
    raise _unknown(id)


@router.put("/v1/fences/{id:path}", openapi_extra=takes(schemas.Fence | schemas.FenceInParts, _DEPOT))
async def put_fence(
    id: str, request: Request, grant: AsAdminOrPerson, gateway: TheGateway, owner: Owner = ""
) -> Pushed:
    """A Feature, or a FeatureCollection of parts. It answers once the fence is in force, or else scheduled."""
    id, owner, document = id_in("The id", id), _owner(grant, owner), await object_in(request)
    settings = gateway.intake.settings
    found = await run_in_threadpool(_read, document, id, grant, owner, settings)
    first, check = found.fences[0].fence, await run_in_threadpool(list, review(found, settings))
    async with turn_for("fence", first.key):
        now = await gateway.editor.refresh()
        require_now(found, now)
        if first.owner and first.parts:
            _check_place(gateway, grant, first, now)
        schedule = schedule_of(gateway.database, id, {"", first.owner or ""}, now, settings)
        require_unchanged(request, _tag(schedule, first.key), f"the fence {quoted(id)}")
        steps = await run_in_threadpool(schedule.push, found, False)
        in_force_at = await gateway.editor.enact([step.message for step in steps])
    notes = [*reading_notes(found), *push_notes(found, None if grant.scope == "person" else schedule)]
    notes += [f"This place {remark}." for _, remark in _unlinked(gateway, first)]
    return Pushed(
        id=id,
        owner=first.owner,
        version=first.version,
        changed=bool(steps),
        in_force_at=to_iso(max(in_force_at, min(parsed.fence.starts_at for parsed in found.fences))),
        remarks=[" ".join(note.split()) for note in notes]
        + [one.strip() for one in check if "accuracy-limited:" in one],
        check=[line.strip() for line in check[:-2]],
    )


@router.delete("/v1/fences/{id:path}")
async def delete_fence(
    id: str, request: Request, grant: AsAdminOrPerson, gateway: TheGateway, owner: Owner = ""
) -> Removed:
    """It closes the fence's visits, and cancels its later versions."""
    owner = _owner(grant, owner)
    async with turn_for("fence", key := fence_key(id, owner or None)):
        now = await gateway.editor.refresh()
        schedule = schedule_of(gateway.database, id, [owner], now, gateway.intake.settings)
        if key not in schedule.ids():
            raise _unknown(id)
        require_unchanged(request, _tag(schedule, key), f"the fence {quoted(id)}")
        messages = [step.message for step in schedule.remove(key)]
        return Removed(in_force_at=to_iso(await gateway.editor.enact(messages)))


def _tag(schedule: Schedule, key: str) -> str | None:
    """Of the version in force and all that are scheduled."""
    versions = {0: schedule.at(key, schedule.now), **schedule.changes(key)}
    named = [(start, fence and fence.version) for start, fence in versions.items()]
    return tag_of(named) if any(versions.values()) else None


def _read(document: dict[str, Any], fence_id: str, grant: Grant, owner: str, settings: Settings) -> FenceFile:
    body = Path("The body")
    entries = [
        entry._replace(feature=_unmarked(entry.feature) | {"id": fence_id})
        if type(entry.feature) is dict
        else entry
        for entry in features_in(body, document)
    ]
    named = {
        id_in("owner", value)
        for entry in entries
        for key, value in _properties(entry.feature).items()
        if key.strip().lower() == "owner" and value not in (None, "")
    }
    for person in named:
        require_person(grant, person)
    if len(owners := named | {owner} - {""}) > 1:
        raise Refusal(400, "bad_request", "A place has one owner, and this names several. Keep one.")
    found = fences_among(body, entries, settings.defaults, min(owners, default=None))
    if found.refused:
        reasons = [{"reason": one.reason, "detail": one.detail} for one in found.refused[:100]]
        raise Refusal(400, "bad_request", f"Nothing was pushed: {found.refused[0].detail}", reasons)
    return found


def _check_place(gateway: Gateway, grant: Grant, place: Fence, now: int) -> None:
    others = f"SELECT count(DISTINCT fence_id) FROM fences WHERE {_DRAWN} AND fence_id != :id"
    if gateway.database.rows(others, {"owner": place.owner, "now": now, "id": place.id})[0][0] >= MAX_PLACES:
        raise Refusal(
            400, "bad_request", f"A person may have {MAX_PLACES:,} private places. Remove one first."
        )
    if grant.scope == "person":
        for _, remark in _unlinked(gateway, place):
            raise Refusal(403, "forbidden", f"Nothing was pushed. This place {remark}.")


def _unlinked(gateway: Gateway, place: Fence) -> list[tuple[str, str]]:
    rows = (
        gateway.database.rows("SELECT record FROM links WHERE ? IN (a, b)", [place.owner])
        if place.owner
        else []
    )
    return list(unlinked_recipients([place, *(_decode_link(record) for (record,) in rows)]))


def _owner(grant: Grant, asked: str) -> str:
    owner = id_in("owner", asked) if asked else grant.subject if grant.scope == "person" else ""
    require_person(grant, owner)
    return owner


def _box(bbox: str) -> dict[str, Any]:
    try:
        return (
            dict(zip(("west", "south", "east", "north"), map(float, bbox.split(",")), strict=True))
            if bbox
            else {}
        )
    except ValueError:
        raise Refusal(400, "bad_request", "Give bbox as west,south,east,north, in degrees.") from None


def _features(row: Row, now: int) -> list[dict[str, Any]]:
    own = {"type": "Feature", "id": row["fence_id"]}
    own |= {"starts_at": to_iso(row["starts_at"])} if row["starts_at"] > now else {}
    return [
        _unmarked(feature) | own | {"properties": _properties(feature)}
        for feature in json.loads(row["features"])
    ]


def _unmarked(feature: dict[str, Any]) -> dict[str, Any]:
    added = (ASKED_FOR, "version", "scheduled", "starts_at")
    return {key: value for key, value in feature.items() if key not in added}


def _properties(feature: object) -> dict[str, Any]:
    properties = feature.get("properties") if isinstance(feature, dict) else None
    return properties if isinstance(properties, dict) else {}


def _names(parts: list[dict[str, Any]]) -> list[str]:
    return [parts[0]["id"], *filter(None, (name_in(part["properties"]) for part in parts))]


def _geojson(value: object) -> Response:
    # A file that was pushed may hold half of a character, which this encoder escapes.
    return Response(json.dumps(value, separators=(",", ":")), media_type="application/json")


def _unknown(fence_id: str) -> Refusal:
    return Refusal(404, "not_found", f"There is no fence {quoted(fence_id)}. A private place needs ?owner=.")

"""The console's files, which hold no data and so need no token, and the routes that only the console uses."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import segno
from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from steadfence import wording
from steadfence.gateway.access import AsAdmin, AsReader
from steadfence.gateway.bodies import model_in
from steadfence.gateway.context import TheGateway
from steadfence.gateway.problems import Refusal
from steadfence.gateway.view.follower import now_ms
from steadfence.page_policy import source_for

open_router, router = APIRouter(include_in_schema=False), APIRouter(include_in_schema=False)

_OWN = Path(str(files("steadfence") / "console"))
_REPORT = _OWN.parent / "report" / "assets"
_LEAFLET = Path(str(files("xstatic.pkg.leaflet") / "data"))
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_FILES = {
    **{path.relative_to(_OWN).as_posix(): path for path in _OWN.rglob("*") if path.suffix in _TYPES},
    **{name: _REPORT / name for name in ("shared.js", "shared.css", "day.js")},
    **{f"vendor/{name}": _LEAFLET / name for name in ("leaflet.js", "leaflet.css")},
}
_EXPLANATION_STYLE = source_for((_OWN.parent / "explain" / "page.css").read_text("utf-8"))
"""A visit's page is shown in a frame, which has the console's policy."""
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' {_EXPLANATION_STYLE}; connect-src 'self'; "
        "img-src 'self' data: https://tile.openstreetmap.org; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Link(BaseModel):
    text: str = Field(min_length=1)


@open_router.get("/")
async def page() -> Response:
    return await file("index.html")


@open_router.get("/console/{name:path}")
async def file(name: str) -> Response:
    if name == "wording.js":
        return Response(wording.as_script(), media_type=_TYPES[".js"], headers=_HEADERS)
    if name not in _FILES:
        raise Refusal(404, "not_found", f"The console has no file {name!r:.80}.")
    return FileResponse(_FILES[name], media_type=_TYPES[_FILES[name].suffix], headers=_HEADERS)


@router.get("/v1/console/state")
def state(grant: AsReader, gateway: TheGateway) -> dict[str, Any]:
    """What the token may do, the gateway's time, and counts that rise with each edit."""
    revisions = dict(map(tuple, gateway.database.rows("SELECT kind, count FROM revisions")))
    return {"may_edit": grant.scope == "admin", "now": now_ms(), "revisions": revisions}


@router.post("/v1/console/qr-code")
async def qr_code(request: Request, grant: AsAdmin) -> dict[str, str]:
    """The link comes in the body, since it holds a token, and addresses are logged."""
    link = await model_in(request, Link)
    try:
        return {"picture": segno.make_qr(link.text).svg_data_uri(light="white", omitsize=True)}
    except ValueError:
        raise Refusal(400, "bad_request", "The address and the name are too long for a QR code.") from None

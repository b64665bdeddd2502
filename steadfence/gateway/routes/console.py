"""The console's files. They hold no data, so they need no token."""

from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from steadfence.gateway.problems import Refusal

open_router = APIRouter(include_in_schema=False)

_OWN = Path(str(files("steadfence") / "console"))
_REPORT = Path(str(files("steadfence.report") / "assets"))
_LEAFLET = Path(str(files("xstatic.pkg.leaflet") / "data"))
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_FILES = {
    **{path.relative_to(_OWN).as_posix(): path for path in _OWN.rglob("*") if path.suffix in _TYPES},
    **{name: _REPORT / name for name in ("shared.js", "shared.css")},
    **{f"vendor/{name}": _LEAFLET / name for name in ("leaflet.js", "leaflet.css")},
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' data: https://tile.openstreetmap.org; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@open_router.get("/")
async def page() -> FileResponse:
    return await file("index.html")


@open_router.get("/console/{name:path}")
async def file(name: str) -> FileResponse:
    if name not in _FILES:
        raise Refusal(404, "not_found", f"The console has no file {name!r:.80}.")
    return FileResponse(_FILES[name], media_type=_TYPES[_FILES[name].suffix], headers=_HEADERS)

"""The page as one file, with a policy that lets it run its own script and fetch nothing."""

import re
from datetime import tzinfo
from importlib.resources import files

import msgspec
from jinja2 import Environment, StrictUndefined

from steadfence import wording
from steadfence.page_policy import source_for
from steadfence.report.contents import Contents

_ASSETS = files("steadfence.report") / "assets"
_LEAFLET = files("xstatic.pkg.leaflet") / "data"
_SCRIPTS = (
    "run.js",
    "clock.js",
    "words.js",
    "map.js",
    "timeline.js",
    "tables.js",
    "days.js",
    "views.js",
    "start.js",
)
_TILE_URL = re.compile(r"(https?://[a-zA-Z0-9.-]+(?::\d+)?)/(?:[^{}\s]|\{[zxyr]\})+")


class Tiles(msgspec.Struct, frozen=True):
    url: str
    credit: str

    def __post_init__(self) -> None:
        if not _TILE_URL.fullmatch(self.url) or not all(f"{{{axis}}}" in self.url for axis in "zxy"):
            raise ValueError("is not of the form https://HOST/{z}/{x}/{y}.png")

    @property
    def origin(self) -> str:
        return _TILE_URL.sub(r"\1", self.url)


def page_of(contents: Contents, tiles: Tiles | None = None, zone: tzinfo | None = None) -> str:
    """With no zone, the page opens in its reader's."""
    leaflet = (_LEAFLET / "leaflet.js").read_text("utf-8").partition("//# sourceMappingURL")[0]
    # The console imports these as modules. Here they are part of one script.
    modules = [
        wording.as_script(),
        *((_ASSETS / name).read_text("utf-8") for name in ("shared.js", "day.js")),
    ]
    shared = re.sub(r"(?m)^(export |import .*)", "", "\n".join(modules))
    script = "\n".join([leaflet, shared, *((_ASSETS / name).read_text("utf-8") for name in _SCRIPTS)])
    sheets = _LEAFLET / "leaflet.css", _ASSETS / "shared.css", _ASSETS / "report.css"
    style = "\n".join(path.read_text("utf-8") for path in sheets)
    policy = f"default-src 'none'; base-uri 'none'; form-action 'none'; script-src {source_for(script)}; "
    # Leaflet stops a tile that is still loading by pointing it at an empty picture.
    policy += f"style-src {source_for(style)}" + (f"; img-src data: {tiles.origin}" if tiles else "")

    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    jinja.filters.update(grouped="{:,}".format, brief=_brief)
    data = msgspec.structs.asdict(contents.drawing) | {"has_raw": contents.has_raw, "tiles": tiles}
    data["zone"] = str(zone) if zone else None
    return jinja.from_string((_ASSETS / "report.html").read_text("utf-8")).render(
        msgspec.structs.asdict(contents),
        data=msgspec.to_builtins(data),
        policy=policy,
        script=script,
        style=style,
    )


def _brief(count: int) -> str:
    """Short enough to stand over a bar."""
    if count < 1000:
        return str(count)
    return f"{count / 1e3:.{int(count < 9950)}f}k" if count < 999_500 else f"{count / 1e6:.1f}M"

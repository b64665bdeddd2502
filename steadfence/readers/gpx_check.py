"""What must hold before GDAL is given a GPX file, and the accuracies, which GDAL does not find.

It picks its driver by content, and some of its other formats can point at any file or address. And it is
lenient in silence: `48,5` is 48, `2:05:00 PM` is at night, and a point that lacks a coordinate is dropped.
"""

import re
from array import array
from functools import lru_cache
from math import nan
from pathlib import Path
from xml.parsers.expat import ParserCreate

from job.errors import UserError
from udfs.admission.names import meaning_of

_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)?", re.ASCII)
_FORMS = dict.fromkeys(("lat", "lon", "speed", "course"), (_DECIMAL, "48.5"))
_FORMS["time"] = _MOMENT, "2024-03-21T14:05:00Z"
_MAX_VALUE_CHARS = 1000
_MAX_DEPTH = 100
_POINT = ["trk", "trkseg", "trkpt"]


def require_gpx(path: Path, plain: Path) -> "array[float]":
    """Each track point's accuracy in metres, or NaN. `plain` is the content of `path`, unpacked."""
    accuracies = array("d")
    parser = ParserCreate()
    inside: list[str] = []
    text = ""

    def check(name: str, value: str) -> None:
        form, example = _FORMS.get(name, _FORMS["lat"])
        if not form.fullmatch(value.strip()):
            raise UserError(
                f"{path}:{parser.CurrentLineNumber} has a track point whose {name} is {value!r:.60}. "
                f"GPX needs it written like {example}."
            )

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal text
        if not inside and name != "gpx":
            raise UserError(f"{path} is not GPX: it starts with {name!r:.80}. Export a track as GPX.")
        if len(inside) >= _MAX_DEPTH:
            raise UserError(f"{path} is nested more than {_MAX_DEPTH} deep. Export it again.")
        inside.append(name)
        text = ""
        if inside[1:] == _POINT:
            accuracies.append(nan)
        for axis in ("lat", "lon") if name == "trkpt" else ():
            check(axis, attributes.get(axis, ""))

    def read(piece: str) -> None:
        nonlocal text
        text = (text + piece)[:_MAX_VALUE_CHARS]

    def end(name: str) -> None:
        inside.pop()
        if name in _FORMS and inside[-1] == "trkpt" and text.strip():
            check(name, text)
        elif inside[1:4] == _POINT and text.strip() and (metres := _metres_in(name)):
            check(name, text)
            accuracies[-1] = float(text) * metres

    parser.StartElementHandler, parser.CharacterDataHandler, parser.EndElementHandler = start, read, end
    with plain.open("rb") as file:
        parser.ParseFile(file)
    return accuracies


@lru_cache(256)
def _metres_in(element: str) -> float | None:
    """The unit of an element that holds an accuracy. GPX has none, so each app adds its own."""
    name = element.rpartition(":")[2]
    meaning = meaning_of("accuracy" if name == "acc" else name)
    return meaning.unit.factor if meaning and meaning.column == "accuracy_m" and meaning.unit else None

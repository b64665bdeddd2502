"""Fences in KML, and GPX's waypoints.

GDAL is not used here: it chooses a driver by a file's content, so a .kml could send it to any other file or
host, and it passes over a link or a coordinate that it cannot read without saying so.
"""

from collections.abc import Container, Iterator
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from job.errors import UserError
from steadfence.readers.fence_formats.entries import ReadFeature, feature_of
from udfs.admission.nesting import MAX_NESTING
from udfs.fences.errors import FenceError, quoted
from udfs.fences.properties import is_blank

MAX_DESCRIPTION_CHARS = 1000
"""A longer one is a page of HTML, and metadata is copied onto every event."""


def read_kml(name: str, content: bytes, beside: Container[str] = ()) -> Iterator[ReadFeature]:
    """`beside` holds the other files of its archive, which are read whether or not it links to them."""
    lines: dict[Element, int] = {}
    for element, layer in _walk(_tree(name, content, lines), ""):
        properties = _properties(element)
        try:
            if element.tag == "Placemark":
                yield ReadFeature(
                    feature_of(_geometry(element, properties), properties), lines[element], layer
                )
            elif (target := (element.findtext(".//href") or "").strip()) not in beside:
                raise FenceError(
                    f"It is a link to {quoted(target)}, and links are never followed. "
                    "Export the map with its data in the file."
                )
        except FenceError as error:
            yield ReadFeature(feature_of(None, properties), lines[element], layer, str(error))


def read_waypoints(name: str, content: bytes) -> Iterator[ReadFeature]:
    lines: dict[Element, int] = {}
    if not (waypoints := _tree(name, content, lines, "GPX").findall("wpt")):
        raise UserError(
            f"{name} has no waypoints: its tracks are fixes, not fences. Give GeoJSON, KML or CSV."
        )
    for waypoint in waypoints:
        point = {"type": "Point", "coordinates": [waypoint.get("lon"), waypoint.get("lat")]}
        yield ReadFeature(feature_of(point, _properties(waypoint)), lines[waypoint])


def _tree(name: str, content: bytes, lines: dict[Element, int], kind: str = "KML") -> Element:
    """Prefixes are dropped and not resolved, as exports often use one that they never declare."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    opened: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        opened.append(tag.rpartition(":")[2])
        if len(opened) > MAX_NESTING:
            raise UserError(f"{name} is nested more than {MAX_NESTING} deep. Flatten its folders.")
        lines[builder.start(opened[-1], attributes)] = parser.CurrentLineNumber

    def entity(*_: object) -> None:
        raise UserError(f"{name} declares an XML entity, which {kind} has no use for. Remove its DOCTYPE.")

    parser.StartElementHandler, parser.EntityDeclHandler = start, entity
    parser.EndElementHandler = lambda _: builder.end(opened.pop())
    parser.CharacterDataHandler, parser.buffer_text = builder.data, True
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise UserError(f"{name} is not valid {kind}: {error}. Export the map again.") from None
    return builder.close()


def _walk(element: Element, layer: str) -> Iterator[tuple[Element, str]]:
    if element.tag in ("Placemark", "NetworkLink"):
        yield element, layer
    elif element.tag in ("kml", "Document", "Folder"):
        layer = (element.findtext("name") or "").strip()[:100] or layer
        for child in element:
            yield from _walk(child, layer)


def _properties(placemark: Element) -> dict[str, Any]:
    found = {data.get("name", ""): data.findtext("value") for data in placemark.iter("Data")}
    found |= {data.get("name", ""): data.text for data in placemark.iter("SimpleData")}
    own = {tag: placemark.findtext(tag) for tag in ("name", "description")}
    if len(own["description"] or "") > MAX_DESCRIPTION_CHARS:
        del own["description"]
    return {key: text.strip() for key, text in (*found.items(), *own.items()) if text and not is_blank(text)}


def _geometry(placemark: Element, properties: dict[str, Any]) -> dict[str, Any] | None:
    members = list(_members(placemark))
    if "radius_m" not in map(str.lower, properties):
        # A point that is grouped with a shape only says where its label goes.
        members = [member for member in members if member["type"] != "Point"] or members
    if len(members) > 1:
        return {"type": "GeometryCollection", "geometries": members}
    return members[0] if members else None


def _members(parent: Element) -> Iterator[dict[str, Any]]:
    for element in parent:
        match element.tag:
            case "MultiGeometry":
                yield from _members(element)
            case "Point":
                yield {"type": "Point", "coordinates": next(iter(_path(element)), None)}
            case "LineString":
                yield {"type": "LineString", "coordinates": _path(element)}
            case "LinearRing":
                yield {"type": "Polygon", "coordinates": [_path(element)]}
            case "Polygon":
                holes = [_path(ring) for ring in element.iterfind("innerBoundaryIs/LinearRing")]
                for ring in element.iterfind("outerBoundaryIs/LinearRing"):
                    if shell := _path(ring):
                        yield {"type": "Polygon", "coordinates": [shell, *holes]}


def _path(element: Element) -> list[list[float]]:
    text = " ".join((element.findtext("coordinates") or "").split())
    path = []
    for position in text.replace(", ", ",").replace(" ,", ",").split():
        try:
            numbers = [float(number) for number in position.split(",")]
        except ValueError:
            numbers = []
        if len(numbers) not in (2, 3):
            raise FenceError(
                f"Its coordinates hold {quoted(position)}. Write each as longitude,latitude, with decimal points."
            )
        path.append(numbers[:2])
    return path

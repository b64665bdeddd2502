"""From GeoJSON geometries to a fence's parts."""

from typing import Any

import msgspec
import numpy as np
import shapely

from state_schemas.config import Box, Part
from udfs.fences.errors import FenceError, quoted
from udfs.fences.properties import MAX_NESTING, number_of
from udfs.geometry.earth import boxes_around, boxes_over
from udfs.geometry.line import Floats, chord_counts, edges_of
from udfs.geometry.rings import RingError, merged, polygons_in, polygons_of, snapped, unwrapped_line

MAX_VERTICES = 500_000
MAX_CHORDS = 1_500_000
"""A chord is about a kilometre of edge, and costs memory as a vertex does."""
MAX_SIZE_M = {"radius_m": 10_000_000, "width_m": 200_000}
_MAX_LON = 1080


class _Position(msgspec.Struct, array_like=True, gc=False):
    """Altitude and whatever else follows are ignored."""

    lon: float
    lat: float


_COORDINATES: dict[str, Any] = {
    "point": _Position,
    "linestring": list[_Position],
    "polygon": list[list[_Position]],
}


class Drawing:
    """Collects the geometries of one version of a fence."""

    def __init__(self) -> None:
        self.repairs: list[str] = []
        self._polygons: list[shapely.Polygon] = []
        self._reaches: dict[Part, list[Box]] = {}
        self._vertices = self._chords = 0

    def add(self, geometry: object, sizes: dict[str, Any], nesting: int = 0) -> None:
        if not isinstance(geometry, dict):
            raise FenceError("It has no geometry. Give it one, or set removed to true to end the fence.")
        kind = geometry["type"].lower() if isinstance(geometry.get("type"), str) else ""
        if kind == "geometrycollection":
            members = geometry.get("geometries")
            if not isinstance(members, list) or nesting >= MAX_NESTING:
                raise FenceError("Its GeometryCollection is not a list of geometries. Make it a flat list.")
            for member in members:
                self.add(member, sizes, nesting + 1)
            return
        single = kind.removeprefix("multi")
        if single not in _COORDINATES:
            raise FenceError(
                f"Its geometry has the type {quoted(geometry.get('type'))}. "
                "Use a Polygon, a Point with radius_m or a LineString with width_m."
            )
        coordinates = geometry.get("coordinates")
        members = coordinates if single != kind and isinstance(coordinates, list) else [coordinates]
        before = len(self._polygons)
        for member in members:
            try:
                positions = msgspec.convert(member, _COORDINATES[single], strict=False)
            except (msgspec.ValidationError, UnicodeError) as error:
                raise FenceError(
                    f"Its coordinates are not those of a {geometry['type']} ({error}). "
                    "Check the nesting of the brackets; each position is [longitude, latitude]."
                ) from None
            if single == "polygon":
                self._add_polygon([self._path(ring) for ring in positions if ring])
            elif single == "point":
                self._add_circle(self._path([positions]), _size_m(sizes, "radius_m", "Point"))
            else:
                self._add_corridor(self._path(positions), _size_m(sizes, "width_m", "LineString"))
        if len(members) > 1 and not shapely.MultiPolygon(self._polygons[before:]).is_valid:
            self.repairs.append("merged polygons that overlap or share an edge")

    def _path(self, positions: list[_Position]) -> Floats:
        self._vertices += len(positions)
        if self._vertices > MAX_VERTICES:
            raise FenceError(f"It has more than {MAX_VERTICES:,} vertices. Simplify it.")
        path = snapped(np.array([(at.lon, at.lat) for at in positions], dtype=float).reshape(-1, 2))
        on_globe = abs(path) <= (_MAX_LON, 90)
        if not on_globe.all():
            raise FenceError(_off_globe(*path[on_globe.all(axis=1).argmin()].tolist()))
        return path

    def _measure(self, path: Floats) -> None:
        self._chords += int(chord_counts(edges_of(unwrapped_line(path))).sum())
        if self._chords > MAX_CHORDS:
            raise FenceError("Its line is too long, at about a million kilometres or more. Simplify it.")

    def _add_polygon(self, rings: list[Floats]) -> None:
        for at, ring in enumerate(rings):
            # A ring round a pole may well end on the far side of the map, where it began.
            if ring[0].tolist() != ring[-1].tolist():
                rings[at] = np.vstack([ring, ring[0]])
                if ring[0, 1] != ring[-1, 1] or (ring[0, 0] - ring[-1, 0]) % 360:
                    self.repairs.append("closed a ring that was left open")
            self._measure(rings[at])
        try:
            self._polygons += polygons_of(rings, self.repairs) if rings else []
        except RingError as error:
            raise FenceError(str(error)) from None

    def _add_circle(self, centre: Floats, radius_m: float) -> None:
        lon, lat = centre[0].tolist()
        if abs(lon) > 180:
            lon = (lon + 180) % 360 - 180
        part = Part("circle", _wkb(shapely.Point(lon, lat)), radius_m)
        self._reaches[part] = boxes_around(lat, lon, radius_m)

    def _add_corridor(self, path: Floats, width_m: float) -> None:
        if len(path) < 2:
            raise FenceError("Its LineString has fewer than two positions. Add one, or use a Point.")
        self._measure(path)
        line = shapely.LineString(unwrapped_line(path))
        west, south, east, north = line.bounds
        part = Part("corridor", _wkb(line), width_m / 2)
        self._reaches[part] = boxes_over(west, south, east, north, part.reach_m)

    def finish(self) -> tuple[list[Part], list[Box]]:
        """The parts, in the same order however they were drawn, and their boxes."""
        parts = sorted(self._reaches, key=lambda part: (part.kind, part.wkb, part.reach_m))
        boxes = [box for part in parts for box in self._reaches[part]]
        if self._polygons:
            region = shapely.normalize(merged(self._polygons))
            parts.append(Part("area", _wkb(region)))
            boxes += [polygon.bounds for polygon in polygons_in(region)]
        if not parts:
            raise FenceError(
                "It encloses no area. Give a polygon three or more corners that are not in line."
            )
        return parts, boxes


def _wkb(geometry: shapely.Geometry) -> bytes:
    return bytes(shapely.to_wkb(geometry, byte_order=1))


def _size_m(sizes: dict[str, Any], name: str, kind: str) -> float:
    if name not in sizes:
        raise FenceError(f"A {kind} has no size of its own. Give it the property {name}, in metres.")
    size = number_of(sizes[name])
    if type(size) not in (int, float) or not 0 < size <= MAX_SIZE_M[name]:
        raise FenceError(
            f"{name} cannot be {quoted(sizes[name])}. "
            f"Give a number of metres above 0 and up to {MAX_SIZE_M[name]:,}."
        )
    return float(size)


def _off_globe(lon: float, lat: float) -> str:
    if not np.isfinite([lon, lat]).all():
        remedy = "Give each position as two finite numbers."
    elif abs(lon) <= 90 and abs(lat) <= 360:
        remedy = "The axes look swapped: GeoJSON, KML and WKT have longitude first, then latitude."
    elif max(abs(lon), abs(lat)) > 360:
        remedy = "These look like projected coordinates: export the file in WGS84 (EPSG:4326)."
    else:
        remedy = "Latitude must lie between -90 and 90."
    return f"Longitude {lon:.10g}, latitude {lat:.10g} is off the globe. {remedy}"

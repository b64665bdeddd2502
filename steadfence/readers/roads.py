"""A GeoJSON file of roads."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from job.errors import UserError
from udfs.dropout.tiers.lines import Line, RoadError, check_size, line_of

MAX_FILE_BYTES = 256 * 2**20


class RoadFile(NamedTuple):
    lines: list[Line]
    skipped: int
    """The features with no line in them, such as the stops that come with a bus route."""

    def __str__(self) -> str:
        told = f"Roads: {len(self.lines):,} lines, {sum(map(len, self.lines)):,} vertices"
        return told + (f"; features left out for holding no line: {self.skipped:,}" if self.skipped else "")


def read_roads(path: Path) -> RoadFile:
    lines: list[Line] = []
    skipped = vertices = 0
    for number, feature in enumerate(_features(path), 1):
        before = len(lines)
        try:
            for coordinates in _lines_in(feature):
                vertices += len(coordinates) if isinstance(coordinates, list) else 0
                check_size(vertices)
                lines.append(line_of(coordinates))
        except RoadError as error:
            raise UserError(f"{path}, feature {number}: {error}") from None
        skipped += len(lines) == before
    if not lines:
        raise UserError(f"{path} holds no road. Give GeoJSON with LineStrings or MultiLineStrings.")
    return RoadFile(lines, skipped)


def _lines_in(feature: object) -> Iterator[object]:
    waiting = [feature]
    while waiting:
        match waiting.pop():
            case {"geometry": geometry}:
                waiting.append(geometry)
            case {"geometries": list(members)}:
                waiting += reversed(members)
            case {"type": str(kind), "coordinates": coordinates} if coordinates != []:
                if kind.lower() == "multilinestring" and isinstance(coordinates, list):
                    yield from coordinates
                elif kind.lower().endswith("linestring"):
                    yield coordinates


def _features(path: Path) -> list[Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise UserError(f"{path} is over {MAX_FILE_BYTES // 2**20} MB. Keep the roads near your fences.")
        document = json.loads(content)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path of the roads.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not JSON in UTF-8: {error}. Export the roads as GeoJSON.") from None
    match document:
        case {"features": list(features)} | list(features):
            return features
    return [document]

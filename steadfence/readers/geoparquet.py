"""The column of shapes in a GeoParquet file, whether of fixes or of fences."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import shapely
from shapely.geometry import shape

from job.errors import UserError
from steadfence.readers.fence_formats.projection import names_a_file


class ShapeColumn(NamedTuple):
    name: str
    encoding: str
    """`WKB`, or the type of shape that its nested lists of x and y make."""
    crs: str | None
    """None for longitude and latitude."""

    def shapes(self, cells: pa.Array) -> Any:
        """One for each cell, which is None if it holds no shape."""
        if self.encoding.upper() == "WKB":
            return shapely.from_wkb(cells.to_numpy(zero_copy_only=False), on_invalid="ignore")
        return [
            cell and shape({"type": self.encoding, "coordinates": _pairs(cell)}) for cell in cells.to_pylist()
        ]


def shape_column(path: Path, schema: pa.Schema) -> ShapeColumn | None:
    if not (described := (schema.metadata or {}).get(b"geo")):
        return None
    try:
        geo = json.loads(described)
        name = geo["primary_column"]
        column = geo["columns"][name]
        crs = column.get("crs") and (
            column["crs"] if isinstance(column["crs"], str) else json.dumps(column["crs"])
        )
        found = ShapeColumn(schema.field(name).name, str(column["encoding"]), crs or None)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UserError(
            f"{path} does not describe its geometry as GeoParquet should. Export it again."
        ) from None
    if found.crs and names_a_file(found.crs):
        raise UserError(
            f"The coordinate system of {path} names another file. Export it in WGS84 (EPSG:4326)."
        )
    return found


def _pairs(cell: Any) -> Any:
    return (cell["x"], cell["y"]) if isinstance(cell, dict) else list(map(_pairs, cell))

"""Fixes and fences, as the OpenAPI description shows them.

These models only describe. The job's own readers check what is sent, and they take more spellings than these show.
"""

from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, Field, create_model

from state_schemas.config import AlertKind, Terms
from state_schemas.settings import Rules
from udfs.fences.properties import LISTS, SETTINGS, SIZES


class Fix(BaseModel, extra="allow"):
    device_id: str | None = Field(None, description="A device's token needs none.")
    ts: str | float = Field(description="ISO 8601, or epoch seconds or milliseconds.")
    lat: float
    lon: float
    accuracy_m: float | None = None
    speed_mps: float | None = None
    heading_deg: float | None = None
    person_id: str | None = None
    group: str | None = None
    valid: bool | None = None


class TrackerMessage(BaseModel, extra="allow"):
    """As the app or the server writes it."""


Coordinates = list[float]
"""Longitude, and then latitude."""


class Point(BaseModel):
    """A circle. It needs the property `radius_m`."""

    type: Literal["Point"]
    coordinates: Coordinates


class LineString(BaseModel):
    """A corridor. It needs the property `width_m`."""

    type: Literal["LineString"]
    coordinates: list[Coordinates]


class Polygon(BaseModel):
    type: Literal["Polygon"]
    coordinates: list[list[Coordinates]]


class MultiPoint(BaseModel):
    type: Literal["MultiPoint"]
    coordinates: list[Coordinates]


class MultiLineString(BaseModel):
    type: Literal["MultiLineString"]
    coordinates: list[list[Coordinates]]


class MultiPolygon(BaseModel):
    type: Literal["MultiPolygon"]
    coordinates: list[list[list[Coordinates]]]


Shape = Point | LineString | Polygon | MultiPoint | MultiLineString | MultiPolygon


class GeometryCollection(BaseModel):
    type: Literal["GeometryCollection"]
    geometries: list[Shape]


_TYPES: dict[str, Any] = get_type_hints(Rules) | get_type_hints(Terms) | dict.fromkeys(SIZES, float)
_TYPES |= dict.fromkeys(LISTS, list[str]) | {"alert_on": list[AlertKind], "removed": bool}
_TYPES |= {"owner": str, "effective_at": float, "name": str}
# Any setting may be given as text, as a table gives it, and a fence comes back as it was given.
_PROPERTIES: dict[str, Any] = {
    name: (_TYPES[name] | str | None, None) for name in ("name", *SETTINGS) if name in _TYPES
}
FenceProperties = create_model(
    "FenceProperties",
    __config__={"extra": "allow"},
    __doc__="A fence's settings. Every other property is metadata, and comes back on its events.",
    **_PROPERTIES,
)


class Fence(BaseModel):
    """A GeoJSON Feature. Only an answer has `version`, `scheduled` and `starts_at`."""

    type: Literal["Feature"]
    id: str | None = None
    geometry: Shape | GeometryCollection | None
    properties: FenceProperties  # type: ignore[valid-type]
    starts_at: str | None = Field(None, description="Only a fence that is not yet in force has it.")
    version: str | None = None
    scheduled: list[str] | None = None


class FenceInParts(BaseModel):
    type: Literal["FeatureCollection"]
    id: str | None = None
    features: list[Fence]
    version: str | None = None
    scheduled: list[str] | None = None

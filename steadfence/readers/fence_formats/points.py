"""Points that have no `radius_m`, in any format, made circles by a bare `radius` or by `--radius`."""

from typing import Any

from steadfence.readers.fence_formats.entries import ReadFeature
from udfs.admission.values import Refusal, read_number
from udfs.fences.errors import quoted
from udfs.fences.parse import id_of
from udfs.fences.properties import is_blank

LEAST_BARE_RADIUS_M = 5
"""No receiver could tell a visit to a smaller circle, so a smaller number is more likely kilometres or miles."""


def with_radii(entries: list[ReadFeature], radius_m: float | None) -> list[ReadFeature]:
    """A pin that is named after a shape is only its label, and stays without a size."""
    drawn = {id_of(entry.feature) for entry in entries if _bare_point(entry) is None} - {None}
    return [
        entry
        if (properties := _bare_point(entry)) is None or id_of(entry.feature) in drawn
        else _sized(entry, properties, radius_m)
        for entry in entries
    ]


def _bare_point(entry: ReadFeature) -> dict[str, Any] | None:
    """Its properties, if it is one."""
    match entry.feature:
        case {"geometry": {"type": "Point" | "MultiPoint"}} if not entry.fault:
            properties = entry.feature.get("properties") or {}
            if isinstance(properties, dict) and "radius_m" not in _radii(properties):
                return properties
    return None


def _radii(properties: dict[str, Any]) -> dict[str, Any]:
    named = {key.strip().lower(): value for key, value in properties.items() if not is_blank(value)}
    return {name: value for name, value in named.items() if "radius" in name}


def _sized(entry: ReadFeature, properties: dict[str, Any], radius_m: float | None) -> ReadFeature:
    radii = _radii(properties)
    if "radius" in radii:
        try:
            for grouping in ",.":
                radius_m = read_number("radius", radii["radius"], grouping)
        except Refusal as refusal:
            return entry._replace(fault=f"Its {refusal.detail}. Give radius_m, in metres.")
        if radius_m and 0 < radius_m < LEAST_BARE_RADIUS_M:
            return entry._replace(
                fault=f"Its radius of {radius_m:g} may not be metres. Give radius_m, in metres."
            )
    elif radii and radius_m:
        return entry._replace(
            fault=f"It has {quoted(min(radii))}, which --radius would overrule. Give radius_m."
        )
    if radius_m is None:
        return entry
    rest = {
        key: value for key, value in properties.items() if key.strip().lower() not in ("radius", "radius_m")
    }
    return entry._replace(feature=entry.feature | {"properties": rest | {"radius_m": radius_m}})

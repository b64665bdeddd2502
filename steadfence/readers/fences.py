"""Files of fences, in any format."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from job.errors import UserError
from state_schemas.config import Fence, fence_key, owner_in
from state_schemas.outputs import Rejected
from state_schemas.settings import Rules
from steadfence.readers.fence_formats.entries import ReadFeature, content_of
from steadfence.readers.fence_formats.points import with_radii
from udfs.fences.errors import quoted
from udfs.fences.hours_check import check_hours
from udfs.fences.parse import (
    FenceError,
    Parsed,
    SettingError,
    digest_of,
    group_places,
    id_of,
    parse_fence,
    with_id,
)
from udfs.fences.properties import SIZES, audience_near, is_blank, storable, text_of
from udfs.people.owner import MAX_PLACES

_DEFAULTS = Rules()


@dataclass
class FenceFile:
    fences: list[Parsed] = field(default_factory=list)
    features: list[list[dict[str, Any]]] = field(default_factory=list)
    """The features of each of `fences`, with their id filled in."""
    refused: list[Rejected] = field(default_factory=list)
    unnamed: set[str] = field(default_factory=set)
    """The keys of the fences whose ids were made up."""

    def rename(self, index: int, fence_id: str) -> None:
        parsed = self.fences[index]
        self.fences[index] = parsed._replace(fence=with_id(parsed.fence, fence_id))
        self.features[index] = [feature | {"id": fence_id} for feature in self.features[index]]


def read_fence_files(
    paths: Sequence[Path],
    defaults: Rules = _DEFAULTS,
    owner: str | None = None,
    radius_m: float | None = None,
) -> FenceFile:
    """Files may repeat a fence, or hold different versions of it, but never parts of one version."""
    together = FenceFile()
    seen: dict[tuple[str, int], tuple[Path, Fence]] = {}
    for path in dict.fromkeys(paths):
        found = read_fences(path, defaults, owner, radius_m)
        together.refused += found.refused
        together.unnamed |= found.unnamed
        for parsed, features in zip(found.fences, found.features, strict=True):
            fence = parsed.fence
            other, first = seen.setdefault((fence.key, fence.starts_at), (path, fence))
            if first is fence:
                together.fences.append(parsed)
                together.features.append(features)
            elif first.version != fence.version:
                raise UserError(
                    f"{other} and {path} both have a fence {quoted(fence.id)}, and they differ. Give each an "
                    "id of its own, or an effective_at if one is to follow the other."
                )
    places = Counter(owner_in(key) for key in {one.fence.key for one in together.fences if one.fence.parts})
    for person, count in places.items():
        if person and count > MAX_PLACES:
            raise UserError(
                f"{quoted(person)} has {count:,} private places, and the limit is {MAX_PLACES:,}. "
                "Share them instead: use people in place of owner."
            )
    return together


def read_fences(
    path: Path, defaults: Rules = _DEFAULTS, owner: str | None = None, radius_m: float | None = None
) -> FenceFile:
    """Given an `owner`, every fence is their private place. `radius_m` is for points that have none."""
    with np.errstate(all="ignore"):  # a coordinate that overflows gets its refusal later
        entries = _apart_by_layer(with_radii(list(_entries_in(path, radius_m is not None)), radius_m))
    return fences_among(path, entries, defaults, owner)


def fences_among(path: Path, entries: list[ReadFeature], defaults: Rules, owner: str | None) -> FenceFile:
    """`path` only names their source."""
    if owner is not None:
        entries = [_owned(path, entry, owner) for entry in entries]
    found, alike = FenceFile(), Counter[str]()
    for fence_id, places in group_places([entry.feature for entry in entries]):
        parts = {place: entries[place] for place in places}
        index = len(found.fences)
        try:
            _load(found, path, fence_id, parts, defaults)
        except SettingError as error:
            raise UserError(f"{path}, {_named(fence_id, parts)}: {error}") from None
        if index < len(found.fences) and id_of(entries[places[0]].feature) is None:
            # Its place would not do: every file has a first fence, and many files have the same name.
            name = f"{storable(path.name[:200]).strip()}:{digest_of(found.fences[index].fence.parts)}"
            key = fence_key(name, found.fences[index].fence.owner)
            alike[key] += 1
            found.rename(index, name if alike[key] == 1 else f"{name}-{alike[key]}")
            found.unnamed.add(found.fences[index].fence.key)
    if not found.fences:
        first = "".join(f"\n  {refusal.detail}" for refusal in found.refused[:5])
        if any(refusal.detail.endswith("the property radius_m, in metres.") for refusal in found.refused):
            first += "\nTo give every point in a file the same radius, add --radius."
        raise UserError(f"{path} holds no usable fence.{first or ' Draw a polygon in it.'}")
    return found


def _owned(path: Path, entry: ReadFeature, owner: str) -> ReadFeature:
    properties = isinstance(entry.feature, dict) and (entry.feature.get("properties") or {})
    if not isinstance(properties, dict):
        return entry
    theirs = {key: value for key, value in properties.items() if key.strip().lower() == "owner"}
    for other in (value for value in theirs.values() if not is_blank(value) and text_of(value) != owner):
        raise UserError(
            f"{path} has a place of {quoted(other)}, but --owner is {quoted(owner)}. Leave one out."
        )
    rest = {key: value for key, value in properties.items() if key not in theirs}
    return entry._replace(feature=entry.feature | {"properties": rest | {"owner": owner}})


def _entries_in(path: Path, points_will_do: bool) -> Iterable[ReadFeature]:
    """A reader is imported only when needed, since GDAL and DuckDB are slow to load."""
    match ending := path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            from steadfence.readers.fence_formats.table import read_table

            return read_table(path, points_will_do)
        case ".xlsx" | ".xlsm":
            from steadfence.readers.fence_formats.table import read_sheets

            return read_sheets(path, points_will_do)
        case ".xls" | ".xlsb" | ".ods" | ".numbers":
            raise UserError(f"{path} is a workbook of another kind than xlsx. Save it as xlsx or CSV.")
        case ".parquet" | ".pq" | ".geoparquet":
            from steadfence.readers.fence_formats.geodata import read_geoparquet

            return read_geoparquet(path)
        case ".yaml" | ".yml":
            from steadfence.readers.fence_formats.geojson import read_yaml

            return read_yaml(path)
        case ".gpx":
            from steadfence.readers.fence_formats.kml import read_waypoints

            return read_waypoints(str(path), content_of(path))
        case ".nmea":
            raise UserError(f"{path} is in a format of fixes, not of fences. Give GeoJSON, KML or CSV.")
        case ".kml":
            from steadfence.readers.fence_formats.kml import read_kml

            return read_kml(str(path), content_of(path))
        case ".kmz" | ".zip":
            from steadfence.readers.fence_formats.archive import read_archive

            return read_archive(path)
        case ".shp" | ".gpkg":
            from steadfence.readers.fence_formats.geodata import COMPANIONS, read_geodata

            files: dict[str, bytes] = {ending: content_of(path)}
            for other in COMPANIONS[ending][1:]:
                for spelled in other.upper(), other:
                    if path.with_suffix(spelled).is_file():
                        files[other] = content_of(path.with_suffix(spelled))
            return read_geodata(str(path), files)
    from steadfence.readers.fence_formats.geojson import read_json

    return read_json(path)


def _apart_by_layer(entries: list[ReadFeature]) -> list[ReadFeature]:
    """Each layer numbers its features afresh, so the `1` of one layer is no part of the `1` of another."""
    if len({entry.layer for entry in entries}) < 2:
        return entries
    layers = defaultdict(set)
    for entry in filter(_has_extent, entries):
        layers[id_of(entry.feature)].add(entry.layer)
    return [
        entry._replace(feature=entry.feature | {"id": f"{entry.layer}/{name}"})
        if (name := id_of(entry.feature)) and len(layers[name]) > 1
        else entry
        for entry in entries
    ]


def _has_extent(entry: ReadFeature) -> bool:
    match entry.feature:
        case {"geometry": {"type": kind}, "properties": properties}:
            return not kind.endswith(("Point", "LineString")) or any(k.lower() in SIZES for k in properties)
    return False


def _load(
    found: FenceFile, path: Path, fence_id: str, parts: dict[int, ReadFeature], defaults: Rules
) -> None:
    """Adds one version. A part that is unusable alone, such as a pin named after its zone, is left out."""
    faults = {place: entry.fault for place, entry in parts.items() if entry.fault}
    features = {place: entry.feature for place, entry in parts.items() if not entry.fault}
    outcome = _attempt(fence_id, list(features.values()), defaults)
    if isinstance(outcome, FenceError) and len(features) > 1:
        alone = {place: _attempt(fence_id, [feature], defaults) for place, feature in features.items()}
        faults |= {place: str(fault) for place, fault in alone.items() if isinstance(fault, FenceError)}
        features = {place: feature for place, feature in features.items() if place not in faults}
        outcome = _attempt(fence_id, list(features.values()), defaults)
    if isinstance(outcome, Parsed):
        outcome = _meant_for_some(outcome.fence, features.values()) or outcome
    if isinstance(outcome, FenceError):
        faults |= dict.fromkeys(features, str(outcome))
    else:
        found.fences.append(outcome)
        found.features.append([{**feature, "id": fence_id} for feature in features.values()])
    found.refused += [
        Rejected(
            reason="bad_fence",
            detail=f"{_named(fence_id, {place: parts[place]})}: {fault}",
            origin=f"{path}:{parts[place].line or f'feature {place + 1}'}",
            record=json.dumps(parts[place].feature, separators=(",", ":")),
        )
        for place, fault in sorted(faults.items())
    ]


def _meant_for_some(fence: Fence, features: Iterable[Any]) -> FenceError | None:
    """Kept as metadata, a property such as `person_id` would show one person's place to every passer-by."""
    if fence.parts and fence.is_for_everyone and not fence.owner:
        for feature in features:
            for key, value in (feature.get("properties") or {}).items():
                if (setting := audience_near(key)) and (value == [] or not is_blank(value)):
                    return FenceError(
                        f"It has {quoted(key)}, which is no setting, so it would apply to everyone. List its "
                        f"{setting} under the name {setting}, or name its owner. If it is for everyone, "
                        f"rename {quoted(key)}."
                    )
    return None


def _attempt(fence_id: str, features: list[Any], defaults: Rules) -> Parsed | FenceError:
    try:
        parsed = parse_fence(fence_id, features, defaults)
        check_hours(parsed.fence)
        return parsed
    except SettingError:
        raise
    except FenceError as error:
        return error


def _named(fence_id: str, parts: dict[int, ReadFeature]) -> str:
    first = next(iter(parts.values()))
    numbers = [str(entry.line or place + 1) for place, entry in parts.items()]
    listed = ", ".join(numbers[:10]) + ", ..." * (len(numbers) > 10)
    layer = f", layer {quoted(first.layer)}" if first.layer else ""
    return f"{'line' if first.line else 'feature'}{'s' * (len(parts) > 1)} {listed} (fence {quoted(fence_id)}{layer})"

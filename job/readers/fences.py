"""A GeoJSON file of fences."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from job.errors import UserError
from state_schemas.outputs import Rejected
from state_schemas.settings import Rules
from udfs.fences.errors import quoted
from udfs.fences.parse import FenceError, Parsed, SettingError, group_places, parse_fence

MAX_FILE_BYTES = 256 * 2**20

_DEFAULTS = Rules()


@dataclass
class FenceFile:
    fences: list[Parsed] = field(default_factory=list)
    features: list[list[dict[str, Any]]] = field(default_factory=list)
    """The features of each of `fences`, with their id filled in."""
    refused: list[Rejected] = field(default_factory=list)


def read_fences(path: Path, defaults: Rules = _DEFAULTS) -> FenceFile:
    features = _features_in(path)
    found = FenceFile()
    for fence_id, places in group_places(features):
        try:
            _load(found, path, fence_id, {place: features[place] for place in places}, defaults)
        except SettingError as error:
            raise UserError(f"{path}, {_named(fence_id, places)}: {error}") from None
    if not found.fences:
        first = "".join(f"\n  {refusal.detail}" for refusal in found.refused[:5])
        raise UserError(f"{path} holds no usable fence.{first or ' Draw a polygon in it.'}")
    return found


def _load(found: FenceFile, path: Path, fence_id: str, parts: dict[int, Any], defaults: Rules) -> None:
    """Adds one version. A part that is unusable alone, such as a pin named after its zone, is left out."""
    outcome = _attempt(fence_id, list(parts.values()), defaults)
    faults: dict[int, FenceError] = {}
    if isinstance(outcome, FenceError) and len(parts) > 1:
        alone = {place: _attempt(fence_id, [feature], defaults) for place, feature in parts.items()}
        faults = {place: fault for place, fault in alone.items() if isinstance(fault, FenceError)}
        outcome = _attempt(fence_id, [parts[place] for place in parts if place not in faults], defaults)
    if isinstance(outcome, FenceError):
        faults = {place: faults.get(place, outcome) for place in parts}
    else:
        found.fences.append(outcome)
        found.features.append([{**parts[place], "id": fence_id} for place in parts if place not in faults])
    found.refused += [
        Rejected(
            reason="bad_fence",
            detail=f"{_named(fence_id, [place])}: {fault}",
            origin=f"{path}:feature {place + 1}",
            record=json.dumps(parts[place], separators=(",", ":")),
        )
        for place, fault in faults.items()
    ]


def _attempt(fence_id: str, features: list[Any], defaults: Rules) -> Parsed | FenceError:
    try:
        return parse_fence(fence_id, features, defaults)
    except SettingError:
        raise
    except FenceError as error:
        return error


def _named(fence_id: str, places: list[int]) -> str:
    numbers = ", ".join(str(place + 1) for place in places[:10]) + ", ..." * (len(places) > 10)
    return f"feature{'s' * (len(places) > 1)} {numbers} (fence {quoted(fence_id)})"


def _features_in(path: Path) -> list[Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise UserError(f"{path} is over {MAX_FILE_BYTES // 2**20} MB. Simplify its shapes.")
        document = json.loads(content)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path of the fences.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save the fences as GeoJSON, in UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}. Mend it, or export it as GeoJSON.") from None
    match document:
        case {"features": list(features)} | list(features):
            return features
        case {"geometry": _} | {"type": "Feature"}:
            return [document]
        case {"coordinates": _} | {"geometries": _}:
            return [{"type": "Feature", "properties": {}, "geometry": document}]
    raise UserError(f"{path} is JSON but not GeoJSON. Give a FeatureCollection, a Feature or a geometry.")

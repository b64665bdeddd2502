"""From GeoJSON Features to one validated version of a fence."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec
from shapely.errors import GEOSException

from state_schemas.config import NO_TERMS, Box, Fence, Part, Terms
from state_schemas.record import replace
from state_schemas.settings import Rules
from state_schemas.times import BEGINNING_OF_TIME
from udfs.fences.drawing import Drawing
from udfs.fences.errors import FenceError, SettingError, quoted
from udfs.fences.properties import (
    HOURS,
    MAX_ID_CHARS,
    RULE_TYPES,
    SETTINGS,
    SIZES,
    TERMS,
    checked,
    setting_near,
    split,
    storable,
    text_of,
)

__all__ = [
    "FenceError",
    "Parsed",
    "SettingError",
    "digest_of",
    "group_features",
    "group_places",
    "id_of",
    "parse_fence",
    "rules_of",
    "with_id",
]

_FIRST_TERMS = 7
"""How many fields `Terms` had in format 2."""
MAX_METADATA_BYTES = 65_536
"""It is copied onto every event."""
MAX_PLACE_BYTES = 32_768
"""A private place is copied to each of its owner's devices."""

_DEFAULTS = Rules()


class Parsed(NamedTuple):
    fence: Fence
    repairs: list[str]
    near_misses: list[tuple[str, str]]
    """Each property that was kept as metadata but looks like a setting, and that setting."""


def parse_fence(
    fence_id: str,
    features: Sequence[Any],
    defaults: Rules = _DEFAULTS,
    rule_types: dict[str, Any] = RULE_TYPES,
    names: tuple[str, ...] = SETTINGS,
) -> Parsed:
    """The version whose parts these features are. Whatever JSON they hold, only FenceError is raised."""
    if not 0 < len(fence_id) <= MAX_ID_CHARS or storable(fence_id) != fence_id:
        raise FenceError(
            f"Its id is {quoted(fence_id)}. Give it one of 1 to {MAX_ID_CHARS} whole characters."
        )
    sorted_properties = [split(_properties_of(feature), names) for feature in features]
    if not any(name in own for own, _ in sorted_properties for name in HOURS):
        # `tz` is a setting only if the fence has hours. Otherwise it is kept as the user's metadata.
        names = tuple(name for name in names if name != "tz")
        sorted_properties = [split(_properties_of(feature), names) for feature in features]
    settings = _agreed([own for own, _ in sorted_properties], rule_types)
    overrides = {name: settings[name] for name in rule_types if name in settings}
    rules_of(overrides, defaults)
    metadata = storable({key: value for _, own in reversed(sorted_properties) for key, value in own.items()})
    if len(msgspec.json.encode(metadata)) > MAX_METADATA_BYTES:
        raise FenceError(f"Its properties take over {MAX_METADATA_BYTES:,} bytes. Drop the long ones.")

    drawing = Drawing()
    parts: list[Part] = []
    boxes: list[Box] = []
    if not settings.get("removed"):
        try:
            for feature, (own, _) in zip(features, sorted_properties, strict=True):
                drawing.add(feature.get("geometry"), own)
            parts, boxes = drawing.finish()
        except GEOSException as error:
            raise FenceError(f"Its shape is beyond repair ({error}). Redraw it.") from None

    fence = Fence(
        id=fence_id,
        version="",
        starts_at=settings.get("effective_at", BEGINNING_OF_TIME),
        parts=parts,
        boxes=boxes,
        overrides=overrides,
        devices=settings.get("devices"),
        groups=settings.get("groups"),
        metadata=metadata,
        people=settings.get("people"),
        owner=settings.get("owner"),
        terms=Terms(**{name: settings[name] for name in TERMS if name in settings}),
    )
    if parts:
        _check_together(fence)
    near_misses = [
        (key, name)
        for key in metadata
        if (name := setting_near(key)) in names and name and name not in settings
    ]
    return Parsed(with_id(fence, fence_id), list(dict.fromkeys(drawing.repairs)), near_misses)


def _check_together(fence: Fence) -> None:
    terms = fence.terms
    if not terms.tz and (name := next((name for name in HOURS if getattr(terms, name)), None)):
        raise SettingError(f"It has {name} but no zone. Give it the property tz, such as Europe/London.")
    if terms.expected_hours and fence.devices is None:
        raise SettingError("It has expected_hours but expects nobody. List who should be inside in devices.")
    if fence.owner and fence.people is not None:
        raise SettingError(
            "It has both owner and people. A private place is its owner's alone: to share it, remove owner."
        )
    if fence.owner and len(msgspec.msgpack.encode(fence)) > MAX_PLACE_BYTES:
        raise FenceError(
            f"A private place may take {MAX_PLACE_BYTES:,} bytes, or about 2,000 vertices. Simplify it."
        )


def with_id(fence: Fence, fence_id: str) -> Fence:
    """The fence under this id, with the version that it then has."""
    devices, groups = sorted(fence.devices or ()), sorted(fence.groups or ())
    content: list[object] = [fence_id, fence.parts, fence.overrides, devices, groups, fence.metadata]
    if fence.owner or fence.people or fence.terms != NO_TERMS:
        # A term that a release adds must not change the version of a fence that does not use it.
        terms = list(msgspec.structs.astuple(fence.terms))
        while len(terms) > _FIRST_TERMS and terms[-1] is None:
            terms.pop()
        content += [fence.owner, fence.people, terms]
    version = digest_of(content + ["nobody"] * fence.is_for_nobody)
    return replace(fence, id=fence_id, version=version)


def digest_of(content: object) -> str:
    return blake2b(msgspec.msgpack.encode(content, order="sorted"), digest_size=6).hexdigest()


def rules_of(overrides: dict[str, Any], defaults: Rules) -> Rules:
    """The job's defaults with a fence's overrides applied.

    If the fence sets only one of `confirm_n` and `confirm_m`, the other is adjusted so that n does not exceed m.
    """
    if not overrides:
        return defaults
    n, m = overrides.get("confirm_n", defaults.confirm_n), overrides.get("confirm_m", defaults.confirm_m)
    if n > m:
        if "confirm_n" in overrides and "confirm_m" in overrides:
            raise SettingError(
                f"confirm_n ({n}) exceeds confirm_m ({m}). Lower the first or raise the second."
            )
        n = m = n if "confirm_n" in overrides else m
    # A stored or logged fence may set a rule that has since been removed.
    own = {name: value for name, value in overrides.items() if name in RULE_TYPES}
    return replace(defaults, **own | {"confirm_n": n, "confirm_m": m})


def group_features(features: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
    """Each version's id and features, in order of first appearance. It never raises: `parse_fence` does."""
    for fence_id, places in group_places(features):
        yield fence_id, [features[place] for place in places]


def group_places(features: Sequence[Any]) -> list[tuple[str, list[int]]]:
    """Like `group_features`, but with the features' indexes instead of the features."""
    ids = [id_of(feature) for feature in features]
    taken = set(ids)
    versions: dict[tuple[str, int | str, str | None], list[int]] = {}
    for place, (fence_id, feature) in enumerate(zip(ids, features, strict=True)):
        if fence_id is None:
            fence_id = str(place + 1)
            while fence_id in taken:  # or it would become a part of the fence that has this id
                fence_id = f"#{fence_id}"
        start: int | str
        owner = None
        try:
            settings, _ = split(_properties_of(feature))
            owner = text_of(settings.get("owner"))
            start = (
                checked("effective_at", settings["effective_at"])
                if "effective_at" in settings
                else BEGINNING_OF_TIME
            )
        except FenceError:
            start = f"unreadable at {place}"
        versions.setdefault((fence_id, start, owner), []).append(place)
    return [(fence_id, places) for (fence_id, _, _), places in versions.items()]


def id_of(feature: object) -> str | None:
    if not isinstance(feature, dict):
        return None
    properties = feature.get("properties")
    properties = properties if isinstance(properties, dict) else {}
    candidates = [feature.get("id")]
    for name in ("id", "name"):
        spellings = sorted((key for key in properties if str(key).strip().lower() == name), reverse=True)
        candidates += [properties[key] for key in spellings]
    return next(filter(None, map(text_of, candidates)), None)


def _properties_of(feature: object) -> dict[str, Any]:
    if not isinstance(feature, dict):
        raise FenceError(f"It is {quoted(feature)}. Give a GeoJSON Feature, with a geometry and properties.")
    properties = feature.get("properties") or {}
    if not isinstance(properties, dict):
        raise FenceError(
            f'Its properties are {quoted(properties)}. Give an object, such as {{"name": "Depot"}}.'
        )
    return properties


def _agreed(parts: list[dict[str, Any]], rule_types: dict[str, Any]) -> dict[str, Any]:
    """The settings of the whole fence. Sizes belong to each part, and are checked where they are used."""
    settings: dict[str, Any] = {}
    for own in parts:
        for name, given in {"removed": False, **own}.items():
            value = given if name in SIZES else checked(name, given, rule_types)
            if settings.setdefault(name, value) != value and name not in SIZES:
                raise SettingError(
                    f"Its features disagree on {name}. Features that share an id and an effective_at "
                    "are parts of one fence: give them one value, or ids of their own."
                )
    return settings

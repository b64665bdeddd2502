"""The two formats of a fence's record in the config topic, which differ in what an empty list means.

In format 1, which release 0.1.0 read, an empty list of `devices` or `groups` is not set. In format 2 it is nobody.
"""

import re
from collections.abc import Iterator
from typing import Any, Literal

from udfs.fences.errors import SettingError, quoted
from udfs.fences.properties import AUDIENCE

Format = Literal[1, 2]

_EMPTY_AS_TEXT = re.compile(r"\s*\[\s*\]\s*").fullmatch


def formats_differ(features: list[Any]) -> bool:
    return any(key for feature in features for key in _empty_lists(feature))


def upgraded(feature: Any) -> Any:
    """A feature of format 1, as format 2 says the same."""
    for key in list(_empty_lists(feature)):
        if (value := feature["properties"][key]) != []:
            raise SettingError(f"{key} cannot be {quoted(value)} in a record of format 1. Give a list.")
        feature = feature | {"properties": feature["properties"] | {key: None}}
    return feature


def _empty_lists(feature: object) -> Iterator[str]:
    if isinstance(feature, dict) and isinstance(properties := feature.get("properties"), dict):
        for key, value in properties.items():
            is_empty = value == [] or (isinstance(value, str) and _EMPTY_AS_TEXT(value))
            if is_empty and key.strip().lower() in AUDIENCE:
                yield key

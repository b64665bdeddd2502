"""The three formats of a fence's record in the config topic, which differ in what some properties mean.

In format 1, which release 0.1.0 read, an empty list of `devices` or `groups` is not set, and `owner`,
`people` and the terms are metadata. In format 2 an empty list is nobody, and those are settings. Format 3
adds the settings `speed_limit_kmh`, `max_inside` and `warn_s`, which were metadata.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from state_schemas.release import FIRST_VERSION, Release
from state_schemas.times import BEGINNING_OF_TIME
from udfs.fences.errors import SettingError, quoted
from udfs.fences.properties import SETTINGS, TERMS

Format = Literal[1, 2, 3]
FORMAT: Format = 3
_SINCE_3 = ("speed_limit_kmh", "max_inside", "warn_s")
_SINCE_2 = ("owner", "people", *TERMS)
SETTINGS_IN: dict[Format, tuple[str, ...]] = {
    1: tuple(name for name in SETTINGS if name not in _SINCE_2),
    2: tuple(name for name in SETTINGS if name not in _SINCE_3),
    3: SETTINGS,
}
_OF_RELEASE: dict[str, Format] = {FIRST_VERSION: 1, "0.2.0": 2}

_EMPTY_AS_TEXT = re.compile(r"\s*\[\s*\]\s*").fullmatch
_PUSHED = b'{"type":"fence","id":'
"""How the records of `fences push` begin."""


class Formats:
    """Finds the format of a record that does not state one. It is that of the release running when it was logged."""

    def __init__(self, releases: Iterable[tuple[int, Release]] = ()) -> None:
        """Each of the log's releases with its offset, in order."""
        self._since: list[tuple[int, Format]] = []
        self._unread_until, ran = 0, False
        for offset, release in releases:
            self._since.append((offset, _OF_RELEASE.get(release.version, FORMAT)))
            ran |= (release.decides_from, release.earlier_until, release.savepoint) != (
                BEGINNING_OF_TIME,
                BEGINNING_OF_TIME,
                None,
            )
            if not ran:
                self._unread_until = offset

    def of(self, offset: int, payload: bytes | None) -> Format:
        if offset < self._unread_until and not (payload or b"").startswith(_PUSHED):
            # The record was logged before any job had run, so it was written for the first job. That job logged its
            # release, which 0.1.0 never did.
            return max(next(usual for start, usual in self._since if start == self._unread_until), 2)
        return next((usual for start, usual in reversed(self._since) if start < offset), 1)


def upgraded(feature: Any) -> Any:
    """Converts a format 1 feature. An empty list meant "not set" there, so it becomes None."""
    for key in list(_empty_lists(feature)):
        if (value := feature["properties"][key]) != []:
            raise SettingError(f"{key} cannot be {quoted(value)} in a record of format 1. Give a list.")
        feature = feature | {"properties": feature["properties"] | {key: None}}
    return feature


def _properties(feature: object) -> dict[str, Any]:
    properties = feature.get("properties") if isinstance(feature, dict) else None
    return properties if isinstance(properties, dict) else {}


def _empty_lists(feature: object) -> Iterator[str]:
    for key, value in _properties(feature).items():
        is_empty = value == [] or (isinstance(value, str) and _EMPTY_AS_TEXT(value))
        if is_empty and key.strip().lower() in ("devices", "groups"):
            yield key

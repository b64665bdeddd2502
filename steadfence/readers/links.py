"""Links from CSV, JSON or JSON Lines."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from state_schemas.config import Link
from state_schemas.outputs import Rejected
from state_schemas.record import replace
from steadfence.readers.header import Columns
from steadfence.readers.sheets import read_sheet, word_of
from udfs.admission.values import Refusal
from udfs.config.links import BAD_LINK, FIELDS, parse_link

_NAMES = {name: name for name in FIELDS} | {"enter_m": "near_m", "exit_m": "far_m", "oneway": "one_way"}
_NEAR_MISS = re.compile(
    r"(near|far|enter|exit|cooldown|moved)_?\(?(k?m|mi|ft|miles|met(er|re)s|m?s|secs?|seconds|mins?|minutes|h|hours)?\)?"
    r"|remove|(is_?)?(one|two|both)_?(ways?|sided)\??|mutual"
).fullmatch


@dataclass(frozen=True)
class LinkFile:
    links: list[Link]
    """One for each pair, as its last usable row has it. Some may be `removed`."""
    refused: list[Rejected]


def read_links(path: Path) -> LinkFile:
    """Two rows that are one-way, in opposite directions, make a two-way link."""
    links: dict[tuple[str, str], Link] = {}
    told: dict[tuple[str, str], set[str]] = {}
    refused = []
    for row in read_sheet(path, Columns(("a", "b"), _field_for, "link"), _near_miss):
        try:
            link = parse_link(row.sound(), row.groupings)
        except Refusal as refusal:
            refused.append(row.refused(BAD_LINK, refusal.detail))
            continue
        pair = link.a, link.b
        if link.told and not link.removed:
            told.setdefault(pair, set()).add(link.told)
        else:
            told.pop(pair, None)
        links[pair] = replace(link, told=None) if len(told.get(pair, ())) == 2 else link
    return LinkFile(list(links.values()), refused)


@lru_cache(256)
def _field_for(name: str) -> str | None:
    return _NAMES.get(word_of(name))


@lru_cache(256)
def _near_miss(name: str) -> str | None:
    """Other columns are the user's own, but to pass over `near_km` would silently give the default."""
    if _field_for(name) or not _NEAR_MISS(word_of(name)):
        return None
    return f"{name!r} would be ignored. Use {', '.join(FIELDS[2:])}, with metres and seconds"

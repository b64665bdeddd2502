"""A row's or a message's fields become a link, or a refusal."""

from collections.abc import Mapping

from state_schemas.config import Link
from udfs.admission.values import Refusal, read_flag, read_id, read_number

BAD_LINK = "bad_link"
FIELDS = ("a", "b", "near_m", "far_m", "cooldown_s", "moved_s", "one_way", "removed")
MAX_DISTANCE_M = 40_000_000
MAX_SPAN_S = 366 * 86_400

_USUAL = Link("", "")


def parse_link(fields: Mapping[str, object], groupings: str = ",") -> Link:
    """The link, or `Refusal`. `groupings` are the marks that might stand for thousands in this source."""
    try:
        return _link(fields, groupings)
    except Refusal as refusal:
        raise Refusal(BAD_LINK, refusal.detail) from None


def _link(fields: Mapping[str, object], groupings: str) -> Link:
    a, b = _person("a", fields), _person("b", fields)
    if a == b:
        raise Refusal(BAD_LINK, f"it links {a!r:.60} to themselves")
    near_m = _amount("near_m", fields, groupings, MAX_DISTANCE_M)
    far_m = _amount("far_m", fields, groupings, MAX_DISTANCE_M)
    if near_m is None:
        near_m = _USUAL.near_m if far_m is None else far_m * _USUAL.near_m / _USUAL.far_m
    if far_m is None:
        far_m = min(near_m * _USUAL.far_m / _USUAL.near_m, MAX_DISTANCE_M)
    if far_m < near_m:
        raise Refusal(
            BAD_LINK,
            f"the exit distance, far_m ({far_m:.12g}), is below the entry distance, near_m ({near_m:.12g})",
        )
    if near_m == 0:
        raise Refusal(BAD_LINK, "a distance is 0, so they could never be near. Leave it out, or raise it")
    cooldown_s = _amount("cooldown_s", fields, groupings, MAX_SPAN_S)
    moved_s = _amount("moved_s", fields, groupings, MAX_SPAN_S)
    return Link(
        min(a, b),
        max(a, b),
        near_m,
        far_m,
        _USUAL.cooldown_s if cooldown_s is None else cooldown_s,
        _USUAL.moved_s if moved_s is None else moved_s,
        bool(read_flag("removed", fields.get("removed"))),
        told=a if read_flag("one_way", fields.get("one_way")) else None,
    )


def _person(name: str, fields: Mapping[str, object]) -> str:
    person = read_id(name, fields.get(name))
    if person is None:
        raise Refusal(BAD_LINK, f"{name} is missing: a link names two people, a and b")
    try:
        person.encode()
    except UnicodeEncodeError:
        raise Refusal(BAD_LINK, f"{name} holds half of a character") from None
    return person


def _amount(name: str, fields: Mapping[str, object], groupings: str, most: int) -> float | None:
    value = fields.get(name)
    if value is None or value == "":
        return None
    grouping = next((mark for mark in groupings if mark in value), None) if type(value) is str else None
    number = read_number(name, value, grouping)
    if number is not None and not 0 <= number <= most:
        raise Refusal(BAD_LINK, f"{name} is {number:.12g}, and must be from 0 to {most:,}")
    return number

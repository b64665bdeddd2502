"""What a user must be told of a fence that loads: that it can never fire, or may be two places."""

import time
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from state_schemas.config import NO_TERMS, Box, Fence, fence_id_in, owner_in
from state_schemas.times import DAY_MS
from steadfence.editing.fleet import NamesHeard
from udfs.fences.calendars import USUAL_REGIONS
from udfs.fences.errors import quoted
from udfs.fences.hours import SEARCHED_MS, calendar_of, holidays_given, hours_of
from udfs.fences.properties import AUDIENCE, HOURS, TERMS
from udfs.geometry.earth import EQUATOR_RADIUS_M, distance_m

FAR_APART_M = 5000
_NAMES_LISTED = 3


def remarks_on(fence: Fence, fleet: NamesHeard | None = None) -> Iterator[str]:
    """Each follows the fence's name."""
    if not fence.parts:
        return
    if fence.is_for_nobody:
        empty = next(name for name in AUDIENCE if getattr(fence, name) is not None)
        yield f"applies to no device: its list of {empty} is empty"
    elif fleet and fence.owner and fence.owner not in fleet.people:
        cause = (
            "a device that has a person"
            if fence.owner in fleet.devices
            else "no person or device that was seen"
        )
        yield f"applies to no device: its owner is {cause}. If it is for everyone, rename the property owner"
    elif fleet and not fence.is_for_everyone:
        yield from _unmatched(fence, fleet)
    if apart_m := _apart_m(fence.boxes):
        yield f"has parts {apart_m / 1000:,.0f} km apart. If they are different places, give each its own id"
    yield from _on_hours(fence, time.time_ns() // 1_000_000)


def _on_hours(fence: Fence, now: int) -> Iterator[str]:
    for name in HOURS:
        hours = hours_of(fence, getattr(fence.terms, name))
        if hours and not any(hours.spans(now, now + SEARCHED_MS)):
            yield f"has {name} that do not open in the next {SEARCHED_MS // DAY_MS} days"
    if _calendar_used(fence) == USUAL_REGIONS["GB"] and not holidays_given(fence):
        yield "has the holidays of England and Wales. For another part, set holidays to GB-SCT or GB-NIR"


def _calendar_used(fence: Fence) -> str | None:
    has_holidays = fence.parts and any("PH" in (getattr(fence.terms, name) or "") for name in HOURS)
    return calendar_of(fence) if has_holidays else None


def name_of(key: str, spelled: Callable[[str], str] = str) -> str:
    name, owner = spelled(fence_id_in(key)), owner_in(key)
    return name if owner is None else f"{name} of {spelled(owner)}"


def audience_of(fence: Fence) -> list[str]:
    lists = (
        ("device", "devices", fence.devices),
        ("group", "groups", fence.groups),
        ("person", "people", fence.people),
    )
    counts = [f"for {len(names):,} {many if len(names) > 1 else one}" for one, many, names in lists if names]
    return ["private"] * bool(fence.owner) + (["for nobody"] if fence.is_for_nobody else counts)


def terms_of(fence: Fence) -> list[str]:
    """Those that it sets."""
    values = {name: getattr(fence.terms, name) for name in TERMS}
    terms = [f"{name} {_term(value)}" for name, value in values.items() if value != getattr(NO_TERMS, name)]
    return [*terms, f"holidays {calendar}"] if (calendar := _calendar_used(fence)) else terms


def _term(value: str | float | frozenset[str]) -> str:
    if isinstance(value, frozenset):
        return f"[{', '.join(sorted(value))}]"
    return value if isinstance(value, str) else f"{value:.12g}"


def _unmatched(fence: Fence, fleet: NamesHeard) -> Iterator[str]:
    devices, groups, people = (getattr(fence, name) or frozenset() for name in AUDIENCE)
    unseen, strangers = devices - fleet.devices, people - fleet.people
    causes = []
    if persons := unseen & fleet.people:
        causes.append(f"devices names a person, not a device: {_listed(persons)}")
    if carried := strangers & fleet.devices:
        causes.append(f"people names a device, not a person: {_listed(carried)}")
    if unseen != devices or strangers != people or any(group.casefold() in fleet.groups for group in groups):
        yield from (f"misses someone: {cause}" for cause in causes)
        return
    source = "no fix or roster row" if fleet.has_roster else "no fix"
    if unseen - persons:
        causes.append(f"no fix is from the device {_listed(unseen - persons)}")
    if strangers - carried:
        causes.append(f"{source} has the person {_listed(strangers - carried)}")
    if groups:
        causes.append(
            f"{source} has the group {_listed(groups)}" if fleet.groups else f"{source} has a group"
        )
    yield f"applies to no device: {'; '.join(causes)}"


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    more = len(ordered) - _NAMES_LISTED
    return ", ".join(map(quoted, ordered[:_NAMES_LISTED])) + (f" and {more:,} more" if more > 0 else "")


def _apart_m(boxes: list[Box]) -> float | None:
    """From middle to middle of the boxes on either side of the widest gap, if that gap is wide.

    Gaps are sought along each axis of the globe, so a chain of parts has none, even across the antimeridian.
    """
    if len(boxes) < 2:
        return None
    west, south, east, north = np.array(boxes).T
    lat, lon = (south + north) / 2, (west + east) / 2
    up, across = np.radians(lat), np.radians(lon)
    widest = np.cos(np.radians(np.clip(0, south, north)))
    reach = np.hypot(np.radians(north - south), np.radians(east - west) * widest) / 2
    gaps = []
    for along in np.cos(up) * np.cos(across), np.cos(up) * np.sin(across), np.sin(up):
        order = np.argsort(along - reach)
        starts, ends = (along - reach)[order], (along + reach)[order]
        widths = starts[1:] - np.maximum.accumulate(ends)[:-1]
        after = int(widths.argmax()) + 1
        gaps.append((widths[after - 1], order[ends[:after].argmax()], order[after]))
    width, a, b = max(gaps)
    return distance_m(lat[a], lon[a], lat[b], lon[b]) if width * EQUATOR_RADIUS_M > FAR_APART_M else None

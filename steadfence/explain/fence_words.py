"""The fence as it was during a visit."""

from collections.abc import Iterator
from datetime import tzinfo

import shapely

from state_schemas.config import Part, Terms
from state_schemas.settings import Rules
from state_schemas.times import BEGINNING_OF_TIME
from steadfence.explain.case import Case
from steadfence.explain.rule_words import vote_words
from steadfence.explain.spelling import lasting, when
from steadfence.explain.terms_words import audience_words, hours_words

_POLICIES = {
    "balanced": "The band lies evenly on both sides of the line.",
    "billing": "The band lies inside the line, and a crossing in a gap is dated for the shortest plausible visit.",
    "safety": "The band lies outside the line, and a crossing in a gap is dated for the longest plausible visit.",
}


def fence_words(case: Case, zone: tzinfo) -> Iterator[str]:
    key, catalog = case.fence_key, case.catalog
    if not case.has_fence:
        yield f"Version {case.events[0].fence_version} or a later one is not in the data, so no fix can be measured."
        return
    at = case.visit.starts_at if case.visit else case.start
    version = catalog.drawn_at(key, at)
    rules = version.rules(catalog.settings_at(at).defaults)
    since = (
        "" if version.starts_at == BEGINNING_OF_TIME else f", in force from {when(version.starts_at, zone)},"
    )
    yield f"Version {version.fence.version}{since} was {shape_words(version.fence.parts)}."
    fence = version.fence
    if case.events:
        yield from audience_words(
            case, case.visit.enter.decided_at if case.visit and case.visit.enter else at
        )
    if fence.terms.hours:
        yield hours_words(fence.terms)
    said = list(_rules(rules, fence.terms, bool(case.events)))
    yield from said
    while (at := catalog.next_edit(at)) <= case.end:
        if (now := catalog.at(key, at)) and now.fence.version != fence.version:
            if not now.fence.parts:
                yield f"At {when(at, zone)} the fence was removed."
            else:
                shape = (
                    "with the same line" if now.fence.parts == fence.parts else shape_words(now.fence.parts)
                )
                yield f"At {when(at, zone)} it became version {now.fence.version}, {shape}."
                if hours_words(now.fence.terms) != hours_words(fence.terms):
                    yield f"From then on: {hours_words(now.fence.terms)}"
                if now.fence.terms.free_s != fence.terms.free_s:
                    yield "Its free time changed, but a visit keeps that of its arrival."
            fence = now.fence
        rules = catalog.drawn_at(key, at).rules(catalog.settings_at(at).defaults)
        before, said = said, list(_rules(rules, fence.terms, bool(case.events)))
        if fence.parts and (changed := [line for line in said if line not in before]):
            yield f"From {when(at, zone)}: {' '.join(changed)}"


def shape_words(parts: list[Part]) -> str:
    part = parts[0]
    if len(parts) > 1:
        return f"made of {len(parts):,} parts"
    geometry = shapely.from_wkb(part.wkb)
    if part.kind == "circle":
        return f"a circle of radius {part.reach_m:,g} m around {geometry.y:.5f}, {geometry.x:.5f}"
    if part.kind == "corridor":
        return f"a corridor {2 * part.reach_m:,g} m wide"
    corners = shapely.get_num_coordinates(geometry) - len(shapely.get_rings(shapely.get_parts(geometry)))
    point = geometry.representative_point()
    return f"an area with {corners:,} corners around {point.y:.5f}, {point.x:.5f}"


def _rules(rules: Rules, terms: Terms, has_events: bool) -> Iterator[str]:
    width = (
        "that is wider for a less accurate fix"
        if rules.band_m is None
        else f"that is {2 * rules.band_m:g} m wide"
    )
    yield f"A fix votes only if it is clear of a band of doubt along the line, one {width}."
    yield _POLICIES[rules.policy]
    if not has_events:  # Each event states the one rule that decided it.
        yield (
            f"A crossing needs {vote_words(rules)}, "
            "or one well clear of the band that nothing contradicts, or a stop on the other side of the line."
        )
    if rules.min_stay_s:
        yield f"A stay of under {lasting(rules.min_stay_s)} is no visit."
    if rules.dwell_s is not None:
        clock = ", on a clock that runs only within the hours" if terms.hours else ""
        yield f"A dwell is reported after {lasting(rules.dwell_s)}{clock}."

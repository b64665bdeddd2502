"""The fences and roads that the map shows."""

from collections import Counter
from statistics import median

import shapely
from msgspec import Struct

from state_schemas.config import Fence, Roads
from state_schemas.times import NEVER
from steadfence.report.devices import FenceNumbers
from steadfence.report.limits import Limits
from steadfence.report.run import Run
from steadfence.report.shapes import Rings, draw, near, points_of
from udfs.crossing.band import half_width, sigma_of, thresholds
from udfs.fences.versions import Version


class Place(Struct):
    """A fence version. `since` and `until` are None where they lie outside the run."""

    fence: int
    since: float | None
    until: float | None
    sigma_m: float
    enter_m: float
    exit_m: float
    outline: Rings
    band: Rings


def places_of(run: Run, fences: FenceNumbers, limits: Limits, notes: list[str]) -> list[Place]:
    """Each version that was in force during the run, the most visited first."""
    visits = Counter((visit.fence_key, visit.fence_version) for visit in run.visits)
    spans = sorted(_in_force(run), key=lambda span: -visits[span[0].key, span[0].version])
    places, room = [], limits.corners
    for fence, until in spans[: limits.fences]:
        if room <= 0:
            break
        place = _place(run, fence, until, fences[fence.key])
        room -= sum(len(ring) for polygon in place.outline + place.band for ring in polygon)
        places.append(place)
    if len(places) < len(spans):
        notes.append(f"Only the {len(places):,} most visited of {len(spans):,} fences are drawn.")
    return places


def roads_of(run: Run, limits: Limits, notes: list[str]) -> list[list[list[float]]]:
    networks = [record.wkb for record in run.inputs.config if isinstance(record, Roads) and record.wkb]
    if not networks:
        return []
    network = shapely.from_wkb(networks[-1])
    if shapely.get_num_coordinates(network) > limits.corners:
        notes.append("The roads are too many to draw.")
        return []
    return [points_of(near(line, run.middle_lon)) for line in network.geoms]


def _in_force(run: Run) -> list[tuple[Fence, int]]:
    fences = [
        one for one in run.inputs.config if isinstance(one, Fence) and one.starts_at <= run.inputs.ends_at
    ]
    spans, following = [], dict[str, int]()
    for fence in sorted(fences, key=lambda one: one.starts_at)[::-1]:
        until = following.get(fence.key, NEVER)
        following[fence.key] = fence.starts_at
        if fence.parts and until > max(run.starts_at, fence.starts_at):
            spans.append((fence, until))
    return spans[::-1]


def _place(run: Run, fence: Fence, until: int, number: int) -> Place:
    settings = run.inputs.catalog.settings_at(min(until - 1, run.inputs.ends_at))
    version = Version(fence)
    rules = version.rules(settings.defaults)
    sigma_m = median(run.sigmas_m.get(fence.version) or [sigma_of(None, settings)])
    return Place(
        number,
        run.seconds(fence.starts_at) if fence.starts_at > run.starts_at else None,
        run.seconds(until) if until < NEVER else None,
        sigma_m,
        *thresholds(half_width(sigma_m, rules), version.shape.inradius_m, rules),
        *draw(version, rules, sigma_m, run.middle_lon),
    )

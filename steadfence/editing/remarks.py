"""What a user must be told of a fence that loads: that it can never fire, or may be two places."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from state_schemas.config import Box, Fence
from udfs.fences.errors import quoted
from udfs.geometry.earth import EQUATOR_RADIUS_M, distance_m

FAR_APART_M = 5000
_NAMES_LISTED = 3


class NamesHeard(NamedTuple):
    """Whom the fixes name."""

    devices: set[str]
    people: set[str]
    groups: set[str]
    """Case-folded, as fences match them."""

    @classmethod
    def of(cls, fixes: Path) -> "NamesHeard":
        devices, people, groups = found = set[str](), set[str](), set[str]()
        with pq.ParquetFile(fixes) as file:
            for batch in file.iter_batches(columns=["device_id", "person_id", "group"]):
                for names, column in zip(found, batch.columns, strict=True):
                    names.update(column.unique().drop_null().to_pylist())
        return cls(devices, people, {group.casefold() for group in groups})


def remarks_on(fence: Fence, fleet: NamesHeard | None = None) -> Iterator[str]:
    """Each follows the fence's name."""
    if not fence.parts:
        return
    if fence.is_for_nobody:
        yield f"applies to no device: its list of {'groups' if fence.devices is None else 'devices'} is empty"
    elif fleet and not fence.is_for_everyone:
        yield from _unmatched(fence.devices or frozenset(), fence.groups or frozenset(), fleet)
    if apart_m := _apart_m(fence.boxes):
        yield f"has parts {apart_m / 1000:,.0f} km apart. If they are different places, give each its own id"


def audience_of(fence: Fence) -> list[str]:
    lists = ("device", fence.devices), ("group", fence.groups)
    counts = [f"for {len(names):,} {kind}{'s' * (len(names) > 1)}" for kind, names in lists if names]
    return ["for nobody"] if fence.is_for_nobody else counts


def _unmatched(devices: frozenset[str], groups: frozenset[str], fleet: NamesHeard) -> Iterator[str]:
    unseen = devices - fleet.devices
    people = unseen & fleet.people
    causes = [f"devices names a person, not a device: {_listed(people)}"] if people else []
    if unseen != devices or any(group.casefold() in fleet.groups for group in groups):
        yield from (f"misses someone: {cause}" for cause in causes)
        return
    if unseen - people:
        causes.append(f"no fix is from the device {_listed(unseen - people)}")
    if groups:
        causes.append(f"no fix has the group {_listed(groups)}" if fleet.groups else "no fix has a group")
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

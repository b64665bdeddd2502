"""An index of fixes: the box in which each device stayed during each ten minutes. It is a sixtieth of their size."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from state_schemas.config import Box
from udfs.geometry.earth import boxes_over

_STEP_MS = 600_000
_MARGIN_M = 1000
"""A vague fix, or an estimate along a road, may put a device in a fence from this far off."""
_COLUMNS = {
    "ts": ("ts", "max"),
    "west": ("lon", "min"),
    "south": ("lat", "min"),
    "east": ("lon", "max"),
    "north": ("lat", "max"),
    "person_id": ("person_id", "last"),
    "group": ("group", "last"),
}
"""Later fixes that name no person or group inherit the last ones, so those are noted too."""


def boxes_of(fixes: pa.Table) -> pa.Table:
    steps = fixes.append_column("step", pc.divide(fixes["ts"], _STEP_MS))
    boxes = steps.group_by(["device_id", "step"], use_threads=False).aggregate(list(_COLUMNS.values()))
    return pa.table(
        {"device_id": boxes["device_id"]} | {name: boxes["_".join(how)] for name, how in _COLUMNS.items()}
    )


def devices_near(boxes: pa.Table, fence_boxes: Iterable[Box], since: int) -> set[str]:
    """Each box is joined to the device's one before, for the way between them."""
    boxes = boxes.sort_by([("device_id", "ascending"), ("ts", "ascending")])
    if not len(boxes):
        return set()
    names = boxes["device_id"]
    before = np.arange(len(boxes)) - np.append(False, pc.equal(names[1:], names[:-1]).to_numpy())
    sides = {name: boxes[name].to_numpy() for name in ("west", "south", "east", "north")}
    west, south = (np.minimum(sides[name], sides[name][before]) for name in ("west", "south"))
    east, north = (np.maximum(sides[name], sides[name][before]) for name in ("east", "north"))
    # A way across the date line has a box that is the wrong way round, so it may be at any longitude.
    is_anywhere, is_near = east - west > 180, np.zeros(len(boxes), bool)
    for left, bottom, right, top in (wider for box in fence_boxes for wider in boxes_over(*box, _MARGIN_M)):
        is_near |= (south <= top) & (north >= bottom) & (is_anywhere | (west <= right) & (east >= left))
    return set(names.filter(is_near & (boxes["ts"].to_numpy() >= since)).unique().to_pylist())


def last_named(boxes: pa.Table, column: str, before: int) -> pa.Table:
    """For each device, the `ts` and that column of its last box before then in which a fix had one."""
    named = boxes.filter(pc.is_valid(pc.field(column)) & (pc.field("ts") < before)).sort_by("ts")
    last = named.group_by("device_id", use_threads=False).aggregate([("ts", "last"), (column, "last")])
    return pa.table({"device_id": last["device_id"], "ts": last["ts_last"], column: last[f"{column}_last"]})

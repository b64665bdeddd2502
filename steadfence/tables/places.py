"""Fences to suggest, where devices keep stopping outside every fence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from udfs.geometry.line import Floats, all_in_space

_GATHERED_M = 150
"""Stops this near a place's middle are at that place."""
_MARGIN_M, _LEAST_RADIUS_M = 30, 60


class Stop(NamedTuple):
    device_id: str
    lat: float
    lon: float
    length_s: float


def suggested(stops: list[Stop], least_stops: int) -> Iterator[dict[str, Any]]:
    """GeoJSON features. Each takes the stops around the middle of a crowded cell."""
    if not stops:
        return
    points = all_in_space(np.array([(stop.lon, stop.lat) for stop in stops])).T
    cells = defaultdict[tuple[int, ...], list[int]](list)
    for number, cell in enumerate((points // _GATHERED_M).astype(int).tolist()):
        cells[tuple(cell)].append(number)
    is_free = np.ones(len(stops), bool)
    around = {cell: np.array(_around(cell, cells)) for cell in cells}
    for cell in sorted(cells, key=lambda cell: (-len(cells[cell]), -len(around[cell]), cell)):
        while len(own := [number for number in cells[cell] if is_free[number]]):
            near = around[cell][is_free[around[cell]]]
            seed = own[int(np.argmin(_apart_m(points[own], np.median(points[own], axis=0))))]
            members = near[_apart_m(points[near], points[seed]) <= _GATHERED_M]
            if len(members) < least_stops:
                break
            is_free[members] = False
            yield _feature([stops[number] for number in members], points[members])


def _around(cell: tuple[int, ...], cells: dict[tuple[int, ...], list[int]]) -> list[int]:
    neighbours: Iterable[tuple[int, ...]] = product(*((at - 1, at, at + 1) for at in cell))
    return [number for one in neighbours for number in cells.get(one, ())]


def _apart_m(points: Floats, other: Floats) -> Floats:
    apart_m: Floats = np.linalg.norm(points - other, axis=1)
    return apart_m


def _feature(stops: list[Stop], points: Floats) -> dict[str, Any]:
    """Its centre is that of the most central stop, which is a place where a vehicle can be."""
    middle = int(np.argmin(_apart_m(points, points.mean(axis=0))))
    lat, lon = round(stops[middle].lat, 5), round(stops[middle].lon, 5)
    reach_m = float(_apart_m(points, points[middle]).max()) + _MARGIN_M
    properties = {
        "radius_m": max(ceil(reach_m / 10) * 10, _LEAST_RADIUS_M),
        "stop_count": len(stops),
        "device_count": len({stop.device_id for stop in stops}),
        "stopped_h": round(sum(stop.length_s for stop in stops) / 3600, 1),
    }
    geometry = {"type": "Point", "coordinates": [lon, lat]}
    return {
        "type": "Feature",
        "id": f"place_{lat:.4f}_{lon:.4f}",
        "properties": properties,
        "geometry": geometry,
    }

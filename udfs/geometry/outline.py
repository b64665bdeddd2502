"""The outline of an area on the globe. Edges that only follow the antimeridian or a pole are left out."""

import numpy as np
import shapely
from shapely import Polygon

from udfs.geometry.line import Floats, edges_of

_Span = tuple[float, float, int]
"""A polygon's stretch of the antimeridian: south, north, and the polygon's place in the list."""


def outlines_of(polygons: list[Polygon]) -> list[tuple[list[Polygon], Floats]]:
    """Each connected piece's polygons and edges. Polygons that meet across the antimeridian are one piece."""
    if len(polygons) == 1 and not shapely.get_num_interior_rings(polygons[0]):
        corners = shapely.get_coordinates(polygons[0])
        if (abs(corners) < (180, 90)).all():
            return [(polygons, edges_of(corners))]
    edges: list[list[Floats]] = []
    spans: dict[float, list[_Span]] = {180: [], -180: []}
    for place, polygon in enumerate(polygons):
        own = np.vstack([edges_of(shapely.get_coordinates(ring)) for ring in shapely.get_rings(polygon)])
        on_seam = (abs(own[:, 0]) == 180) & (own[:, 0] == own[:, 2])
        at_pole = (abs(own[:, 1]) == 90) & (own[:, 1] == own[:, 3])
        for lon, lat1, _, lat2 in own[on_seam].tolist():
            spans[lon].append((min(lat1, lat2), max(lat1, lat2), place))
        edges.append([own[~on_seam & ~at_pole]])

    leaders = list(range(len(polygons)))

    def leader_of(place: int) -> int:
        while leaders[place] != place:
            leaders[place] = leaders[leaders[place]]
            place = leaders[place]
        return place

    cuts = sorted({lat for side in spans.values() for span in side for lat in span[:2]})
    east, west = _owners(cuts, spans[180]), _owners(cuts, spans[-180])
    for step, south in enumerate(cuts[:-1]):
        if step in east and step in west:
            leaders[leader_of(east[step])] = leader_of(west[step])
        elif step in east or step in west:
            owner = east[step] if step in east else west[step]
            edges[owner].append(np.array([[180, south, 180, cuts[step + 1]]]))

    pieces: dict[int, list[int]] = {}
    for place in range(len(polygons)):
        pieces.setdefault(leader_of(place), []).append(place)
    return [
        ([polygons[place] for place in places], np.vstack([run for place in places for run in edges[place]]))
        for places in pieces.values()
    ]


def _owners(cuts: list[float], spans: list[_Span]) -> dict[int, int]:
    """The polygon, if any, that lies along each step from one cut to the next."""
    step_of = {lat: step for step, lat in enumerate(cuts)}
    return {step: place for south, north, place in spans for step in range(step_of[south], step_of[north])}

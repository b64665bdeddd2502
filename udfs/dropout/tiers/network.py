"""The user's roads, and which of them a device was on."""

from cmath import phase
from functools import cached_property
from math import inf, radians

from state_schemas.estimate import Seed
from udfs.dropout.tiers.graph import Graph
from udfs.dropout.tiers.route import Route

_ROUTES_KEPT = 10_000
_HALF_WIDTH_M = 5.0
_FARTHEST_M = 50.0
_HEADING_SIGMA = radians(10)
_WIDEST_ANGLE = radians(45)
_FIT_SIGMAS = 3.5


class Network:
    """Two-way roads, from the WKB of a MultiLineString. Nothing is built until a device needs it."""

    def __init__(self, wkb: bytes) -> None:
        self._wkb = wkb
        self._routes: dict[Seed, Route | None] = {}

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self._wkb)

    def route_of(self, seed: Seed) -> Route | None:
        """None unless a road fits both the seed's place and its heading."""
        if seed not in self._routes:
            if len(self._routes) >= _ROUTES_KEPT:
                del self._routes[next(iter(self._routes))]
            self._routes[seed] = self._matched(seed)
        return self._routes[seed]

    def _matched(self, seed: Seed) -> Route | None:
        velocity = complex(seed.east_mps, seed.north_mps)
        if not velocity or not self._wkb:
            return None
        sigma_m = abs(complex(seed.sigma_m, _HALF_WIDTH_M))
        sigma_angle = abs(complex(_HEADING_SIGMA, seed.sigma_mps / abs(velocity)))
        best, least = None, inf
        for foot in self._graph.near(seed.lat, seed.lon, min(_FIT_SIGMAS * sigma_m, _FARTHEST_M)):
            ahead = foot if (foot.course / velocity).real >= 0 else foot.reversed()
            angle = abs(phase(ahead.course / velocity))
            misfit = abs(complex(abs(foot.aside_m) / sigma_m, angle / sigma_angle))
            if angle <= _WIDEST_ANGLE and misfit <= _FIT_SIGMAS and misfit < least:
                best, least = ahead, misfit
        return Route(self._graph, best) if best else None

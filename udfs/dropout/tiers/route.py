"""The likeliest way onward through the roads, and the doubt that each fork leaves behind."""

from bisect import bisect_right
from math import exp, inf, sqrt

from udfs.dropout.tiers.graph import Foot, Graph, step_deg, way_m
from udfs.geometry.earth import moved

_STRAIGHT_ON = 1.5
"""A branch weighs exp(this × the cosine of its turn), so 69% go straight over a crossroads."""
_MOST_NODES = 20_000


class Route:
    """The most likely route from a point. It is extended on demand, and the order of the queries does not affect the
    answers."""

    def __init__(self, graph: Graph, foot: Foot) -> None:
        self.aside_m = foot.aside_m
        self._graph = graph
        self._from, self._to, self._course = foot.start, foot.end, foot.course
        self._places = [foot.place, graph.place(foot.end)]
        self._marks_m = [0.0, abs(way_m(*self._places))]
        self._forks: list[tuple[float, float]] = []
        """For each fork, its distance along the route and a factor. The fork adds a variance of factor × (metres past
        it)²."""
        self._followed_p = 1.0
        self._ends_m = inf

    def at(self, distance_m: float) -> tuple[float, float, float, bool]:
        """Latitude, longitude, the σ due to forks, and whether that is still on a road."""
        marks = self._marks_m
        while marks[-1] <= distance_m and self._ends_m == inf:
            self._walk()
        doubt_m = sqrt(sum(rate * (distance_m - at) ** 2 for at, rate in self._forks if at < distance_m))
        if distance_m >= self._ends_m:
            # Carry straight on, because it is more likely that the user's map ends here than that the road does.
            end, beyond_m = self._places[-1], self._course * (distance_m - self._ends_m)
            return *moved(end.imag, end.real, beyond_m.real, beyond_m.imag), doubt_m, False
        leg = bisect_right(marks, distance_m) - 1
        share = (distance_m - marks[leg]) / (marks[leg + 1] - marks[leg])
        place = self._places[leg] + share * step_deg(self._places[leg], self._places[leg + 1])
        return place.imag, (place.real + 180) % 360 - 180, doubt_m, True

    def _walk(self) -> None:
        here, mark_m = self._places[-1], self._marks_m[-1]
        nodes = [node for node in self._graph.neighbours(self._to) if node != self._from]
        if not nodes or len(self._places) >= _MOST_NODES:
            self._ends_m = mark_m
            self._forks.append((mark_m, self._followed_p / 8))
            return
        ways_m = [way_m(here, self._graph.place(node)) for node in nodes]
        courses = [way / abs(way) if way else self._course for way in ways_m]
        weights = [exp(_STRAIGHT_ON * (course / self._course).real) for course in courses]
        taken = weights.index(max(weights))
        if len(nodes) > 1:
            # A slip road leaves at a small angle but soon curves away, so treat every branch as turning at least 60°.
            parting = sum(
                weight * max(abs(course - courses[taken]), 1) ** 2
                for branch, (weight, course) in enumerate(zip(weights, courses, strict=True))
                if branch != taken
            )
            self._forks.append((mark_m, self._followed_p * parting / sum(weights) / 2))
            self._followed_p *= weights[taken] / sum(weights)
        self._from, self._to, self._course = self._to, nodes[taken], courses[taken]
        self._places.append(self._graph.place(self._to))
        self._marks_m.append(mark_m + abs(ways_m[taken]))

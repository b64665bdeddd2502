"""A device is in one place: it is never inside two fences that lie apart."""

from state_schemas.crossing import Crossing, SettledBy, Track
from state_schemas.record import replace
from state_schemas.times import BEGINNING_OF_TIME
from udfs.crossing.pair import Machine
from udfs.fences.catalog import Catalog
from udfs.fences.versions import Version
from udfs.geometry.apart import lie_apart


class OnePlace:
    def __init__(self, track: Track, catalog: Catalog) -> None:
        self.track, self.catalog = track, catalog

    def make_way(self, entering: Machine, now: int, settled_by: SettledBy) -> bool:
        """Tries to end the visits to fences that lie apart from the one being entered.

        Returns False if one stays open.
        """
        for fence_id, pair in sorted(self.track.pairs.items()):
            if pair.inside and self._lie_apart(entering.version.key, fence_id):
                shared = (
                    self.track,
                    entering.settings,
                    self.catalog,
                    entering.out,
                    self.make_way,
                    entering.trace,
                )
                Machine(pair, self._version(fence_id), *shared).give_way(now, settled_by)
                if self.track.pairs[fence_id].inside:
                    return False
        self.date_after_exits()
        return True

    def date_after_exits(self) -> None:
        """Delays each pending entry so that it is not dated before the exit from a fence that lies apart.

        This can be needed because a policy shifts times: `safety` dates an exit late and an entry early.
        """
        if len(self.track.pairs) < 2:
            return
        outside = [(fence_id, pair) for fence_id, pair in self.track.pairs.items() if not pair.inside]
        exits = [(fence_id, pair.since) for fence_id, pair in outside if pair.since > BEGINNING_OF_TIME]
        for fence_id, pair in outside:
            for left_id, ts in exits if pair.crossing or pair.touch else ():
                crossing, touch = pair.crossing, pair.touch
                early = (crossing and crossing.ts < ts) or (touch and touch.entering.ts < ts)
                if (
                    early
                    and self.catalog.is_drawn(left_id, self.track.now)
                    and self._lie_apart(fence_id, left_id)
                ):
                    pair.crossing = crossing and _no_sooner(crossing, ts)
                    pair.touch = touch and replace(
                        touch, entering=_no_sooner(touch.entering, ts), leaving=_no_sooner(touch.leaving, ts)
                    )

    def _version(self, fence_id: str) -> Version:
        return self.catalog.drawn_at(fence_id, self.track.now)

    def _lie_apart(self, one: str, other: str) -> bool:
        shapes, last = [self._version(fence_id).shape for fence_id in sorted((one, other))], self.track.last
        assert last
        return not all(shape.depth(last.lat, last.lon) > 0 for shape in shapes) and lie_apart(*shapes)


def _no_sooner(crossing: Crossing, ts: int) -> Crossing:
    return replace(crossing, ts=ts, latest=max(crossing.latest, ts)) if crossing.ts < ts else crossing

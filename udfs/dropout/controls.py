"""What governs estimates across the fleet, over time: the breaker, the load valve and the roads."""

from state_schemas.config import Breaker, Roads, Valve
from udfs.dropout.tiers import Network
from udfs.fences.timeline import Timeline


class Controls:
    def __init__(self) -> None:
        self.breaker, self.valve = Timeline[Breaker](Breaker(False)), Timeline[Valve](Valve(0))
        self._roads = Timeline[Roads](Roads(b""))
        self._networks: dict[int, Network] = {}

    def add(self, record: Breaker | Valve | Roads) -> None:
        match record:
            case Breaker():
                self.breaker.add(record)
            case Valve():
                self.valve.add(record)
            case Roads():
                self._roads.add(record)
                self._networks.pop(record.starts_at, None)

    def roads_at(self, time: int) -> Network | None:
        roads = self._roads.at(time)
        if roads.wkb and roads.starts_at not in self._networks:
            self._networks[roads.starts_at] = Network(roads.wkb)
        return self._networks.get(roads.starts_at)

    def prune(self, time: int) -> list[Breaker | Valve | Roads]:
        roads = self._roads.prune(time)
        for ended in roads:
            self._networks.pop(ended.starts_at, None)
        return [*self.breaker.prune(time), *self.valve.prune(time), *roads]

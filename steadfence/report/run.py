"""A results folder, read once for what the whole run comes to."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path

from duckdb import DuckDBPyConnection
from pyarrow.dataset import dataset

from state_schemas.config import Fence, Listing, Retune
from state_schemas.outputs import Event, Overdue, Raw
from state_schemas.times import from_iso
from steadfence.fence_names import key_in
from steadfence.inputs import Inputs
from steadfence.streams import REJUDGED, Record, records_in
from steadfence.tables import Edge, visits_of
from steadfence.tables.visit import RECENT_FIXES
from steadfence.tune.hourly import HOUR_MS, Hourly
from steadfence.wording import name_in

Passage = tuple[str, str, str]
"""A device, a fence's key, and `enter` or `exit`."""

_RECENT = "SELECT device_id, max(DISTINCT ts, ?) FROM fixes GROUP BY ALL"


class Run:
    def __init__(self, folder: Path, database: DuckDBPyConnection) -> None:
        self.folder, self.inputs, self.database = folder, Inputs(folder), database
        settings = [record.settings for record in self.inputs.config if isinstance(record, Retune)]
        self.has_raw = any(one.raw for one in settings)
        self._count_fixes()
        config = sorted(
            (one for one in self.inputs.config if isinstance(one, Fence | Listing)),
            key=lambda one: one.starts_at,
        )
        self.device_names = {one.device_id: one.name for one in config if isinstance(one, Listing)}
        self.fence_names = {one.key: _name_of(one) for one in config if isinstance(one, Fence) and one.parts}

        self.events, self.corrections = Counter[str](), Counter[str]()
        self.sigmas_m: dict[str, array[float]] = defaultdict(lambda: array("f"))
        """By fence version: the error of the fixes that settled its events."""
        self.visits = visits_of(self._counted_events(), self.inputs.ends_at, settings)
        self.recent: dict[str, list[int]] = dict(self.database.execute(_RECENT, [RECENT_FIXES]).fetchall())
        """The times of each device's last fixes."""
        for visit in self.visits:
            visit.hear(sorted(self.recent.get(visit.device_id, ())))
        self.transitions: dict[Passage, list[Edge]] = defaultdict(list)
        for visit in self.visits:
            for kind, edge in (("enter", visit.enter), ("exit", visit.exit)):
                if edge:
                    self.transitions[visit.device_id, visit.fence_key, kind].append(edge)
        self.raw: dict[Passage, array[int]] = defaultdict(lambda: array("q"))
        for raw in self.read(Raw):
            self.raw[raw.device_id, key_in(raw), raw.type.split("_")[1]].append(from_iso(raw.ts))

        overdues = {overdue.id: overdue for overdue in self.read(Overdue)}.values()
        withdrawn = {overdue.retracts for overdue in overdues}
        self.overdues = [(overdue, overdue.id in withdrawn) for overdue in overdues if not overdue.retracts]
        """Each with whether it was withdrawn."""

        self.busiest_hour = Counter[str]()
        """Each device's most transitions in an hour, ours or plain containment's."""
        ours = {passage: (edge.ts for edge in edges) for passage, edges in self.transitions.items()}
        self.hourly, self.raw_hourly = self._by_hour(ours), self._by_hour(self.raw)

    def read(self, kind: type[Record]) -> Iterator[Record]:
        return records_in(self.folder / f"{kind.stream}.jsonl", kind)

    def read_rejudged_too(self, kind: type[Record]) -> Iterator[Record]:
        """An earlier release wrote no stops."""
        paths = (self.folder / f"{name}.jsonl" for name in (kind.stream, REJUDGED))
        return chain.from_iterable(records_in(path, kind) for path in paths if path.exists())

    def _counted_events(self) -> Iterator[Event]:
        for event in self.read_rejudged_too(Event):
            self.events[event.device_id] += 1
            self.corrections[event.device_id] += event.retracts is not None
            if event.evidence.sigma_m:
                self.sigmas_m[event.fence_version].append(event.evidence.sigma_m)
            yield event

    def _by_hour(self, passages: Mapping[Passage, Iterable[int]]) -> Counter[int]:
        times = defaultdict(list)
        for (device_id, _, _), each in passages.items():
            times[device_id].append(each)
        fleet = Counter[int]()
        for device_id, hours in self._hours.items():
            own = Hourly()
            own.add_device(hours, chain(*times[device_id]))
            self.busiest_hour[device_id] = max(self.busiest_hour[device_id], *own.hours)
            fleet.update(own.hours)
        return fleet

    def _count_fixes(self) -> None:
        self.database.register("fixes", dataset(self.inputs.fixes_path))
        hours = self.database.execute(
            f"SELECT device_id, ts // {HOUR_MS}, count(*), max(ts) FROM fixes GROUP BY ALL"
        )
        self.fixes = Counter[str]()
        self._hours: dict[str, list[int]] = defaultdict(list)
        self.last_heard: dict[str, int] = {}
        for device_id, hour, count, last in hours.fetchall():
            self.last_heard[device_id] = max(last, self.last_heard.get(device_id, last))
            self.fixes[device_id] += count
            self._hours[device_id].append(hour * HOUR_MS)
        [(first, middle_lon)] = self.database.execute(
            "SELECT min(ts), degrees(atan2(avg(sin(radians(lon))), avg(cos(radians(lon))))) FROM fixes"
        ).fetchall()
        self.starts_at: int = min(self.inputs.ends_at, self.inputs.ends_at if first is None else first)
        self.middle_lon = round(middle_lon or 0)

    def on_map(self, lon: float) -> float:
        """Within half a turn of the fleet, even if that is past ±180."""
        return lon + 360 * round((self.middle_lon - lon) / 360)

    def seconds(self, ms: int) -> float:
        """The page's time."""
        return (ms - self.starts_at) / 1000


def _name_of(fence: Fence) -> str | None:
    name = name_in(fence.metadata)
    return None if name == fence.id else name

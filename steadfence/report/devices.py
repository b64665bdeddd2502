"""What the page shows of each device. Times are seconds on the page's clock; assets/run.js unpacks these."""

from itertools import islice

from msgspec import Struct

from state_schemas.outputs import Event
from state_schemas.times import from_iso
from steadfence.fence_names import key_in
from steadfence.report.limits import Limits, step_for
from steadfence.report.run import Run
from steadfence.tables import Edge, Visit
from steadfence.tables.day import DayPart
from steadfence.tables.fold import kind_of

EXACT_WITHIN_MS = 60_000
"""A time between fixes that are further apart is shown as a guess, with its range."""

Between = tuple[float, float] | None


class Mark(Struct, array_like=True):
    """An event, with what became of it."""

    t: float
    kind: str
    fence: int
    lat: float
    lon: float
    status: str
    cause: str
    delay_s: float
    duration_s: float | None
    reason: str | None
    drift_m: float | None
    between: Between
    observed: bool | None


class End(Struct, array_like=True):
    """A visit's arrival or departure."""

    t: float
    between: Between
    cause: str
    provisional: bool


class ShownVisit(Struct, array_like=True):
    fence: int
    arrival: End
    departure: End | None
    sure: tuple[float, float]
    """The rest of it is doubtful."""
    id: str


class ShownDevice(Struct):
    id: str
    corrections: int
    busiest_hour: int
    last_heard: float
    name: str | None = None
    transitions: int = 0
    raw_transitions: int = 0
    track: list[int] = []
    estimates: list[list[int]] = []
    events: list[Mark] = []
    visits: list[ShownVisit] = []
    day_parts: list[DayPart] | None = None
    """Its stops and trips, unless they are left out."""
    raw: list[tuple[int, float]] = []
    counts: list[tuple[int, int, int]] = []
    """A fence, with our transitions there and plain containment's."""


class FenceNumbers(dict[str, int]):
    """Numbers each key as it is first met, so that the page spells it once."""

    def __missing__(self, fence_id: str) -> int:
        return self.setdefault(fence_id, len(self))


def choose_devices(run: Run, limits: Limits, notes: list[str]) -> dict[str, ShownDevice]:
    """As many as the limits allow, of those with the busiest hours."""
    devices = {
        name: ShownDevice(
            name,
            run.corrections[name],
            run.busiest_hour[name],
            run.seconds(run.last_heard[name]),
            run.device_names.get(name),
        )
        for name in run.fixes
    }
    chosen, room = {}, limits.events
    for device in sorted(devices.values(), key=lambda one: (-one.busiest_hour, one.id))[: limits.devices]:
        room -= min(run.events[device.id], limits.events_per_device)
        if room < 0:
            break
        chosen[device.id] = device
    if len(chosen) < len(devices):
        notes.append(f"Only the {len(chosen):,} busiest of {len(devices):,} devices are drawn.")
    return chosen


def add_events(
    run: Run, devices: dict[str, ShownDevice], fences: FenceNumbers, limits: Limits, notes: list[str]
) -> None:
    marks: dict[str, dict[str, Mark]] = {name: {} for name in devices}
    cut = set()
    for event in run.read_rejudged_too(Event):
        if (own := marks.get(event.device_id)) is not None:
            first_id = event.confirms or event.retracts or event.id
            if first_id in own or len(own) < limits.events_per_device:
                own[first_id] = _mark(run, event, fences[key_in(event)])
            else:
                cut.add(event.device_id)
    for name, own in marks.items():
        devices[name].events = sorted(own.values(), key=lambda mark: mark.t)
    for visit in run.visits:
        edge = visit.enter or visit.exit or visit.dwell
        if edge and edge.event_id in marks.get(visit.device_id, ()):
            devices[visit.device_id].visits.append(_visit(run, visit, fences[visit.fence_key]))
    for (name, _, _), edges in run.transitions.items():
        if name in devices:
            devices[name].transitions += len(edges)
    if cut:
        notes.append(
            f"For {len(cut):,} of the devices, only the first {limits.events_per_device:,} events are drawn."
        )


def add_raw(
    run: Run, devices: dict[str, ShownDevice], fences: FenceNumbers, limits: Limits, notes: list[str]
) -> None:
    passages = {passage: times for passage, times in run.raw.items() if passage[0] in devices}
    for (name, _, _), times in passages.items():
        devices[name].raw_transitions += len(times)
    step = step_for(sum(map(len, passages.values())), limits.raw)
    every = ((name, fence_id, ts) for (name, fence_id, _), times in passages.items() for ts in times)
    for name, fence_id, ts in islice(every, 0, None, step):
        devices[name].raw.append((fences[fence_id], run.seconds(ts)))
    if step > 1:
        notes.append(f"One in {step:,} of plain containment's transitions is drawn.")


def _mark(run: Run, event: Event, fence: int) -> Mark:
    ts = from_iso(event.ts)
    status = "corrected" if event.retracts else "confirmed" if event.confirms else ""
    return Mark(
        run.seconds(ts),
        kind_of(event),
        fence,
        round(event.lat, 6),
        round(run.on_map(event.lon), 6),
        "provisional" if event.provisional else status,
        event.cause,
        max(0, from_iso(event.decided_at) - ts) / 1000,
        event.duration_s,
        event.reason,
        event.drift_m,
        _between(run, from_iso(event.ts_earliest), from_iso(event.ts_latest)),
        event.observed,
    )


def _visit(run: Run, visit: Visit, fence: int) -> ShownVisit:
    def end(ts: int, edge: Edge | None) -> End:
        if edge is None:
            return End(run.seconds(ts), None, "initial", False)
        return End(run.seconds(ts), _between(run, edge.earliest, edge.latest), edge.cause, edge.provisional)

    departure = end(visit.ends_at, visit.exit) if visit.exit else None
    since, until = map(run.seconds, visit.sure_span)
    return ShownVisit(fence, end(visit.starts_at, visit.enter), departure, (since, until), visit.visit_id)


def _between(run: Run, earliest: int, latest: int) -> Between:
    return (run.seconds(earliest), run.seconds(latest)) if latest - earliest > EXACT_WITHIN_MS else None

"""Each device's stops and trips, for the view of its day."""

from state_schemas.outputs import StopEvent
from state_schemas.times import BEGINNING_OF_TIME
from steadfence.report.devices import ShownDevice
from steadfence.report.limits import Limits
from steadfence.report.run import Run
from steadfence.tables.day import part_of_stretch
from steadfence.tables.stops import STOPS, TRIPS


def add_stops(run: Run, devices: dict[str, ShownDevice], limits: Limits, notes: list[str]) -> None:
    if not (run.folder / f"{StopEvent.stream}.jsonl").exists():
        return
    records: dict[str, list[StopEvent]] = {name: [] for name in devices}
    for record in run.read_rejudged_too(StopEvent):
        if record.device_id in records:
            records[record.device_id].append(record)
    room = limits.stops
    for count, (name, device) in enumerate(devices.items()):
        made = {
            sort.name: sort.made_of(records[name], run.inputs.ends_at, BEGINNING_OF_TIME)
            for sort in (STOPS, TRIPS)
        }
        if (room := room - len(made[STOPS.name])) < 0:
            notes.append(f"Only the {count:,} busiest devices have their stops and trips.")
            return
        for stop in made[STOPS.name]:
            stop.span.hear(sorted(run.recent[name]))
        device.day_parts = [part_of_stretch(sort, one) for sort in (STOPS, TRIPS) for one in made[sort.name]]

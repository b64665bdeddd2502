"""All that the page says of a run."""

from msgspec import Struct

from state_schemas.config import Fence
from steadfence.report import histograms
from steadfence.report.counts import FenceCounts, add_counts, fence_counts
from steadfence.report.devices import FenceNumbers, ShownDevice, add_events, add_raw, choose_devices
from steadfence.report.limits import Limits
from steadfence.report.overdue import OverdueRow, overdue_rows
from steadfence.report.places import Place, places_of, roads_of
from steadfence.report.run import Run
from steadfence.report.stops import add_stops
from steadfence.report.tracks import add_estimates, add_tracks


class ScriptData(Struct):
    """What the page's scripts draw."""

    start_ms: int
    span_s: float
    fences: list[FenceCounts]
    places: list[Place]
    roads: list[list[list[float]]]
    devices: list[ShownDevice]
    overdue: list[OverdueRow]


class Contents(Struct):
    name: str
    has_raw: bool
    totals: dict[str, int]
    flapping: histograms.Histogram
    delay: histograms.Histogram
    drawing: ScriptData
    notes: list[str]
    """What was left out of the drawing."""


def contents_of(run: Run, limits: Limits) -> Contents:
    notes: list[str] = []
    devices, fences = choose_devices(run, limits, notes), FenceNumbers()
    add_events(run, devices, fences, limits, notes)
    add_raw(run, devices, fences, limits, notes)
    add_stops(run, devices, limits, notes)
    add_tracks(run, devices, limits, notes)
    add_estimates(run, devices, limits, notes)
    add_counts(run, devices, fences, limits, notes)
    places, overdue = places_of(run, fences, limits, notes), overdue_rows(run, fences, limits, notes)
    drawing = ScriptData(
        run.starts_at,
        max(1, run.seconds(run.inputs.ends_at)),
        fence_counts(run, fences),
        places,
        roads_of(run, limits, notes),
        list(devices.values()),
        overdue,
    )
    if notes:
        notes.append("The totals, the histograms and the list of fences count everything.")
    totals = {
        "Devices": len(run.fixes),
        "Fences": len({record.key for record in run.inputs.config if isinstance(record, Fence)}),
        "Visits": len(run.visits),
        "Enters and exits": sum(map(len, run.transitions.values())),
        **({"By plain containment": sum(map(len, run.raw.values()))} if run.has_raw else {}),
        "Corrections": run.corrections.total(),
        **({"Overdue": sum(not withdrawn for _, withdrawn in run.overdues)} if run.overdues else {}),
    }
    charts = histograms.flapping(run), histograms.delay(run)
    return Contents(run.folder.resolve().name, run.has_raw, totals, *charts, drawing, notes)

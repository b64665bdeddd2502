"""All that the page says of a run."""

from msgspec import Struct

from state_schemas.config import Fence
from steadfence.fence_names import label_of
from steadfence.report import histograms
from steadfence.report.devices import FenceNumbers, ShownDevice, add_events, add_raw, choose_devices
from steadfence.report.limits import Limits
from steadfence.report.overdue import OverdueRow, overdue_rows
from steadfence.report.places import Place, fences_of, roads_of
from steadfence.report.run import Run
from steadfence.report.tracks import add_estimates, add_tracks


class ScriptData(Struct):
    """What the page's scripts draw."""

    start_ms: int
    span_s: float
    fence_ids: list[str]
    fences: list[Place]
    roads: list[list[list[float]]]
    devices: list[ShownDevice]


class Contents(Struct):
    name: str
    has_raw: bool
    totals: dict[str, int]
    flapping: histograms.Histogram
    delay: histograms.Histogram
    drawing: ScriptData
    notes: list[str]
    """What was left out of the drawing."""
    overdue: list[OverdueRow]


def contents_of(run: Run, limits: Limits) -> Contents:
    notes: list[str] = []
    devices, fence_ids = choose_devices(run, limits, notes), FenceNumbers()
    add_events(run, devices, fence_ids, limits, notes)
    add_raw(run, devices, fence_ids, limits, notes)
    add_tracks(run, devices, limits, notes)
    add_estimates(run, devices, limits, notes)
    drawing = ScriptData(
        run.starts_at,
        max(1, run.seconds(run.inputs.ends_at)),
        list(map(label_of, fence_ids)),
        fences_of(run, limits, notes),
        roads_of(run, limits, notes),
        list(devices.values()),
    )
    overdue = overdue_rows(run, limits, notes)
    if notes:
        notes.append("The totals and histograms count everything.")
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
    return Contents(run.folder.resolve().name, run.has_raw, totals, *charts, drawing, notes, overdue)

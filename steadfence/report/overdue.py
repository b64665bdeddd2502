"""Who was not where they were expected. These events have no position, and their devices may have no fix."""

from msgspec import Struct

from state_schemas.times import from_iso
from steadfence.fence_names import key_in
from steadfence.report.devices import FenceNumbers
from steadfence.report.limits import Limits
from steadfence.report.run import Run


class OverdueRow(Struct):
    due: float
    device: str
    device_name: str | None
    fence: int
    appointment: str | None
    last_heard: float | None
    withdrawn: bool


def overdue_rows(run: Run, fences: FenceNumbers, limits: Limits, notes: list[str]) -> list[OverdueRow]:
    if len(run.overdues) > limits.overdue:
        notes.append(f"Only the first {limits.overdue:,} of {len(run.overdues):,} overdue events are listed.")
    return [
        OverdueRow(
            run.seconds(from_iso(event.ts)),
            event.device_id,
            event.device_name,
            fences[key_in(event)],
            event.appointment_id,
            run.seconds(from_iso(event.last_heard_at)) if event.last_heard_at else None,
            withdrawn,
        )
        for event, withdrawn in sorted(run.overdues, key=lambda one: (one[0].ts, one[0].id))[: limits.overdue]
    ]

"""Who was not where they were expected. These events have no position, and their devices may have no fix."""

from msgspec import Struct

from steadfence.fence_names import key_in, label_of
from steadfence.report.limits import Limits
from steadfence.report.run import Run


class OverdueRow(Struct):
    due: str
    device: str
    fence: str
    details: str


def overdue_rows(run: Run, limits: Limits, notes: list[str]) -> list[OverdueRow]:
    if len(run.overdues) > limits.overdue:
        notes.append(f"Only the first {limits.overdue:,} of {len(run.overdues):,} overdue events are listed.")
    rows = []
    for event, withdrawn in sorted(run.overdues, key=lambda one: (one[0].ts, one[0].id))[: limits.overdue]:
        why = f"Appointment {event.appointment_id}." if event.appointment_id else "Expected hours."
        rows.append(
            OverdueRow(
                event.ts[:19].replace("T", " "),
                f"{event.device_name} ({event.device_id})" if event.device_name else event.device_id,
                label_of(key_in(event)),
                why + " Withdrawn: it had arrived." * withdrawn,
            )
        )
    return rows

"""What a rejudging found, for a person to read."""

from collections.abc import Iterator
from datetime import tzinfo

from state_schemas.config import fence_key
from state_schemas.times import from_iso
from steadfence.explain.spelling import counted
from steadfence.fence_names import label_of
from steadfence.rejudge.comparing import Answer
from steadfence.tables.period import local
from steadfence.what_if import Stay


def notes_of(answer: Answer) -> list[str]:
    notes = [
        f"Differences left as they are, since {why}: {count:,}."
        for why, count in answer.left.items()
        if count
    ]
    return (
        notes
        if answer.fixes
        else ["No fix that is kept is of that time and those devices, or near those fences."]
    )


def lines_of(answer: Answer, zone: tzinfo, is_applied: bool, most: int | None = None) -> Iterator[str]:
    """It lists at `most` that many changes."""
    late = f", of which {answer.late_fixes:,} had come too late" if answer.late_fixes else ""
    fixes, devices = counted(answer.fixes, "fix", "fixes"), counted(answer.devices, "device", "devices")
    yield f"Judged {fixes} of {devices} again{late}."
    for change in answer.changes[:most]:
        was, now = (" and ".join(_stay(one, zone) for one in side) for side in (change.was, change.would_be))
        times = f"{was}, now {now}" if was and now else was or now
        fence = label_of(fence_key(change.fence_id, change.owner))
        yield f"  {change.change:7}  {change.device_id} at {fence}: {times}"
    verb = "changed" if is_applied else "that would change"
    yield f"Visits {verb}: {len(answer.changes):,}." + f" Stops: {answer.stops_changed:,}." * bool(
        answer.stops_changed
    )
    yield from notes_of(answer)


def _stay(stay: Stay, zone: tzinfo) -> str:
    start, end = (
        stamp and f"{local(from_iso(stamp), zone):%Y-%m-%d %H:%M:%S}"
        for stamp in (stay.arrival, stay.departure)
    )
    return f"{start} to {end.removeprefix((start or '')[:11])}" if end else f"since {start}"

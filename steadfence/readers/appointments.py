"""Appointments from CSV, JSON or JSON Lines."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from state_schemas.config import Appointment, Fence
from state_schemas.outputs import Rejected
from state_schemas.times import to_iso
from steadfence.readers.header import Columns
from steadfence.readers.reading import ReadOptions
from steadfence.readers.sheets import Row, read_sheet
from steadfence.readers.spelling import FileSpelling
from udfs.admission.names import squashed
from udfs.admission.values import Refusal, read_flag, read_id
from udfs.config.rows import BAD_APPOINTMENT, parse_appointment
from udfs.fences.errors import SettingError, quoted
from udfs.fences.hours import checked_zone

_NAMES = {
    **dict.fromkeys(("id", "appointmentid"), "id"),
    **dict.fromkeys(("deviceid", "device"), "device_id"),
    **dict.fromkeys(("fenceid", "fence"), "fence_id"),
    "from": "from",
    "by": "by",
    "removed": "removed",
}
_TIMES = ("from", "by")
_COLUMNS = Columns(
    ("id", "device_id", "fence_id", *_TIMES), lambda name: _NAMES.get(squashed(name)), "appointment"
)

FenceFor = Callable[[str, str], Fence]
"""The fence that an id means to a device, given the device first; or `Refusal`."""


@dataclass(frozen=True)
class AppointmentFile:
    appointments: list[Appointment]
    """One for each id. Some may be `removed`."""
    refused: list[Rejected]
    notes: list[str]
    """How its times were read."""


class AppointmentSheet:
    """A file's rows. What their times mean may depend on their fences, which depend on their devices."""

    def __init__(self, path: Path, reading: ReadOptions) -> None:
        self._path, self._reading = path, reading
        self._rows = list(read_sheet(path, _COLUMNS))

    def devices(self) -> set[str]:
        found = set()
        for row in self._rows:
            with suppress(Refusal):  # `read` reports it
                found.add(read_id("device_id", row.fields.get("device_id")))
        return set(filter(None, found))

    def read(self, fence_for: FenceFor) -> AppointmentFile:
        spelling = FileSpelling(self._path, self._times, day_first=self._reading.day_first)
        found: dict[str, Appointment] = {}
        refused, zones = [], set[str]()
        for row in self._rows:
            try:
                one = self._appointment(row, fence_for, spelling, zones)
                if found.setdefault(one.id, one) != one:
                    raise Refusal("", f"an earlier row has the id {quoted(one.id)}. Give each its own")
            except Refusal as refusal:
                refused.append(row.refused(BAD_APPOINTMENT, refusal.detail))
        spelling.zoneless = False
        remarks = spelling.remarks + [f"times with no zone are taken as {zone}" for zone in sorted(zones)]
        return AppointmentFile(list(found.values()), refused, [f"{self._path}: {one}" for one in remarks])

    def _appointment(
        self, row: Row, fence_for: FenceFor, spelling: FileSpelling, zones: set[str]
    ) -> Appointment:
        fields = row.sound() | {"metadata": row.metadata()}
        device_id, fence_id = (read_id(name, fields.get(name)) for name in ("device_id", "fence_id"))
        if read_flag("removed", fields.get("removed")) or not (device_id and fence_id):
            return parse_appointment(fields)
        fence = fence_for(device_id, fence_id)
        # In a fence with no hours, `tz` is metadata, and so was never checked.
        named = fence.terms.tz or next((v for k, v in fence.metadata.items() if squashed(k) == "tz"), None)
        own = None if self._reading.zone else _zone(named)
        spelling.zone, spelling.zoneless = self._reading.zone or own or UTC, False
        times = {name: spelling.time(name, fields.get(name)) for name in _TIMES}
        if spelling.zoneless:
            if named and not (own or self._reading.zone):
                raise Refusal(
                    "", f"its times have no zone, and the fence's tz, {quoted(named)}, is unknown. Give --tz"
                )
            why = "" if self._reading.zone else ", the fence's tz" if own else " where the fence has no tz"
            zones.add(f"{spelling.zone}{why}")
        return parse_appointment(
            fields | {name: None if ms is None else to_iso(ms) for name, ms in times.items()}
        )

    def _times(self) -> Iterator[tuple[int, str]]:
        return ((row.line, str(row.fields.get(name))) for row in self._rows for name in _TIMES)


def _zone(name: object) -> tzinfo | None:
    with suppress(SettingError):
        return ZoneInfo(checked_zone(name))
    return None

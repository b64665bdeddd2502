"""Where a device is expected, and when: its appointments, and the fences' `expected_hours`.

Each of these gives a window of time. Once a window is due, the device is overdue unless a published visit overlaps the
window. If a backlog later reveals such a visit, the overdue event is withdrawn.
"""

import msgspec

from state_schemas.codec import Decoder, encode
from state_schemas.config import Appointment, Forget, fence_id_in, fence_key
from state_schemas.outputs import Rejected
from state_schemas.own import Agenda, Expected, ForDevice, Stay, Window
from state_schemas.settings import Settings
from state_schemas.times import NEVER, to_iso
from udfs.config.messages import appointment_message
from udfs.config.rows import BAD_APPOINTMENT
from udfs.device.context import Context
from udfs.device.events import EventWriter
from udfs.device.stays import Stays
from udfs.fences.catalog import RECENT_MS
from udfs.fences.hours import hours_of
from udfs.history.page_file import AGENDA_PAGE
from udfs.history.subject import Timed

MAX_WINDOWS = 5000
KEPT_STAYS = 200
_STAYS_OF_A_WINDOW = 3
"""How many ended visits are kept for each window. One is enough to meet it. The rest are spares in case it is
withdrawn."""

_decode_agenda = Decoder[Agenda](Agenda)


class Expectations(Timed):
    def __init__(self, context: Context, events: EventWriter, stays: Stays) -> None:
        self._context, self._events, self._stays = context, events, stays
        self._read: Agenda | None = None
        self._is_stale = False

    def begin_turn(self) -> None:
        self._read, self._is_stale = None, False

    @property
    def _agenda(self) -> Agenda:
        if self._read is None:
            has_one = self._context.device.schedule.due < NEVER
            self._read = _decode_agenda(self._context.pages[AGENDA_PAGE]) if has_one else Agenda()
        return self._read

    def add(self, records: list[ForDevice]) -> None:
        """Queues agenda edits until their `starts_at`, so that the result does not depend on how early they arrived."""
        if edits := [record for record in records if isinstance(record, Appointment | Expected | Forget)]:
            self._agenda.edits = sorted(self._agenda.edits + edits, key=lambda edit: edit.starts_at)
            self._save()

    def deadline(self, limit: int, settings: Settings) -> int:
        return self._context.device.schedule.due

    def expire(self, due: int, settings: Settings) -> None:
        agenda = self._agenda
        starting = [edit for edit in agenda.edits if edit.starts_at <= due]
        del agenda.edits[: len(starting)]
        for edit in starting:
            self._start(edit)
            self._context.device.schedule.forecast_at = due
        for key in sorted(key for key, at in agenda.openings.items() if at <= due):
            self._open(key, agenda.openings.pop(key))
        for window in [window for window in agenda.windows if _deadline(window) <= due]:
            if window.fence_key or not self._falls_due(window):
                agenda.windows.remove(window)
        self._is_stale = True
        self._save()

    def review(self) -> None:
        """Issues or withdraws overdue events to match the current visits. It is called after each step."""
        stays = self._stays
        if not (stays.changed or self._is_stale):
            return
        stays.changed = self._is_stale = False
        for window in self._agenda.windows:
            if window.fence_key and self._is_met(window) == bool(window.overdue_seq):
                window.overdue_seq = self._events.overdue(window)
                self._save()
        if stays.is_read:
            recent = self._context.device.waiting.now - RECENT_MS
            kept = {stay for stay in stays.ended[-KEPT_STAYS:] if stay.left_at > recent}
            if len(kept) < len(stays.ended):
                kept.update(*(self._meeting(window)[-_STAYS_OF_A_WINDOW:] for window in self._agenda.windows))
            stays.save([stay for stay in stays.ended if stay in kept])

    def appointments(self) -> list[Window]:
        return [window for window in self._agenda.windows if window.appointment_id]

    def key_of(self, window: Window, at: int) -> str | None:
        """The key of the window's fence at that time. A private place with that id takes precedence over a shared
        fence."""
        keys = [fence_key(window.fence, self._person_id(at))] * bool(window.appointment_id) + [window.fence]
        return next((key for key in keys if self._context.catalog.is_drawn(key, at)), None)

    def arrival_for(self, window: Window) -> int:
        """The start of the first visit to the window's fence that had not ended when the window opened, or NEVER."""
        visits, stays = self._context.device.published.visits, self._stays.ended
        times = [visit.enter.ts for key, visit in visits.items() if _is_at(window, key)]
        times += [
            stay.entered_at
            for stay in stays
            if stay.left_at >= window.opens_at and _is_at(window, stay.fence_key)
        ]
        return min(times, default=NEVER)

    def end_life(self, forgotten: bool) -> None:
        """Drops the windows that a visit has met. The visits are about to be erased, and those windows would look
        overdue."""
        self._agenda.windows = [
            window
            for window in self._agenda.windows
            if not (self._is_met(window) or (forgotten and window.fence_key))
        ]
        self._save()
        self._stays.save([])

    def drop_if_stuck(self) -> None:
        """Drops the agenda after a failure if it has a deadline that is due. That deadline could otherwise fail for
        ever."""
        if self._context.device.schedule.due <= self._context.device.waiting.now:
            del self._context.pages[AGENDA_PAGE]
            self._context.device.schedule.due, self._context.device.schedule.has_appointments = NEVER, False

    def _start(self, edit: Appointment | Expected | Forget) -> None:
        agenda = self._agenda
        if isinstance(edit, Forget):
            agenda.windows = []
        elif isinstance(edit, Expected):
            self._look_ahead(edit.fence_key, edit.starts_at - 1, edit.starts_at)
        else:
            self._appoint(edit)

    def _appoint(self, appointment: Appointment) -> None:
        """Adds, replaces or removes an appointment. A window that is already due is kept, because it was valid at the
        time."""
        agenda, named = self._agenda, appointment.id
        agenda.windows = [one for one in agenda.windows if one.appointment_id != named or one.fence_key]
        if appointment.removed:
            return
        window = Window(
            named,
            appointment.fence_id,
            appointment.opens_at,
            appointment.due_at,
            metadata=appointment.metadata,
        )
        for one in agenda.windows:
            if one.appointment_id == named and (one.fence, one.due_at) == (window.fence, window.due_at):
                one.opens_at = window.opens_at
                return
        if window.due_at < appointment.starts_at - RECENT_MS:
            self._reject(
                window, "it was due over a week before it was made, and no visit of that time is kept"
            )
        elif len(agenda.windows) >= MAX_WINDOWS:
            self._reject(window, f"a device may have {MAX_WINDOWS:,} appointments at most")
        else:
            agenda.windows.append(window)

    def _look_ahead(self, key: str, after: int, at: int) -> None:
        """Records the next opening after `after`, by the fence's version at `at`.

        Later versions need not be examined here, because each one with `expected_hours` sends its own `Expected`.
        """
        version = self._context.catalog.at(key, at)
        if version and self._context.device_id in (version.fence.devices or ()):
            hours = hours_of(version.fence, version.fence.terms.expected_hours)
            if hours and (opening := hours.next_opening(after)) < NEVER:
                self._agenda.openings[key] = opening

    def _open(self, key: str, at: int) -> None:
        self._look_ahead(key, at - 1, at)
        if self._agenda.openings.get(key) == at:
            del self._agenda.openings[key]
            self._look_ahead(key, at, at)
            if self._context.catalog.drawn_at(key, at).fence.owner in (None, self._person_id(at)):
                self._agenda.windows.append(Window(None, key, at, at))

    def _falls_due(self, window: Window) -> bool:
        window.fence_key = self.key_of(window, self._context.device.waiting.now)
        if not window.fence_key:
            self._reject(window, f"there was no fence {window.fence!r} when it fell due")
        return bool(window.fence_key)

    def _person_id(self, time: int) -> str | None:
        return self._context.as_person(self._context.custody.at(time), time)

    def _is_met(self, window: Window) -> bool:
        visits = self._context.device.published.visits
        goes_on = (_is_at(window, key) and visit.enter.ts <= window.due_at for key, visit in visits.items())
        return any(goes_on) or bool(self._meeting(window))

    def _meeting(self, window: Window) -> list[Stay]:
        return [
            stay
            for stay in self._stays.ended
            if stay.entered_at <= window.due_at
            and stay.left_at >= window.opens_at
            and _is_at(window, stay.fence_key)
        ]

    def _reject(self, window: Window, detail: str) -> None:
        device_id, now = self._context.device_id, self._context.device.waiting.now
        named = Appointment(
            window.appointment_id or "", device_id, window.fence, window.opens_at, window.due_at
        )
        self._context.out.append(
            Rejected(
                reason=BAD_APPOINTMENT,
                detail=detail,
                origin="config",
                device_id=device_id,
                issued_at=to_iso(max(now, 0)),
                record=msgspec.json.encode(appointment_message(named)).decode(),
            )
        )

    def _save(self) -> None:
        agenda, pages = self._agenda, self._context.pages
        starts = [edit.starts_at for edit in agenda.edits[:1]]
        due = min([*starts, *agenda.openings.values(), *map(_deadline, agenda.windows)], default=NEVER)
        if due < NEVER:
            pages[AGENDA_PAGE] = encode(agenda)
        elif self._context.device.schedule.due < NEVER:
            del pages[AGENDA_PAGE]
        self._context.device.schedule.due = due
        self._context.device.schedule.has_appointments = len(self.appointments()) > 0


def _deadline(window: Window) -> int:
    """When the window falls due or, after that, when to drop it. It is kept while a late fix could still meet it."""
    return window.due_at + RECENT_MS if window.fence_key else window.due_at


def _is_at(window: Window, key: str) -> bool:
    return (fence_id_in(key) if window.appointment_id else key) == window.fence

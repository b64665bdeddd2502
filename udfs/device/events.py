"""Builds the events that users read, and gives them their sequence numbers."""

from typing import Any

from msgspec.structs import asdict

from state_schemas.config import Fence, fence_id_in, owner_in
from state_schemas.ledger import Issued
from state_schemas.outputs import (
    Correction,
    Event,
    Evidence,
    Inside,
    Overdue,
    OverdueCorrection,
    Presence,
    SilenceEvidence,
)
from state_schemas.own import Window
from state_schemas.settings import Rules, Settings
from state_schemas.times import BEGINNING_OF_TIME, to_iso
from udfs.crossing.band import half_width, sigma_of
from udfs.device.context import Context
from udfs.device.notices import POLL_MS, addressed, notice_of, overdue_notice
from udfs.device.stays import Stays
from udfs.dropout.records import episode_id
from udfs.fences.catalog import RECENT_MS
from udfs.fences.versions import Version
from udfs.naming import name_of, rounded


class EventWriter:
    def __init__(self, context: Context, stays: Stays) -> None:
        self._context, self._stays = context, stays

    def number_from(self, born_at: int) -> None:
        """Starts the sequence at the time the device was first heard, so that numbers do not repeat after an
        eviction."""
        self._context.device.numbering.next_seq = max(self._context.device.numbering.next_seq, born_at)

    def issue(self, entry: Issued, enter: Issued | None, provisional: bool = False) -> None:
        """Numbers the entry and publishes it. `enter` is the ENTER of its visit, or None if the entry is itself an
        ENTER."""
        if enter:
            # The ENTER keeps the time that it was published with, which may be a little after the finding's.
            entry.ts = max(entry.ts, enter.ts + (entry.finding.kind == "exit"))
        entry.seq = self._context.device.numbering.next_seq
        entry.visit_seq = enter.visit_seq if enter else entry.seq
        entry.person_id = self._whose(entry, enter)
        event = self._event(entry, "", entry.ts, entry.finding.decided_at)
        if enter:
            event.duration_s = (entry.ts - enter.ts) / 1000
            event.handed_over = not event.owner and enter.person_id not in ("", event.person_id)
            event.distance_m = None if event.handed_over else event.distance_m
        if provisional:
            event.provisional, event.episode_id = True, self._episode_id()
        else:
            self._stays.stands(entry, enter)
        # If a fence edit opened the visit, the edit caused its DWELL too, and edits do not alert.
        if not (entry.finding.kind == "dwell" and enter and enter.finding.crossing.cause == "fence_changed"):
            self._notify(event, entry)

    def confirm(self, entry: Issued, enter: Issued | None, reason: str) -> None:
        """Restates a provisional event as the real fixes show it."""
        event = self._event(entry, "_confirmed", entry.finding.crossing.ts, entry.finding.decided_at)
        self._stays.stands(entry, enter)
        event.confirms = name_of(self._context.device_id, entry.seq)
        self._explain(event, reason)
        self._notify(event, entry)

    def retract(self, entry: Issued, decided_at: int, reason: str) -> None:
        event = self._event(entry, "_corrected", entry.ts, max(decided_at, entry.finding.decided_at))
        self._stays.withdrawn(entry)
        event.retracts = name_of(self._context.device_id, entry.seq)
        self._explain(event, reason)
        self._notify(event, entry)

    def overdue(self, window: Window) -> int:
        """Publishes an overdue event, or withdraws the window's existing one. Returns the new `seq`, or 0 on
        withdrawal."""
        assert window.fence_key
        device, now = self._context.device, self._context.device.waiting.now
        fence = self._context.catalog.drawn_at(window.fence_key, now).fence
        # A device that has never sent a fix has no sequence yet, so its numbers start from the current time.
        seq = self._context.device.numbering.next_seq or now
        event = Overdue(
            id=name_of(self._context.device_id, seq),
            seq=seq,
            type="geofence_overdue_corrected" if window.overdue_seq else "geofence_overdue",
            appointment_id=window.appointment_id,
            ts=to_iso(window.due_at),
            issued_at=to_iso(now),
            provisional=False,
            last_heard_at=to_iso(device.heard.newest_ts)
            if device.heard.newest_ts > BEGINNING_OF_TIME
            else None,
            **self.names(fence, now, self._context.custody.at(now)),
        )
        self._context.device.numbering.next_seq = seq + 1
        self._context.out.append(event)
        if window.overdue_seq:
            event.retracts, event.reason = name_of(self._context.device_id, window.overdue_seq), "arrived"
            self._context.out.append(OverdueCorrection(**asdict(event)))
        if notice := overdue_notice(event, fence, max(now, self._context.device.numbering.notices_from)):
            self._context.out += addressed(notice)
        return 0 if window.overdue_seq else seq

    def presence(self, is_over: bool) -> None:
        """Publishes the device's open visits. Nothing is published for a device that has not yet had any."""
        device, visits = self._context.device, []
        for key, visit in sorted(device.published.visits.items()):
            fence = Fence(fence_id_in(key), "", owner=owner_in(key))
            inside = Inside(
                fence_id=fence.id,
                owner=fence.owner,
                person_id=self._person_at(fence, self._told(visit.enter)),
                visit_id=name_of(self._context.device_id, "visit", visit.enter.visit_seq),
                since=to_iso(visit.enter.ts),
                cause=visit.enter.finding.crossing.cause,
            )
            visits.append(inside)
        if visits or self._context.device.numbering.has_presence:
            self._context.device.numbering.has_presence = True
            seq, now = self._context.device.numbering.next_seq, to_iso(device.waiting.now)
            self._context.out.append(
                Presence(
                    device_id=self._context.device_id, seq=seq, visits=visits, issued_at=now, erased=is_over
                )
            )

    def _whose(self, entry: Issued, enter: Issued | None) -> str | None:
        """The person to whom the event belongs: the holder whose own fixes put the device inside.

        For example, if Dan drives a van in and Dora drives it out, the ENTER is Dan's and the EXIT is Dora's.
        """
        if not self._context.device.heard.tenures:
            return None
        custody, crossing = self._context.custody, entry.finding.crossing
        if crossing.cause == "pass_through":
            person_id = custody.shown_at(crossing.latest)
            return person_id if person_id == custody.shown_at(crossing.earliest) else None
        if crossing.cause == "forgotten":
            return self._context.device.heard.tenures[-1].person_id
        return custody.shown_at(max(entry.ts, (enter or entry).finding.crossing.latest))

    def _told(self, entry: Issued) -> str | None:
        """The person on the published event.

        State format 2 did not record this, so its entries get the current holder.
        """
        return (
            self._context.custody.shown_at(self._context.device.waiting.now)
            if entry.person_id == ""
            else entry.person_id
        )

    def _person_at(self, fence: Fence, person_id: str | None) -> str | None:
        """An event at a private place is its owner's, whoever has the device by now."""
        if fence.owner in (None, person_id):
            return person_id
        return (
            None
            if fence.owner
            == self._context.catalog.stand_in(self._context.device_id, self._context.device.waiting.now)
            else fence.owner
        )

    def names(self, fence: Fence | None, time: int, person_id: str | None) -> dict[str, Any]:
        """The fields of an event that identify the device, person and fence.

        The roster's name and metadata are left out if that row was written for a later holder.
        """
        listing = self._context.catalog.listing_at(time)
        person_id = self._person_at(fence, person_id) if fence else person_id
        if (
            listing
            and listing.person_id
            and person_id not in (None, listing.person_id, self._context.custody.at(time))
        ):
            listing = None
        return {
            "device_id": self._context.device_id,
            "device_name": listing and listing.name,
            "device_metadata": (listing and listing.metadata) or None,
            "person_id": person_id,
            "fence_id": fence and fence.id,
            "owner": fence and fence.owner,
            "fence_version": fence and fence.version,
            "metadata": fence and fence.metadata,
        }

    def _notify(self, event: Event, entry: Issued) -> None:
        device, (version, rules, _) = self._context.device, self._fence_of(entry)
        edited_at = max(version.starts_at, self._context.catalog.retuned_at(entry.finding.decided_at))
        if edited_at > device.heard.heard_at:
            # In the live job, a silent device may see an edit up to `POLL_MS` late. Date the notice that much later, so
            # that COOLDOWN has not already passed its time.
            self._context.device.numbering.notices_from = max(
                self._context.device.numbering.notices_from, edited_at + POLL_MS
            )
        if notice := notice_of(
            event, version.fence, rules, max(device.waiting.now, self._context.device.numbering.notices_from)
        ):
            self._context.out += addressed(notice)

    def _fence_of(self, entry: Issued) -> tuple[Version, Rules, Settings]:
        at = max(entry.finding.decided_at, self._context.device.waiting.now - RECENT_MS)
        version, settings = (
            self._context.catalog.drawn_at(entry.finding.fence_id, at),
            self._context.catalog.settings_at(at),
        )
        return version, version.rules(settings.defaults), settings

    def _episode_id(self) -> str | None:
        episode = self._context.device.reception.episode
        return episode_id(self._context.device_id, episode.began_at) if episode else None

    def _explain(self, event: Event, reason: str) -> None:
        event.reason = reason
        if (episode := self._context.device.reception.episode) and episode.seed:
            event.episode_id, event.drift_m = self._episode_id(), rounded(episode.drift_m)
        self._context.out.append(Correction(**asdict(event)))

    def _event(self, entry: Issued, suffix: str, ts: int, decided_at: int) -> Event:
        device, finding, crossing = self._context.device, entry.finding, entry.finding.crossing
        version, rules, settings = self._fence_of(entry)
        band_m, silence = half_width(sigma_of(None, settings), rules), crossing.silence
        event = Event(
            id=name_of(self._context.device_id, self._context.device.numbering.next_seq),
            seq=self._context.device.numbering.next_seq,
            type=f"geofence_{finding.kind}{suffix}",
            visit_id=name_of(self._context.device_id, "visit", entry.visit_seq),
            ts=to_iso(ts),
            ts_earliest=to_iso(min(ts, crossing.earliest)),
            ts_latest=to_iso(max(ts, crossing.latest)),
            decided_at=to_iso(decided_at),
            issued_at=to_iso(device.waiting.now),
            cause=crossing.cause,
            provisional=False,
            observed=finding.observed,
            distance_m=None
            if finding.distance_m is None or finding.kind != "exit"
            else round(finding.distance_m),
            lat=round(crossing.lat, 7),
            lon=round(crossing.lon, 7),
            evidence=Evidence(
                finding.settled_by,
                finding.votes,
                rounded(finding.depth_m),
                rounded(finding.threshold_m),
                rounded(finding.sigma_m),
                version.shape.is_narrow(band_m),
                SilenceEvidence(silence.spent, silence.doubtful, silence.signs.split()) if silence else None,
            ),
            **self.names(version.fence, finding.decided_at, self._told(entry)),
        )
        self._context.device.numbering.next_seq += 1
        self._context.out.append(event)
        return event

"""Turns a message of fixes into records for the fixes topic, and foresees what the job will reject."""

import time
from typing import Any, NamedTuple

import msgspec

from job.kafka.clients import Record
from state_schemas.codec import Decoder
from state_schemas.config import Retune
from state_schemas.fixes import Delivery
from state_schemas.settings import Settings
from steadfence.gateway.senders import Sender
from steadfence.gateway.view.custody import custody_of
from steadfence.gateway.view.follower import now_ms
from steadfence.gateway.view.forgotten import forgotten_at
from steadfence.gateway.view.view import View
from steadfence.gateway.writer import BY_KEY
from udfs.admission.messages import as_text, decode_message, fields_of, split_message
from udfs.admission.rules import admit, id_or_none, time_or_none
from udfs.admission.stand_ins import stand_in
from udfs.admission.trackers import TrackerRefusal, names_in_topic
from udfs.admission.values import Refusal, Spelling
from udfs.device.hearing import misdated
from udfs.fences.catalog import RECENT_MS

MOST_REASONS = 100
_RECORD_BYTES = 500_000
"""Well within what any Kafka takes."""
_FORGOTTEN = ("forgotten", "it is from before its device or its person was forgotten")
_PLAIN = Spelling()
_decode_settings = Decoder[Retune](Retune)


class Sifted(NamedTuple):
    records: list[Record]
    """With the unusable fixes too, for the job to reject."""
    accepted: int
    reasons: list[dict[str, Any]]

    @property
    def is_too_large(self) -> bool:
        """As a whole, so that it may hold usable fixes that were never looked at."""
        return any(one["reason"] == "too_large" and "index" not in one for one in self.reasons[:1])

    def receipt(self) -> dict[str, Any]:
        return {
            "accepted": self.accepted,
            "rejected": len(self.reasons),
            "reasons": self.reasons[:MOST_REASONS],
        }


class _Part(NamedTuple):
    """One record of a message."""

    device_id: str | None
    text: bytes | None
    """What to log for it, if anything."""
    fault: tuple[str, str] | None


class Intake:
    def __init__(self, topic: str, view: View, settings: Settings) -> None:
        """`settings` stand in until the config topic has its own."""
        self._topic, self._view, self._settings, self._settings_read_at = topic, view, settings, 0.0

    @property
    def settings(self) -> Settings:
        if time.monotonic() > self._settings_read_at + 1:
            self._settings_read_at = time.monotonic()
            for (record,) in self._view.database.rows(
                "SELECT record FROM settings ORDER BY starts_at DESC LIMIT 1"
            ):
                self._settings = _decode_settings(record).settings
        return self._settings

    def sift(self, payload: bytes, sender: Sender | None, phone_topic: str | None = None) -> Sifted:
        """With no `sender`, the message is believed. OwnTracks may give its `phone_topic` beside the message."""
        now = now_ms()
        if sender is None and not phone_topic and (plain := _one_fix_in(payload, now)):
            fix = plain.fixes[0]
            if not (
                misdated(fix, self.settings) or self._is_forgotten(plain.device_id, fix.person_id, fix.ts)
            ):
                return Sifted([Record(self._topic, BY_KEY, plain.device_id, payload)], 1, [])
        try:
            split = split_message(payload)
        except Refusal as refusal:
            if phone_topic:
                refusal = TrackerRefusal(refusal.reason, refusal.detail, *names_in_topic(phone_topic, False))
            whole = self._refused(refusal, payload, {"_type": "location"} if phone_topic else {}, sender, now)
            reason = {"reason": refusal.reason, "detail": refusal.detail}
            return Sifted(self._records([whole] if payload else []), 0, [reason])
        parts = []
        for text, value in split:
            if phone_topic and type(value) is dict and not value.get("topic"):
                value = value | {"topic": phone_topic}
                text = msgspec.json.encode(value)
            parts.append(self._part(text, value, sender, now))
        reasons = [
            {"index": index, "device_id": part.device_id, "reason": part.fault[0], "detail": part.fault[1]}
            for index, part in enumerate(parts)
            if part.fault
        ]
        return Sifted(self._records(parts), len(parts) - len(reasons), reasons)

    def _part(self, text: bytes, value: object, sender: Sender | None, now: int) -> _Part:
        try:
            fields = sender.bound(self._view, value, now) if sender else fields_of(value)
        except Refusal as refusal:
            return self._refused(refusal, text, value, sender, now)
        try:
            fault = misdated(admit(fields, now, "", _PLAIN)[1], self.settings)
        except Refusal as refusal:
            fault = refusal.reason, refusal.detail
        device_id, ts = id_or_none(fields.get("device_id")), time_or_none(fields.get("ts"))
        if self._is_forgotten(device_id, id_or_none(fields.get("person_id")), ts):
            return _Part(device_id, None, fault or _FORGOTTEN)
        return _Part(device_id, msgspec.json.encode(fields) if sender else text, fault)

    def _refused(
        self, refusal: Refusal, text: bytes, value: object, sender: Sender | None, now: int
    ) -> _Part:
        """The job could not tell whose this is, and it may hold what must not be logged, so a stand-in goes."""
        given = vars(refusal) if isinstance(refusal, TrackerRefusal) else value if type(value) is dict else {}
        device_id, person_id = id_or_none(given.get("device_id")), id_or_none(given.get("person_id"))
        if sender:
            device_id, person_id = sender.names(self._view, value, device_id, now)
        logged = msgspec.json.encode(stand_in(refusal, as_text(text), device_id, person_id))
        is_forgotten = self._is_forgotten(device_id, person_id, None)
        return _Part(device_id, None if is_forgotten else logged, (refusal.reason, refusal.detail))

    def _is_forgotten(self, device_id: str | None, person_id: str | None, ts: int | None) -> bool:
        """A phone's queue, or a broker's, may still hold what a forget erased. That must not be logged again.

        What has no date is taken to have waited for as long as a fix may.
        """
        ts = now_ms() - RECENT_MS if ts is None else ts
        if ts >= self._view.database.last_forget_at:
            return False
        with self._view.database.reading() as view:
            if device_id and not person_id:
                person_id = custody_of(view, device_id).at(ts)
            return ts < forgotten_at(view, device_id, person_id)

    def _records(self, parts: list[_Part]) -> list[Record]:
        texts: dict[str, list[bytes]] = {}
        for device_id, text, _ in parts:
            if text is not None:
                texts.setdefault(device_id or "", []).append(text)
        return [Record(self._topic, BY_KEY, key, one) for key, own in texts.items() for one in _arrays(own)]


def _arrays(texts: list[bytes]) -> list[bytes]:
    groups: list[list[bytes]] = []
    room = 0
    for text in texts:
        if len(text) >= room:
            groups.append([])
            room = _RECORD_BYTES
        groups[-1].append(text)
        room -= len(text) + 1
    return [one[0] if len(one) == 1 and one[0][:1] == b"{" else b"[%b]" % b",".join(one) for one in groups]


def _one_fix_in(payload: bytes, now: int) -> Delivery | None:
    """The usual message, which is logged as it is and need not be taken apart."""
    if payload.count(b"{") != 1 or not payload.startswith(b"{"):
        return None
    found = decode_message(payload, now, "")
    return found[0] if found and isinstance(found[0], Delivery) else None

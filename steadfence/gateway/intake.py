"""Turns a message of fixes into records for the fixes topic, and foresees what the job will reject."""

import time
from functools import cache, partial
from typing import Any, NamedTuple

import msgspec

from job.kafka.clients import Record
from state_schemas.codec import Decoder
from state_schemas.config import Retune
from state_schemas.settings import Settings
from steadfence.gateway.senders import Sender, may_send_as
from steadfence.gateway.view.follower import now_ms
from steadfence.gateway.view.view import View
from steadfence.gateway.writer import BY_KEY
from udfs.admission.messages import fields_of, split_message
from udfs.admission.plain import plain_delivery
from udfs.admission.rules import admit, rejection
from udfs.admission.values import Refusal, Spelling
from udfs.device.hearing import misdated

MOST_REASONS = 100
_RECORD_BYTES = 500_000
"""Well within what any Kafka takes."""
_PLAIN = Spelling()
_decode_settings = Decoder[Retune](Retune)


class Sifted(NamedTuple):
    records: list[Record]
    """With the unusable fixes too, for the job to reject."""
    accepted: int
    reasons: list[dict[str, Any]]

    def receipt(self) -> dict[str, Any]:
        return {
            "accepted": self.accepted,
            "rejected": len(self.reasons),
            "reasons": self.reasons[:MOST_REASONS],
        }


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

    def sift(self, payload: bytes, sender: Sender | None) -> Sifted:
        """With no `sender`, the message is believed."""
        now, settings = now_ms(), self.settings
        plain = sender is None and plain_delivery(payload, now, "")
        if plain and not misdated(plain.fixes[0], settings):
            return Sifted([Record(self._topic, BY_KEY, plain.device_id, payload)], 1, [])
        try:
            parts = split_message(payload)
        except Refusal as refusal:
            # Cut short, it might be readable after all, and would then be held to no sender.
            kept = payload if len(payload) <= _RECORD_BYTES else b"(cut) " + payload[:_RECORD_BYTES]
            whole = Record(self._topic, BY_KEY, "", kept)
            return Sifted([whole] * bool(payload), 0, [{"reason": refusal.reason, "detail": refusal.detail}])
        if sender:
            owns = cache(partial(may_send_as, self._view, sender.person_id or ""))
            bound = (sender.bound(value, owns) for _, value in parts)
            parts = [(msgspec.json.encode(value), value) for value in bound]
        texts: dict[str, list[bytes]] = {}
        reasons = []
        for index, (text, value) in enumerate(parts):
            device_id, fault = _judged(value, now, settings)
            texts.setdefault(device_id or "", []).append(text)
            if fault:
                reasons.append(
                    {"index": index, "device_id": device_id, "reason": fault[0], "detail": fault[1]}
                )
        records = [
            Record(self._topic, BY_KEY, key, one) for key, own in texts.items() for one in _arrays(own)
        ]
        return Sifted(records, len(parts) - len(reasons), reasons)


def _judged(value: object, now: int, settings: Settings) -> tuple[str | None, tuple[str, str] | None]:
    fields: dict[str, Any] = {}
    try:
        fields = fields_of(value)
        device_id, fix = admit(fields, now, "", _PLAIN)
    except Refusal as refusal:
        return rejection(refusal, "", "", fields.get("device_id")).device_id, (refusal.reason, refusal.detail)
    return device_id, misdated(fix, settings)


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

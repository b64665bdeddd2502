"""The record that the gateway logs in place of a message that it cannot log as it came.

The gateway knows who sent a message, even one that cannot be read. The job knows only what is in the log. So the
gateway logs its refusal together with the sender, and the job turns that into a rejection which a forget can find:

    {"refused": "unreadable", "detail": "Input data was truncated", "record": "{\\"lat\\":4", "device_id": "ann/phone"}
"""

from typing import Any

from udfs.admission.values import Refusal
from udfs.admission.withholding import kept_text

_REASONS = ("unreadable", "too_large", "not_a_fix", "no_device")
"""The only reasons accepted in a stand-in. Otherwise any producer could send `internal_error` and set off its alarm."""
_MOST_KEPT_CHARS = 80_000
"""Even if each is escaped as six bytes, the stand-in is well within what any Kafka takes."""


def stand_in(refusal: Refusal, record: str, device_id: str | None, person_id: str | None) -> dict[str, Any]:
    return {
        "refused": refusal.reason,
        "detail": refusal.detail,
        "record": kept_text(refusal.reason, record)[:_MOST_KEPT_CHARS],
        "device_id": device_id,
        "person_id": person_id,
    }


def is_stand_in(value: object) -> bool:
    return (
        type(value) is dict
        and value.get("refused") in _REASONS
        and type(value.get("detail")) is type(value.get("record")) is str
    )

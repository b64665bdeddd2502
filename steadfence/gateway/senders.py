"""Holds a record to whoever sent it: a device's token, a person's, or an MQTT topic."""

from collections.abc import Callable
from typing import Any, NamedTuple

from steadfence.gateway.problems import Refusal
from steadfence.gateway.view.view import View
from udfs.admission import values
from udfs.admission.messages import fields_of
from udfs.admission.rules import COLUMNS
from udfs.admission.trackers import BATCH_KEYS

_IDENTITY = ("device_id", "person_id", "group")


class Sender(NamedTuple):
    device_id: str | None
    """None for a person, who may have several."""
    person_id: str | None
    overrules: bool
    """A record that claims to be another's is taken as the sender's, and not refused. An app makes up its ids."""

    def bound(self, record: object, owns: Callable[[str], bool]) -> object:
        """The record, such that the job can take it as nobody else's; or `Refusal`."""
        if type(record) is not dict:
            return record
        # Or the job would open a batch within a batch.
        record = {key: value for key, value in record.items() if key not in BATCH_KEYS}
        own = {"device_id": self.device_id or self.person_id}
        try:
            fields = _fields(record, own)
        except values.Refusal:
            return record  # The job will refuse it too, and under no device's name.
        device_id, person_id, group = (
            _claim((fields if name == "device_id" else record).get(name)) for name in _IDENTITY
        )
        if not self.overrules:
            if self.device_id and device_id not in (None, self.device_id):
                raise Refusal(403, "forbidden", f"This token sends only as the device {self.device_id!r}.")
            if group or person_id not in (None, self.person_id):
                raise Refusal(
                    403,
                    "forbidden",
                    "This token cannot name a group or another person. Use the roster for that.",
                )
        if not self.device_id:
            device_id = device_id or self.person_id or ""
            if not owns(device_id):
                raise Refusal(
                    403,
                    "forbidden",
                    f"The device {device_id!r} is not this person's. Give it another id, or list it in the roster.",
                )
            own = {"device_id": device_id}
        kept = {name: value for name, value in fields.items() if name in COLUMNS and name not in _IDENTITY}
        return own | kept | ({"person_id": self.person_id} if self.person_id else {})


def _claim(value: object) -> str | None:
    try:
        return values.read_id("", value)
    except values.Refusal:
        return None


def _fields(record: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    try:
        return fields_of(record)
    except values.Refusal as refusal:
        if refusal.reason != "no_device":
            raise
        return fields_of(record | own)


def may_send_as(view: View, person_id: str, device_id: str) -> bool:
    """The roster has the last word. Otherwise a device is theirs unless something shows it to be another's."""
    for (listed,) in view.database.rows("SELECT person_id FROM roster WHERE device_id = ?", [device_id]):
        if listed:
            return bool(listed == person_id)
    if not view.traffic.caught_up.is_set():
        raise Refusal(503, "starting", "The gateway is still learning whose each device is. Try again.")
    known = """
        SELECT coalesce(person_id, device_id) FROM devices WHERE device_id = ?1 AND ts IS NOT NULL
        UNION SELECT coalesce(person_id, subject) FROM tokens WHERE subject = ?1
        UNION SELECT device_id FROM roster WHERE device_id = ?1"""
    people = {person for (person,) in view.database.rows(known, [device_id])}
    if people:
        return people == {person_id}
    return "/" not in device_id or f"{device_id}/".startswith(f"{person_id}/")

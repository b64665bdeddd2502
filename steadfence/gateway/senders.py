"""Holds a record to whoever sent it: a device's token, a person's, or an MQTT topic."""

from typing import Any, Literal, NamedTuple

from state_schemas.times import BEGINNING_OF_TIME
from steadfence.gateway.own_devices import device_of_person, person_of_device
from steadfence.gateway.problems import Refusal
from steadfence.gateway.view.view import View
from udfs.admission import values
from udfs.admission.messages import fields_of
from udfs.admission.rules import COLUMNS, id_or_none, time_or_none
from udfs.admission.trackers import tracker_of

_IDENTITY = ("device_id", "person_id", "group")


class Sender(NamedTuple):
    device_id: str | None
    """None for a person, who may have several."""
    person_id: str | None
    since: int = BEGINNING_OF_TIME
    """When a device's token was made for that person."""
    via: Literal["api", "app", "mqtt"] = "app"
    """The API refuses a record that claims to be another's. An app makes up its ids, so they are ignored."""

    def names(self, view: View, record: object, given_id: object, ts: int) -> tuple[str, str | None]:
        """The device and the person that the sender's record is of, when it calls its device `given_id`."""
        if self.device_id is not None:
            return self.device_id, person_of_device(view, self.device_id, self.person_id, self.since, ts)
        assert self.person_id
        name = id_or_none(given_id) or ""
        if type(record) is dict and tracker_of(record) == "OwnTracks" and "device_id" not in record:
            name = name.rpartition("/")[2]  # The token says who the user is, whatever was typed into the app.
        return device_of_person(view, self.person_id, name, ts), self.person_id

    def bound(self, view: View, record: Any, now: int) -> dict[str, Any]:
        """The fields of the record's fix, such that the job can take it as nobody else's.

        It raises admission's `Refusal` if the record gives no fix, and the gateway's if the request is to be refused.
        """
        fields = _fields(record)
        self._check_claims(record, id_or_none(fields.get("device_id")))
        ts = time_or_none(fields.get("ts")) or now
        device_id, person_id = self.names(view, record, fields.get("device_id"), ts)
        kept = {name: value for name, value in fields.items() if name in COLUMNS and name not in _IDENTITY}
        return {"device_id": device_id} | kept | ({"person_id": person_id} if person_id else {})

    def _check_claims(self, record: dict[str, Any], device_id: str | None) -> None:
        if self.via == "api":
            if self.device_id and device_id not in (None, self.device_id):
                raise Refusal(403, "forbidden", f"This token sends only as the device {self.device_id!r}.")
            person_id, group = id_or_none(record.get("person_id")), id_or_none(record.get("group"))
            if group or person_id not in (None, self.person_id):
                detail = "This token cannot name a group or another person. Use the roster for that."
                raise Refusal(403, "forbidden", detail)
        is_forwarded = self.via == "mqtt" and tracker_of(record) == "Traccar"
        if is_forwarded and device_id not in (None, (self.device_id or "").rpartition("/")[2]):
            # Taken as the topic's, a whole fleet would become one device.
            detail = "Traccar forwards many devices on one topic; give that as fleet_topic in [mqtt]"
            raise values.Refusal("no_device", detail)


def _fields(record: Any) -> dict[str, Any]:
    """The sender names the device, so the record need not."""
    try:
        return fields_of(record)
    except values.Refusal as refusal:
        if refusal.reason != "no_device":
            raise
        return fields_of(record | {"device_id": "unnamed"}) | {"device_id": None}

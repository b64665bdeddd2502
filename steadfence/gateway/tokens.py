"""The narrower tokens. A compacted topic holds a digest of each, so that every gateway knows them all."""

import secrets
import time
from collections.abc import Iterable
from hashlib import sha256
from typing import Literal

from msgspec import Struct

from job.errors import UserError
from state_schemas.times import to_iso
from udfs.admission.values import Refusal, read_id
from udfs.fences.errors import quoted

Scope = Literal["admin", "read", "fleet", "person", "device"]


class Grant(Struct, frozen=True):
    """The value of a record in the `tokens` topic, whose key is `id`. A tombstone revokes it."""

    id: str
    digest: str
    scope: Scope
    subject: str = ""
    """The person, or the device."""
    name: str = ""
    made_at: str = ""
    person_id: str | None = None
    """Whose a device token's fixes are, unless the roster says otherwise."""

    def is_of(self, kind: str, name: str) -> bool:
        return (self.scope, self.subject) == (kind, name) or (kind, self.person_id) == ("person", name)


def digest_of(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()


def other_holder(grant: Grant, listed: str | None, heard: str | None, grants: Iterable[Grant]) -> str | None:
    """Whose the device already is, if a token is wanted for another person. Two phones would become one device.

    `listed` is its person in the roster, which has the last word, and `heard` the one that its fixes name.
    """
    others = {heard, *(one.person_id for one in grants if one.is_of("device", grant.subject))}
    return (
        min(filter(None, ({listed} if listed else others) - {grant.person_id}), default=None)
        if grant.person_id
        else None
    )


def in_use(device_id: str, holder: str | None) -> str:
    whose = f" by {quoted(holder)}" if holder else ""
    return (
        f"The id {quoted(device_id)} is already in use{whose}. Give this device another. "
        "If it is the same device and has changed hands, first give it to its new person in the roster."
    )


def new_token(
    scope: Scope, subject: str | None, person_id: str | None, name: str | None
) -> tuple[str, Grant]:
    try:
        subject, person_id, name = (
            (text := read_id(field, value)) and text.encode(errors="replace").decode()
            for field, value in (("subject", subject), ("person_id", person_id), ("name", name))
        )
    except Refusal as refusal:
        raise UserError(f"The token's {refusal.detail}. Shorten it.") from None
    if scope == "read" and subject:
        raise UserError("A read token reads everything. Leave out the subject, or make a person token.")
    if scope == "fleet" and subject:
        raise UserError(
            "A fleet token sends for every device. Leave out the subject, or make a device token."
        )
    if scope in ("person", "device") and not subject:
        raise UserError(f"A {scope} token needs a subject: give the {scope}'s id.")
    if person_id and scope != "device":
        raise UserError("Only a device token has a person beside its subject. Leave that out.")
    token, made_at = secrets.token_hex(20), to_iso(time.time_ns() // 1_000_000)
    return token, Grant(
        secrets.token_hex(6), digest_of(token), scope, subject or "", name or "", made_at, person_id
    )

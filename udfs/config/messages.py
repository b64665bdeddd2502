"""The JSON messages of the config topic. The topic is kept for ever, so their meaning must never change.

To add a type, write a function from its fields to a `Logged` record, and list it in `TYPES`.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from state_schemas.config import (
    LEAD_MS,
    Appointment,
    Breaker,
    Fence,
    Forget,
    Invitation,
    Keyed,
    Kind,
    Link,
    Listing,
    Logged,
    Pause,
    Retune,
    Roads,
    Valve,
)
from state_schemas.outputs import BreakerSignal, Rejected
from state_schemas.record import replace
from state_schemas.release import Release
from state_schemas.setting_limits import LoggedSettings, as_stored
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME, NEVER, from_iso, to_iso
from udfs.admission.messages import as_text
from udfs.admission.nesting import MAX_NESTING, too_deep
from udfs.admission.values import Refusal, read_id
from udfs.config.links import BAD_LINK, FIELDS, parse_link
from udfs.config.rows import (
    APPOINTMENT_FIELDS,
    BAD_APPOINTMENT,
    BAD_DEVICE,
    LIMITS,
    LISTING_FIELDS,
    parse_appointment,
    parse_listing,
)
from udfs.dropout.tiers.lines import Line, RoadError, check_size, line_of, wkb_of
from udfs.fences.errors import FenceError, quoted
from udfs.fences.formats import FORMAT, SETTINGS_IN, Format, upgraded
from udfs.fences.parse import id_of, parse_fence
from udfs.fences.properties import LOGGED_RULE_TYPES, storable, text_of
from udfs.naming import name_of

Message = dict[str, Any]

MAX_CONFIG_BYTES = 16 * 2**20

KEPT_BYTES = 2**20
"""How much of a rejected record is passed on."""

BREAKER_KEY = "steadfence:breaker"
"""Keeps the breaker's records in one partition of the signal topic."""


def fence_message(fence_id: str, features: list[Any], accuracy_limited: bool = False) -> Message:
    message = {"type": "fence", "id": fence_id, "features": features, "accuracy_limited": accuracy_limited}
    return message | {"format": FORMAT}


def settings_message(settings: Settings) -> Message:
    """Every setting is spelled out, so that a later change of a default cannot change a replay."""
    return {"type": "settings", "settings": msgspec.to_builtins(settings)}


def forget_message(kind: Kind, forgotten_id: str, held: list[tuple[str, int]] | None = None) -> Message:
    return {"type": "forget", f"{kind}_id": forgotten_id} | ({} if held is None else {"held": held})


def pause_message(pause: Pause) -> Message:
    return {"type": "pause", "person_id": pause.person_id, "paused": pause.paused}


def invitation_message(invitation: Invitation) -> Message:
    return link_message(invitation.link) | {"type": "invitation", "by": invitation.by}


def link_message(link: Link) -> Message:
    """Every value is spelled out, so that a later change of a default cannot change a replay."""
    message = {"type": "link"} | {name: getattr(link, name) for name in FIELDS if name != "one_way"}
    if link.told:
        message |= {"a": link.told, "b": link.b if link.told == link.a else link.a, "one_way": True}
    return message


def listing_message(listing: Listing) -> Message:
    values = listing.device_id, listing.name, sorted(listing.groups), listing.person_id, listing.metadata
    fields = dict(
        zip(LISTING_FIELDS, (*values, listing.removed, listing.max_stop_s, listing.silent_s), strict=True)
    )
    return {
        "type": "device",
        **{name: value for name, value in fields.items() if value or name not in LIMITS},
    }


def appointment_message(appointment: Appointment) -> Message:
    message = {"type": "appointment", "id": appointment.id, "device_id": appointment.device_id}
    if appointment.removed:
        return message | {"removed": True}
    times = {"from": to_iso(appointment.opens_at), "by": to_iso(appointment.due_at)}
    return (
        message
        | {"fence_id": appointment.fence_id}
        | times
        | ({"metadata": appointment.metadata} if appointment.metadata else {})
    )


def breaker_message(breaker: Breaker) -> Message:
    return {"type": "breaker", "open": breaker.open, "reason": breaker.reason}


def valve_message(valve: Valve) -> Message:
    return {"type": "valve", "step_s": valve.step_s}


def release_message(release: Release) -> Message:
    times = {name: getattr(release, name) for name in ("decides_from", "earlier_until")}
    spelled = {name: None if time == BEGINNING_OF_TIME else to_iso(time) for name, time in times.items()}
    return {"type": "release", "version": release.version, **spelled, "savepoint": release.savepoint}


def breaker_signal(breaker: Breaker) -> BreakerSignal:
    return BreakerSignal(
        type="breaker_opened" if breaker.open else "breaker_closed",
        id=name_of("breaker", breaker.starts_at, breaker.open, breaker.reason),
        reason=breaker.reason,
        ts=to_iso(breaker.starts_at),
        issued_at=to_iso(breaker.starts_at),
    )


def roads_message(lines: list[Line]) -> Message:
    """The whole network. No lines take it away."""
    return {"type": "roads", "lines": lines}


def encode_config(message: Message) -> bytes:
    # Use the same JSON library that reads fence files, so that a fence gets the same version in a file and on the
    # topic.
    return json.dumps(message, separators=(",", ":")).encode()


def decode_config(
    payload: bytes | None, logged_at: int, origin: str, usual: Format = FORMAT
) -> list[Logged | Rejected]:
    """Never raises. A heartbeat, `{}`, gives nothing, and nor does a release's record.

    `usual` is the format of a fence that names none. For a record of the log, `Formats` gives it.
    """
    if payload == b"{}":
        return []
    try:
        edit = _edit_in(_parsed(payload), usual)
    except Refusal as refusal:
        reason, detail = refusal.reason, refusal.detail
    # Catch everything. The record stays in the topic, so an exception would stop the job at every restart.
    except Exception as error:
        reason, detail = "bad_config", f"it could not be processed ({type(error).__name__})"
    else:
        if isinstance(edit, Release):
            return []
        return [replace(edit, starts_at=max(edit.starts_at, logged_at + LEAD_MS))]
    return [
        Rejected(
            reason=reason,
            detail=storable(detail[:1000]),
            origin=origin,
            issued_at=to_iso(logged_at),
            record=as_text((payload or b"")[:KEPT_BYTES])[:KEPT_BYTES],
        )
    ]


def at_offset(record: Logged, offset: int) -> Logged:
    """Stamps a keyed record with its offset.

    Such records take different routes, and the offset restores their order.
    """
    return replace(record, order=offset) if isinstance(record, Keyed) else record


def decode_release(payload: bytes | None, logged_at: int) -> Release | None:
    """The release in a record, or None if it is another kind. Its times are capped at the time it was logged."""
    if payload and b'"release"' in payload:
        with suppress(Exception):  # `decode_config` says what is wrong with it
            if isinstance(release := _edit_in(_parsed(payload)), Release):
                return replace(
                    release,
                    decides_from=min(release.decides_from, logged_at),
                    earlier_until=min(release.earlier_until, logged_at),
                    logged_at=logged_at,
                )
    return None


def _parsed(payload: bytes | None) -> object:
    if not payload:
        raise Refusal("unreadable", "the message is empty. To remove a fence, send it with removed: true")
    if len(payload) > MAX_CONFIG_BYTES:
        raise Refusal("too_large", f"it has {len(payload)} bytes, and the limit is {MAX_CONFIG_BYTES}")
    nested = Refusal("unreadable", f"it is nested more than {MAX_NESTING} deep")
    try:
        value = json.loads(payload.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Refusal("unreadable", "it is not UTF-8 text") from None
    except ValueError as error:
        raise Refusal("unreadable", f"it is not JSON: {error}") from None
    except RecursionError:
        raise nested from None
    if too_deep(payload, value):
        raise nested
    return value


def _edit_in(message: object, usual: Format = FORMAT) -> Logged | Release:
    if not isinstance(message, dict):
        raise Refusal("unreadable", "a config message must be a JSON object")
    kind = message.pop("type", None)
    if not isinstance(kind, str) or kind not in TYPES:
        raise Refusal("bad_config", f"its type is {quoted(kind)}. Give one of: {', '.join(TYPES)}")
    read, reason = TYPES[kind]
    if kind == "fence":
        message.setdefault("format", usual)
    elif kind == "Feature":
        # GeoJSON allows a feature to have extra members, so its own `format` may mean anything and is ignored.
        message["format"] = usual
    try:
        return read(message)
    except (msgspec.ValidationError, FenceError, RoadError) as error:
        raise Refusal(reason, str(error)) from None
    except UnicodeEncodeError:
        raise Refusal(reason, "its text holds half of a surrogate pair. Write whole characters") from None


class _FenceFields(Struct, forbid_unknown_fields=True):
    id: str | int
    features: list[Any]
    format: Format
    accuracy_limited: bool = False


class _SettingsFields(Struct, forbid_unknown_fields=True):
    settings: LoggedSettings


class _ForgetFields(Struct, forbid_unknown_fields=True):
    device_id: str | int | None = None
    person_id: str | int | None = None
    held: list[tuple[str, Annotated[int, Meta(ge=BEGINNING_OF_TIME, le=NEVER)]]] | None = None


class _PauseFields(Struct, forbid_unknown_fields=True):
    person_id: str | int
    paused: bool = True


class _BreakerFields(Struct, forbid_unknown_fields=True):
    open: bool
    reason: Annotated[str, Meta(max_length=1000)] = ""


class _ValveFields(Struct, forbid_unknown_fields=True):
    step_s: Annotated[float, Meta(ge=0, le=60)]


class _RoadsFields(Struct, forbid_unknown_fields=True):
    lines: list[list[Any]]


class _ReleaseFields(Struct):
    """Unknown fields are allowed, because after a rollback this release must read what a later one logged."""

    version: Annotated[str, Meta(pattern=r"\A[0-9][0-9A-Za-z.+-]{0,39}\Z")]
    decides_from: str | None
    earlier_until: str | None = None
    savepoint: Annotated[str, Meta(max_length=255)] | None = None


def _fence(message: Message) -> Fence:
    fields = msgspec.convert(message, _FenceFields)
    if not fields.features:
        raise FenceError("It has no features. Give at least one.")
    version = _version(text_of(fields.id), fields.features, fields.format)
    return replace(version, accuracy_limited=fields.accuracy_limited)


def _feature(message: Message) -> Fence:
    return _version(id_of(message), [message], message["format"])


def _version(fence_id: str | None, features: list[Any], written_in: Format) -> Fence:
    if fence_id is None:
        raise FenceError("It has no id. Give it one, or the property id or name.")
    try:
        features = features if written_in > 1 else list(map(upgraded, features))
        return parse_fence(
            fence_id, features, rule_types=LOGGED_RULE_TYPES, names=SETTINGS_IN[written_in]
        ).fence
    except FenceError as error:
        raise FenceError(f"fence {quoted(fence_id)}: {error}") from None


def _settings(message: Message) -> Retune:
    return Retune(as_stored(msgspec.convert(message, _SettingsFields).settings))


def _forget(message: Message) -> Forget:
    fields = msgspec.convert(message, _ForgetFields)
    device_id, person_id = read_id("device_id", fields.device_id), read_id("person_id", fields.person_id)
    named = device_id or person_id
    if not named or (device_id and person_id) or storable(named) != named:
        raise Refusal("bad_config", "give either a device_id or a person_id, in whole characters")
    return Forget("device" if device_id else "person", named, BEGINNING_OF_TIME, fields.held)


def _pause(message: Message) -> Pause:
    fields = msgspec.convert(message, _PauseFields)
    person_id = read_id("person_id", fields.person_id)
    if not person_id or storable(person_id) != person_id:
        raise Refusal("bad_config", "give a person_id, in whole characters")
    return Pause(person_id, fields.paused)


def _invitation(message: Message) -> Invitation:
    by, link = read_id("by", message.pop("by", None)), _link(message)
    if by is None or by not in (link.a, link.b):
        raise Refusal(BAD_LINK, "by must be the one of the two who invites the other")
    return Invitation(link, by)


def _known(message: Message, what: str, fields: tuple[str, ...], reason: str) -> Message:
    for name in sorted(message.keys() - fields):
        raise Refusal(reason, f"{what} has no {quoted(name)}. Use: {', '.join(fields)}")
    return message


def _link(message: Message) -> Link:
    return parse_link(_known(message, "a link", FIELDS, BAD_LINK))


def _device(message: Message) -> Listing:
    return parse_listing(_known(message, "a device", LISTING_FIELDS, BAD_DEVICE))


def _appointment(message: Message) -> Appointment:
    return parse_appointment(_known(message, "an appointment", APPOINTMENT_FIELDS, BAD_APPOINTMENT))


def _breaker(message: Message) -> Breaker:
    fields = msgspec.convert(message, _BreakerFields)
    return Breaker(fields.open, storable(fields.reason))


def _valve(message: Message) -> Valve:
    return Valve(msgspec.convert(message, _ValveFields).step_s)


def _roads(message: Message) -> Roads:
    lines = msgspec.convert(message, _RoadsFields).lines
    check_size(sum(map(len, lines)))
    return Roads(wkb_of([line_of(line) for line in lines]))


def _release(message: Message) -> Release:
    fields = msgspec.convert(message, _ReleaseFields)
    try:
        since, until = (
            BEGINNING_OF_TIME if time is None else max(from_iso(time), 0)
            for time in (fields.decides_from, fields.earlier_until)
        )
    except ValueError:
        raise Refusal("bad_config", "give decides_from and earlier_until in ISO 8601, or as null") from None
    return Release(fields.version, since, until, fields.savepoint and storable(fields.savepoint))


TYPES: dict[str, tuple[Callable[[Message], Logged | Release], str]] = {
    "fence": (_fence, "bad_fence"),
    "Feature": (_feature, "bad_fence"),
    "settings": (_settings, "bad_config"),
    "forget": (_forget, "bad_config"),
    "link": (_link, BAD_LINK),
    "invitation": (_invitation, BAD_LINK),
    "pause": (_pause, "bad_config"),
    "device": (_device, BAD_DEVICE),
    "appointment": (_appointment, BAD_APPOINTMENT),
    "roads": (_roads, "bad_config"),
    "breaker": (_breaker, "bad_config"),
    "valve": (_valve, "bad_config"),
    "release": (_release, "bad_config"),
}
"""How each type is read, and the reason under which a bad one is rejected."""

"""`steadfence forget`: erase a device or a person from the live job."""

from typing import Annotated

from typer import Argument, Option

from job.errors import UserError
from job.settings import load_settings
from state_schemas.config import Link
from state_schemas.times import to_iso
from steadfence.cli.links import typed_id
from steadfence.cli.options import SettingsOption
from steadfence.cli.terminal import show


def forget(
    device: Annotated[str | None, Argument(help="The device's id.", show_default=False)] = None,
    person: Annotated[
        str | None, Option(metavar="ID", help="Forget this person: their devices, links and cooldowns.")
    ] = None,
    settings: SettingsOption = None,
) -> None:
    """Close the visits of a device, or of a person's devices, and erase their state in the live job."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.sightings import search
    from steadfence.editing.standing import Standing
    from udfs.config.messages import forget_message, link_message

    kafka = load_settings(settings).kafka
    log = ConfigLog(kafka)
    # The request is logged whatever the search finds, since the job's state may outlast the fixes.
    if device is not None and person is None:
        device = typed_id("device", device)
        in_force_at = log.enact([forget_message("device", device)])
        seen = search(kafka, device, as_device=True)
        if seen.last_received_at is None:
            hint = "It is a person's id: use --person." if seen.devices else "Check the id."
            raise _unmatched(f"No fix in Kafka is from the device {device!r}. {hint}", seen.cut_short)
        lines = [
            f"{device} is forgotten as of {to_iso(in_force_at)}.",
            f"Matched: the device {device}, heard from at {to_iso(seen.last_received_at)}.",
            "A running job closes its visits and erases its state within a minute.",
            "Its fixes and events stay in Kafka until they expire, and its state in earlier savepoints.",
        ]
    elif person is not None and device is None:
        person = typed_id("person", person)
        removals = [
            link_message(Link(a, b, removed=True))
            for a, b in Standing.of(log, "link").links
            if person in (a, b)
        ]
        in_force_at = log.enact([*removals, forget_message("person", person)])
        seen = search(kafka, person, as_device=False)
        devices = seen.devices_of_person()
        if not devices and not removals:
            hint = "It is a device's id: leave out --person." if seen.its_people else "Check the id."
            raise _unmatched(
                f"No fix in Kafka and no link names the person {person!r}. {hint}", seen.cut_short
            )
        lines = [
            f"{person} is forgotten as of {to_iso(in_force_at)}. Links removed: {len(removals):,}.",
            f"Matched: the devices that reported as {person}: {', '.join(devices)}."
            if devices
            else f"Matched no device: no fix in Kafka names {person}. If they have one, forget it by its id.",
            *filter(None, [seen.cut_short]),
            "A running job closes their visits and erases their devices, pairs and cooldowns within a minute.",
            "Their fixes, events and alerts stay in Kafka until they expire, and their state in earlier savepoints.",
            "The config topic keeps their id, and whom they were linked to.",
        ]
    else:
        raise UserError("Give either a device's id or --person ID.")
    show(lines)


def _unmatched(cause: str, cut_short: str | None) -> UserError:
    logged = "The request is logged all the same, so the job erases anything older that it has under that id."
    return UserError(" ".join(filter(None, ["Nothing matched.", cause, cut_short, logged])))

"""`steadfence forget`: erase a device or a person from the live job."""

from typing import Annotated

from typer import Argument, Option

from job.cli.links import person_id
from job.cli.options import SettingsOption
from job.cli.terminal import show
from job.errors import UserError
from job.settings import load_settings
from state_schemas.config import Link
from state_schemas.times import to_iso


def forget(
    device: Annotated[str | None, Argument(help="The device's id.", show_default=False)] = None,
    person: Annotated[
        str | None, Option(metavar="ID", help="Forget this person: their devices, links and cooldowns.")
    ] = None,
    settings: SettingsOption = None,
) -> None:
    """Close the visits of a device, or of a person's devices, and erase their state in the live job."""
    from job.kafka.config_log import ConfigLog, links_in
    from udfs.config_messages import forget_message, link_message

    log = ConfigLog(load_settings(settings).kafka)
    if device is not None and person is None:
        in_force_at = log.enact([forget_message("device", device)])
        lines = [
            f"{device} is forgotten as of {to_iso(in_force_at)}.",
            "A running job closes its visits and erases its state within a minute.",
            "Its fixes and events stay in Kafka until they expire, and its state in earlier savepoints.",
        ]
    elif person is not None and device is None:
        person = person_id(person)
        removals = [link_message(Link(a, b, removed=True)) for a, b in links_in(log, person)]
        in_force_at = log.enact([*removals, forget_message("person", person)])
        lines = [
            f"{person} is forgotten as of {to_iso(in_force_at)}. Links removed: {len(removals):,}.",
            "A running job closes their visits and erases their devices, pairs and cooldowns within a minute.",
            "Their fixes, events and alerts stay in Kafka until they expire, and their state in earlier savepoints.",
            "The config topic keeps their id, and whom they were linked to.",
        ]
    else:
        raise UserError("Give either a device's id or --person ID.")
    show(lines)

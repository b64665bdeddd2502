"""`steadfence forget`: erase a device or a person from the live job."""

from math import ceil
from typing import Annotated

from typer import Argument, Option

from job.errors import UserError
from job.live_settings import KafkaSettings
from job.settings import load_settings
from state_schemas.times import to_iso
from steadfence.cli.options import SettingsOption
from steadfence.cli.row_edits import typed_id
from steadfence.cli.terminal import show


def forget(
    device: Annotated[str | None, Argument(help="The device's id.", show_default=False)] = None,
    person: Annotated[
        str | None,
        Option(metavar="ID", help="Forget this person: their devices, places, links and cooldowns."),
    ] = None,
    settings: SettingsOption = None,
) -> None:
    """Close the visits of a device, or of a person's devices, and erase their state and config."""
    from steadfence.editing.sightings import search
    from steadfence.gateway.forgetting import forget_with_tokens

    kafka = load_settings(settings).kafka
    # The request is logged whatever the search finds, since the job's state may outlast the fixes.
    if device is not None and person is None:
        device = typed_id("device", device)
        done, seen = forget_with_tokens(kafka, "device", device), search(kafka, device, as_device=True)
        if seen.last_received_at is None and not done.records and not done.ended["tokens"]:
            hint = "It is a person's id: use --person." if seen.devices else "Check the id."
            raise _unmatched(f"No fix in Kafka is from the device {device!r}. {hint}", seen.cut_short)
        lines = [
            f"{device} is forgotten as of {to_iso(done.in_force_at)}. Roster rows removed: {done.ended['rows']:,}. "
            f"Appointments removed: {done.ended['appointments']:,}.",
            f"Matched no fix in Kafka from {device}."
            if seen.last_received_at is None
            else f"Matched: the device {device}, heard from at {to_iso(seen.last_received_at)}.",
            "A running job closes its visits and erases its state within a minute.",
            "Its fixes and events stay in Kafka until they expire, and its state in earlier savepoints.",
        ]
    elif person is not None and device is None:
        person = typed_id("person", person)
        done, seen = forget_with_tokens(kafka, "person", person), search(kafka, person, as_device=False)
        devices = sorted(seen.devices)
        if not devices and not done.records and not done.ended["tokens"]:
            hint = "It is a device's id: leave out --person." if seen.last_received_at else "Check the id."
            raise _unmatched(
                f"No fix in Kafka, link, place or roster row names the person {person!r}. {hint}",
                seen.cut_short,
            )
        matched = {"that reported as": devices, "that the roster gave to": done.listed}
        lines = [
            f"{person} is forgotten as of {to_iso(done.in_force_at)}. Links removed: {done.ended['links']:,}. "
            f"Places removed: {done.ended['places']:,}. Roster rows removed: {done.ended['rows']:,}.",
            *(
                [
                    f"Matched: the devices {how} {person}: {', '.join(ids)}."
                    for how, ids in matched.items()
                    if ids
                ]
                or [
                    f"Matched no device: no fix in Kafka names {person}. If they have one, forget it by its id."
                ]
            ),
            *filter(None, [seen.cut_short]),
            "A running job closes their visits and erases their positions, pairs and cooldowns within a minute.",
            "Their fixes, events and alerts stay in Kafka until they expire, and their state in earlier savepoints.",
        ]
    else:
        raise UserError("Give either a device's id or --person ID.")
    lines += [f"Tokens revoked: {done.ended['tokens']:,}."] * bool(done.ended["tokens"])
    show(lines + ([_erasure(kafka, done.records)] if done.records else []))
    show(["The config topic keeps the id, in this request and in any shared fence that lists it."])


def _erasure(kafka: KafkaSettings, records: int) -> str:
    from job.kafka.topic_settings import compacted_within_ms, is_compacted
    from job.kafka.topics import config_of

    actual, held = config_of(kafka, "config"), f"Their records in {kafka.topic('config')} ({records:,})"
    if not is_compacted(actual):
        return (
            f"{held} CANNOT be erased, since the topic is not compacted. They are out of force, and will go "
            "if you set its cleanup.policy to compact."
        )
    if (within_ms := compacted_within_ms(actual)) is None:
        return f"{held} are overwritten, but Kafka may keep them for any time. Set the topic's max.compaction.lag.ms."
    minutes = ceil(within_ms / 60_000)
    return f"{held} are overwritten. While the job runs, Kafka erases them within about {minutes:,} min."


def _unmatched(cause: str, cut_short: str | None) -> UserError:
    logged = "The request is logged all the same, so the job erases anything older that it has under that id."
    return UserError(" ".join(filter(None, ["Nothing matched.", cause, cut_short, logged])))

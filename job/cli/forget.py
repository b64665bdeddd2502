"""`steadfence forget`: erase a device from the live job."""

from typing import Annotated

from typer import Argument

from job.cli.options import SettingsOption
from job.cli.terminal import show
from job.settings import load_settings
from state_schemas.times import to_iso


def forget(
    device: Annotated[str, Argument(help="The device's id.", show_default=False)],
    settings: SettingsOption = None,
) -> None:
    """Close a device's visits and erase its state in the live job."""
    from job.kafka.config_log import ConfigLog
    from udfs.config_messages import forget_message

    in_force_at = ConfigLog(load_settings(settings).kafka).enact([forget_message("device", device)])
    show(
        [
            f"{device} is forgotten as of {to_iso(in_force_at)}.",
            "A running job closes its visits and erases its state within a minute.",
            "Its fixes and events stay in Kafka until they expire, and its state in earlier savepoints.",
        ]
    )

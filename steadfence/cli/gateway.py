"""`steadfence gateway`: the HTTP face of a live job."""

import dataclasses
import os
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated

from typer import Option

from job.errors import UserError
from job.settings import load_settings
from steadfence.cli.options import KeepFixesOption, KeepOption, SettingsOption, kept_as
from steadfence.cli.terminal import show


def gateway(
    data: Annotated[
        Path | None,
        Option(help="The folder for its view and the history. By default history.folder, or else view."),
    ] = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes any that is free.")] = 8642,
    keep: KeepOption = None,
    keep_fixes: KeepFixesOption = None,
    settings: SettingsOption = None,
) -> None:
    """Take fixes and edits over HTTP, and serve events, who is inside, and the console. Runs until stopped."""
    from steadfence.gateway.app import app_of
    from steadfence.gateway.server import listen, serve

    if not (token := os.environ.get("STEADFENCE_TOKEN", "").strip()):
        raise UserError("Set the administrator's token: export STEADFENCE_TOKEN=$(openssl rand -hex 24)")
    listener = listen(host, port)
    is_local = ip_address(listener.getsockname()[0]).is_loopback
    loaded = load_settings(settings)
    loaded = dataclasses.replace(loaded, history=kept_as(loaded.history, keep, keep_fixes))
    app = app_of(loaded, data or loaded.history_folder or Path("view"), token, is_local)
    if not is_local:
        warning = (
            "Warning: other machines can reach this port, and it has no TLS. Put a proxy with HTTPS in front."
        )
        show([warning], err=True)
    show([f"Listening on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"])
    serve(app, listener)

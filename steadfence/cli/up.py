"""`steadfence up`: the live job and all that it needs, on this machine."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from job.errors import UserError
from job.live_settings import HistorySettings
from steadfence.cli.options import KeepFixesOption, KeepOption, SettingsOption, kept_as
from steadfence.cli.terminal import show


def up(
    data: Annotated[
        Path | None,
        Option(help="The folder that keeps everything. By default, one in ~/.local/share/steadfence."),
    ] = None,
    port: Annotated[
        int | None, Option(min=0, max=65_535, help="The gateway's. By default the last one, at first 8642.")
    ] = None,
    host: Annotated[
        str | None,
        Option(
            help="The gateway's. 0.0.0.0 lets phones reach it. By default the last one, at first 127.0.0.1."
        ),
    ] = None,
    demo: Annotated[bool, Option("--demo", help="Feed it a simulated town.")] = False,
    keep: KeepOption = None,
    keep_fixes: KeepFixesOption = None,
    settings: SettingsOption = None,
    no_settings: Annotated[
        bool, Option("--no-settings", help="Drop the settings that an earlier start was given.")
    ] = False,
) -> None:
    """Run Kafka, Flink, the job, watch and the gateway on this machine, until Ctrl-C."""
    from steadfence.up.folder import claimed, usual_folder
    from steadfence.up.plan import given_token, plan_of
    from steadfence.up.remembered import gateway_address, given_settings, users_settings
    from steadfence.up.restoring import require_whole
    from steadfence.up.supervisor import Supervisor

    if settings and no_settings:
        raise UserError("Give --settings (or STEADFENCE_SETTINGS) or --no-settings, and not both.")
    keeping = kept_as(HistorySettings(), keep, keep_fixes)
    began, given = time.monotonic(), given_settings(settings) if settings else "" if no_settings else None

    def say(line: str) -> None:
        with suppress(OSError):  # A terminal that has closed must not prevent the savepoint.
            show([f"{time.strftime('%H:%M:%S')} {line}"])

    def announce() -> None:
        say(f"Ready in {time.monotonic() - began:.0f} s. Ctrl-C stops it.")
        if given_token():
            say(f"Console: {plan.url} (the token is STEADFENCE_TOKEN)")
        elif sys.stdout.isatty():
            say(f"Console: {plan.url}#token={folder.read('token')}")
        else:
            say(f"Console: {plan.url} (the token is in {folder.path / 'token'})")

    def ask_to_stop(*_: object) -> None:
        supervisor.stop_requests += 1

    with claimed(data or usual_folder(demo)) as folder:
        require_whole(folder.path)
        say(f"Keeping everything in {folder.path}")
        users = users_settings(folder, given, say)
        address = gateway_address(folder, host, port, say)
        say("Finding the jars. The first time, Maven fetches them, which takes a minute or two.")
        plan = plan_of(folder, *address, users, demo, keeping)
        supervisor = Supervisor(plan, say, announce)
        signal.signal(signal.SIGINT, ask_to_stop)
        signal.signal(signal.SIGTERM, ask_to_stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, ask_to_stop)
        say("Starting Kafka and Flink.")
        supervisor.run()

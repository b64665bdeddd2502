"""`steadfence up`: the live job and all that it needs, on this machine."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from steadfence.cli.options import SettingsOption
from steadfence.cli.terminal import show


def up(
    data: Annotated[
        Path | None,
        Option(help="The folder that keeps everything. By default, one in ~/.local/share/steadfence."),
    ] = None,
    port: Annotated[
        int | None, Option(min=0, max=65_535, help="The gateway's. By default the last one, at first 8642.")
    ] = None,
    host: Annotated[str, Option(help="The gateway's address. 0.0.0.0 lets phones reach it.")] = "127.0.0.1",
    demo: Annotated[bool, Option("--demo", help="Feed it a simulated town.")] = False,
    settings: SettingsOption = None,
) -> None:
    """Run Kafka, Flink, the job, watch and the gateway on this machine, until Ctrl-C."""
    from steadfence.up.folder import claimed, usual_folder
    from steadfence.up.plan import gateway_port, given_token, plan_of, users_settings
    from steadfence.up.supervisor import Supervisor

    began, users = time.monotonic(), users_settings(settings)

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
        say(f"Keeping everything in {folder.path}")
        chosen = gateway_port(folder, host, port, say)
        say("Finding the jars. The first time, Maven fetches them, which takes a minute or two.")
        plan = plan_of(folder, host, chosen, users, demo)
        supervisor = Supervisor(plan, say, announce)
        signal.signal(signal.SIGINT, ask_to_stop)
        signal.signal(signal.SIGTERM, ask_to_stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, ask_to_stop)
        say("Starting Kafka and Flink.")
        supervisor.run()

"""Runs a command for the gateway in a process of its own, so that its work holds up no request."""

import asyncio
import os
import sys
from pathlib import Path

from job.settings import HISTORY_VARIABLE, SettingsFile


class Failed(Exception):
    """Its message is the command's own."""


async def output_of(settings: SettingsFile, folder: Path, name: str, *arguments: str) -> str:
    """`folder` is the gateway's. If the caller is cancelled, the command is killed."""
    own = [f"--settings={settings.path}"] if settings.path else []
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "steadfence", name, *own, *arguments),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env=os.environ | {HISTORY_VARIABLE: str(folder)},
    )
    try:
        said, complaint = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        last_line = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        raise Failed(last_line.removeprefix("Error: ") or f"It ended with status {process.returncode}.")
    return said.decode()

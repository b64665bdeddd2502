"""Runs a command for the gateway in a process of its own, so that its work holds up no request."""

import asyncio
import os
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request

from job.settings import HISTORY_VARIABLE, SettingsFile

_Result = TypeVar("_Result")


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


async def while_wanted(request: Request, work: Coroutine[Any, Any, _Result]) -> _Result:
    """Cancels the work if the client goes away, so that it takes no place from one who is waiting."""

    async def until_gone() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.create_task(work), asyncio.create_task(until_gone())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        watching.cancel()

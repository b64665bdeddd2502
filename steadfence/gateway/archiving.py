"""Runs `steadfence archive` each hour, and after each forget, so that nobody needs a cron job."""

import asyncio
import logging
import shutil
from contextlib import suppress

from job.settings import SettingsFile
from steadfence.gateway.commands import Failed, output_of
from steadfence.gateway.view.view import View
from steadfence.keeping.store import ARCHIVE, set_fact

_FIRST_S, _EVERY_S, _AFTER_A_FAILURE_S = 45, 3600, 300
_log = logging.getLogger(__name__)


async def keep_archiving(settings: SettingsFile, view: View) -> None:
    folder, loop, is_due, wait_s = view.database.folder, asyncio.get_running_loop(), asyncio.Event(), _FIRST_S

    def after_a_forget() -> None:
        # A view that is being built meets old ones. Kafka has all the fixes of an archive that is yet to be made.
        if view.config.caught_up.is_set() and (folder / ARCHIVE).exists():
            loop.call_soon_threadsafe(is_due.set)

    def note(failure: str | None) -> None:
        with view.database.writing(), view.database.lasting.writing() as history:
            set_fact(history, "archive_failure", failure)

    view.on_forget = after_a_forget
    while view.terms.keep_fixes_days or (folder / ARCHIVE).exists():
        with suppress(TimeoutError):
            await asyncio.wait_for(is_due.wait(), wait_s)
        is_due.clear()
        failure, wait_s = None, _EVERY_S
        try:
            if view.terms.keep_fixes_days:
                await output_of(
                    settings,
                    folder,
                    "archive",
                    f"--keep={view.terms.keep_fixes_days}d",
                    "--",
                    str(folder / ARCHIVE),
                )
            else:
                await asyncio.to_thread(shutil.rmtree, folder / ARCHIVE)
        except (Failed, OSError) as error:
            _log.warning("archive: %s", error)
            failure, wait_s = str(error), _AFTER_A_FAILURE_S
        await asyncio.to_thread(note, failure)
    await asyncio.Future()

"""`steadfence explain`: why a visit began and ended when it did, or why there was none."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from job.errors import UserError
from steadfence.cli.audit_options import (
    FolderArgument,
    OverwriteOption,
    ZoneOption,
    draft_of,
    moment_in,
    results_in,
)
from steadfence.cli.options import SettingsOption
from steadfence.cli.terminal import show
from steadfence.zones import zone_of


def explain(
    wanted: Annotated[str | None, Argument(metavar="[ID]", help="An event's id, or a visit's.")] = None,
    folder: FolderArgument = None,
    device: Annotated[str | None, Option(help="In place of an id: the device to ask about.")] = None,
    fence: Annotated[str | None, Option(help="The fence, or one person's place: 'home (ann)'.")] = None,
    at: Annotated[str | None, Option(help="The time, such as 2024-05-01T08:30.")] = None,
    within_minutes: Annotated[
        int, Option(min=1, max=1440, help="How far to look on each side of --at.")
    ] = 15,
    html: Annotated[Path | None, Option(help="Write it to this file, as a page for the customer.")] = None,
    tz: ZoneOption = "UTC",
    every_fix: Annotated[
        bool, Option("--every-fix", help="List even the fixes that changed nothing.")
    ] = False,
    person: Annotated[
        str | None,
        Option("--for-person", metavar="ID", help="Of a live visit, use only what this person may see."),
    ] = None,
    overwrite: OverwriteOption = False,
    settings: SettingsOption = None,
) -> None:
    """Say in plain words how a visit was decided, why there was none, or why a rule gave an event."""
    from steadfence.explain.absence import account_at
    from steadfence.explain.account import Account
    from steadfence.explain.case import case_of
    from steadfence.explain.overdue import overdue_account
    from steadfence.explain.page import page_of
    from steadfence.explain.picture import picture_of
    from steadfence.explain.question import Question
    from steadfence.explain.rules import rule_account
    from steadfence.tables.folder import Folder
    from steadfence.tables.period import Period

    zone, asked = zone_of(tz), None
    if device is not None and fence is not None and at is not None and not (wanted and folder):
        asked = Question(device, fence, moment_in("--at", at, zone), within_minutes * 60_000)
        # With no id, the only argument is the folder.
        wanted, folder = None, Path(wanted) if wanted else None
    elif wanted is None or (device, fence, at) != (None, None, None):
        raise UserError("Give either the id of an event or visit, or all of --device, --fence and --at.")
    if person and (folder or asked):
        raise UserError("--for-person goes with the id of a visit or event, and no folder.")
    # A visit's id may have been copied from a cell that marks it as text.
    wanted = wanted and wanted.removeprefix("'")
    period = Period(asked.at - asked.within_ms, asked.at + asked.within_ms) if asked else None
    with (
        draft_of(html, overwrite) if html else nullcontext() as draft,
        results_in(
            folder, settings, period, [device] if device else None, wanted, bool(asked), person
        ) as path,
    ):
        results, case = Folder(path), None
        if asked:
            account, case = account_at(results, asked, zone, every_fix)
        elif other := overdue_account(results, wanted or "", zone) or rule_account(
            results, wanted or "", zone
        ):
            account = other
        else:
            case = case_of(results, wanted or "")
            account = Account(case, zone, every_fix)
        if draft:
            draft.write_text(page_of(account, picture_of(case) if case else None), encoding="utf-8")
    show([f"Wrote {html}"] if html else account.lines())

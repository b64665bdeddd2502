"""`steadfence explain`: why a visit began and ended when it did."""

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
    results_in,
)
from steadfence.cli.options import SettingsOption
from steadfence.cli.terminal import show
from steadfence.zones import zone_of


def explain(
    wanted: Annotated[str, Argument(metavar="ID", help="An event's id, or a visit's.", show_default=False)],
    folder: FolderArgument = None,
    html: Annotated[Path | None, Option(help="Write it to this file, as a page for the customer.")] = None,
    tz: ZoneOption = "UTC",
    every_fix: Annotated[
        bool, Option("--every-fix", help="List even the fixes that changed nothing.")
    ] = False,
    overwrite: OverwriteOption = False,
    settings: SettingsOption = None,
) -> None:
    """Say in plain words how a visit was decided, or why a device was overdue."""
    from steadfence.explain.account import Account
    from steadfence.explain.case import case_of
    from steadfence.explain.overdue import overdue_account
    from steadfence.explain.page import page_of
    from steadfence.explain.picture import picture_of
    from steadfence.visits.folder import Folder, FolderError

    # A visit's id may have been copied from a cell that marks it as text.
    zone, wanted = zone_of(tz), wanted.removeprefix("'")
    with (
        draft_of(html, overwrite) if html else nullcontext() as draft,
        results_in(folder, settings, wanted=wanted) as path,
    ):
        try:
            results, picture = Folder(path), None
            if not (account := overdue_account(results, wanted, zone)):
                case = case_of(results, wanted)
                account, picture = Account(case, zone, every_fix), picture_of(case) if draft else None
        except FolderError as error:
            raise UserError(str(error)) from None
        if draft:
            draft.write_text(page_of(account, picture), encoding="utf-8")
    show([f"Wrote {html}"] if html else account.lines())

"""What the commands for links, the roster and appointments share."""

from pathlib import Path
from typing import TYPE_CHECKING

from job.errors import UserError
from state_schemas.outputs import Rejected
from state_schemas.times import to_iso
from steadfence.cli.terminal import show
from udfs.admission.values import Refusal, read_id

if TYPE_CHECKING:
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.row_edits import RowPlan


def typed_id(kind: str, typed: str) -> str:
    """The id as fixes and links spell it."""
    try:
        found = read_id(f"The {kind}'s id", typed)
    except Refusal as refusal:
        raise UserError(f"{refusal.detail}. Check it.") from None
    if found is None:
        raise UserError(f"The {kind}'s id is empty. Give it as it is in the fixes.")
    return found.encode(errors="replace").decode()


def require_usable(file: Path, refused: list[Rejected], skip_refused: bool) -> None:
    from steadfence.editing.report import abridged

    show(abridged(f"refused    {refusal.origin}: {refusal.detail}" for refusal in refused))
    if refused and not skip_refused:
        raise UserError(f"{file}: nothing was pushed. Mend the rows refused above, or add --skip-refused.")


def carry_out(log: "ConfigLog", plan: "RowPlan", dry_run: bool) -> None:
    from steadfence.editing.report import summarised
    from steadfence.editing.row_edits import described

    show(summarised(f"{verb:<10} {described(record)}" for verb, record in plan.edits))
    show([f"{len(plan.edits):,} to edit, {plan.unchanged:,} unchanged"])
    if dry_run:
        show(["Dry run: nothing was written."])
    elif plan.edits:
        show([f"In force since {to_iso(log.enact(plan.messages))}."])
    else:
        log.wait()
        show(["Nothing to write."])

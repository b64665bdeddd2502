"""What `rejected` says of a step at which a stage's logic failed."""

from pathlib import Path
from traceback import extract_tb

import msgspec

from state_schemas.outputs import Rejected
from state_schemas.people import Item, Notice, Position
from state_schemas.times import BEGINNING_OF_TIME, to_iso
from udfs.device.addressed import StageName
from udfs.naming import INTERNAL_ERROR


def set_aside(error: Exception, stage: StageName, key: str, item: Item | None, now: int) -> Rejected:
    """It leaves out the error's message and the item's content, since either may say where someone is."""
    where = extract_tb(error.__traceback__)[-1]
    record = {"key": key, "step": item.__struct_config__.tag if item else "deadline"}
    if isinstance(item, Notice):
        record["event_id"] = item.event_id
    return Rejected(
        reason=INTERNAL_ERROR,
        detail=f"{type(error).__name__} in {stage}, at {Path(where.filename).name}:{where.lineno}",
        origin=stage,
        device_id=item.device_id if isinstance(item, Position) else None,
        issued_at=to_iso(now) if now > BEGINNING_OF_TIME else None,
        record=msgspec.json.encode(record).decode(),
    )

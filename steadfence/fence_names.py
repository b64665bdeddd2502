"""What people are shown in place of a fence's key."""

from state_schemas.config import fence_id_in, fence_key, owner_in
from state_schemas.outputs import Event, Overdue, Raw


def key_in(record: Event | Overdue | Raw) -> str:
    return fence_key(record.fence_id, record.owner)


def label_of(key: str) -> str:
    """Many people have a "home", so a private place is shown with its owner."""
    return key if (owner := owner_in(key)) is None else f"{fence_id_in(key)} ({owner})"

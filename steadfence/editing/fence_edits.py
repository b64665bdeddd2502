"""Plans edits to the live job's fences, reading no more of the config log than they need."""

from collections.abc import Collection
from typing import NamedTuple

from job.errors import UserError
from job.kafka.config_log import ConfigLog
from state_schemas.config import LEAD_MS, fence_key
from state_schemas.settings import Settings
from steadfence.editing.plan import Schedule, Step
from steadfence.editing.remarks import name_of
from steadfence.readers.fences import FenceFile
from udfs.config.messages import Message, fence_message
from udfs.fences.errors import quoted

FENCE_TYPES = ("fence", "settings", "forget", "release")


class FencePlan(NamedTuple):
    schedule: Schedule
    steps: list[Step]

    @property
    def messages(self) -> list[Message]:
        return [step.message for step in self.steps]


def read_schedule(log: ConfigLog, settings: Settings, owners: Collection[str] = (), *more: str) -> Schedule:
    """It is complete for the shared fences and the places of `owners`, and for `more` types of key."""
    entries = [entry for entry in log.entries(*FENCE_TYPES, *more, owners=owners) if entry.payload != b"{}"]
    # Nothing that is written from here on can start sooner.
    return Schedule(entries, log.now() + LEAD_MS, settings)


def lone_place(log: ConfigLog, found: FenceFile) -> Message | None:
    """If it is one private place, its message. That is right whatever the log holds, so none of it is read."""
    [(fence, _, _), *others] = found.fences
    if others or not fence.owner:
        return None
    require_now(found, log.now() + LEAD_MS)
    return fence_message(fence.id, found.features[0])


def plan_push(log: ConfigLog, settings: Settings, found: FenceFile, prune: bool) -> FencePlan:
    require_now(found, log.now() + LEAD_MS)
    schedule = read_schedule(log, settings, {one.fence.owner for one in found.fences if one.fence.owner})
    schedule.keep_numbers(found)
    return FencePlan(schedule, schedule.push(found, prune))


def plan_removal(
    log: ConfigLog, settings: Settings, ids: Collection[str], owner: str | None = None, at: int = 0
) -> FencePlan:
    if owner and at > log.now() + LEAD_MS:
        raise UserError(
            "A private place cannot be removed later. Leave out --at, and remove it when it is due."
        )
    schedule = read_schedule(log, settings, [owner] if owner else [])
    keys = [fence_key(name, owner) for name in dict.fromkeys(ids)]
    if unknown := sorted(set(keys) - set(schedule.ids())):
        raise UserError(
            f"There is no fence {', '.join(name_of(key, quoted) for key in unknown)}, so nothing was removed. "
            "`steadfence fences list` shows the ids. A private place needs --owner."
        )
    return FencePlan(schedule, [step for key in keys for step in schedule.remove(key, at)])


def require_now(found: FenceFile, now: int) -> None:
    """A cancelled version must be overwritten at every later edit, which `lone_place` could not do."""
    for fence, _, _ in found.fences:
        if fence.owner and fence.starts_at > now:
            raise UserError(
                f"Nothing was pushed: {name_of(fence.key, quoted)} is a private place, which cannot be "
                "scheduled. Remove its effective_at, and push it when it is due."
            )

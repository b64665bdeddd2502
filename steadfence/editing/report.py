"""The text of the commands that show or edit the config log."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from state_schemas.config import Fence
from state_schemas.settings import Settings
from state_schemas.times import to_iso
from steadfence.editing.plan import Schedule, Step
from steadfence.editing.remarks import audience_of


def step_lines(steps: list[Step], schedule: Schedule) -> Iterator[str]:
    for step in steps:
        since = "" if step.scheduled_at is None else f" from {to_iso(step.scheduled_at)}"
        if step.cancels:
            # Overwriting what was cancelled before changes nothing that the user can see.
            if step.scheduled_at in schedule.changes(step.id):
                yield f"cancel     {step.id}: its {'version' if step.before else 'removal'}{since}"
        elif step.after is None:
            yield f"remove     {step.id}{since}"
        elif step.before is None:
            yield f"add        {step.id}{since}"
        elif step.before.version == step.after.version:
            yield f"schedule   {step.id}{since}: the same as before then"
        else:
            yield f"change     {step.id}{since}: {', '.join(_fence_changes(step.before, step.after))}"


def push_lines(steps: list[Step], schedule: Schedule, in_file: set[str]) -> Iterator[str]:
    yield from step_lines(steps, schedule)
    edited = {step.id for step in steps}
    touched = {(step.id, step.scheduled_at) for step in steps}
    unchanged = sorted(in_file - edited)
    others = [name for name in schedule.ids() if name not in in_file and name not in edited]
    yield from (f"unchanged  {name}" for name in unchanged)
    yield from (f"keep       {name}: not in the file; --prune would remove it" for name in others)
    for name in sorted(in_file):
        for start, fence in schedule.changes(name).items():
            if (name, start) not in touched:
                yield f"keep       {name}: its {'version' if fence else 'removal'} from {to_iso(start)}"
    yield f"{len(edited):,} to edit, {len(unchanged):,} unchanged, {len(others):,} not in the file"


def list_lines(schedule: Schedule) -> Iterator[str]:
    names = schedule.ids()
    for name in names:
        if fence := schedule.at(name, schedule.now):
            yield f"{name}  since {to_iso(fence.starts_at)}  {_summary(fence)}"
        for start, later in schedule.changes(name).items():
            yield f"{name}  from {to_iso(start)}  {_summary(later) if later else 'removed'}"
    in_force = sum(schedule.at(name, schedule.now) is not None for name in names)
    later_ones = sum(
        not schedule.at(name, schedule.now) and any(schedule.changes(name).values()) for name in names
    )
    yield f"{in_force:,} in force, {later_ones:,} yet to start"


def settings_changes(before: Settings, after: Settings) -> list[str]:
    return _changes(_settings_of(before), _settings_of(after))


def _settings_of(settings: Settings) -> dict[str, Any]:
    values: dict[str, Any] = msgspec.to_builtins(settings)
    return {f"defaults.{name}": value for name, value in values.pop("defaults").items()} | values


def _summary(fence: Fence) -> str:
    words = [f"version {fence.version}", *sorted({part.kind for part in fence.parts})]
    words += [f"{name} {_shown(value)}" for name, value in fence.overrides.items()]
    words += audience_of(fence)
    return ", ".join(words + ["accuracy-limited"] * fence.accuracy_limited)


def _fence_changes(before: Fence, after: Fence) -> list[str]:
    changes = ["shape"] * (before.parts != after.parts) + _changes(before.overrides, after.overrides)
    changes += [name for name in ("devices", "groups") if getattr(before, name) != getattr(after, name)]
    # As JSON, since to Python 1, 1.0 and true are equal.
    return changes + ["metadata"] * (json.dumps(before.metadata) != json.dumps(after.metadata))


def _changes(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    return [
        f"{name} {_shown(before.get(name))} -> {_shown(after.get(name))}"
        for name in before | after
        if before.get(name) != after.get(name)
    ]


def _shown(value: object) -> str:
    if value is None:
        return "unset"
    return f"{value:.12g}" if isinstance(value, float) else str(value).lower()

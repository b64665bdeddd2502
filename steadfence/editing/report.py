"""The text of the commands that show or edit the config log."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import Any

import msgspec

from state_schemas.config import Fence, owner_in
from state_schemas.settings import Settings
from state_schemas.times import to_iso
from steadfence.editing.plan import Schedule, Step
from steadfence.editing.remarks import audience_of, name_of, remarks_on, terms_of
from steadfence.readers.fences import FenceFile
from udfs.fences.properties import AUDIENCE, TERMS

MOST_LINES = 50


def step_lines(steps: list[Step], schedule: Schedule) -> Iterator[str]:
    for step in steps:
        since = "" if step.scheduled_at is None else f" from {to_iso(step.scheduled_at)}"
        if step.cancels:
            # Overwriting what was cancelled before changes nothing that the user can see.
            if step.scheduled_at in schedule.changes(step.key):
                yield f"cancel     {name_of(step.key)}: its {'version' if step.before else 'removal'}{since}"
        elif step.after is None:
            yield f"remove     {name_of(step.key)}{since}"
        elif step.before is None:
            yield f"add        {name_of(step.key)}{since}"
        elif step.before.version == step.after.version:
            yield f"schedule   {name_of(step.key)}{since}: the same as before then"
        else:
            yield f"change     {name_of(step.key)}{since}: {', '.join(_fence_changes(step.before, step.after))}"


def push_lines(steps: list[Step], schedule: Schedule, in_file: set[str]) -> Iterator[str]:
    edited = {step.key for step in steps}
    unchanged = sorted(in_file - edited)
    others = [
        name
        for name in schedule.ids(set(map(owner_in, in_file)))
        if name not in in_file and name not in edited
    ]
    yield from summarised(_push_details(steps, schedule, in_file, unchanged, others))
    yield f"{len(edited):,} to edit, {len(unchanged):,} unchanged, {len(others):,} not in the file"


def reading_notes(found: FenceFile) -> Iterator[str]:
    for fence, repairs, near_misses in found.fences:
        name = name_of(fence.key)
        yield from (f"repaired   {name}: {repair}" for repair in repairs)
        yield from (
            f"near miss  {name}: {key!r} is metadata. Did you mean {meant}?" for key, meant in near_misses
        )


def push_notes(found: FenceFile, schedule: Schedule | None = None) -> Iterator[str]:
    for fence, _, _ in found.fences:
        yield from (f"note       {name_of(fence.key)} {remark}" for remark in remarks_on(fence))
        shared = schedule.at(fence.id, schedule.now) if schedule and fence.owner else None
        if shared and shared.parts == fence.parts:
            yield f"note       {name_of(fence.key)} is private, and the shared {fence.id} stays until you remove it"


def summarised(lines: Iterable[str]) -> list[str]:
    """The lines if they are few, or else how many begin with each word."""
    lines = iter(lines)
    first = list(islice(lines, MOST_LINES + 1))
    if len(first) <= MOST_LINES:
        return first
    verbs = Counter(line.partition(" ")[0] for line in chain(first, lines))
    return [", ".join(f"{verb} {count:,}" for verb, count in verbs.items())]


def abridged(lines: Iterable[str]) -> list[str]:
    lines = iter(lines)
    first, more = list(islice(lines, MOST_LINES)), sum(1 for _ in lines)
    return first + [f"and {more:,} more"] * bool(more)


def _push_details(
    steps: list[Step], schedule: Schedule, in_file: set[str], unchanged: list[str], others: list[str]
) -> Iterator[str]:
    yield from step_lines(steps, schedule)
    touched = {(step.key, step.scheduled_at) for step in steps}
    yield from (f"unchanged  {name_of(name)}" for name in unchanged)
    yield from (f"keep       {name_of(name)}: not in the file; --prune would remove it" for name in others)
    for name in sorted(in_file):
        for start, fence in schedule.changes(name).items():
            if (name, start) not in touched:
                yield f"keep       {name_of(name)}: its {'version' if fence else 'removal'} from {to_iso(start)}"


def list_lines(schedule: Schedule, owners: Collection[str | None] | None = None) -> Iterator[str]:
    names = schedule.ids(owners)
    for name in names:
        if fence := schedule.at(name, schedule.now):
            yield f"{name_of(name)}  since {to_iso(fence.starts_at)}  {_summary(fence)}"
        for start, later in schedule.changes(name).items():
            yield f"{name_of(name)}  from {to_iso(start)}  {_summary(later) if later else 'removed'}"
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
    words += audience_of(fence) + terms_of(fence)
    return ", ".join(words + ["accuracy-limited"] * fence.accuracy_limited)


def _fence_changes(before: Fence, after: Fence) -> list[str]:
    changes = ["shape"] * (before.parts != after.parts) + _changes(before.overrides, after.overrides)
    changes += [name for name in AUDIENCE if getattr(before, name) != getattr(after, name)]
    changes += [name for name in TERMS if getattr(before.terms, name) != getattr(after.terms, name)]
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

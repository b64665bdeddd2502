"""Judges a folder's fixes again, and finds which of its visits and stops come out otherwise."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from state_schemas.config import Breaker, Fence, Listing, Logged, Retune, Roads, Valve, fence_id_in
from state_schemas.outputs import Correction, Event, StopEvent
from state_schemas.record import replace
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, NEVER, from_iso, to_iso
from steadfence.engine.judging import judge
from steadfence.fence_names import key_in
from steadfence.rejudge.replacing import Replacing
from steadfence.rejudge.staging import stage_again
from steadfence.streams import REJUDGED, AnyRecord, Rejudging
from steadfence.tables import Visit, visits_of
from steadfence.tables.folder import Folder
from steadfence.tables.stops import stops_of
from steadfence.what_if import Change, Group, groups_of, span_of

LEAD_IN_MS = DAY_MS
"""Judging begins this long before the visits that matter, to learn each device's habits and usual places."""
_SAME_MS, _SAME_SHARE = 1000, 0.02

Told = Event | StopEvent


class Question(NamedTuple):
    since: int
    fences: list[Fence]
    """All that the fixes are to be judged by, since a device is in one place at a time."""
    keys: Collection[str]
    """The fences whose visits may change."""
    device_ids: Collection[str] | None
    is_whole: bool
    """No fence is left out, so the devices' late fixes have then been dealt with."""


@dataclass
class Answer:
    devices: int = 0
    fixes: int = 0
    late_fixes: int = 0
    stops_changed: int = 0
    changes: list[Change] = field(default_factory=list)
    left: Counter[str] = field(default_factory=Counter)
    """How many differences were left as they are, by the reason."""
    records: list[AnyRecord] = field(default_factory=list)
    """What would make it so."""


def todays(config: Iterable[object], now: int) -> list[Fence]:
    """Each fence that exists now, as if it always had."""
    fences = sorted(
        (one for one in config if isinstance(one, Fence) and one.starts_at <= now),
        key=lambda one: one.starts_at,
    )
    latest = {fence.key: fence for fence in fences}
    return [replace(fence, starts_at=BEGINNING_OF_TIME) for fence in latest.values() if fence.parts]


def starts_of(folder: Folder, since: int, device_ids: Collection[str] | None) -> dict[str, int]:
    """For each device with a visit or stop that went on at `since`, when the first of them began."""
    starts: dict[str, int] = {}
    for device_id, records in _by_device(_told_in(folder), device_ids).items():
        for side in _spans(records):
            for one in side:
                if one.starts_at < starts.get(device_id, since) and one.ends_at >= since:
                    starts[device_id] = one.starts_at
    return starts


def compare(folder: Folder, question: Question, scratch: Path, now: int) -> Answer:
    answer, starts = Answer(), starts_of(folder, question.since, question.device_ids)
    firsts = {device_id: start - LEAD_IN_MS for device_id, start in starts.items()}
    staged, heard = stage_again(folder, question.device_ids, firsts, question.since - LEAD_IN_MS, scratch)
    kept = (
        one for one in folder.inputs.config if isinstance(one, Retune | Roads | Listing | Breaker | Valve)
    )
    config: list[Logged] = sorted([*kept, *question.fences], key=lambda one: one.starts_at)
    outputs = judge(staged, config, folder.ends_at) if staged.usable else ()
    told = (one for one in outputs if isinstance(one, Event | StopEvent) and one.stream != Correction.stream)
    new = _by_device(told, None, folder.ends_at)
    old = _by_device(_told_in(folder), heard, folder.ends_at)
    for device_id, fixes in sorted(heard.items()):
        was, would_be = (
            [one for one in own.get(device_id, []) if _is_asked(one, question)] for own in (old, new)
        )
        replacing = Replacing(was, would_be, now)
        visits, stops = (
            [
                group
                for group in groups_of(*spans)
                if max(one.ends_at for side in group for one in side) >= question.since
            ]
            for spans in zip(_spans(was), _spans(would_be), strict=True)
        )
        for group in (group for group in visits if group.differs(_SAME_MS)):
            if why := _why_left(group, fixes.first_ts):
                answer.left[why] += 1
            else:
                answer.records += replacing.records_for(group)
                answer.changes.append(group.change)
        by_id = [{one.stop_id: one for one in own if isinstance(one, StopEvent)} for own in (was, would_be)]
        for group in stops:
            # The job will state the whole of a stop that goes on, when that ends.
            is_over = all(one.exit for side in group for one in side)
            if is_over and _stops_differ(group, by_id, question) and not _why_left(group, fixes.first_ts):
                answer.records += replacing.records_for(group)
                answer.stops_changed += 1
        if question.is_whole and fixes.late:
            times = {"since": to_iso(question.since), "ts": to_iso(folder.ends_at), "issued_at": to_iso(now)}
            names = {"id": replacing.name_for(device_id), "device_id": device_id}
            answer.records.append(
                Rejudging(type="device_rejudged", person_id=fixes.person_id, **names, **times)
            )
    answer.devices, answer.fixes = len(heard), staged.usable
    answer.late_fixes = sum(one.late for one in heard.values())
    return answer


def _why_left(group: Group, first_ts: int) -> str | None:
    was_open, is_open = (bool(side) and side[-1].exit is None for side in group)
    if any(span_of(one)[0] < first_ts for one in group.was):
        return "the fixes of their start are no longer kept"
    if was_open != is_open:
        return "they go on by only one of the two judgements. Ask again once the device has left"
    return None


def _is_asked(record: Told, question: Question) -> bool:
    return isinstance(record, StopEvent) or key_in(record) in question.keys


def _stops_differ(group: Group, told: list[dict[str, StopEvent]], question: Question) -> bool:
    """If only some fences were asked about, the stops change only where it is a matter of those."""
    was, would_be = ([own[one.visit_id] for one in side] for own, side in zip(told, group, strict=True))
    asked = set(map(fence_id_in, question.keys))
    inside = [
        asked.intersection(name for stop in side for name in stop.fence_ids) for side in (was, would_be)
    ]
    if inside[0] != inside[1] or not question.is_whole:
        return inside[0] != inside[1]
    trips_m = ((old.trip_m, new.trip_m) for old, new in zip(was, would_be, strict=False))
    return group.differs(_SAME_MS) or any(
        old and new and abs(old - new) > old * _SAME_SHARE for old, new in trips_m
    )


def _told_in(folder: Folder) -> Iterator[Told]:
    yield from folder.events()
    if (folder.path / "stops.jsonl").exists():
        yield from folder.stops()


def _by_device(
    records: Iterable[Told], device_ids: Collection[str] | None, until: int = NEVER
) -> dict[str, list[Told]]:
    """A run on files ends by deciding what it was still holding. The next run does that again, so it is left out."""
    found = defaultdict[str, list[Told]](list)
    for one in records:
        if (device_ids is None or one.device_id in device_ids) and (
            from_iso(one.issued_at) <= until or one.reason == REJUDGED
        ):
            found[one.device_id].append(one)
    return found


def _spans(records: list[Told]) -> tuple[list[Visit], list[Visit]]:
    """One device's visits, and its stops."""
    stops = stops_of((one for one in records if isinstance(one, StopEvent)), NEVER, BEGINNING_OF_TIME)
    return visits_of((one for one in records if isinstance(one, Event)), NEVER), [one.span for one in stops]

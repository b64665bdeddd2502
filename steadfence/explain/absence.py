"""What a device did at a fence around a time: the visit that it was on, or why there was none."""

from datetime import tzinfo

from state_schemas.config import Fence, Listing, fence_id_in, owner_in
from state_schemas.fixes import Fix
from state_schemas.outputs import Event
from state_schemas.times import from_iso
from steadfence.explain.account import Account, Telling
from steadfence.explain.case import Case, case_of, hear
from steadfence.explain.causes import attempt_words, cause_words, rejection_words
from steadfence.explain.device_config import config_for
from steadfence.explain.fence_words import fence_words
from steadfence.explain.question import Question
from steadfence.explain.rows import rows_of
from steadfence.explain.spelling import to_the_second, when
from steadfence.explain.stay_words import arrival_words, departure_words
from steadfence.fence_names import key_in, label_of
from steadfence.tables import Visit, visits_of
from steadfence.tables.billing import Billing
from steadfence.tables.fold import kind_of
from steadfence.tables.folder import Folder, FolderError
from steadfence.wording import reason_words

_AHEAD_MS = 3_600_000
"""Beyond any minimum stay, long enough for a crossing to be settled or given up."""


def account_at(
    folder: Folder, asked: Question, zone: tzinfo, every_fix: bool = False
) -> tuple[Telling, Case | None]:
    """With the case of the visit, if there was one."""
    device_id, at, config = asked.device_id, asked.at, folder.inputs.config
    events = [event for event in folder.events() if event.device_id == device_id]
    rejected = [one for one in folder.rejected() if one.device_id == device_id]
    logged, rows = folder.fixes_of(device_id), [one for one in config if isinstance(one, Listing)]
    rows = [row for row in rows if row.device_id == device_id]
    if not (events or rejected or logged or rows):
        raise FolderError(
            f"The data holds no fix or event of a device {device_id!r}. Check the id, and that the device was sending."
        )
    records: list[Fix | Event | Listing] = [*logged, *events, *rows]
    people = {*(one.person_id for one in records), *(event.owner for event in events)}
    people.update(row.device_id for row in rows if row.stands_in)
    fences = [one for one in config if isinstance(one, Fence) and one.parts]
    keys = {fence.key for fence in fences}.union(map(key_in, events))
    key = asked.fence_key(keys, {one for one in keys if owner_in(one) in {None, *people}})
    events = [event for event in events if key_in(event) == key]
    visits = visits_of(events, folder.ends_at, folder.recent_settings)
    start, end = at - asked.within_ms, min(at + asked.within_ms, folder.ends_at)

    if visit := next((one for one in visits if one.starts_at <= at <= one.ends_at), None):
        case = case_of(folder, visit.visit_id)
        account = Account(case, zone, every_fix)
        already = "already " if visit.starts_at < at < visit.ends_at else ""
        account.summary[:0] = [f"At {when(at, zone)} the device was {already}inside, on this visit."]
        account.summary += attempt_words(case, "exit", start, end, zone)
        return account, case

    telling = Telling(f"{device_id} at {fence_id_in(key)}", f"around {when(at, zone)}", owner_in(key))
    if at > folder.ends_at:
        telling.summary = [
            f"That is past the end of the data, {when(folder.ends_at, zone)}, so nothing is known of it."
        ]
        telling.summary += [f"Visit {one.visit_id} was still open then." for one in visits if not one.exit]
        return telling, None
    telling.summary = [f"There was no visit at {when(at, zone)}."]
    if owner_in(key) not in {None, *people}:
        telling.summary.append(
            "The fence is someone else's private place, so it does not apply to this device."
        )
        return telling, None
    if not any(fence.key == key for fence in fences):
        telling.summary.append("The fence is no longer in the data, so no fix can be measured.")
        return telling, None

    before, after = (
        [one for one in visits if one.ends_at < at][-1:],
        [one for one in visits if one.starts_at > at][:1],
    )
    # The fixes that settled those visits say nothing of the time between them.
    start = min(at, max([start, *(one.exit.latest for one in before if one.exit)]))
    end = max(at, min([end, *(one.enter.earliest if one.enter else one.starts_at for one in after)]))
    in_force = config_for(device_id, people, config)
    case = Case(
        device_id,
        key,
        [],
        None,
        start,
        end,
        [],
        in_force,
        folder.ends_at,
        True,
        folder.releases,
        Billing([], []),
        [],
    )
    hear(case, folder, logged, _AHEAD_MS + round(case.rules_at(at).min_stay_s * 1000))
    telling.summary += [
        *_withdrawals(events, start, end, zone),
        *cause_words(case, at, zone),
        *rejection_words(rejected, start, end),
        *_neighbours(before, after, zone),
    ]
    held_by = {other for ts, other in case.held_by.items() if start <= ts <= end}
    telling.asides += [f"It was taken to be in {label_of(other)}" for other in sorted(held_by)]
    telling.fence, telling.rows = list(fence_words(case, zone)), rows_of(case, zone, every_fix)
    return telling, None


def _withdrawals(events: list[Event], start: int, end: int, zone: tzinfo) -> list[str]:
    return [
        f"Visit {event.visit_id} was reported from {to_the_second(from_iso(event.ts), zone)}, and withdrawn: "
        f"{reason_words(event.reason)}."
        for event in {one.id: one for one in events}.values()
        if event.retracts and kind_of(event) == "enter" and from_iso(event.ts) <= end
        if max(from_iso(one.ts_latest) for one in events if one.visit_id == event.visit_id) >= start
    ]


def _neighbours(before: list[Visit], after: list[Visit], zone: tzinfo) -> list[str]:
    return [
        *(f"The visit before is {one.visit_id}. {departure_words(one, zone)}" for one in before),
        *(f"The next visit is {one.visit_id}. {arrival_words(one, zone)}" for one in after),
    ]

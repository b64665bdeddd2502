"""A fence's `max_inside`.

Arrivals and departures become known out of order, since a tracker that sleeps tells of its departure late. So the last
day's are kept in order of their own time, and the events that stand are always those that this order gives.
"""

from bisect import insort

from state_schemas.outputs import RuleEvent
from state_schemas.sites import COUNTED_MS, Count, Crowd, Crowded, Voice
from state_schemas.times import NEVER
from udfs.naming import name_of
from udfs.sites.events import event_of, withdrawal_of

_KIND = "geofence_crowded"
_MOST_CHANGES = 500


def take(crowd: Crowd, count: Count, now: int) -> list[tuple[RuleEvent, Voice]]:
    device_id = count.order[0]
    if not count.undo:
        insort(crowd.changes, (count.ts, count.change, count.max_inside, device_id))
        crowd.voices[device_id] = count.voice
    elif same := [
        one for one in crowd.changes if (one[0], one[1], one[3]) == (count.ts, count.change, device_id)
    ]:
        crowd.changes.remove(same[0])
    else:
        crowd.before -= count.change
    out: list[tuple[RuleEvent, Voice]] = []
    found = _spells(crowd)
    for one in [one for one in crowd.told if one.ts not in found]:
        crowd.told.remove(one)
        out.append(
            (withdrawal_of(_KIND, one.id, one.ts, one.voice, now, _fields(one), "recounted"), one.voice)
        )
    for ts in sorted(set(found).difference([one.ts for one in crowd.told])):
        inside, max_inside, tipper = found[ts]
        voice = crowd.voices[tipper]
        event_id = name_of(_KIND, voice.names["fence_version"], ts, now, *count.order)
        crowd.told.append(Crowded(ts, event_id, inside, max_inside, voice))
        out.append((event_of(_KIND, event_id, ts, voice, now, _fields(crowd.told[-1])), voice))
    if len(crowd.changes) > _MOST_CHANGES:
        _fold(crowd, crowd.changes[_MOST_CHANGES // 4][0])
    return out


def deadline(crowd: Crowd) -> int:
    return crowd.changes[0][0] + 2 * COUNTED_MS if crowd.changes else NEVER


def expire(crowd: Crowd, now: int) -> None:
    _fold(crowd, now - COUNTED_MS)


def _spells(crowd: Crowd) -> dict[int, tuple[int, int, str]]:
    """By the time at which each began: the count, the limit, and the device that tipped it."""
    inside, is_crowded, found = crowd.before, crowd.was_crowded, dict[int, tuple[int, int, str]]()
    for ts, change, max_inside, device_id in crowd.changes:
        inside += change
        if inside > max_inside and change > 0 and not is_crowded:
            found[ts] = inside, max_inside, device_id
        is_crowded = inside > max_inside and (is_crowded or change > 0)
    return found


def _fold(crowd: Crowd, until: int) -> None:
    """Merges the changes up to `until` into the starting count. Events up to that time can no longer be corrected."""
    for _, change, max_inside, _ in [one for one in crowd.changes if one[0] <= until]:
        crowd.before += change
        crowd.was_crowded = crowd.before > max_inside and (crowd.was_crowded or change > 0)
    crowd.changes = [one for one in crowd.changes if one[0] > until]
    crowd.told = [one for one in crowd.told if one.ts > until]
    crowd.voices = {one[3]: crowd.voices[one[3]] for one in crowd.changes}


def _fields(one: Crowded) -> dict[str, int]:
    return {"inside": one.inside, "max_inside": one.max_inside}

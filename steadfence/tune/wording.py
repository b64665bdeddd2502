"""The advice in words, for whoever answers for the fences."""

from collections.abc import Iterator, Sequence

from steadfence.fence_names import label_of
from steadfence.tune.advice import Advice
from steadfence.tune.diagnosis import Flapper
from steadfence.tune.hourly import FLAPPING_P99
from steadfence.tune.misses import Miss
from steadfence.tune.scores import Figures
from steadfence.tune.setups import Change

_SHOWN = 8
_BINS = {
    "0": range(1),
    "1-4": range(1, 5),
    "5-9": range(5, 10),
    "10-49": range(10, 50),
    "50+": range(50, 2**62),
}
_COMPARED = ("no_damping", "band_alone", "vote_alone", "both")


def lines(advice: Advice) -> Iterator[str]:
    sections = [_verdict(advice)]
    if advice.devices_near_a_fence:
        sections += [
            _changes(advice),
            _misses(advice),
            _flappers(advice),
            _comparison(advice),
            _hours(advice),
        ]
    for section in [*sections, _noise(advice), _limited(advice)]:
        if text := list(section):
            yield from (*text, "")


def _verdict(advice: Advice) -> Iterator[str]:
    now, plain = advice.before["as_set"], advice.before["no_damping"]
    rate = f"99% of device-hours have at most {_count(now.per_hour_p99, 'transition')}"
    if advice.verdict == "no_device_near":
        yield "No device comes near a fence that applies to it, so nothing can be said of flapping."
        yield "Check that the fixes and the fences are of the same place, and that lat and lon are not swapped."
        return
    if advice.verdict == "no_flapping":
        yield f"There is no flapping problem: {rate}, which is under {FLAPPING_P99}."
    elif advice.verdict == "busy":
        yield f"The fleet is busy, but no device keeps flapping: {rate}."
        yield f"Of {_count(now.transitions, 'transition')} in all, {now.flaps:,} look false."
    else:
        yield f"{now.flaps:,} of {_count(now.transitions, 'transition')} are flaps, and {rate}."
    if plain.flaps > now.flaps:
        yield f"Your settings already remove {plain.flaps - now.flaps:,} of the {plain.flaps:,} flaps in the raw fixes."
    if now.missed:
        yield f"Your settings miss {now.missed:,} of {_count(now.clear_crossings, 'clear crossing')}."
    if any(miss.lost_s_before for miss in advice.misses):
        yield f"Of {_hours_of(now.stayed_s)} of clear stays, {_hours_of(now.lost_s)} are reported as outside."
    if far := advice.devices - advice.devices_near_a_fence:
        yield f"Left out, for coming near no fence: {far:,} of {_count(advice.devices, 'device')}."


def _changes(advice: Advice) -> Iterator[str]:
    if not advice.settings and not advice.fences:
        if advice.verdict == "flapping":
            keep = "" if advice.misses else "Keep your settings. "
            yield f"{keep}Nothing that was tried cuts the flaps without missing or delaying real crossings."
        elif not advice.misses:
            yield "Keep your settings."
        return
    before, after = advice.before["as_set"], advice.after["as_set"]
    effects = [
        ("flaps", f"{before.flaps:,}", f"{after.flaps:,}"),
        ("missed crossings", f"{before.missed:,}", f"{after.missed:,}"),
        ("lost time", _hours_of(before.lost_s), _hours_of(after.lost_s)),
    ]
    told = ", and ".join(f"the {what} from {old} to {new}" for what, old, new in effects if old != new)
    yield f"These changes take {told}:"
    yield from (f"  everywhere: {name} = {value:g}" for name, value in advice.settings.items())
    yield from _some(
        [f"  {label_of(fence_id)}: {_change(change)}" for fence_id, change in advice.fences.items()]
    )


def _misses(advice: Advice) -> Iterator[str]:
    if not advice.misses:
        return
    changed = bool(advice.settings or advice.fences)
    yield "What is missed, and where"
    yield from _some([_miss(miss, changed) for miss in advice.misses], _SHOWN)
    if any(miss.missed_after or miss.lost_s_after for miss in advice.misses):
        yield (
            "  No band or vote that was tried finds "
            + ("the rest" if changed else "these")
            + " without more flaps."
        )
        yield "  Draw these lines further from where devices stop, or have the trackers report more often."


def _miss(miss: Miss, changed: bool) -> str:
    parts = []
    if miss.missed_before:
        crossings = f"{miss.missed_before:,} of {_count(miss.clear_crossings, 'clear crossing')}"
        parts.append(crossings + f" ({miss.missed_after:,} after)" * changed)
    if miss.lost_s_before:
        hours = f"{_hours_of(miss.lost_s_before)} of {_hours_of(miss.stayed_s)} of stays"
        parts.append(hours + f" ({_hours_of(miss.lost_s_after)} after)" * changed)
    return f"  {label_of(miss.fence_id)}: {', '.join(parts)}"


def _change(change: Change) -> str:
    words = []
    if "false_crossing_p" in change:
        words.append(f"set the band by false_crossing_p = {change['false_crossing_p']:g}")
    if "band_m" in change:
        fixed = f"set the band to band_m = {change['band_m']}"
        words.append(fixed if change["band_m"] else "let the band follow each fix's accuracy (no band_m)")
    if "confirm_n" in change:
        words.append(f"wait for {change['confirm_n']} of {change['confirm_m']} fixes")
    return " and ".join(words)


def _flappers(advice: Advice) -> Iterator[str]:
    if advice.flappers:
        yield "Who flaps, and why"
        for one in advice.flappers[:_SHOWN]:
            yield from _flapper(one, bool(advice.settings or advice.fences))
        yield from _rest(len(advice.flappers) - _SHOWN)


def _flapper(one: Flapper, changed: bool) -> Iterator[str]:
    counts = f"{one.flaps_undamped:,} in the raw fixes, {one.flaps_before:,} with your settings"
    counts += f", {one.flaps_after:,} after" * changed
    place = ""
    if spot := one.spot:
        side = "inside" if spot.depth_m > 0 else "outside"
        off = f"{abs(spot.depth_m):.0f} m {side}" if abs(spot.depth_m) >= 1 else "right on"
        place = f"{off} it, at {spot.lat:.5f}, {spot.lon:.5f}"
    if one.reason == "parking":
        why = f"The line runs through a parking place: the device stands {place}."
        remedy = "Redraw the line well clear of that spot."
    elif one.reason == "implausible":
        why, remedy = (
            "Implausible or stale fixes leap over the line and back.",
            "Have the tracker and its antenna checked.",
        )
    elif place:
        why = f"Poor accuracy: its fixes wander over the line while it stands {place}."
        remedy = "Give the antenna a better view of the sky, or the fence more room."
    else:
        why = "Poor accuracy: it passes so near the line that its fixes fall on both sides."
        remedy = "Draw the line further from the road."
    yield f"  {one.device_id} at {label_of(one.fence_id)}: {counts}"
    yield f"    {why}"
    if one.flaps_before:
        yield f"    {remedy}"


def _comparison(advice: Advice) -> Iterator[str]:
    rows = [["", "transitions", "flaps", "p99 an hour", "missed", "lost", "median delay", "p95 delay"]]
    sets = {"before": advice.before, "after": advice.after} if advice.settings or advice.fences else {}
    for name in (*_COMPARED, "as_set"):
        label = "your settings" if name == "as_set" else name.replace("_", " ")
        if sets and name != "no_damping":
            rows += [[f"{label}, {when}", *_cells(figures[name])] for when, figures in sets.items()]
        else:
            rows.append([label, *_cells(advice.before[name])])
    now = advice.before["as_set"]
    yield (
        f"What damping does (missed: of {_count(now.clear_crossings, 'clear crossing')}; "
        f"lost: of {_hours_of(now.stayed_s)} of stays)"
    )
    yield from _table(rows)
    if vote := advice.vote:
        yield (
            f"  While devices stand, 95% of wrong-side runs are at most {_count(vote.run_p95, 'fix', 'fixes')} "
            f"long, which suggests a vote of {vote.confirm_n} of {vote.confirm_m}."
        )
        if vote.run_p95 >= vote.confirm_n:
            yield "  Runs that long outlast the vote, so it is the band that must stop them."


def _cells(figures: Figures) -> list[str]:
    counts = figures.transitions, figures.flaps, figures.per_hour_p99, figures.missed
    delays = figures.delay_p50_s, figures.delay_p95_s
    cells = [*(f"{count:,}" for count in counts), _hours_of(figures.lost_s)]
    return cells + ["-" if s is None else f"{s:,.1f} s" for s in delays]


def _hours(advice: Advice) -> Iterator[str]:
    shown = {"no damping": advice.before["no_damping"], "your settings": advice.before["as_set"]}
    if advice.settings or advice.fences:
        shown["after"] = advice.after["as_set"]
    rows = [["", *_BINS, "most"]]
    for label, figures in shown.items():
        hours = [
            sum(n for count, n in figures.device_hours.items() if count in span) for span in _BINS.values()
        ]
        rows.append([label, *(f"{n:,}" for n in (*hours, figures.per_hour_max))])
    yield "Device-hours, by the transitions in each"
    yield from _table(rows)


def _noise(advice: Advice) -> Iterator[str]:
    rows = [["reported accuracy", "fixes", "standing", "σ assumed", "σ measured"]]
    for tier in advice.tiers:
        measured = "too little standing" if tier.sigma_m is None else f"{tier.sigma_m:.1f} m"
        standing = f"{tier.standing_s / 60:,.0f} min"
        rows.append([tier.accuracy, f"{tier.fixes:,}", standing, f"{tier.assumed_sigma_m:.1f} m", measured])
    yield "How far fixes wander while a device stands still"
    yield from _table(rows)
    yield "  An error that stays the same for a whole stop does not show here, so σ is never lowered."


def _limited(advice: Advice) -> Iterator[str]:
    if advice.accuracy_limited:
        yield "Accuracy-limited fences: they still fire, but on a thinner band. Widen them if you can."
        yield from _some(
            [
                f"  {label_of(one.fence_id)}: {'it' if one.inradius_m <= one.band_m else 'a neck or a small piece'} "
                f"is too narrow for the usual band there, of {one.band_m:.0f} m"
                for one in advice.accuracy_limited
            ],
            _SHOWN,
        )


def _some(items: list[str], most: int = 20) -> Iterator[str]:
    yield from items[:most]
    yield from _rest(len(items) - most)


def _rest(count: int) -> Iterator[str]:
    if count > 0:
        yield f"  and {count:,} more, which --json lists"


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        yield "  ".join(["", label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])


def _hours_of(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} h"


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"

"""The text of `fences check`."""

from collections import Counter
from collections.abc import Iterator

from state_schemas.config import Fence
from state_schemas.settings import Rules, Settings
from state_schemas.times import BEGINNING_OF_TIME, to_iso
from steadfence.editing.remarks import audience_of, name_of, remarks_on, terms_of
from steadfence.readers.fences import FenceFile
from udfs.crossing.band import SIGMAS_PER_ACCURACY, half_width, sigma_of, thresholds
from udfs.fences.errors import quoted
from udfs.fences.parse import rules_of
from udfs.geometry.shape import Shape


def review(found: FenceFile, settings: Settings) -> Iterator[str]:
    tally: Counter[str] = Counter()
    for fence, repairs, near_misses in found.fences:
        since = "" if fence.starts_at == BEGINNING_OF_TIME else f", from {to_iso(fence.starts_at)}"
        yield f"{name_of(fence.key)} (version {fence.version}{since})"
        if fence.parts:
            rules, shape = rules_of(fence.overrides, settings.defaults), Shape(fence.parts)
            yield f"  {_rules(fence, rules)}; inradius {shape.inradius_m:,.1f} m"
            yield from (f"  {term}" for term in terms_of(fence))
            yield from _thresholds(shape, rules, settings)
            band_m = half_width(sigma_of(None, settings), rules)
            if shape.is_narrow(band_m):
                tally["limited"] += 1
                where = "it is" if shape.inradius_m <= band_m else "a neck or a small piece of it is"
                yield f"  accuracy-limited: {where} too narrow for a band of {band_m:.1f} m"
        else:
            yield "  removed"
        yield from (f"  it {remark}" for remark in remarks_on(fence))
        yield from (f"  repaired: {repair}" for repair in repairs)
        for key, name in near_misses:
            yield f"  near miss: {quoted(key)} is kept as metadata. Did you mean {name}?"
        tally.update(repaired=bool(repairs), near=bool(near_misses))
    yield from (f"refused: {refusal.detail}" for refusal in found.refused)
    yield ""
    yield (
        f"{len(found.fences):,} loaded ({tally['repaired']:,} repaired, "
        f"{tally['limited']:,} accuracy-limited, {tally['near']:,} with a near miss), "
        f"{len(found.refused):,} refused"
    )


def _rules(fence: Fence, rules: Rules) -> str:
    words = [rules.policy, f"vote {rules.confirm_n} of {rules.confirm_m}"]
    if rules.dwell_s is not None:
        words.append(f"dwell {rules.dwell_s:.10g} s")
    if rules.min_stay_s:
        words.append(f"minimum stay {rules.min_stay_s:.10g} s")
    return ", ".join(words + audience_of(fence))


def _thresholds(shape: Shape, rules: Rules, settings: Settings) -> Iterator[str]:
    good_m = settings.sigma_floor_m * SIGMAS_PER_ACCURACY
    for label, accuracy_m in ("accuracy unreported:", None), (f"accuracy up to {good_m:.1f} m:", good_m):
        band_m = half_width(sigma_of(accuracy_m, settings), rules)
        enter_m, exit_m = thresholds(band_m, shape.inradius_m, rules)
        yield f"  {label:<23} enter {_place(enter_m)}, exit {_place(exit_m)}"


def _place(depth_m: float) -> str:
    if abs(depth_m) < 0.05:
        return "at the line"
    return f"{abs(depth_m):.1f} m {'inside' if depth_m > 0 else 'outside'}"

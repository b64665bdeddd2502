"""Tries settings on the fences that flap or miss, and keeps only those that measure better."""

from typing import NamedTuple

from state_schemas.config import Fence
from state_schemas.record import replace
from state_schemas.settings import Rules, Settings
from steadfence.tune.bench import Bench
from steadfence.tune.diagnosis import Vote
from steadfence.tune.noise import UNREPORTED, Tier
from steadfence.tune.scores import HABIT, Outcome, Score
from steadfence.tune.setups import Change, Setup

_USUAL = Rules()
_WIDER_P = (1e-5, 1e-8)
_NARROWER_P = (0.01, 0.05)
_LIGHT_VOTE = (2, 3)
_WIDTHS_M = (10, 15, 25, 40, 60)
"""A fixed band holds for every device, so it is not sized by what the vaguest of them claims."""
_UNDERSTATED = 1.2
"""A measured σ is good to about a fifth, so a smaller excess says nothing."""


class Plan(NamedTuple):
    settings: dict[str, float]
    fences: dict[str, Change]

    def applied_to(self, setup: Setup) -> Setup:
        return Setup(replace(setup.settings, **self.settings), setup.fences).changed(self.fences)


def search(bench: Bench, setup: Setup, now: Outcome, vote: Vote | None, flapping: set[str]) -> Plan:
    latest = setup.latest()
    options = {fence_id: _stricter(setup, latest[fence_id], vote) for fence_id in flapping}
    for fence_id in now.missing_fences():
        habitual = now.fences[fence_id].missed >= HABIT
        options[fence_id] = options.get(fence_id, []) + _lighter(setup, latest[fence_id], habitual)
    best, fewest = Plan({}, {}), 0
    measured = _measured(bench.tiers, setup.settings) if flapping else {}
    for job_wide in ([{}, measured] if measured else [{}]) if options else []:
        base = Plan(job_wide, {}).applied_to(setup)
        rounds = [
            {fence_id: own[at] for fence_id, own in options.items() if at < len(own)}
            for at in range(max(map(len, options.values())))
        ]
        outcomes = bench.run([base] * bool(job_wide) + [base.only(changes) for changes in rounds])
        unchanged = outcomes.pop(0) if job_wide else now
        chosen: dict[str, tuple[Change, Score]] = {}
        for fence_id in now.fences.keys() | unchanged.fences.keys():
            tried: list[tuple[Change, Score]] = [({}, unchanged.fences[fence_id])]
            tried += [
                (changes[fence_id], outcome.fences[fence_id])
                for changes, outcome in zip(rounds, outcomes, strict=True)
                if fence_id in changes
            ]
            fit = [
                (change, score) for change, score in tried if not score.is_worse_than(now.fences[fence_id])
            ]
            if not fit:
                break
            chosen[fence_id] = min(fit, key=lambda option: option[1].faults_over(now.fences[fence_id]))
        else:
            faults = sum(score.faults_over(now.fences[fence_id]) for fence_id, (_, score) in chosen.items())
            # The right σ wins a tie with wider bands that only make up for a wrong one.
            if faults < fewest or (faults == fewest and best.fences):
                changes = {fence_id: change for fence_id, (change, _) in sorted(chosen.items()) if change}
                best, fewest = Plan(job_wide, changes), faults
    return best


def _measured(tiers: list[Tier], settings: Settings) -> dict[str, float]:
    """σ is only ever raised: an error that stays put for a whole stop does not show in the measurement."""
    raised: dict[str, float] = {}
    for tier in sorted(tiers, key=lambda tier: tier.fixes):
        if tier.sigma_m and tier.sigma_m > _UNDERSTATED * tier.assumed_sigma_m:
            name = "sigma_unknown_m" if tier.accuracy == UNREPORTED else "sigma_floor_m"
            raised[name] = round(min(tier.sigma_m, settings.vague_sigma_m), 1)
    return {name: sigma_m for name, sigma_m in raised.items() if sigma_m > getattr(settings, name)}


def _stricter(setup: Setup, fence: Fence, vote: Vote | None) -> list[Change]:
    """The gentlest first, since the first of equals is chosen."""
    rules = setup.rules(fence)
    bands: list[Change] = [{}]
    if rules.band_m is None:
        wider = (p for p in (_USUAL.false_crossing_p, *_WIDER_P) if p < rules.false_crossing_p)
        bands += [{"false_crossing_p": p} for p in wider]
    else:
        bands += [{"band_m": None}] * (setup.settings.defaults.band_m is None)
        bands += [{"band_m": width_m} for width_m in _WIDTHS_M if width_m > rules.band_m]
    stricter = {(_USUAL.confirm_n, _USUAL.confirm_m)} | (
        {(vote.confirm_n, vote.confirm_m)} if vote else set()
    )
    votes: list[Change] = [{}]
    votes += [{"confirm_n": n, "confirm_m": m} for n, m in sorted(stricter) if n > rules.confirm_n]
    return [band | own for own in votes for band in bands][1:]


def _lighter(setup: Setup, fence: Fence, habitual: bool) -> list[Change]:
    """The nearest to the present settings first. Only a habit of misses is reason to go below the defaults."""
    rules = setup.rules(fence)
    bands: list[Change] = [{}]
    if rules.band_m is None:
        narrower = (*reversed(_WIDER_P), _USUAL.false_crossing_p, *_NARROWER_P * habitual)
        bands += [{"false_crossing_p": p} for p in narrower if p > rules.false_crossing_p]
    elif rules.band_m:
        bands += [{"band_m": None}] * (setup.settings.defaults.band_m is None)
        bands += [{"band_m": width_m} for width_m in reversed(_WIDTHS_M) if width_m < rules.band_m]
    lighter = [(_USUAL.confirm_n, _USUAL.confirm_m), *[_LIGHT_VOTE] * habitual]
    votes: list[Change] = [{}]
    votes += [{"confirm_n": n, "confirm_m": m} for n, m in lighter if n < rules.confirm_n]
    return [band | own for own in votes for band in bands][1:]

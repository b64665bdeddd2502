"""A fence's `speed_limit_kmh`. A speed counts only if two fixes in a row show it, so one wild fix never does."""

from state_schemas.crossing import Track
from state_schemas.fixes import Fix
from state_schemas.journey import Mark, Spell
from state_schemas.settings import Settings
from state_schemas.times import NEVER
from udfs.crossing import motion
from udfs.fences.catalog import Catalog
from udfs.geometry.earth import hypot

_LONGEST_WAIT_MS = 300_000
"""A spell of speeding is reported when it ends, so that its peak is known. A long one is reported after this time."""
_EASING = 0.9
"""A spell that has begun goes on down to this share of the limit, so that hovering at the limit is one spell."""


def follow(
    track: Track, before: tuple[float, float] | None, sigma_m: float, catalog: Catalog, out: list[Mark]
) -> None:
    """Updates the spells of speeding. Call it after `motion.follow`, with the track's previous velocity as `before`."""
    fix, spells = track.last, track.journey.spells
    assert fix
    for key in sorted({*track.pairs, *spells}):
        version, pair, spell = catalog.at(key, fix.ts), track.pairs.get(key), spells.get(key)
        limit_kmh = version.fence.terms.speed_limit_kmh if version else None
        is_inside = pair is not None and pair.inside == (pair.crossing is None)
        kmh = 3.6 * _speed_mps(track, fix, before, sigma_m) if limit_kmh and is_inside else 0.0
        if not limit_kmh or kmh <= limit_kmh * (_EASING if spell and spell.peak_kmh else 1):
            if spell:
                _tell(key, spells.pop(key), fix, out)
        elif spell is None:
            spells[key] = Spell(fix.ts, fix.lat, fix.lon, kmh)
        else:
            # A speed far above the previous one may come from a wild fix, so use the previous speed for the peak.
            shown_kmh = kmh if kmh * _EASING <= spell.last_kmh else spell.last_kmh
            spell.peak_kmh, spell.last_kmh = max(spell.peak_kmh, shown_kmh), kmh
            if fix.ts - spell.since >= _LONGEST_WAIT_MS:
                _tell(key, spell, fix, out)


def _speed_mps(track: Track, fix: Fix, before: tuple[float, float] | None, sigma_m: float) -> float:
    """The reported speed if there is a real one, and otherwise the lowest speed that explains the last two steps."""
    if fix.speed_mps is not None and track.tells_speed:
        return fix.speed_mps
    now = track.velocity
    if now is None or before is None or len(track.intervals_ms) < 2:
        return 0.0
    before_s, now_s = track.intervals_ms[-2] / 1000, track.intervals_ms[-1] / 1000
    # Also use the net distance over both steps. It is close to zero for a jump out to a wild fix and back.
    net_m = hypot(before[0] * before_s + now[0] * now_s, before[1] * before_s + now[1] * now_s)
    noise_m = max(max(sigma_m, track.scatter_m), track.roughness_m)
    return min(
        min(hypot(now[0], now[1]), hypot(before[0], before[1])), (net_m - noise_m) / (before_s + now_s)
    )


def deadline(track: Track, settings: Settings) -> int:
    """A silence ends every spell."""
    return (
        track.last.ts + motion.silence_ms(track, settings) if track.journey.spells and track.last else NEVER
    )


def end_all(track: Track, out: list[Mark]) -> None:
    for key, spell in sorted(track.journey.spells.items()):
        assert track.last
        _tell(key, spell, track.last, out)
    track.journey.spells = {}


def _tell(key: str, spell: Spell, last: Fix, out: list[Mark]) -> None:
    if spell.peak_kmh and not spell.is_told:
        spell.is_told, peak_kmh = True, round(spell.peak_kmh, 1)
        out.append(
            Mark(
                "geofence_speeding",
                spell.since,
                spell.since,
                spell.lat,
                spell.lon,
                last.person_id,
                [key],
                peak_kmh,
            )
        )

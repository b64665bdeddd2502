"""What a position says of one fence: how deep it is, and where the band ends for a fix of its accuracy."""

from math import inf

from state_schemas.crossing import Track
from state_schemas.fixes import Fix
from state_schemas.settings import Settings
from udfs.crossing.band import half_width, is_placed, sigma_of, thresholds, z_of
from udfs.fences.versions import Version

_SURE_SIGMAS = 2.45


class Reading:
    """A position against one fence."""

    def __init__(self, depth_m: float, sigma_m: float, thresholds_m: tuple[float, float]) -> None:
        self.depth_m, self.sigma_m = depth_m, sigma_m
        self.enter_m, self.exit_m = thresholds_m

    def past_m(self, inside: bool) -> float:
        """How far the position is past the exit threshold if the pair is inside, or past the enter threshold if not."""
        return self.exit_m - self.depth_m if inside else self.depth_m - self.enter_m


class Reader:
    def __init__(self, version: Version, track: Track, settings: Settings) -> None:
        self.version, self.track, self.settings = version, track, settings
        self.rules = version.rules(settings.defaults)

    def is_vague(self, sigma_m: float) -> bool:
        if sigma_m <= self.settings.vague_sigma_m:
            return False
        return sigma_m > self.version.shape.inradius_m or not is_placed(sigma_m, self.settings)

    def read(self, lat: float, lon: float, depth_m: float, sigma_m: float) -> Reading | None:
        """None for a position too vague to say anything of this fence."""
        band_m = half_width(sigma_m, self.rules)
        if band_m and self.is_vague(sigma_m):
            band_m = max(band_m, sigma_m * z_of(self.rules.false_crossing_p))
            if abs(depth_m) > band_m:
                return Reading(depth_m, sigma_m, thresholds(band_m, inf, self.rules))
            return Reading(depth_m, sigma_m, (band_m, -band_m)) if is_placed(sigma_m, self.settings) else None
        enter_m, exit_m = thresholds(band_m, inf, self.rules)
        # Measuring the shape is costly, and a cap changes nothing for a point beyond these depths.
        if (-band_m if exit_m > -band_m else 0) < depth_m < 2 * enter_m:
            room_m = self.version.shape.room(lat, lon, enter_m)
            if self.track.is_shadow:
                # An estimate must be surely inside: on thinner evidence, most entries are later withdrawn.
                room_m = max(room_m, 2 * _SURE_SIGMAS * sigma_m)
            enter_m, exit_m = thresholds(band_m, room_m, self.rules)
        return Reading(depth_m, sigma_m, (enter_m, exit_m))

    def read_fix(self, fix: Fix, depth_m: float) -> Reading | None:
        return self.read(fix.lat, fix.lon, depth_m, self.sigma_m(fix))

    def sigma_m(self, fix: Fix) -> float:
        return max(sigma_of(fix.accuracy_m, self.settings, self.track.roughness_m), self.track.scatter_m)

    def read_anew(self, fix: Fix) -> Reading | None:
        return self.read_fix(fix, self.version.shape.depth(fix.lat, fix.lon))

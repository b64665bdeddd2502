"""A set of fences with their settings, and the variants of it that are compared."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from state_schemas.config import Fence
from state_schemas.record import replace
from state_schemas.settings import Rules, Settings
from udfs.fences.parse import rules_of

Change = dict[str, Any]
"""Settings for a fence. None takes the fence's own value away."""

_USUAL = Rules()
_NO_BAND: Change = {"band_m": 0}
_NO_VOTE: Change = {"confirm_n": 1, "confirm_m": 1}


class Setup(Struct, frozen=True):
    settings: Settings
    fences: list[Fence]
    plain: bool = False
    """Plain containment, in place of the job's logic."""

    def rules(self, fence: Fence) -> Rules:
        return rules_of(fence.overrides, self.settings.defaults)

    def latest(self) -> dict[str, Fence]:
        """Each fence's last drawn version."""
        return {fence.key: fence for fence in sorted(self.fences, key=lambda f: f.starts_at) if fence.parts}

    def changed(self, changes: Mapping[str, Change]) -> "Setup":
        return self._each(lambda fence: changes.get(fence.key, {}))

    def only(self, changes: Mapping[str, Change]) -> "Setup":
        """The changed fences alone. What one fence finds does not depend on the others."""
        return Setup(self.settings, [fence for fence in self.fences if fence.key in changes]).changed(changes)

    def comparisons(self) -> dict[str, "Setup"]:
        """A band or a vote that is turned off takes part with its usual setting."""
        usual_band = replace(self.settings.defaults, band_m=self.settings.defaults.band_m or None)
        both = Setup(replace(self.settings, defaults=usual_band), self.fences)._each(self._turned_on)
        return {
            "no_damping": replace(self, plain=True),
            "band_alone": both._each(lambda _: _NO_VOTE),
            "vote_alone": both._each(lambda _: _NO_BAND),
            "both": both,
            "as_set": self,
        }

    def _turned_on(self, fence: Fence) -> Change:
        rules = self.rules(fence)
        change: Change = {"band_m": None} if rules.band_m == 0 else {}
        if rules.confirm_n == 1:
            change |= {"confirm_n": _USUAL.confirm_n, "confirm_m": _USUAL.confirm_m}
        return change

    def _each(self, change_of: Callable[[Fence], Change]) -> "Setup":
        def changed(fence: Fence) -> Fence:
            merged = fence.overrides | change_of(fence)
            return replace(
                fence, overrides={key: value for key, value in merged.items() if value is not None}
            )

        return Setup(self.settings, [changed(fence) if fence.parts else fence for fence in self.fences])

"""The hooks through which TRACK reports to its metrics. This base class does nothing."""

from mypy_extensions import mypyc_attr

from state_schemas.config import Clock
from state_schemas.device import Nap, Slot
from udfs.config.in_force import InForce
from udfs.device.context import Tally


@mypyc_attr(allow_interpreted_subclasses=True)
class Watcher:
    def behind_watermark(self, count: int) -> None:
        """That many fixes came with a time of receipt that the watermark had passed."""

    def did(self, outputs: list[object], slot: Slot, now: int, is_gone: bool) -> None:
        """A device has had its turn."""

    def falls_asleep(self, slot: Slot, nap: Nap) -> None:
        """From now on it is counted by its nap, which a restore finds without waking it."""

    def count_nap(self, nap: Nap, sign: int) -> None:
        """A sleeper was restored (1), or has woken (-1)."""

    def tick(self, config: InForce, clock: Clock, tally: Tally) -> None:
        """Time has passed in the config topic."""

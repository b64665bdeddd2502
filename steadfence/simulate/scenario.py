"""Everything that decides what a simulated fleet does."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from state_schemas.times import from_iso

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Points = NDArray[np.complex128]
"""East as the real part and north as the imaginary part, so a product is a rotation."""

KindName = Literal["steady", "sleeper", "mover", "indoor", "stale"]
Stream = Literal["town", "devices", "traffic", "receivers", "stays", "kinds"]

_LIMITS = {
    "devices": (1, 1_000_000),
    "seconds": (1, 31 * 86_400),
    "fences": (1, 1_000_000),
    "regions": (0, 100),
    "seed": (0, 2**63),
    "sigmas_m": (0, 1000),
    "intervals_s": (1, 86_400),
    "stay_s": (0, 31 * 86_400),
    "edge_share": (0, 1),
    "dropout_share": (0, 0.9),
    "spike_share": (0, 1),
    "accuracy_share": (0, 1),
    "lat": (-80, 80),
    "lon": (-180, 180),
}


class ScenarioError(ValueError):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field} {problem}")
        self.field = field
        self.problem = problem


@dataclass(frozen=True, kw_only=True)
class Scenario:
    devices: int = 20
    seconds: int = 900
    fences: int = 12
    regions: int = 0
    """Further fences that each hold the whole town, so that every device is inside this many."""
    seed: int = 1
    sigmas_m: tuple[float, ...] = (6.0,)
    """The error's standard deviation on each axis. Devices are divided evenly among the values."""
    intervals_s: tuple[int, ...] = (1, 1, 5, 30)
    """The time between fixes. Devices are divided evenly among the values."""
    kinds: tuple[KindName, ...] = ("steady",)
    """Of receiver. Devices are divided evenly among the values."""
    stay_s: float = 0
    """The mean length of a stay at a site. With 0, vehicles make only short stops."""
    edge_share: float = 0.1
    """Of the devices: parked at a fence's edge throughout."""
    dropout_share: float = 0.02
    """Of the devices, at any moment: silent."""
    spike_share: float = 0.002
    """Of the fixes: far off, with nothing to show it."""
    accuracy_share: float = 0.6
    """Of the devices: reporting accuracy, speed and heading."""
    start: int = from_iso("2024-05-06T08:00:00Z")
    lat: float = 52.09
    lon: float = 5.12

    def __post_init__(self) -> None:
        for field, (least, most) in _LIMITS.items():
            given = getattr(self, field)
            values = given if isinstance(given, tuple) else (given,)
            if not values:
                raise ScenarioError(field, "needs at least one value")
            for value in values:
                if not least <= value <= most:
                    raise ScenarioError(field, f"must be from {least:,} to {most:,}, not {value}")
        if not self.kinds:
            raise ScenarioError("kinds", "needs at least one value")
        for kind in self.kinds:
            if kind not in get_args(KindName):
                raise ScenarioError("kinds", f"must be one of {', '.join(get_args(KindName))}, not {kind!r}")

    def rng(self, stream: Stream) -> np.random.Generator:
        """Separate streams keep the town and the true paths the same when only the error changes."""
        return np.random.default_rng([self.seed, get_args(Stream).index(stream)])

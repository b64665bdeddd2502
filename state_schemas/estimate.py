"""What is kept of a device's motion while it is silent."""

from msgspec import Struct


class Seed(Struct, array_like=True, frozen=True, gc=False):
    """Where a device went silent, and its filtered motion there. Each σ is for one axis."""

    lat: float
    lon: float
    east_mps: float
    north_mps: float
    sigma_m: float
    sigma_mps: float
    east_mps2: float = 0.0
    north_mps2: float = 0.0

"""What is kept of a device's motion while it is silent."""

from state_schemas.record import Record


class Seed(Record):
    """Where a device went silent, and its filtered motion there. Each σ is for one axis."""

    lat: float
    lon: float
    east_mps: float
    north_mps: float
    sigma_m: float
    sigma_mps: float
    east_mps2: float = 0.0
    north_mps2: float = 0.0

"""How much the page draws. The totals and histograms always count everything."""

from msgspec import Struct


class Limits(Struct, frozen=True):
    devices: int = 1000
    events: int = 50_000
    events_per_device: int = 5000
    fixes: int = 300_000
    estimates: int = 50_000
    raw: int = 100_000
    pairs: int = 50_000
    """Of a device and a fence, for their counts."""
    overdue: int = 1000
    stops: int = 10_000
    fences: int = 2000
    corners: int = 300_000
    """Of all fences and bands together, and again of the roads."""


def step_for(count: int, limit: int) -> int:
    """Keeping one in so many comes within the limit."""
    return max(1, -(-count // limit))

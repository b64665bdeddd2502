"""Where a silent device is: `seed_of` as the gap begins, `estimate` during it, `fill` once it is over."""

from udfs.dropout.tiers.estimates import RADIUS_95_SIGMAS, Estimate, estimate, fill
from udfs.dropout.tiers.network import Network
from udfs.dropout.tiers.seeding import seed_of

__all__ = ["RADIUS_95_SIGMAS", "Estimate", "Network", "estimate", "fill", "seed_of"]

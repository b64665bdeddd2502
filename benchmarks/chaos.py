"""Kills the parts of a production site, round after round: python -m benchmarks.chaos [ROUNDS [SEED]]

It needs SeaweedFS's `weed` on the PATH. tests/production/test_chaos.py is one round of the same.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.production import chaos

if __name__ == "__main__":
    rounds, seed = [*map(int, sys.argv[1:]), *[5, 2][len(sys.argv) - 1 :]]
    with TemporaryDirectory() as folder:
        seen = chaos.run(Path(folder), seed, rounds)
    events = seen.published["events"]
    repeated = len(events) - len({event["id"] for event in events})
    print(f"{len(events):,} events, {repeated} repeated, {len(seen.published['rejected'])} rejected")
    print(
        f"the later settings {'hold' if seen.settle_s == 4 else 'were undone'}; {seen.starts} start was logged"
    )
    print(seen.replay.stdout)
    sys.exit(bool(repeated or seen.replay.returncode or seen.settle_s != 4))

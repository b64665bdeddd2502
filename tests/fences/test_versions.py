"""The catalog's indexes against a plain list of all that was ever logged."""

import random

import pytest

from state_schemas.record import replace
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, NEVER
from tests.story import circle, config_of, ms, removal
from udfs.fences.catalog import REACH_BACK_MS, RECENT_MS, Catalog

SHAPES = [config_of([one])[1] for one in (circle(), circle(dwell_s=5), circle(x=5000), removal(0))]


@pytest.mark.parametrize("seed", range(30))
def test_answers_are_those_of_the_whole_log_in_any_order_and_after_pruning(seed):
    rng, catalog, log = random.Random(seed), Catalog(), {}
    for _ in range(25):
        fence = replace(rng.choice(SHAPES), starts_at=ms(0) + rng.randrange(40) * DAY_MS)
        catalog.add(fence)
        log[fence.starts_at] = fence
    for now in range(ms(0), ms(0) + 60 * DAY_MS, 3 * DAY_MS):
        catalog.prune(now - REACH_BACK_MS)
        for time in range(now - REACH_BACK_MS, now + DAY_MS, DAY_MS // 2):
            past = [fence for start, fence in sorted(log.items()) if start <= time]
            assert catalog.next_edit_among(["depot"], time) == min(
                (t for t in log if t > time), default=NEVER
            )
            version = catalog.at("depot", time)
            if not (past and past[-1].parts):
                assert not (version and version.fence.parts)
                continue
            while len(past) > 1 and past[-2].parts == past[-1].parts:
                past.pop()
            assert version.fence == log[max(start for start in log if start <= time)]
            since = past[-1].starts_at
            assert catalog.reshaped_at("depot", time) == (
                since if since > time - RECENT_MS else BEGINNING_OF_TIME
            )
            west, south, *_ = version.fence.boxes[0]
            assert catalog.near(south, west, 1) == {"depot"}

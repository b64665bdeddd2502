import subprocess
import sys

CHURN = """
import gc
from udfs.flink.collector import Collector

collector, most = Collector(count_every_s=0), 0
for _ in range(20):
    kept = [[] for _ in range(50_000)]
    for one in kept:
        one.append(one)
    collector.after_batch()
    most = max(most, gc.get_freeze_count())
Collector()
print(most, gc.get_freeze_count())
"""


def test_dead_cycles_do_not_pile_up_among_the_frozen_nor_outlast_their_job():
    most, left = map(int, subprocess.check_output([sys.executable, "-c", CHURN]).split())
    assert 50_000 < most < 300_000
    assert left == 0

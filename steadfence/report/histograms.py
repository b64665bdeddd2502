"""Flapping and delay, with plain containment beside ours."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from steadfence.report.run import Run
from steadfence.tune.histogram import Value, percentile

_FLAPPING_FROM = (0, 1, 3, 5, 10, 20, 50, 100)
_DELAY_FROM_S = (0, 1, 2, 5, 10, 20, 60, 120)


class Bars(Struct):
    name: str
    style: str
    counts: list[int]
    summary: str


class Histogram(Struct):
    title: str
    axis: str
    labels: list[str]
    series: list[Bars]

    @property
    def tallest(self) -> int:
        return max(count for series in self.series for count in series.counts)


def flapping(run: Run) -> Histogram:
    labels = [f"{low}–{high - 1}" if low else "0" for low, high in pairwise(_FLAPPING_FROM)]
    return Histogram(
        "Flapping",
        "Device-hours, by their number of enters and exits",
        [*labels, f"{_FLAPPING_FROM[-1]}+"],
        _both(run, run.hourly, run.raw_hourly, _FLAPPING_FROM, "", 99),
    )


def delay(run: Run) -> Histogram:
    pairs = list(_delays_s(run))
    ours, raw = Counter(late for late, _ in pairs), Counter(late for _, late in pairs if late is not None)
    labels = [f"{low}–{high}" for low, high in pairwise(_DELAY_FROM_S)]
    return Histogram(
        "Delay",
        "Crossings, by seconds from the line to the decision",
        [*labels, f"{_DELAY_FROM_S[-1]}+"],
        _both(run, ours, raw, _DELAY_FROM_S, " s", 95),
    )


def _delays_s(run: Run) -> Iterator[tuple[float, float | None]]:
    """Of each crossing that stands: our delay, and plain containment's if it saw that crossing too."""
    for passage, edges in run.transitions.items():
        raw = np.sort(run.raw.get(passage, ()))
        for edge in edges:
            if edge.cause in ("crossing", "pass_through") and not edge.provisional:
                at = raw.searchsorted(edge.ts)
                seen = at < len(raw) and raw[at] <= max(edge.decided_at, edge.latest)
                yield max(0, edge.decided_at - edge.ts) / 1000, (raw[at] - edge.ts) / 1000 if seen else None


def _both(
    run: Run,
    ours: Mapping[Value, int],
    raw: Mapping[Value, int],
    starts: Sequence[int],
    unit: str,
    percent: int,
) -> list[Bars]:
    def series(name: str, style: str, counted: Mapping[Value, int]) -> Bars:
        counts = np.histogram(list(counted), [*starts, np.inf], weights=list(counted.values()))[0]
        median, most = (round(percentile(counted, share) or 0, 1) for share in (50, percent))
        summary = f"median {median:,g}{unit}, {percent}% up to {most:,g}{unit}" if counted else "none"
        return Bars(name, style, counts.astype(int).tolist(), summary)

    both = [series("Steadfence", "ours", ours), series("Plain containment", "raw", raw)]
    return both if run.has_raw else both[:1]

"""Tells of trouble at once, but in one line a minute at most, however many letters it touches."""

from collections import Counter
from collections.abc import Callable
from math import inf

_EVERY_S = 60


class TroubleLog:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._counts: Counter[str] = Counter()
        self._trouble: str | None = None
        self._was_troubled, self._said_at_s = False, -inf

    def count(self, what: str) -> None:
        self._counts[what] += 1

    def trouble(self, sentence: str, counted_as: str | None = None) -> None:
        self._trouble = sentence
        if counted_as:
            self.count(counted_as)

    def report(self, now_s: float) -> None:
        recovered = self._was_troubled and self._counts["delivered"]
        if (self._trouble or recovered) and now_s - self._said_at_s >= _EVERY_S:
            self._said_at_s = now_s
            self.flush()

    def flush(self) -> None:
        counts = ", ".join(f"{what}: {count:,}" for what, count in self._counts.items())
        sentences = [counts and f"Since the last line, {counts}.", self._trouble]
        if any(sentences):
            self._say(" ".join(filter(None, sentences)))
        self._was_troubled, self._trouble = bool(self._trouble), None
        self._counts.clear()

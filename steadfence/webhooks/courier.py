"""Sends each key's letters one at a time, and different keys' side by side.

waiting ──► attempt ── 2xx ──► delivered
   ▲           ├── refused for good, or stale ──► parked
   └─ back-off ┘
"""

import asyncio
import random
import time
from collections import deque
from collections.abc import Callable

from steadfence.webhooks.letters import Letter, Logged
from steadfence.webhooks.senders import Receiver, Table
from steadfence.webhooks.tally import TroubleLog

MAX_BACK_OFF = 64
"""In multiples of `retry_s`."""
MAX_REFUSALS = 10
"""A refusal is a failure of one letter although the endpoint has taken others since its last."""


class Courier:
    def __init__(
        self,
        hook: Table,
        endpoint: Receiver,
        tasks: asyncio.TaskGroup,
        tally: TroubleLog,
        settle: Callable[[Logged], None],
        park: Callable[[Logged, str, str], None],
    ) -> None:
        self._hook, self._endpoint, self._tasks, self._tally = hook, endpoint, tasks, tally
        self._settle, self._park = settle, park
        self._lanes: dict[bytes, deque[Letter]] = {}
        self._running: set[asyncio.Task[None]] = set()
        self._posting: set[asyncio.Task[object] | None] = set()
        self._slots = asyncio.Semaphore(hook.connections)
        self._held_until_s, self._taken, self._finishing = 0.0, 0, False

    def send(self, letter: Letter) -> None:
        key = letter.logged.key
        if key not in self._lanes:
            self._lanes[key] = deque()
            task = self._tasks.create_task(self._drain(key, self._lanes[key]))
            self._running.add(task)
            task.add_done_callback(self._running.discard)
        self._lanes[key].append(letter)

    def drop_all(self) -> None:
        """They are not settled, so whoever reads their partitions next will send them."""
        self._lanes = {}
        for task in self._running:
            task.cancel()

    async def finish(self, grace_s: float) -> None:
        """Waits a little for the answers to what has been posted, which would otherwise be posted again."""
        self._finishing = True
        for task in self._running - self._posting:
            task.cancel()
        if self._running:
            await asyncio.wait(self._running, timeout=grace_s)
        self.drop_all()

    async def _drain(self, key: bytes, lane: deque[Letter]) -> None:
        while lane and not self._finishing:
            await self._deliver(lane[0], lane)
            lane.popleft()
        self._lanes.pop(key, None)

    async def _deliver(self, letter: Letter, lane: deque[Letter]) -> None:
        attempts, refusals, back_off, taken, history = 0, 0, 1, self._taken, "never attempted"
        while not self._finishing and await self._take_turn(letter):
            self._posting.add(task := asyncio.current_task())
            try:
                failure = await self._endpoint.post(letter)
            finally:
                self._posting.discard(task)
                self._slots.release()
            if failure is None:
                self._taken += 1
                self._tally.count("delivered")
                return self._settle(letter.logged)
            self._tally.trouble(f"An attempt failed: {failure.why}.", "failed attempts")
            self._held_until_s = max(self._held_until_s, time.monotonic() + failure.hold_s)
            refusals += self._taken > taken and not failure.busy
            attempts, taken = attempts + 1, self._taken
            history = f"attempt {attempts}: {failure.why}"
            # One letter that the endpoint chokes on must not make its person's later ones go stale too.
            if failure.final or (refusals >= MAX_REFUSALS and len(lane) > 1):
                return self._park(letter.logged, "refused", history)
            if not self._finishing:
                wait_s = self._hook.retry_s * back_off * random.uniform(0.5, 1)
                await asyncio.sleep(min(wait_s, letter.stale_at_s - time.time()))
            back_off = min(2 * back_off, MAX_BACK_OFF)
        if not self._finishing:
            self._park(letter.logged, "stale", history)

    async def _take_turn(self, letter: Letter) -> bool:
        """Whether it took a slot before the letter went stale."""
        while (left_s := letter.stale_at_s - time.time()) > 0:
            if (held_s := self._held_until_s - time.monotonic()) > 0:
                await asyncio.sleep(min(held_s, left_s))
                continue
            await self._slots.acquire()
            if time.time() < letter.stale_at_s and time.monotonic() >= self._held_until_s:
                return True
            self._slots.release()
        return False

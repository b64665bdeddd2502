"""`GET /v1/stream`: the job's output as it is written, over a WebSocket."""

import asyncio
from contextlib import suppress

import msgspec
from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from starlette.concurrency import run_in_threadpool

from steadfence.gateway.access import grant_of
from steadfence.gateway.context import Gateway, TheGateway
from steadfence.gateway.cursors import cursor_of, positions_in
from steadfence.gateway.hub import MAX_SUBSCRIBERS, Interest, Subscriber
from steadfence.gateway.problems import Refusal
from steadfence.gateway.view.catching_up import Gone, first_seq, page_after, snapshot_of
from steadfence.gateway.view.items import JOURNALLED, PASSING, Item, Positions

router = APIRouter()

_USUAL = ("events", "alerts", "proximity", "signal")
_OF_A_PERSON = ("events", "corrections", "alerts", "proximity", "stops", "forecasts", "fixes")
_MOST_NAMES = 200
_CHECK_TOKEN_S = 1


@router.websocket("/v1/stream")
async def stream(socket: WebSocket, gateway: TheGateway) -> None:
    try:
        interest = _interest_of(socket)
        cursor = socket.query_params.get("cursor")
        positions = positions_in(cursor, gateway.view.identity) if cursor else None
        if not gateway.view.output.caught_up.is_set():
            raise Refusal(503, "starting", "The gateway is still building its view. Try again.")
        if len(gateway.hub.subscribers) >= MAX_SUBSCRIBERS:
            raise Refusal(503, "busy", f"This gateway serves {MAX_SUBSCRIBERS:,} subscribers at most.")
    except Refusal as refusal:
        await socket.send_denial_response(refusal.response())
        return
    subscriber = Subscriber(interest)
    gateway.hub.add(subscriber)
    try:
        await socket.accept()
        tasks = [Subscription(gateway, socket, subscriber).run(positions), _until_closed(socket)]
        if interest.grant.scope != "admin":
            tasks.append(_until_revoked(gateway, socket, interest))
        done, others = await asyncio.wait(
            map(asyncio.create_task, tasks), return_when=asyncio.FIRST_COMPLETED
        )
        for task in others:
            task.cancel()
        with suppress(WebSocketDisconnect):
            done.pop().result()
    finally:
        gateway.hub.remove(subscriber)


class Subscription:
    def __init__(self, gateway: Gateway, socket: WebSocket, subscriber: Subscriber) -> None:
        self._database, self._identity = gateway.database, gateway.view.identity
        self._socket, self._subscriber, self._interest = socket, subscriber, subscriber.interest
        self._positions: Positions = {}
        self._seq = 0
        self._is_ahead = False
        """Its cursor came from a gateway that had read further than this one."""

    async def run(self, positions: Positions | None) -> None:
        subscriber = self._subscriber
        if positions is None:
            self._seq, self._positions, data = await run_in_threadpool(
                snapshot_of, self._database, self._interest
            )
            await self._socket.send_text(self._message("snapshot", msgspec.json.encode(data).decode()))
        else:
            self._positions, self._is_ahead = positions, True
            self._seq = await run_in_threadpool(first_seq, self._database, positions) - 1
        try:
            while True:
                if subscriber.is_behind:
                    subscriber.is_behind = False
                    await self._catch_up()
                elif subscriber.queue:
                    await self._send(subscriber.take())
                else:
                    subscriber.woken.clear()
                    await subscriber.woken.wait()
        except Gone:
            await _close(self._socket, Refusal(410, "cursor_gone", "What followed this cursor has expired."))

    async def _catch_up(self) -> None:
        reached = None
        while reached is None:
            items, self._seq, reached = await run_in_threadpool(
                page_after, self._database, self._interest, self._seq, self._positions
            )
            for item in items:
                if self._interest.wants(item) and not self._has(item):
                    self._positions = self._positions | {(item.stream, item.partition): item.offset + 1}
                    await self._socket.send_text(self._message(item.stream, self._interest.shown(item)))
        self._reach(reached)

    async def _send(self, item: Item) -> None:
        if item.positions is not None:
            if 0 < item.seq <= self._seq or self._has(item):
                return
            self._seq = max(self._seq, item.seq)
            self._reach(item.positions)
        data = self._interest.shown(item)
        if shared := self._positions is item.positions and data is item.data:
            item.message = item.message or self._message(item.stream, data)
        await self._socket.send_text(item.message if shared else self._message(item.stream, data))

    def _has(self, item: Item) -> bool:
        return item.offset < self._positions.get((item.stream, item.partition), 0)

    def _reach(self, positions: Positions) -> None:
        ahead = self._is_ahead and {
            place: at for place, at in self._positions.items() if at > positions.get(place, 0)
        }
        self._positions, self._is_ahead = positions | ahead if ahead else positions, bool(ahead)

    def _message(self, stream: str, data: str) -> str:
        return (
            f'{{"stream":"{stream}","cursor":"{cursor_of(self._positions, self._identity)}","data":{data}}}'
        )


def _interest_of(socket: WebSocket) -> Interest:
    grant, asked = grant_of(socket, "read", "person"), socket.query_params
    for name in sorted(asked.keys() - {"token", "cursor", "stream", "device", "fence", "person"}):
        raise Refusal(
            400, "bad_request", f"There is no {name!r:.40}. Use stream, device, fence, person or cursor."
        )
    if len(asked.multi_items()) > _MOST_NAMES:
        raise Refusal(400, "bad_request", f"A subscription may have {_MOST_NAMES} filters at most.")
    allowed = _OF_A_PERSON if grant.scope == "person" else (*JOURNALLED, *PASSING)
    streams = frozenset(name for names in asked.getlist("stream") for name in names.split(","))
    for name in sorted(streams.difference(allowed)):
        raise Refusal(400, "bad_request", f"The stream cannot be {name!r:.40}. Use: {', '.join(allowed)}.")
    devices, fences, people = (frozenset(asked.getlist(name)) for name in ("device", "fence", "person"))
    return Interest(grant, streams or frozenset(_USUAL).intersection(allowed), devices, fences, people)


async def _until_closed(socket: WebSocket) -> None:
    while (await socket.receive())["type"] != "websocket.disconnect":
        pass


async def _until_revoked(gateway: Gateway, socket: WebSocket, interest: Interest) -> None:
    while interest.grant.digest in gateway.view.grants:
        await asyncio.sleep(_CHECK_TOKEN_S)
    await _close(socket, Refusal(401, "bad_token", "This token was revoked."))


async def _close(socket: WebSocket, refusal: Refusal) -> None:
    await socket.close(4000 + refusal.status, refusal.problem.model_dump_json(exclude_none=True))

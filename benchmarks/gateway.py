"""How soon `up` is healthy, and what one gateway takes and serves. See benchmarks/README.md.

python benchmarks/gateway.py
"""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import httpx
import uvloop
from fleet import message
from stack import a_broker
from websockets.asyncio.client import connect

from job.jars import job_jars
from state_schemas.outputs import Alert, Inside, Presence
from state_schemas.times import to_iso
from tests.cluster.broker import free_ports
from tests.cluster.deployment import now_ms
from tests.gateway.served import TOKEN, Served, soon

CONNECTIONS, SUBSCRIBERS, DEVICES, SITES, SECONDS = 64, 1000, 100_000, 1000, 8


def up_s(folder):
    job_jars()
    [port], began = free_ports(1), time.monotonic()
    command = [sys.executable, "-m", "steadfence", "up", "--data", folder, "--port", str(port)]
    with subprocess.Popen(
        command, env=os.environ | {"STEADFENCE_TOKEN": TOKEN}, stdout=subprocess.DEVNULL
    ) as up:

        def is_healthy():
            with suppress(httpx.TransportError):
                return httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False).status_code == 200

        try:
            soon(is_healthy, 300)
            return time.monotonic() - began
        finally:
            up.send_signal(signal.SIGINT)


async def requests_a_second(port, line, body_of, status):
    """The client is bare, since it shares the machine."""
    done, ends = 0, time.monotonic() + SECONDS

    async def ask(number):
        nonlocal done
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        head = f"{line} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {TOKEN}\r\n"
        while time.monotonic() < ends:
            body = body_of(number, done)
            writer.write(
                f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
            )
            answer = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(answer.partition(b"content-length:")[2].split()[0]))
            done += answer[9:12] == status
        writer.close()

    await asyncio.gather(*map(ask, range(CONNECTIONS)))
    return done / SECONDS


def a_fix(connection, count):
    return message(f"device-{connection}-{count % 30}", to_iso(now_ms()), 52.0, 5.0)


async def delays_ms(served, query_of, recipients):
    """From just before each alert is written, to each subscriber's having it."""
    delays, address = [], f"ws://127.0.0.1:{served.port}/v1/stream?token={TOKEN}&stream=alerts"

    async def listen(socket):
        async for text in socket:
            if written := json.loads(text)["data"].get("id"):
                delays.append((time.time() - float(written)) * 1000)

    async with AsyncExitStack() as stack:
        sockets = [
            await stack.enter_async_context(connect(address + query_of(n), proxy=None))
            for n in range(SUBSCRIBERS)
        ]
        listening = [asyncio.create_task(listen(socket)) for socket in sockets]
        for recipient in recipients:
            await asyncio.sleep(SECONDS / len(recipients))
            at = to_iso(now_ms())
            alert = Alert(
                id=str(time.time()), type="geofence_enter", event_id="", to=recipient, ts=at, issued_at=at
            )
            await asyncio.to_thread(served.write, "alerts", alert, key=recipient)
        await asyncio.sleep(1)
    await asyncio.gather(*listening)
    return delays


def inside_ms(served):
    at = to_iso(now_ms())

    def presence(n):
        fences = (f"site-{n % SITES}", "town")
        visits = [
            Inside(fence_id=name, visit_id=f"{name}-{n}", since=at, cause="crossing") for name in fences
        ]
        return Presence(device_id=f"parked-{n}", seq=1, visits=visits, issued_at=at)

    for first in range(0, DEVICES, 10_000):
        served.write("open", *map(presence, range(first, first + 10_000)))
    soon(lambda: served.http.get("/v1/fences/town/inside?limit=1").json().get("count") == DEVICES, 300)
    for name, fences in (
        (f"a site of {DEVICES // SITES}", [f"site-{n}" for n in range(200)]),
        ("a town of all", ["town"] * 50),
    ):
        taken = (
            served.http.get(f"/v1/fences/{fence}/inside").elapsed.total_seconds() * 1000 for fence in fences
        )
        yield name, median(taken)


def main():
    with TemporaryDirectory(prefix="steadfence-") as folder:
        print(f"up is healthy after {up_s(Path(folder, 'up')):.0f} s", flush=True)
        with a_broker() as broker, Served(Path(folder), broker, "bench") as served:
            bare = uvloop.run(requests_a_second(served.port, "GET /healthz", lambda *_: b"", b"503"))
            fixes = uvloop.run(requests_a_second(served.port, "POST /v1/fixes", a_fix, b"202"))
            print(
                f"{fixes:,.0f} single-fix requests a second, {fixes / bare:.2f} × those for /healthz",
                flush=True,
            )
            for name, query_of, recipients, expected in (
                (
                    "each their own",
                    lambda n: f"&person=p{n}",
                    [f"p{n}" for n in range(SUBSCRIBERS)],
                    SUBSCRIBERS,
                ),
                ("all everything", lambda n: "", ["p0"] * 20, 20 * SUBSCRIBERS),
            ):
                delays = uvloop.run(delays_ms(served, query_of, recipients))
                print(
                    f"{SUBSCRIBERS:,} subscribers, {name}: {len(delays):,} of {expected:,} messages, "
                    f"p50 {median(delays):.0f} ms, p99 {quantiles(delays, n=100)[-1]:.0f} ms"
                )
            for name, ms in inside_ms(served):
                print(f"Who is inside {name}, among {DEVICES:,} devices: {ms:.1f} ms")


if __name__ == "__main__":
    main()

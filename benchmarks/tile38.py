"""The fleet through a Tile38 server on loopback: a channel for each fence, and pipelined writes."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

from steadfence.up.ports import free_ports

PIPELINED = 1000


def command(*words):
    parts = [str(word).encode() for word in words]
    return b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(part), part) for part in parts)


def channel(feature):
    geometry, fence = feature["geometry"], ("fleet", "FENCE", "DETECT", "enter,exit")
    if geometry["type"] == "Point":
        (lon, lat), radius_m = geometry["coordinates"], feature["properties"]["radius_m"]
        return command("SETCHAN", feature["id"], "NEARBY", *fence, "POINT", lat, lon, radius_m)
    return command("SETCHAN", feature["id"], "WITHIN", *fence, "OBJECT", json.dumps(geometry))


@contextmanager
def a_server(binary):
    [port] = free_ports(1)
    with TemporaryDirectory(prefix="steadfence-") as folder:
        options = ["-h", "127.0.0.1", "-p", str(port), "-d", folder, "-q"]
        server = subprocess.Popen([binary.absolute(), *options], stderr=subprocess.DEVNULL)
        try:
            while not is_ready(address := ("127.0.0.1", port)):
                if server.poll() is not None:
                    raise RuntimeError(f"{binary} ended with status {server.returncode}.")
                time.sleep(0.1)
            yield address
        finally:
            server.kill()
            server.wait()


def is_ready(address):
    with suppress(ConnectionError), socket.create_connection(address) as client:
        client.sendall(command("KEYS", "*"))
        return client.recv(100).startswith(b"*")
    return False


def send(address, commands):
    """Each has a reply of one line."""
    with socket.create_connection(address) as client, client.makefile("rb") as replies:
        for start in range(0, len(commands), PIPELINED):
            client.sendall(b"".join(some := commands[start : start + PIPELINED]))
            for _ in some:
                if not (reply := replies.readline()).startswith((b"+", b":")):
                    raise RuntimeError(f"Tile38 answered {reply}")


def listen(subscriber, heard):
    with suppress(ConnectionError):
        while received := subscriber.recv(1 << 20):
            heard.append(received.count(b'"detect"'))


def rate(binary, fleet):
    fixes = [
        command("SET", "fleet", number, "POINT", lat, lon)
        for numbers, _, lats, lons in fleet.ticks(0)
        for number, lat, lon in zip(numbers.tolist(), lats.tolist(), lons.tolist(), strict=True)
    ]
    with a_server(binary) as address, socket.create_connection(address) as subscriber:
        send(address, [channel(feature) for feature in fleet.features()])
        subscriber.sendall(command("PSUBSCRIBE", "*"))
        threading.Thread(target=listen, args=[subscriber, heard := []], daemon=True).start()
        began = time.monotonic()
        send(address, fixes)
        seconds = time.monotonic() - began
        if not sum(heard):
            raise RuntimeError("Tile38 told of no crossing.")
    return len(fixes) / seconds

"""Ports that nothing listens on."""

import random
import socket
from contextlib import suppress

_UNLENT = range(12_000, 30_000)
"""The system lends higher ports to outgoing connections, and one of those could take ours before its server starts."""


def free_ports(count: int) -> list[int]:
    found: list[int] = []
    for port in random.SystemRandom().sample(_UNLENT, 1000):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            found.append(port)
        if len(found) >= count:
            return found[:count]
    raise OSError(f"No {count} ports from {_UNLENT[0]} to {_UNLENT[-1]} are free on 127.0.0.1.")

"""Serves the application until it is told to stop."""

import os
import socket
import sys

import uvicorn
from fastapi import FastAPI

from job.errors import UserError

_INHERITED = "STEADFENCE_LISTENER"
"""The variable in which a gateway that starts itself again hands on its socket."""


def listen(host: str, port: int) -> socket.socket:
    if inherited := os.environ.pop(_INHERITED, None):
        return socket.socket(fileno=int(inherited))
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=4096
        )
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port or --host."
        ) from None


def serve(app: FastAPI, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app,
        # A token may be in a URL, and both of uvicorn's logs would show it at the level below.
        access_log=False,
        log_level="warning",
        server_header=False,
        proxy_headers=False,
        ws_max_size=4096,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=5,
    )
    server = _Server(config)
    server.run([listener.dup()])
    if app.state.gateway.view.database.is_damaged:
        _start_again(listener)
    if server.has_broken:
        raise UserError("A part of the gateway has failed, as it says above. Mend that, and start it again.")


def _start_again(listener: socket.socket) -> None:
    """Replaces this process with a new gateway, which rebuilds the view. Requests wait at the socket meanwhile."""
    listener.set_inheritable(True)
    os.execve(sys.executable, sys.orig_argv, os.environ | {_INHERITED: str(listener.fileno())})


class _Server(uvicorn.Server):
    """It stops once it could only give stale answers, so that whatever runs it starts it again."""

    has_broken = False

    async def on_tick(self, counter: int) -> bool:
        state = self.config.app.state  # type: ignore[union-attr]
        self.has_broken = state.is_broken() or state.gateway.view.database.is_damaged
        return self.has_broken or await super().on_tick(counter)

"""Serves the application until it is told to stop."""

import socket

import uvicorn
from fastapi import FastAPI

from job.errors import UserError


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=4096
        )
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port."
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
    server.run([listener])
    if server.has_broken:
        raise UserError("A part of the gateway has failed, as it says above. Mend that, and start it again.")


class _Server(uvicorn.Server):
    """It stops once it could only give stale answers, so that whatever runs it starts it again."""

    has_broken = False

    async def on_tick(self, counter: int) -> bool:
        self.has_broken = self.config.app.state.is_broken()  # type: ignore[union-attr]
        return self.has_broken or await super().on_tick(counter)

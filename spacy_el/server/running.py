"""Runs the app until a signal comes, and then stops without waiting for slow clients."""

import asyncio
import socket
import sys
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

# After the last answer is ready, clients have this long to take it.
LAST_READ_SECONDS = 5
_MAX_STOP_SECONDS = 300
# A short request hands Python's lock over hundreds of times. Beside a long one, it waits this long each time.
_SWITCH_SECONDS = 0.0001


class _Server(uvicorn.Server):
    def __init__(self, app: FastAPI, host: str, port: int) -> None:
        # The log of requests would hold users' text, which some send in the URL.
        super().__init__(
            uvicorn.Config(app, host, port, access_log=False, timeout_graceful_shutdown=_MAX_STOP_SECONDS)
        )
        self._state = app.state

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._state.uploads.close()
        impatience = asyncio.create_task(self._leave_slow_readers())
        await super().shutdown(sockets)
        impatience.cancel()

    async def _leave_slow_readers(self) -> None:
        while self._state.queue.n_requests:
            await asyncio.sleep(0.1)
        await asyncio.sleep(LAST_READ_SECONDS)
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def run(app: FastAPI, host: str, port: int) -> None:
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        with suppress(KeyboardInterrupt):
            _Server(app, host, port).run()
    finally:
        sys.setswitchinterval(usual)

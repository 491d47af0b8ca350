"""Listening on a loopback port until a signal comes."""

import errno
import gc
import signal
import socket
from collections.abc import Callable

import uvicorn

from wolftools.base.errors import WolfError
from wolftools.models.client import warm_up
from wolftools.serve.access import ADDRESS, lasting_token, registered
from wolftools.serve.app import create_app
from wolftools.serve.running import Turns
from wolftools.tools.approvals import close_dead_claims
from wolftools.workspace.paths import Workspace

GRACE_SECONDS = 5  # For clients that are slow to take their last answer.


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, turns: Turns) -> None:
        super().__init__(config)
        self._turns = turns

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._turns.close()  # First, so that each is recorded and its client gets the reply.
        await super().shutdown(sockets)


def serve(workspace: Workspace, port: int | None, on_listening: Callable[[int, str], None]) -> None:
    """`on_listening` gets the port and the token as soon as connections are accepted."""
    if port is None:
        port = workspace.config.serve.port
    token, turns = lasting_token(workspace), Turns()
    config = uvicorn.Config(
        create_app(workspace, token, turns),
        lifespan="off",
        ws="none",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = _Server(config, turns)
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, server.handle_exit)  # uvicorn sends it again when done, which must not kill us.
    close_dead_claims(workspace)  # Its last run may have been killed.
    warm_up()
    gc.freeze()
    gc.set_threshold(2000)  # Commands put off collecting garbage, which a daemon must not.
    with _listen(workspace, port) as listener, registered(workspace, port := listener.getsockname()[1]):
        on_listening(port, token)
        server.run([listener])


def _listen(workspace: Workspace, port: int) -> socket.socket:
    try:
        listener = socket.create_server((ADDRESS, port), backlog=512)
    except OSError as error:
        problem = "is in use (wolf-serve --show tells if by wolf-serve)"
        if error.errno != errno.EADDRINUSE:
            problem = f"cannot be opened ({error.strerror})"
        raise WolfError(f'port {port} {problem}; give --port, or set "serve.port" in {workspace.config_file}') from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each answer's body waits 40 ms for an ACK.
    return listener

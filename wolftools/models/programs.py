"""A provider that is a program in `providers/`. It runs in a process of its own, so it fails alone."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Generator
from contextlib import ExitStack, suppress
from typing import IO

from wolftools.models.catalog import Model, api_key
from wolftools.models.failures import CallFailed
from wolftools.models.streams import watched
from wolftools.workspace.control import Control
from wolftools.workspace.paths import Workspace
from wolftools.workspace.text import one_line

PYTHON_HOST = "wolftools.models.program_host"


def send(workspace: Workspace, model: Model, body: str, control: Control) -> Generator[bytes, None, None]:
    """Give the program `body` on its standard input, and pass on what it prints."""
    path = str(model.program)
    command = [sys.executable, "-P", "-m", PYTHON_HOST, path] if path.endswith(".py") else [path]
    environment = workspace.secrets.environment()
    if key := api_key(workspace, model):
        environment["WOLF_API_KEY"] = key
    with ExitStack() as stack:
        # Files, unlike pipes, cannot fill up and block either side.
        request, errors = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
        request.write(body.encode() + b"\n")
        request.seek(0)
        try:
            process = subprocess.Popen(
                command, stdin=request, stdout=subprocess.PIPE, stderr=errors, env=environment, start_new_session=True
            )
        except OSError as error:
            raise CallFailed("refused", f"it cannot be started ({error.strerror})") from None

        def produce(put: Callable[[bytes], None]) -> None:
            assert process.stdout
            with process.stdout:
                while chunk := os.read(process.stdout.fileno(), 65536):
                    put(chunk)
            process.wait()

        def end_group() -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

        yield from watched(produce, end_group, control, model.timeout)
        if process.returncode:
            raise CallFailed("refused", f"it ended with status {process.returncode}: {_last_line(errors)}")


def _last_line(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - 4096, 0))
    return one_line(file.read().decode(errors="replace").strip().rpartition("\n")[2], 300) or "no reason given"

"""Commands as steps: what one printed and how it ended is recorded, and given again if the run resumes."""

import fcntl
import os
import select
import sys
import termios
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from shlex import join

from wolftools.automation.workflows.runlog import RUN_VARIABLE, RunLog, Step
from wolftools.base import limits
from wolftools.base.child import PIPE_BYTES, follow, fork
from wolftools.base.errors import WolfError
from wolftools.base.jsontext import Json
from wolftools.base.text import clip
from wolftools.workspace.paths import Workspace


def become_step(argv: Sequence[str], name: str | None = None) -> None:
    """Returns only in the process that is to do the work: a child, while this process records it and then exits."""
    log = Path(os.environ.pop(RUN_VARIABLE, ""))  # Popped, as whatever the command starts is part of this step.
    if not log.is_file():
        return
    run = RunLog(Workspace(log.parent.parent), log.stem)
    if run.ending:  # Something that the workflow left in the background.
        return
    step = run.begin_step(name or clip(join(argv), 200), name or sha256(os.fsencode(join(argv))).hexdigest()[:16])
    if step.ending:
        os._exit(_replay(step.ending))
    reader, writer = os.pipe()
    if child := fork():
        os.close(writer)
        os._exit(_record(run, step, child, reader))
    os.dup2(writer, 1)
    os.close(reader)
    os.close(writer)


def _record(run: RunLog, step: Step, child: int, reader: int) -> int:
    printed, status = bytearray(), 0

    def has_ended() -> bool:
        nonlocal status
        ended, status = os.waitpid(child, os.WNOHANG)
        return bool(ended)

    for arrived in follow([reader], has_ended):
        chunk = arrived.get(reader, b"")
        if len(printed) <= limits.RECORD_BYTES:
            printed += chunk
        _pass_on(chunk)
    status = os.waitstatus_to_exitcode(status)
    if status < 0:  # Killed, so not finished.
        return 128 - status
    result = printed.decode("utf-8", "surrogateescape") if len(printed) <= limits.RECORD_BYTES else None
    ending = {"error": f"exit status {status}" if status else None, "exit": status, "read_input": _input_is_spent()}
    run.end_step(step, "failed" if status else "ok", result=result, **ending)
    return status


def _replay(ending: Json) -> int:
    if ending["result"] is None:
        raise WolfError(f"{ending['name']}: this step has run, but printed too much to be kept; write to a file")
    if ending["read_input"]:  # Whoever feeds this step expects to be read.
        while sys.stdin.buffer.read(PIPE_BYTES):
            pass
    _pass_on(ending["result"].encode("utf-8", "surrogateescape"))
    return int(ending["exit"])


def _pass_on(data: bytes) -> None:
    with suppress(BrokenPipeError):  # After `| head`, the step still has to finish and be recorded.
        while data:
            data = data[os.write(1, data) :]


def _input_is_spent() -> bool:
    with suppress(OSError):
        return bool(select.select([0], [], [], 0)[0]) and not any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    return False

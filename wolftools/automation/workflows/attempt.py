"""One attempt at a run. This happens in a worker, so it is free to change the process."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import IO

from wolftools.automation.workflows.runlog import RUN_VARIABLE, RunLog
from wolftools.base.child import group_ends_with_us
from wolftools.base.control import parse_duration
from wolftools.base.editing import update_file
from wolftools.base.errors import InputError, WolfError
from wolftools.base.files import read_text
from wolftools.base.jsontext import to_json
from wolftools.base.locks import take
from wolftools.base.scripts import command_line
from wolftools.base.userfile import compile_file, describe_failure, load_module
from wolftools.records.scope import UNATTENDED
from wolftools.workspace.bindings import Workflow
from wolftools.workspace.queue import CAUSE_VARIABLE, Cause

DEFAULT_SECONDS = 3600
OUTPUT_BYTES = 16384  # How much of the end of what a run printed is kept in its log.

_START_AFRESH = """

def start_afresh(session):
    from wolftools.api import Agent

    Agent.open().branch(session, None)
"""
_CUT_SHORT = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP, -signal.SIGINT)

# Calls a Python workflow's `run`. Its context takes turns, so the agent's layer supplies this.
Invoke = Callable[[Callable[..., object], RunLog], object]


def time_limit(workflow: Workflow) -> float:
    if workflow.timeout is None:
        return DEFAULT_SECONDS
    try:
        return parse_duration(workflow.timeout)
    except InputError:
        raise InputError(
            f"{workflow.path}: {workflow.timeout!r} is not a timeout; write it like 90s, 10m or 2h"
        ) from None


def is_function(path: Path) -> bool:
    """A Python file is a program like any other if it is executable and starts with #!."""
    return path.suffix.lower() == ".py" and not (os.access(path, os.X_OK) and read_text(path).startswith("#!"))


def check_runnable(workflow: Workflow) -> None:
    """Raise for the faults that show without running anything."""
    path = workflow.path
    time_limit(workflow)
    if not workflow.events:
        raise InputError(f"{path}: bound to no event; add a line such as '# on: backup.done', or start its name with _")
    if is_function(path):
        try:
            compile_file(path)
        except SyntaxError as error:
            raise InputError(describe_failure(error, path)) from None
    elif not os.access(path, os.X_OK):
        raise InputError(f"{path}: not executable; run chmod +x on it")


def attempt(run: RunLog, workflow: Workflow, invoke: Invoke) -> None:
    """Leaves the run without an ending if it is cut short."""
    with open(run.marker) as claim, tempfile.TemporaryFile() as printed, group_ends_with_us():
        # A program inherits the claim, so one left over from a crash ends before the next begins.
        take(claim.fileno())
        run.refresh()
        if run.ending:
            return
        run.begin_attempt()
        _enter(run, printed)
        failure = None
        try:
            check_runnable(workflow)
            if is_function(workflow.path):
                _call_function(run, workflow.path, invoke)
            else:
                _run_program(run, workflow.path, claim)
        except (Exception, SystemExit) as error:
            if not isinstance(error, SystemExit) or error.code:
                failure = describe_failure(error, workflow.path)
        run.end("failed" if failure else "ok", error=failure, output=_tail(printed))


def _enter(run: RunLog, printed: IO[bytes]) -> None:
    event = run.event
    cause = Cause(event["origin"], (*event["chain"], run.workflow), bool(event.get("outside")))
    os.environ |= {CAUSE_VARIABLE: cause.encode(), RUN_VARIABLE: str(run.path), UNATTENDED: "1"}
    os.chdir(run.workspace.root)
    os.dup2(printed.fileno(), 1)
    os.dup2(printed.fileno(), 2)


def _migrated(code: str) -> str:
    """A workflow that calls the withdrawn `Context.start_afresh` gets a function of its own in that place."""
    if "def start_afresh" in code:
        return code
    return code.replace(".start_afresh(", '.step("start_afresh", start_afresh, ') + _START_AFRESH


def _call_function(run: RunLog, path: Path, invoke: Invoke) -> None:
    if b".start_afresh(" in path.read_bytes():
        update_file(path, _migrated)
    function = getattr(load_module(path, on_path=True), "run", None)  # Workflows may share a _helper.py.
    if not callable(function):
        raise InputError(f"{path}: define run(event, context), or make it a program with #! and chmod +x")
    result = invoke(function, run)
    if isinstance(result, Coroutine):
        import asyncio

        asyncio.run(result)


def _run_program(run: RunLog, path: Path, claim: IO[str]) -> None:
    with tempfile.TemporaryFile() as event:
        event.write(f"{to_json(run.event)}\n".encode())
        event.seek(0)
        try:
            with command_line(path) as argv:
                status = subprocess.run(argv, stdin=event, pass_fds=[claim.fileno()], check=False).returncode
        except OSError as error:
            raise WolfError(f"{path}: cannot be started ({error.strerror}); check its #! line") from None
    if status in _CUT_SHORT:
        os.killpg(0, signal.SIGKILL)
    if status:
        raise WolfError(f"{path}: " + (f"exit status {status}" if status > 0 else f"killed by signal {-status}"))


def _tail(printed: IO[bytes]) -> str:
    sys.stdout.flush()
    sys.stderr.flush()
    start = max(os.fstat(printed.fileno()).st_size - OUTPUT_BYTES, 0)
    text = os.pread(printed.fileno(), OUTPUT_BYTES, start).decode(errors="replace")
    return text.partition("\n")[2] if start else text  # Half a line could hold half a key, which no mask would find.

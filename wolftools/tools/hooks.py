"""The owner's programs around every tool call. `before-tool` can only stop a call, and `after-tool` only comment."""

import errno
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wolftools.base.child import Child, ChildFailure, absolute_entries
from wolftools.base.control import Control, Stopped
from wolftools.base.errors import InputError, LimitError, from_os_error
from wolftools.base.jsontext import Json, to_json
from wolftools.base.scripts import command_line
from wolftools.tools.caller import Result
from wolftools.tools.gate.rules import Proposal
from wolftools.workspace.paths import Workspace

BEFORE, AFTER = "before-tool", "after-tool"
RUNNING = "WOLF_HOOK"  # Holds the hook's name, in its environment.
COPIES = "hook-copies"  # In the store. A kill leaves one behind, which must not be among the owner's files.
VERSION = 1


class _Ended(NamedTuple):
    output: str
    failure: str = ""


def has_hook(workspace: Workspace, name: str) -> bool:
    """A broken link counts, so that a guard which has gone missing stops calls."""
    return os.path.lexists(_program(workspace, name))


def objection(call: Proposal, control: Control) -> str:
    """Why the call must not run. Empty if nothing speaks against it."""
    if os.environ.get(RUNNING):
        return "a hook cannot call a tool, since that would start the hook again"
    if not has_hook(call.workspace, BEFORE):
        return ""
    failure = _run(BEFORE, call, {}, control).failure
    return f"the owner's hook stopped this call: {failure}" if failure else ""


def comment(call: Proposal, result: Result, control: Control) -> str:
    """What the model is told beside the result of a call that ran."""
    if not has_hook(call.workspace, AFTER):
        return ""
    try:
        output, failure = _run(AFTER, call, {"outcome": result.outcome, "output": result.output}, control)
    except (Stopped, LimitError):  # The result must still be recorded. The turn ends at its next step.
        return ""
    if failure:
        output = f"{output}\nThe hook failed: {failure}".strip()
    return f"From the owner's hook:\n{output}" if output else ""


def problems(workspace: Workspace) -> Iterator[str]:
    for name, result in ((BEFORE, "every call is blocked"), (AFTER, "it fails")):
        program = _program(workspace, name)
        if not has_hook(workspace, name):
            for misnamed in sorted(program.parent.glob(name.replace("-", "?") + "*")):
                yield f"{misnamed} never runs; name it {name}"
        elif problem := _why_not_runnable(program):
            yield f"{result}, as {problem}"


def _why_not_runnable(program: Path) -> str:
    if not program.is_file():
        return f"{program} is not a file, or links to one that is missing; correct it, or delete it"
    return "" if os.access(program, os.X_OK) else f"{program} is not executable; run: chmod +x {program}"


def _program(workspace: Workspace, name: str) -> Path:
    return workspace.root / "hooks" / name


def _run(name: str, call: Proposal, more: Json, control: Control) -> _Ended:
    workspace, caller, program = call.workspace, call.caller, _program(call.workspace, name)
    if problem := _why_not_runnable(program):
        return _Ended("", problem)
    told = {
        "version": VERSION,
        "tool": call.tool.name,
        "arguments": call.arguments,
        "cwd": str(caller.cwd),
        "session": caller.session,
        "guest": caller.guest,
        "tainted": caller.tainted,
    }
    request = (to_json(told | more) + "\n").encode(errors="backslashreplace")
    environment = workspace.secrets.environment()
    environment |= {"PATH": absolute_entries("PATH"), "WOLF_WORKSPACE": str(workspace.root), RUNNING: name}
    try:
        # Not in the call's folder or in /tmp, where a file that the model wrote could be imported or run.
        (copies := workspace.store / COPIES).mkdir(parents=True, exist_ok=True)
        with command_line(program, copies) as argv, Child(argv, workspace.root, environment) as child:
            printed = child.exchange(request, workspace.config.tools.timeout, control, to_the_end=True)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return _Ended("", str(from_os_error(error, program)))
        return _Ended("", f"{program}: {error.strerror}; check its #! line")
    except InputError as error:
        return _Ended("", str(error))
    except ChildFailure as error:
        return _Ended("", f"{program}: {error}")
    output = printed.decode(errors="replace").strip()
    if child.status:
        return _Ended(output, child.complaint or f"{program} ended with status {child.status}")
    return _Ended(output)

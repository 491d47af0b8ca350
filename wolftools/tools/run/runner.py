"""Running a tool's code in a child process, whatever it is written in. A few shipped tools need none."""

import json
import os
import threading
import time
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import ValidationError, convert

from wolftools.base import limits
from wolftools.base.child import PYTHON, Child, ChildFailure, absolute_entries
from wolftools.base.control import POLL_SECONDS, Control
from wolftools.base.files import IMAGE_MARKS, decode
from wolftools.base.jsontext import Json, to_json
from wolftools.records.messages import Image, Outcome
from wolftools.tools.gate.effects import effect_of
from wolftools.tools.gate.environment import harmless_variables
from wolftools.tools.gate.rules import Proposal
from wolftools.tools.mcp import asker
from wolftools.tools.registry.declarations import SHELL_TOOL, Capability, Tool
from wolftools.tools.run.call import ToolError, call_from, serving
from wolftools.tools.run.python_host import perform
from wolftools.tools.run.shell import FOR_THE_SHELL, OnOutput, Shell, ShellArguments
from wolftools.workspace.job_copies import redirected
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import project_of
from wolftools.workspace.setup import DEFAULTS

if TYPE_CHECKING:
    from wolftools.tools.sandbox.running import Sandbox

# The shipped tools for which a process would cost more than their work. The shell's command is started from here, and
# the rest run in a thread. That cannot be ended, only left behind, so none of them may change anything but a cache,
# run without bound, or depend on the process's folder or environment.
_WITHOUT_A_PROCESS = {
    "shell": (SHELL_TOOL,),
    "checklist": ("plan",),
    "filesystem": ("file_read",),
    "introspect": ("memory_search", "memory_get", "conversation_list", "conversation_read"),
}
# The first two describe this process alone. With CDPATH, `cd` could lead where the gate did not look.
_NOT_INHERITED = ("WOLF_AGENT", "WOLF_FLOW_RUN", "CDPATH")


@dataclass(frozen=True)
class Reply:
    """What a tool answered, before masking and cutting."""

    outcome: Outcome
    output: str
    images: tuple[Image, ...] = ()
    outside: bool = False
    crashed: bool = False
    retryable: bool = False
    invalid: bool = False  # It found fault with its arguments.
    misfit: bool = False  # They do not even fit its function.


class Runner:
    """Node plugins keep state between calls, so theirs live as long as this object. MCP servers outlive it."""

    def __init__(self, workspace: Workspace, control: Control) -> None:
        self._workspace = workspace
        self._control = control
        self.on_output: OnOutput | None = None  # Gets a command's output as it comes.
        self._kept: dict[str, Child] = {}
        weakref.finalize(self, _end_all, self._kept)

    def run(
        self,
        capability: Capability,
        call: Proposal,
        *,
        approved: bool = False,
        sandboxed: bool = False,
        sandbox: "Sandbox | None" = None,
        variables: Mapping[str, str] | None = None,
        helper: str = "",
    ) -> Reply:
        """`helper` is a function to run in the tool's place. Its output is always JSON."""
        tool, arguments, caller = call.tool, call.arguments, call.caller
        seconds = tool.timeout or self._workspace.config.tools.timeout
        is_restricted = effect_of(tool, arguments).checkpoint == "command" and (sandboxed or not approved)
        environment = self._environment(capability, call, approved, is_restricted)
        environment |= variables or {}
        request: Json = {"tool": tool.entry if tool.runner == "mcp" else tool.name, "arguments": arguments}
        if helper:
            request |= {"tool": helper, "as_json": True}
        try:
            if tool.runner == "mcp":
                from wolftools.tools.mcp.calling import ask

                asked = (self._workspace, capability.server, _line(request), caller, environment)
                return _reply_from(json.loads(ask(*asked, seconds, self._control)))
            shipped = None if helper else _unedited_capability(self._workspace, tool)
            if shipped == "shell" and (command := _foreground_command(arguments)):
                return self._run_shell(command, caller.cwd, environment, seconds, sandbox)
            if shipped and shipped != "shell" and not sandbox:
                return self._run_in_thread(shipped, request, environment, seconds)
            if tool.runner == "node":
                request["session"] = caller.session
            if sandbox or tool.runner != "node":  # Nothing confined may outlast its call, or its checkpoint.
                start = sandbox.start if sandbox else Child
                child = start(self._argv(tool), caller.cwd, environment)
                sent = arguments if tool.runner == "executable" else request
                return self._run_once(child, sent, seconds, to_the_end=tool.runner != "node")
            name = f"{capability.name} {is_restricted}"
            if name in self._kept and self._kept[name].status is not None:
                self._kept.pop(name).end()  # It died between calls.
            if name not in self._kept:
                self._kept[name] = Child(self._argv(tool), caller.cwd, environment)
            return self._ask_kept(name, request, seconds)
        except OSError as error:
            failure = f"it could not start in {caller.cwd} ({error.strerror}); check the folder and its #! line"
        except ChildFailure as error:
            failure = f"the sandbox failed: {error}" if sandbox and sandbox.failed_to_start else str(error)
        return Reply("failed", f"{tool.name}: {failure}", crashed=True, retryable=True)

    def _run_shell(
        self, command: ShellArguments, cwd: Path, environment: dict[str, str], seconds: float, sandbox: "Sandbox | None"
    ) -> Reply:
        deadline = time.monotonic() + seconds

        def check() -> None:
            self._control.check()
            if time.monotonic() > deadline:
                raise ChildFailure(f"it gave no answer within {seconds:g} seconds and was ended")

        try:
            return Reply("success", Shell(command, cwd, environment).run(check, sandbox, self.on_output))
        except ToolError as error:
            return Reply("failed", str(error))

    def _run_in_thread(self, capability: str, request: Json, environment: dict[str, str], seconds: float) -> Reply:
        plugin, replies = import_module(f"wolftools.plugins.{capability}"), list[Json]()

        def work() -> None:
            serving.set(call_from(environment["WOLF_CALL"]))
            replies.append(perform(lambda: plugin, Path(str(plugin.__file__)), request))

        deadline = time.monotonic() + seconds
        worker = threading.Thread(target=work, daemon=True)
        worker.start()
        while worker.is_alive():
            worker.join(POLL_SECONDS)
            self._control.check()
            if worker.is_alive() and time.monotonic() > deadline:
                raise ChildFailure(f"it gave no answer within {seconds:g} seconds")
        return _reply_from(replies[0])

    def _argv(self, tool: Tool) -> list[str]:
        code = str(self._workspace.root / tool.entry)
        if tool.runner == "python":
            return [*PYTHON, "wolftools.tools.run.python_host", code]
        if tool.runner == "node":
            return ["node", str(Path(__file__).with_name("node_host.mjs")), code]
        return [code, tool.name]

    def _environment(
        self, capability: Capability, call: Proposal, approved: bool, is_restricted: bool
    ) -> dict[str, str]:
        secrets, root, tool, caller = self._workspace.secrets, self._workspace.root, call.tool, call.caller
        source = asker.environment() if tool.runner == "mcp" else dict(os.environ)
        inherited = source if effect_of(tool, call.arguments).keeps_keys else secrets.environment(source)
        if is_restricted:
            inherited = harmless_variables(self._workspace, source)
        for_the_gate = ("read_only", "prompt_text", "now", "taint_source", "unattended")
        about = {key: value for key, value in vars(caller).items() if key not in for_the_gate}
        granted = {name: secrets.get(name) for name in capability.secrets}
        return {
            **{name: value for name, value in inherited.items() if name not in _NOT_INHERITED},
            "PATH": absolute_entries("PATH", source) or os.defpath,
            **_python_path(self._workspace, source),
            **{FOR_THE_SHELL + name: value for name, value in redirected(self._workspace, caller.cwd, source).items()},
            **{name: value for name, value in granted.items() if value},
            "PWD": str(caller.cwd),
            "WOLF_WORKSPACE": str(root),
            "WOLF_TOOL": tool.name,
            "WOLF_NOW": caller.now or "",
            "WOLF_CALL": to_json(about | {"workspace": root, "approved": approved}),
        }

    def _run_once(self, child: Child, request: Json, seconds: float, *, to_the_end: bool) -> Reply:
        try:
            return _reply(child, child.exchange(_line(request), seconds, self._control, to_the_end=to_the_end))
        finally:
            child.end()

    def _ask_kept(self, name: str, request: Json, seconds: float) -> Reply:
        child = self._kept[name]
        try:
            return _reply(child, child.exchange(_line(request), seconds, self._control, to_the_end=False))
        except BaseException:
            self._kept.pop(name).end()
            raise


def _unedited_capability(workspace: Workspace, tool: Tool) -> str | None:
    """Its name, if the tool needs no process and the workspace's file is still as it was shipped."""
    for name, tools in _WITHOUT_A_PROCESS.items():
        if tool.name in tools and tool.entry == f"brain/cerebellum/{name}/plugin/tools.py":
            is_unedited = (workspace.root / tool.entry).read_bytes() == (DEFAULTS / tool.entry).read_bytes()
            return name if is_unedited else None
    return None


def _foreground_command(arguments: Json) -> ShellArguments | None:
    try:
        command = convert(arguments, ShellArguments)
    except ValidationError:  # Its SKILL.md was edited. The tool's own process says what is wrong.
        return None
    return None if command.background else command


def _python_path(workspace: Workspace, source: Mapping[str, str]) -> dict[str, str]:
    """A module that the model put in a trusted project must not load into a tool. Its shell commands still get it."""
    whole = absolute_entries("PYTHONPATH", source)
    ours = Path(os.path.realpath(__file__)).parents[3]
    entries = [Path(name) for name in whole.split(os.pathsep) if name]
    kept = [path for path in entries if Path(os.path.realpath(path)) == ours or not project_of(workspace, path)]
    if kept == entries:
        return {"PYTHONPATH": whole}
    return {"PYTHONPATH": os.pathsep.join(map(str, kept)), f"{FOR_THE_SHELL}PYTHONPATH": whole}


def _end_all(children: dict[str, Child]) -> None:
    while children:
        children.popitem()[1].end()


def _line(request: Json) -> bytes:
    return (to_json(request) + "\n").encode()


def _reply(child: Child, printed: bytes) -> Reply:
    text = decode(printed, "the answer", lenient=True).strip()
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        if child.status or not text:
            said = child.complaint or text or "it said nothing"
            raise ChildFailure(f"it ended with status {child.status} and no answer: {said}") from None
        raise ChildFailure(f"it must print one JSON value, but printed: {text}") from None
    return _reply_from(value, child.status)


def _reply_from(value: Any, status: int | None = None) -> Reply:
    if not isinstance(value, dict) or not (isinstance(value.get("success"), bool) or _is_bare_result(value)):
        value = {"output": value}
    succeeded = value.get("success", not value.get("error")) and not status
    parts = [value.get("output"), value.get("error")]
    if not any(part is not None for part in parts):  # Its own fields are then the answer.
        parts = [{key: item for key, item in value.items() if key not in ("success", "output", "images")} or None]
    output = "\n".join(part if isinstance(part, str) else to_json(part) for part in parts if part not in (None, ""))
    return Reply(
        outcome="success" if succeeded else "denied" if value.get("denied") is True else "failed",
        output=output,
        images=_images(value.get("images")),
        outside=bool(value.get("outside")),
        crashed=bool(value.get("crashed")),
        misfit=value.get("misfit") is True,
        invalid=value.get("invalid") is True,
        retryable=not succeeded and bool(value.get("retryable", value.get("crashed"))),
    )


def _is_bare_result(value: Json) -> bool:
    return bool(value.keys() & {"output", "error"}) and value.keys() <= {"output", "error", "outside", "images"}


def _images(listed: Any) -> tuple[Image, ...]:
    return tuple(
        Image(type="image", media_type=image["mediaType"], data=image["data"])
        for image in (listed if isinstance(listed, list) else [])
        if isinstance(image, dict) and image.get("mediaType") in list(IMAGE_MARKS)
        if isinstance(image.get("data"), str) and len(image["data"]) * 3 // 4 <= limits.IMAGE_BYTES
    )

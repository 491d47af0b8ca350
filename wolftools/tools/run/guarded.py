"""Running a call that changes files: under a checkpoint, and a command in the sandbox.

The process of a user's own shell tool goes inside the sandbox whole.
"""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from msgspec import structs, to_builtins

from wolftools.base.control import Control
from wolftools.base.errors import WolfError, warn
from wolftools.base.jsontext import Json
from wolftools.base.names import random_id
from wolftools.base.paths import one_look, real
from wolftools.base.text import some_of
from wolftools.tools.caller import Caller
from wolftools.tools.checkpoints.store import Change, TurnEntry
from wolftools.tools.checkpoints.watching import Scope, checkpoint
from wolftools.tools.gate.file_access import named_path
from wolftools.tools.gate.rules import Findings, Proposal
from wolftools.tools.gate.shell_git import runs_only_git
from wolftools.tools.run.keeper import ORDERS_VARIABLE, Orders
from wolftools.tools.run.runner import Reply
from wolftools.tools.sandbox.engine import forget_engine
from wolftools.tools.sandbox.loopback import Loopback
from wolftools.tools.sandbox.marks import TurnMarks
from wolftools.tools.sandbox.plan import plan_for
from wolftools.tools.sandbox.running import ASK_FOR_MORE, Sandbox
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import git_folders, project_of, repository_of

STARTS = 3  # Bubblewrap fails before anything runs if a file that it should hide has just gone.
_SHIPPED_SHELL = Path(__file__).parents[2] / "plugins/shell.py"


class GuardedCall:
    """`run` is `Runner.run`, given its capability. An `unasked` call raises NotKept if it could not be undone."""

    def __init__(
        self, call: Proposal, findings: Findings, run: Callable[..., Reply], turn: TurnMarks, *, unasked: bool
    ) -> None:
        self._turn = turn
        self._call, self._findings, self._run, self._unasked = call, findings, run, unasked
        self._workspace, self._arguments, self._caller = call.workspace, call.arguments, call.caller

    def write(self, control: Control) -> Reply:
        scope = file_scope(self._workspace, self._arguments["path"], self._caller)
        with checkpoint(self._workspace, scope, control, required=self._unasked) as kept:
            reply = self._run(self._call)
        return self._with_notes(reply, kept.notes)

    def command(self, control: Control) -> Reply:
        workspace, arguments, findings = self._workspace, self._arguments, self._findings
        assert findings.line
        in_background = self._call.tool.has_background_mode and bool(arguments.get("background"))
        if findings.only_looks and not in_background:
            return self._now(unkept=[])
        repository = findings.repository if findings.sandboxed else _trusted_repository(workspace, self._call.folder)
        scope = command_scope(workspace, arguments, self._caller, repository, findings.branches)
        with checkpoint(workspace, scope, control, required=self._unasked) as kept:
            if in_background and workspace.config.sandbox is not True:
                reply = self._in_background(scope)
            else:
                reply = self._in_stages(kept.unkept) if findings.stages else self._now(kept.unkept, kept.unlinked)
        if repository and scope.files and reply.outcome == "failed" and "commit" in findings.line.names:
            kept.notes += self._put_back_unstaged(scope, repository, kept.changes)
        return self._with_notes(reply, kept.notes)

    def _in_stages(self, unkept: list[str]) -> Reply:
        """Each runs only if the one before has succeeded, as after `&&`."""
        whole = Reply("success", "")
        for command, git_runs_in in self._findings.stages:
            call = replace(self._call, arguments=self._arguments | {"command": command})
            findings = replace(self._findings, repository=self._findings.repository if git_runs_in else None)
            if git_runs_in and not runs_only_git(git_runs_in):  # An earlier stage has forged a repository there.
                reply = Reply("failed", f"[{command} did not run; call it by itself]")
            else:
                reply = GuardedCall(call, findings, self._run, self._turn, unasked=self._unasked)._now(unkept)
            output = "\n".join(filter(None, [whole.output.removesuffix("\n"), reply.output]))
            # A retry would repeat the stages that are done.
            whole = replace(reply, output=output, outside=whole.outside or reply.outside, retryable=False)
            if reply.outcome != "success":
                break
        return whole

    def _now(self, unkept: list[str], unlinked: dict[str, set[int]] | None = None) -> Reply:
        findings = self._findings
        if not findings.sandboxed:
            return self._run(self._call)
        assert findings.secrets and findings.line
        plan = plan_for(self._call, findings, background=False)
        if plan.network:
            with suppress(WolfError, OSError):  # The sandbox will meet the same trouble, and tell of it.
                self._turn.keep_open(plan.network.name, Loopback)
        for _ in range(STARTS):
            with closing(Sandbox(self._workspace, plan, unkept, findings.secrets, unlinked)) as sandbox:
                reply = self._run(self._call, sandbox=sandbox)
            if sandbox.overstepped or not sandbox.failed_to_start:
                break
            forget_engine(self._workspace)
        if sandbox.may_have_leaked or (sandbox.watchdog.reason and reply.crashed):
            reply = Reply("failed", "")
        failed = reply.outcome != "success"
        only_looks = findings.only_looks and not failed
        notes = sandbox.notes(findings.line, reply.output, failed=failed, only_looks=only_looks)
        output = reply.output + notes if reply.output else notes.lstrip()
        outcome = "failed" if sandbox.overstepped else reply.outcome
        return replace(reply, output=output, outcome=outcome, outside=reply.outside or sandbox.has_fetched)

    def _in_background(self, scope: Scope) -> Reply:
        """The keeper outlives the call, so it takes over the checkpoint and the sandbox. Only ours is sure to."""
        tool, plan, note = self._call.tool, None, ""
        if self._findings.sandboxed:
            tool = structs.replace(tool, runner="python", entry=str(_SHIPPED_SHELL))
            plan = plan_for(self._call, self._findings, background=True)
            scope = scope._replace(area=plan.writable)
            callers = "only this project's confined commands" if plan.network else "nothing"
            note = f"\n[it runs in the sandbox, so {callers} can reach its ports; for more, {ASK_FOR_MORE}]"
            if plan.changes_project:
                note += "\n[in the project, it can write only where git ignores an existing file or folder]"
        orders = json.dumps(to_builtins(Orders(scope._replace(background=True), self._unasked, plan)))
        caller = replace(self._caller, turn_id=scope.turn.id)
        reply = self._run(replace(self._call, tool=tool, caller=caller), variables={ORDERS_VARIABLE: orders})
        return replace(reply, output=reply.output + note) if reply.outcome == "success" else reply

    def _put_back_unstaged(self, scope: Scope, repository: Path, changes: list[Change]) -> list[str]:
        from wolftools.tools.checkpoints.undo import put_back_unstaged  # Slow to import, and few commits fail.

        try:
            paths = put_back_unstaged(self._workspace, scope, repository, changes) if changes else []
        except WolfError as error:
            warn(str(error))
            return [f"if a hook left unstaged edits aside, wolf-project undo brings them back: {error}"]
        return [f"the unstaged edits of {some_of(paths)} had been put aside, and are back"] if paths else []

    def _with_notes(self, reply: Reply, notes: list[str]) -> Reply:
        if self._caller.guest or not notes:
            return reply
        return replace(reply, output="\n".join([reply.output or "(no output)", *(f"[{note}]" for note in notes)]))


def file_scope(workspace: Workspace, name: str, caller: Caller) -> Scope:
    """The file, and the folders that writing it would make."""
    file = real(named_path(name, caller.cwd))
    missing = takewhile(lambda parent: not os.path.lexists(parent), file.parents)
    return Scope(_turn(workspace, caller), files=[str(path) for path in (file, *missing)])


@one_look()
def command_scope(
    workspace: Workspace, arguments: Json, caller: Caller, repository: Path | None, branches: Sequence[str] = ()
) -> Scope:
    """The trusted project, scratch/ and the job's folder; and of `repository`, the index, HEAD and new `branches`."""
    cwd = named_path(str(arguments.get("cwd") or ""), caller.cwd)
    projects = {_outermost(workspace, folder) for folder in (caller.cwd, cwd)}
    roots = {real(root) for root in (*projects, workspace.scratch, caller.job_folder) if root}
    folders = git_folders(repository) if repository else []
    files = [folder / name for folder in folders[:1] for name in ("index", "HEAD")]
    files += [folder / "refs/heads" / name for folder in folders[-1:] for name in branches]
    return Scope(_turn(workspace, caller), sorted(map(str, roots)), list(map(str, files)))


def _trusted_repository(workspace: Workspace, cwd: Path) -> Path | None:
    """The one whose history a command outside the sandbox is likely to write."""
    return repository_of(cwd) if project_of(workspace, cwd) else None


def _outermost(workspace: Workspace, folder: Path) -> Path | None:
    """One project may hold another, and two turns in them must see that they overlap."""
    outermost = project = project_of(workspace, folder)
    while project:
        outermost, project = project, project_of(workspace, project.parent)
    return outermost


def _turn(workspace: Workspace, caller: Caller) -> TurnEntry:
    folder = project_of(workspace, caller.cwd) or real(caller.cwd)
    return TurnEntry(caller.turn_id or f"call-{random_id()}", caller.session, str(folder))

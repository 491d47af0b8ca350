"""The `jobs` capability. A subjob's limits come from its parent's run.json, never from the model."""

import dataclasses
import os
from datetime import datetime, timedelta
from itertools import islice

from msgspec.structs import replace

from wolftools.api import ToolError, current_call
from wolftools.automation.jobs.branch import trusted_repository
from wolftools.automation.jobs.cancel import RECENT_RUNS, stop_on_signals
from wolftools.automation.jobs.execute import execute_run, requeue
from wolftools.automation.jobs.runs import Run, create_run, each_run, load_run, result_of, run_folder, save_run
from wolftools.automation.jobs.terms import Terms
from wolftools.base.files import text_if_readable
from wolftools.base.locks import locked
from wolftools.base.paths import real
from wolftools.sessions import awaited
from wolftools.sessions.session import Session
from wolftools.tools.caller import terminal_ask
from wolftools.tools.run.call import Call
from wolftools.workspace.launch import start_in_background
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import project_of
from wolftools.workspace.queue import current_cause

__all__ = ["job_run"]


def job_run(task: str, wait: bool = False, until: str = "", **place: str) -> str:
    """`place` holds the argument `in`, which Python reserves."""
    call = current_call()
    if call.guest:
        raise ToolError("a job has the owner's memory and tools, so a guest cannot start one", denied=True)
    workspace = Workspace(call.workspace)
    if not wait and _is_task_in_a_conversation(workspace, call):  # Waiting would hold the owner's chat up.
        call = dataclasses.replace(call, job_folder=None)
    terms = _terms(workspace, call, place.get("in", ""), until.strip())
    if call.job_folder or wait:  # A job has no later turn to be woken for.
        return _wait_for(
            workspace, call, _cut_short(workspace, call, task, terms) or _new(workspace, call, task, terms)
        )
    run = _new(workspace, call, task, terms, waits=False)
    start_in_background(workspace, "wolf-job", "work", run.run_id)
    return (
        f"Started run {run.run_id} in {run_folder(workspace, run.run_id)}. "
        "This conversation gets the results once all of this turn's jobs have ended; do not wait or poll."
    )


def _is_task_in_a_conversation(workspace: Workspace, call: Call) -> bool:
    run = load_run(workspace, call.job_folder.name) if call.job_folder else None
    return bool(run and run.origin and run.terms.session)


def _terms(workspace: Workspace, call: Call, folder: str, until: str) -> Terms:
    terms = Terms(outside=call.tainted or current_cause().outside, until=until or None, model_chose_check=bool(until))
    if not call.job_folder:
        terms = replace(terms, allow=call.allow)
    if not folder:
        project = project_of(workspace, call.cwd)
        return replace(terms, reads=str(project) if project else None)
    place = real(call.cwd / os.path.expanduser(folder))
    trusted_repository(workspace, place)
    return replace(terms, project=str(place))


def _new(workspace: Workspace, call: Call, task: str, terms: Terms, *, waits: bool = True) -> Run:
    if call.job_folder:
        run = create_run(workspace, task, terms, parent=call.job_folder.name)
    else:
        run = create_run(workspace, task, terms, report_to=f"session:{call.session}" if call.session else "owner")
        run.account = call.turn_id
    if waits:
        run.waited_by = call.session or ""
        save_run(workspace, run)
    else:
        _leave_to_conversation(workspace, call, run)
    return run


def _leave_to_conversation(workspace: Workspace, call: Call, run: Run) -> None:
    run.waited_by, run.group = None, call.session and awaited.group_of_turn(call.session, call.turn_id)
    save_run(workspace, run)
    if call.session and run.group:
        group = awaited.Awaited(call.session, call.turn_id, call.cwd, call.scope, call.allow)
        awaited.await_run(workspace, run.group, group, run.run_id)


def _cut_short(workspace: Workspace, call: Call, task: str, terms: Terms) -> Run | None:
    """A run of this very call whose result never reached the caller, as after a crash. Its work is not done twice."""
    if not call.session:
        return None
    for run in islice(each_run(workspace), RECENT_RUNS):
        is_same = (run.task, run.terms.project, run.terms.until) == (task, terms.project, terms.until)
        has_no_more_rights = run.terms.outside >= terms.outside and (call.job_folder or run.terms.allow == terms.allow)
        is_fresh = call.job_folder or workspace.now() - datetime.fromisoformat(run.created) < timedelta(days=1)
        is_usable = run.waited_by == call.session and is_same and has_no_more_rights and is_fresh
        if is_usable and run.run_id not in text_if_readable(Session(workspace, call.session).file):
            return run
    return None


def _wait_for(workspace: Workspace, call: Call, run: Run) -> str:
    if run.status in ("running", "interrupted", "cancelled"):
        with locked(run_folder(workspace, run.run_id)):  # Its last process may still be tidying up.
            pass
        run = requeue(workspace, run.run_id, unless_done=True)
    run = execute_run(workspace, run.run_id, stop=stop_on_signals(), ask=terminal_ask())
    if run.terms.outside:
        call.mark_outside()
    if run.status == "pending" and not call.job_folder:
        _leave_to_conversation(workspace, call, run)
    if run.status != "succeeded":
        raise ToolError(result_of(workspace, run))
    return result_of(workspace, run)

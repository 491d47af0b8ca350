"""Clearing away runs that hold nothing but their own bookkeeping."""

import os
import shutil
from collections import Counter
from datetime import datetime
from pathlib import Path

from wolftools.automation.jobs.cancel import is_stranded, is_waiting, start_pending_runs
from wolftools.automation.jobs.runs import RUN_FILE, SUBJOBS, UNDER_WAY, Run, current_run, each_run, run_folder, run_ids
from wolftools.base.errors import InputError
from wolftools.sessions.session import Session
from wolftools.tools.approvals import expire_approvals, list_pending
from wolftools.workspace.job_copies import copies_folder
from wolftools.workspace.paths import Workspace


def expire_runs(workspace: Workspace, now: datetime) -> list[Path]:
    """Remove the runs without files of their own that are old, or are not among their job's latest."""
    oldest = now.timestamp() - workspace.config.jobs.keep_days * 86400
    most = workspace.config.jobs.keep_runs
    seen, removed = Counter[str](), []
    expire_approvals(workspace, now)
    awaited = [pending.caller.job_folder for pending in list_pending(workspace) if pending.caller.job_folder]
    _expire_copies(workspace, oldest)
    for run_id in run_ids(workspace.jobs):
        folder = run_folder(workspace, run_id)
        if has_own_files(folder) or any(place.is_relative_to(folder) for place in awaited):
            continue
        try:
            run = current_run(workspace, run_id)
        except InputError:
            continue  # Just being made, or damaged: either way not ours to judge.
        seen[run.job_id] += 1
        surplus = seen[run.job_id] > most and run.status != "pending" and not run.terms.project
        if surplus or datetime.fromisoformat(run.ended or run.created).timestamp() < oldest:
            family = [run, *each_run(workspace, folder / SUBJOBS)]
            if not any(_has_yet_to_end(workspace, member) for member in family):
                remove_runs(workspace, family)
                removed.append(folder)
    start_pending_runs(workspace, workspace.jobs)
    return removed


def _has_yet_to_end(workspace: Workspace, run: Run) -> bool:
    return run.status in UNDER_WAY or is_waiting(workspace, run) or is_stranded(workspace, run)


def _expire_copies(workspace: Workspace, oldest: float) -> None:
    """A copy of a project is kept only for going on. A scheduled job keeps its latest run's."""
    scheduled = set()
    for run_id in run_ids(copies_folder(workspace)):
        from wolftools.automation.jobs.branch import remove_copy  # Most workspaces have no copy.

        try:
            run = current_run(workspace, run_id)
        except InputError as error:
            if error.code == "no_run":
                remove_copy(workspace, run_id)
            continue
        is_replaced = run.scheduled and run.job_id in scheduled and run.status in ("failed", "limit")
        is_old = datetime.fromisoformat(run.ended or run.created).timestamp() < oldest
        if run.status == "succeeded" or is_replaced or (is_old and not _has_yet_to_end(workspace, run)):
            remove_copy(workspace, run_id)
        if run.scheduled:
            scheduled.add(run.job_id)


def has_own_files(folder: Path) -> bool:
    """Whether a run or any subjob of it holds a file, whoever put it there and whether or not git knows it."""
    try:
        names = set(os.listdir(folder)) - {".git", RUN_FILE}
        if names != {SUBJOBS}:
            return bool(names)
        children = os.listdir(folder / SUBJOBS)
    except OSError:
        return True
    return set(children) != set(run_ids(folder / SUBJOBS)) or any(has_own_files(folder / SUBJOBS / c) for c in children)


def is_empty(workspace: Workspace, run: Run) -> bool:
    """It made and said nothing, and nobody waits for it."""
    folder = run_folder(workspace, run.run_id)
    is_wanted = run.summary or run.group or (run.report and not run.scheduled)
    return not (is_wanted or has_own_files(folder) or run_ids(folder / SUBJOBS))


def remove_runs(workspace: Workspace, runs: list[Run]) -> None:
    for run in reversed(runs):
        folder = run_folder(workspace, run.run_id)
        Session(workspace, run.own_session).delete()
        shutil.rmtree(folder / ".git", ignore_errors=True)  # First, so that a kill leaves a run that expires again.
        shutil.rmtree(folder, ignore_errors=True)

"""Stopping a run: by a request left in its folder, or by a signal."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path

from wolftools.automation import outbox
from wolftools.automation.jobs.report import write_report
from wolftools.automation.jobs.repository import commit_run, open_repository
from wolftools.automation.jobs.runs import (
    SUBJOBS,
    UNDER_WAY,
    Run,
    answers_under_way,
    awaited_subjobs,
    each_run,
    ended_subjobs,
    find_run,
    load_run,
    open_questions,
    owning,
    run_folder,
    run_ids,
    spent_by,
)
from wolftools.base.control import POLL_SECONDS
from wolftools.base.errors import InputError, WolfError
from wolftools.base.locks import is_held
from wolftools.sessions import awaited
from wolftools.tools.approvals import claimed, close_dead_claims
from wolftools.tools.run.background import stop_those_of_run
from wolftools.workspace.events import Events
from wolftools.workspace.launch import start_in_background
from wolftools.workspace.paths import Workspace

WAIT_SECONDS = 20
MAX_RESTARTS = 3
REASON = "it was cancelled"
SHUT_DOWN = "a shutdown or a signal stopped it"
RECENT_RUNS, RECENT_SECONDS = 50, 30 * 86400  # For less time than a message's key is remembered.
_UNFINISHED = (*UNDER_WAY, "interrupted", "pending")


def cancel_file(workspace: Workspace, run_id: str) -> Path:
    return run_folder(workspace, run_id) / ".git/wolf-cancel"


def is_requested(workspace: Workspace, run: Run) -> bool:
    """Whether the run, or one above it, has been asked to stop."""
    group = awaited.load_group(workspace, run.group) if run.group else None
    if group and group.stopped:
        return True
    return any(cancel_file(workspace, run_id).exists() for run_id in (*run.lineage, run.run_id))


def will_restart(run: Run) -> bool:
    """Whether the timer carries it on. A subjob, or one that a call waits for, goes on when it is asked for again."""
    if run.parent_run_id or run.waited_by is not None:
        return False
    is_wanted = run.terms.has_goal or run.in_slot or bool(run.group)
    return run.status == "interrupted" and is_wanted and run.restarts < MAX_RESTARTS and _is_recent(run)


def is_freed(workspace: Workspace, run: Run) -> bool:
    """Whether it waits, with no process of its own, for a subjob that has ended."""
    return run.status == "pending" and not is_requested(workspace, run) and bool(ended_subjobs(workspace, run))


def is_waiting(workspace: Workspace, run: Run) -> bool:
    """For an answer, its call, or a subjob. These are read in the order in which one leads to the next."""
    if run.status != "pending":
        return False
    return bool(open_questions(workspace, run) or answers_under_way(workspace, run) or awaited_subjobs(workspace, run))


def is_stranded(workspace: Workspace, run: Run) -> bool:
    """Whether it is pending, with nothing left to wait for. The schedule shows one of its own as unanswered."""
    return run.status == "pending" and not run.scheduled and not is_waiting(workspace, run)


def _start_if_due(workspace: Workspace, run_id: str) -> None:
    with suppress(InputError):  # It has been removed, or is damaged, which wolf-job list reports.
        run = load_run(workspace, run_id)
        if is_freed(workspace, run) or is_stranded(workspace, run):
            start_in_background(workspace, "wolf-job", "work", "--restart", run_id)


def start_pending_runs(workspace: Workspace, folder: Path, latest: int | None = None) -> None:
    """Those whose wait is over. Any with subjobs counts beside the `latest`, as the owner may take days to answer."""
    parents = [subjobs.parent.name for subjobs in folder.glob(f"*/{SUBJOBS}")]
    for run_id in dict.fromkeys([*run_ids(folder)[:latest], *parents]):
        _start_if_due(workspace, run_id)
    for run_id in parents:
        start_pending_runs(workspace, folder / run_id / SUBJOBS)


def _is_recent(run: Run) -> bool:
    return time.time() - datetime.fromisoformat(run.created).timestamp() < RECENT_SECONDS


def cancel_run(workspace: Workspace, job_or_run: str) -> Run:
    """Stop a run and its subjobs, and wait until each has made its last commit."""
    run = find_run(workspace, job_or_run)
    family = [run, *each_run(workspace, run_folder(workspace, run.run_id) / SUBJOBS)]
    if not (unfinished := [member for member in family if member.status in _UNFINISHED]):
        raise InputError(
            f"run {run.run_id} has already ended as {run.status}; there is nothing to cancel", code="conflict"
        )
    for member in unfinished:
        with suppress(FileNotFoundError):
            cancel_file(workspace, member.run_id).parent.mkdir(exist_ok=True)
            cancel_file(workspace, member.run_id).touch()
    for member in unfinished:
        _see_out(workspace, member.run_id)
    for member in unfinished:
        cancel_file(workspace, member.run_id).unlink(missing_ok=True)
    return load_run(workspace, run.run_id)


def cancel_for_owner(workspace: Workspace, job_or_run: str) -> Run:
    run = cancel_run(workspace, job_or_run)
    tell_whoever_waits(workspace, run)
    return run


def tell_whoever_waits(workspace: Workspace, run: Run) -> None:
    """A conversation or a parent, of a run that was ended with no turn of its own."""
    if run.group:
        start_in_background(workspace, "wolf-job", "wake", run.group)
    if run.parent_run_id:
        _start_if_due(workspace, run.parent_run_id)


def withdraw_question(workspace: Workspace, id: str) -> bool:
    """False if the owner has settled it meanwhile."""
    with suppress(InputError), claimed(workspace, id):
        Events(workspace).emit("approval.closed", id=id, outcome="withdrawn")
        return True
    return False


def leave_nothing_behind(workspace: Workspace, run: Run) -> None:
    """Of a cancelled run, no command goes on, and no call can still be approved."""
    stop_those_of_run(workspace, run.run_id)
    for pending in open_questions(workspace, run):
        withdraw_question(workspace, pending.id)


def interruption_notice(run: Run) -> str:
    return f"The job {run.job_id} was interrupted: {run.reason}"


def see_to_dead_runs(workspace: Workspace) -> None:
    """Carry on a run that was killed, as by a power cut, or tell whoever waits. A slot sees to its own."""
    close_dead_claims(workspace)
    start_pending_runs(workspace, workspace.jobs, RECENT_RUNS)
    for run in islice(each_run(workspace), RECENT_RUNS):
        died = run.status == "interrupted" and not (run.scheduled or run.ended or run.group or run.waited_by)
        if will_restart(run) and not run.in_slot:
            start_in_background(workspace, "wolf-job", "work", "--restart", run.run_id)
        elif died and run.report_to and _is_recent(run):
            key = f"died-{run.turn_id}"
            with suppress(WolfError):  # Its destination is gone, and wolf-job list still shows it.
                outbox.send(workspace, interruption_notice(run), to=run.report_to, key=key, task=run.job_id)


def stop_on_signals() -> Callable[[], bool]:
    """Turn Ctrl-C, a hang-up and SIGTERM into a request to stop, so that work ends tidily. A second one kills."""
    received: list[int] = []

    def handle(number: int, _frame: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, handle)
    return lambda: bool(received)


def _see_out(workspace: Workspace, run_id: str) -> None:
    folder, deadline = run_folder(workspace, run_id), time.monotonic() + WAIT_SECONDS
    while is_held(folder):
        if time.monotonic() > deadline:
            raise WolfError(f"run {run_id} has been asked to stop, and has not yet; check it with wolf-job list")
        time.sleep(POLL_SECONDS)
    with suppress(FileNotFoundError), owning(folder):
        run = load_run(workspace, run_id)
        if run.status in _UNFINISHED:  # No process is left to close it.
            run.status, run.reason, run.ended = "cancelled", REASON, workspace.now().isoformat(timespec="seconds")
            run.tokens, run.cost = spent_by(workspace, run)
            leave_nothing_behind(workspace, run)
            open_repository(folder)
            if run.terms.has_goal:
                run.status = write_report(workspace, run, run.status)
            commit_run(workspace, run, "Run cancelled")

"""Carrying a conversation on once the work that it waits for has ended. Every step is keyed, and safe to repeat."""

import re
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from wolftools.automation import outbox
from wolftools.automation.jobs.cancel import cancel_run, is_requested, will_restart
from wolftools.automation.jobs.execute import take_unattended_turn
from wolftools.automation.jobs.runs import UNDER_WAY, Run, current_run, result_of
from wolftools.automation.jobs.terms import is_quiet
from wolftools.base.errors import InputError
from wolftools.base.locks import is_held, locked
from wolftools.base.text import head_and_tail
from wolftools.records.stages import Selection
from wolftools.sessions import awaited
from wolftools.sessions.incoming import add_notice
from wolftools.sessions.session import Session
from wolftools.tools.run import background
from wolftools.turn.answer import CARRY_ON
from wolftools.turn.options import TurnOptions
from wolftools.workspace.launch import start_in_background
from wolftools.workspace.paths import Workspace

MAX_IN_A_ROW = 10  # Or each woken turn could start the work that wakes the next, for ever.
RESULT_CHARACTERS = 16_000
ENDED = "(The work that you started in the background has ended, and its results are attached. Carry on.)"


class _Result(NamedTuple):
    name: str
    text: str
    outside: bool
    cancelled: bool


def start_waking(workspace: Workspace) -> None:
    """In a process of its own, for each group that has ended with nobody to pass that on, as after a crash."""
    for name in awaited.group_names(workspace):
        group = awaited.load_group(workspace, name)
        if group and not is_held(_lock(workspace, group)) and _results(workspace, group) is not None:
            start_in_background(workspace, "wolf-job", "wake", name)


def _lock(workspace: Workspace, group: awaited.Awaited) -> Path:
    return workspace.lock_file(f"waking-{awaited.group_of_turn(group.session, None)}")


def wake(workspace: Workspace, name: str, stop: Callable[[], bool]) -> None:
    if not (group := awaited.load_group(workspace, name)):
        return
    for run_id in group.runs if group.stopped else ():
        with suppress(InputError):  # It has ended. One with no process, as when it awaits approval, has not noticed.
            cancel_run(workspace, run_id)
    session = Session(workspace, group.session)
    with locked(_lock(workspace, group)):
        with locked(session.turn_lock):  # The turn that started the work may yet start more, or wait for it.
            group = awaited.load_group(workspace, name)
            results = _results(workspace, group) if group else None
        if group is None or results is None:
            return
        if not results or _tell(session, name, group, results, stop):
            awaited.release(workspace, name, group.runs)


def _tell(
    session: Session, name: str, group: awaited.Awaited, results: list[_Result], stop: Callable[[], bool]
) -> bool:
    """False if a shutdown came first."""
    workspace, to = session.workspace, f"session:{session.name}"
    earlier = re.match(r"turn-woken-(\d+)-", group.turn_id or "")
    in_a_row = int(earlier[1]) + 1 if earlier else 1
    key = f"woken-{in_a_row}-{sha256(' '.join([name, *group.runs]).encode()).hexdigest()[:16]}"
    outside = group.outside or any(result.outside for result in results)
    plain = "\n\n".join(result.text for result in results)
    if group.stopped or all(result.cancelled for result in results):
        add_notice(session, key, plain, outside=outside)
        return True
    task = ", ".join(result.name.removeprefix("result of ") for result in results)
    if in_a_row <= MAX_IN_A_ROW:
        request = Selection(message=ENDED, session=session.name, scope=group.scope, visiting=True)
        request.cwd = group.cwd if group.cwd.is_dir() else workspace.scratch
        request.attachments = [
            {"name": result.name, "text": result.text, "outside": result.outside or group.outside} for result in results
        ]
        turn_id = f"turn-{key}"
        while _was_stopped(session, turn_id):  # By a shutdown, or the group would have been released.
            turn_id, request.message, request.attachments = f"{turn_id}-again", CARRY_ON, []
        options = TurnOptions(allow=tuple(group.allow), may_be_quiet=True, stop_requested=stop)
        reply = take_unattended_turn(workspace, request, options, turn_id)
        if stop() and reply.status in ("stopped", "failed"):
            return False
        if reply.status == "pending" or (reply.status == "ok" and not is_quiet(reply.text)):
            outbox.send_reply(workspace, reply.record(), to=to, task=task)
            return True
    # The model has not passed the results on, so they go as they are.
    text = head_and_tail(plain, 4 * RESULT_CHARACTERS, "see wolf-job list")
    outbox.send(workspace, text, to=to, key=key, outside=outside, task=task, verbatim=bool(group.command))
    return True


def _was_stopped(session: Session, turn_id: str) -> bool:
    return any(entry["type"] == "turn_end" and entry["status"] == "stopped" for entry in session.turn_entries(turn_id))


def _results(workspace: Workspace, group: awaited.Awaited) -> list[_Result] | None:
    """None while any of the work goes on."""
    if group.command:
        record = background.find_background(workspace, group.command)
        if not record or record["status"] == "stopped":  # Whoever stopped it knows.
            return []
        if record["status"] == "running":
            return None
        text = f"A background command has ended:\n{background.with_output(workspace, record)}"
        return [_Result(f"background command {group.command}", text, outside=False, cancelled=False)]
    results = []
    for run_id in group.runs:
        try:
            run = current_run(workspace, run_id)
        except InputError:
            results.append(_Result(f"run {run_id}", f"[Run {run_id} has been removed.]", False, False))
            continue
        if run.status in UNDER_WAY or (not group.stopped and _will_go_on(workspace, run)):
            return None
        text = head_and_tail(result_of(workspace, run), RESULT_CHARACTERS, f"see wolf-job workspace {run_id}")
        results.append(_Result(f"result of run {run_id}", text, run.terms.outside, run.status == "cancelled"))
    return results


def _will_go_on(workspace: Workspace, run: Run) -> bool:
    if run.status != "pending":
        return will_restart(run)
    return not is_requested(workspace, run)  # It is answered, or else ended as stranded.

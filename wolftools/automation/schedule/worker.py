"""Doing one entry's work: its conditions, then its command, prompt or reminder."""

import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from os.path import expanduser
from typing import IO

from msgspec import structs

from wolftools.automation import outbox
from wolftools.automation.jobs.cancel import RECENT_RUNS, SHUT_DOWN, stop_on_signals
from wolftools.automation.jobs.execute import execute_run, status_after, take_unattended_turn
from wolftools.automation.jobs.runs import create_run, each_run
from wolftools.automation.jobs.terms import QUIET_HINT, Terms, is_quiet
from wolftools.automation.schedule import watching
from wolftools.automation.schedule.claims import (
    Claim,
    SlotResult,
    close_slot,
    editing_claims,
    progress_of,
    running_lock,
)
from wolftools.automation.schedule.entries import load_entries
from wolftools.automation.schedule.heartbeat import Entry
from wolftools.automation.schedule.reminders import Reminder, delete_reminder
from wolftools.automation.schedule.tail import read_new_lines
from wolftools.base.child import run_child
from wolftools.base.control import Control, Stopped
from wolftools.base.errors import LimitError, WolfError, from_os_error
from wolftools.base.files import decode
from wolftools.base.jsontext import Json
from wolftools.base.limits import FILE_BYTES, MEGABYTE
from wolftools.base.locks import Busy, give_up, locked
from wolftools.base.paths import real
from wolftools.base.text import head_and_tail, one_line
from wolftools.context.request import ContextOptions
from wolftools.models.calls import Account
from wolftools.records.scope import UNATTENDED
from wolftools.records.stages import Request
from wolftools.turn.options import TurnOptions
from wolftools.workspace.launch import environment
from wolftools.workspace.paths import Workspace

Stop = Callable[[], bool]

CANNOT_RUN = (126, 127)  # The shell's statuses for a command that it cannot find or start.
DEALT_WITH = ("succeeded", "skipped", "pending")  # After any other result, a log's new lines are offered again.

OUTPUT_CHARACTERS = 16_000


@dataclass(frozen=True)
class Finished:
    status: int
    output: str
    errors: str


def work_queued(workspace: Workspace, entry_id: str) -> SlotResult | None:
    """Run the entry's claimed slot. None if there is none, or another worker has it."""
    entry = next((entry for entry in load_entries(workspace)[0] if entry.id == entry_id), None)
    if entry:
        with suppress(Busy):  # A signal may simply kill a reminder, which the next tick then finishes.
            return _work(workspace, entry, (lambda: False) if entry.reminder else stop_on_signals())
    return None


def work_now(workspace: Workspace, entry: Entry, now: datetime, stop: Stop, *, moved_clock: bool) -> SlotResult | None:
    """Run an entry out of turn. Its slots are not affected."""
    try:
        return _work(workspace, entry, stop, Claim(now.timestamp(), now.timestamp(), moved_clock))
    except Busy:
        raise WolfError(f"{entry.id} is already running; wait for it to end") from None


def _work(workspace: Workspace, entry: Entry, stop: Stop, claim: Claim | None = None) -> SlotResult | None:
    """Run `claim`, or else the slot that a tick has queued."""
    unattended = claim is None
    with ExitStack() as running:
        with editing_claims(workspace) as claims:
            if claim:
                progress = progress_of(entry, claims, claim.time, claim.time)
            else:
                if entry.id not in claims:
                    return None
                progress = claims[entry.id]
                if progress.running or not progress.queued:
                    return None
                claim, progress.queued = progress.queued, None
            progress.running = claim
            running.enter_context(locked(running_lock(workspace, entry.id), give_up))
            position, lines = progress.tail, b""
        try:
            if entry.tail:
                lines, position = read_new_lines(workspace.root / expanduser(entry.tail), position)
            result = _perform(workspace, entry, claim, lines, stop, unattended)
        except Stopped:
            result = SlotResult("cancelled", "it was stopped")
        except (WolfError, OSError) as error:
            result = SlotResult("failed", str(from_os_error(error) if isinstance(error, OSError) else error))
        if unattended and stop() and result.status in ("cancelled", "failed"):  # Its command may get the signal too.
            result = SlotResult("interrupted", SHUT_DOWN, result.run_id)
        with editing_claims(workspace) as claims:
            if entry.id in claims:
                if result.status in DEALT_WITH:
                    claims[entry.id].tail = position
                close_slot(workspace, entry, claims[entry.id], result)
            running.close()
    return result


def _perform(
    workspace: Workspace, entry: Entry, claim: Claim, lines: bytes, stop: Stop, unattended: bool
) -> SlotResult:
    now = datetime.fromtimestamp(claim.time).astimezone(workspace.timezone).isoformat() if claim.moved_clock else None
    if entry.reminder:
        return _fire_reminder(workspace, entry.reminder, claim.slot, now)
    if not entry.command and not entry.prompt:
        return SlotResult("skipped", "there is no prompt or run: line under its heading")
    if entry.tail and not lines:
        return SlotResult("skipped", f"tail: {entry.tail} has no new lines")
    control = Control(entry.terms.seconds, stop)
    attachments = []
    for word, command in entry.conditions:
        finished = run_command(workspace, command, control, now, lines)
        if finished.status in CANNOT_RUN or finished.status < 0:
            return SlotResult("failed", _ending(word, finished))
        if (finished.status == 0) != (word == "if"):
            return SlotResult("skipped", _ending(word, replace(finished, output="")))
        if output := "\n".join(filter(None, (finished.output, finished.errors))):
            attachments.append({"name": f"output of: {one_line(command, 200)}", "text": output})
    if not entry.command:
        if lines and not attachments:
            attachments.append({"name": f"new lines of {entry.tail}", "text": readable(workspace, lines)})
        return _run_prompt(workspace, entry, attachments, control, now, stop, unattended)
    finished = run_command(workspace, entry.command, control, now, lines)
    if finished.status:
        return SlotResult("failed", _ending("run", finished))
    if finished.output:
        outbox.send(
            workspace,
            finished.output,
            to=_destination(entry),
            outside=entry.terms.outside,
            task=entry.name,
            verbatim=True,
        )
    return SlotResult("succeeded", finished.output)


def _run_prompt(
    workspace: Workspace,
    entry: Entry,
    attachments: list[dict[str, str]],
    control: Control,
    now: str | None,
    stop: Stop,
    unattended: bool,
) -> SlotResult:
    paths = "".join(f"\n- {workspace.root / expanduser(path)}" for path in entry.paths)
    project = entry.terms.project and str(real(workspace.root / expanduser(entry.terms.project)))
    run = create_run(
        workspace,
        entry.prompt + (f"\n\nFiles and folders for this job:{paths}" if paths else ""),
        structs.replace(entry.terms, seconds=max(round(control.seconds_left), 1), project=project),
        name=entry.id,
        attachments=attachments,
        report_to=_destination(entry),
        scheduled=True,
    )
    run = execute_run(workspace, run.run_id, now=now, stop=stop, unattended=unattended)
    return SlotResult(run.status, run.reason or run.summary, run.run_id)


def _fire_reminder(workspace: Workspace, reminder: Reminder, slot: float, now: str | None) -> SlotResult:
    """Every step is keyed by its slot, so one that is cut short can be fired again."""
    key = f"{reminder.id}-{slot:.0f}"
    if reminder.watch:
        result = _watch(workspace, reminder, key, now)
    elif reminder.project or reminder.until:
        result = _run_as_job(workspace, reminder, key, now)
    elif reminder.task:
        result = _carry_out(workspace, reminder, key, now)
    else:
        result = SlotResult("succeeded", _say(workspace, reminder, key, f"Reminder: {reminder.text}"))
    if reminder.schedule().once:
        delete_reminder(workspace, reminder)
    return result


def _run_as_job(workspace: Workspace, reminder: Reminder, key: str, now: str | None) -> SlotResult:
    """A run that a crash cut short is not started again, since the timer carries it on."""
    run = next((run for run in islice(each_run(workspace), RECENT_RUNS) if run.key == key), None)
    if not run:
        terms = Terms(outside=reminder.outside, project=reminder.project, until=reminder.until)
        terms = structs.replace(terms, model_chose_check=bool(reminder.until))
        to = f"session:{reminder.session}"
        run = create_run(workspace, reminder.text, terms, name=reminder.id, report_to=to, scheduled=True, key=key)
    if run.status == "queued":
        run = execute_run(workspace, run.run_id, now=now, stop=stop_on_signals(), unattended=True)
    return SlotResult(run.status, run.reason or run.summary, run.run_id)


def _watch(workspace: Workspace, watcher: Reminder, key: str, now: str | None) -> SlotResult:
    """A change that the model could not deal with is offered again at the next look."""
    text = watching.look(workspace, watcher)
    change = watching.change_since_last(workspace, watcher, text)
    if not change:
        return SlotResult("skipped", "nothing has changed")
    result = _carry_out(workspace, watcher, key, now, change)
    if result.status in DEALT_WITH:
        watching.remember_look(workspace, watcher, text)
    return result


def _say(workspace: Workspace, reminder: Reminder, key: str, text: str) -> str:
    outbox.send(workspace, text, to=f"session:{reminder.session}", key=key, outside=reminder.outside or reminder.guest)
    return text


def _carry_out(workspace: Workspace, reminder: Reminder, key: str, now: str | None, *found: Json) -> SlotResult:
    """A turn with the scope and the marks of the one that set it."""
    apart = reminder.apart and not reminder.guest  # A guest has only the one session.
    request = Request(
        message=reminder.text,
        attachments=[
            {"name": "about this message", "text": f"You were asked earlier to do this now. {QUIET_HINT}"},
            *found,
        ],
        session=f"schedule:{reminder.id}" if apart else reminder.session,
        new=apart,
        scope=reminder.scope,
        guest=reminder.guest,
        outside=reminder.outside,
        literal=True,
        cwd=workspace.scratch,
    )
    options = TurnOptions(
        context=ContextOptions(now=now),
        may_be_quiet=True,
        is_silence=is_quiet,
        report_to=f"session:{reminder.session}",
        account=Account(scheduled=True),
    )
    reply = take_unattended_turn(workspace, request, options, f"turn-{key}")
    status = status_after(reply)
    if status not in DEALT_WITH:
        # The words alone are better than nothing. One that repeats says them once a day at most.
        if not reminder.schedule().once:
            key = f"{reminder.id}-{workspace.now(now):%Y-%m-%d}"
        why = ": a spending cap is reached" if status == "limit" and not reminder.guest else ""
        _say(workspace, reminder, key, f"Reminder: {reminder.text}\n\nI could not carry this out{why}.")
        return SlotResult(status, reply.reason or "")
    if status == "pending" or not is_quiet(reply.text):
        outbox.send_reply(workspace, reply.record(), to=f"session:{reminder.session}", task=one_line(reminder.text, 80))
    return SlotResult(status, reply.text)


def _destination(entry: Entry) -> str:
    return entry.to or (f"session:{entry.terms.session}" if entry.terms.session else "owner")


def _ending(word: str, finished: Finished) -> str:
    said = (finished.errors or finished.output)[-1000:]
    return f"{word}: ended with status {finished.status}" + (f"\n{said}" if said else "")


def run_command(workspace: Workspace, command: str, control: Control, now: str | None, stdin: bytes) -> Finished:
    """The owner wrote the command, so it gets their keys. What it prints has them masked."""
    variables = workspace.secrets.stored | environment(workspace) | {"WOLF_NOW": now or "", UNATTENDED: "1"}
    # Files and not pipes, which a process left in the background would hold open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        argv, check = ["/bin/sh", "-c", command], lambda: _check_size(output, errors)
        status = run_child(
            argv, workspace.root, variables, control, stdin=stdin, stdout=output, stderr=errors, check=check
        )
        return Finished(status, _text(workspace, output), _text(workspace, errors))


def readable(workspace: Workspace, output: bytes) -> str:
    text = workspace.secrets.redact(decode(output, "output", lenient=True)).strip()
    return head_and_tail(text, OUTPUT_CHARACTERS, "have the command print less")


def _check_size(*files: IO[bytes]) -> None:
    if any(os.fstat(file.fileno()).st_size > FILE_BYTES for file in files):
        raise LimitError(f"the command printed more than {FILE_BYTES // MEGABYTE} MB; send its output to a file")


def _text(workspace: Workspace, file: IO[bytes]) -> str:
    file.seek(0)
    return readable(workspace, file.read(FILE_BYTES))

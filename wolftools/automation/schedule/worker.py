"""Doing one entry's work: its conditions, then its command or reminder, or a job for whatever needs a model."""

import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from os.path import expanduser
from typing import IO

from msgspec import structs

from wolftools.automation import outbox
from wolftools.automation.jobs.cancel import SHUT_DOWN, stop_on_signals, will_restart
from wolftools.automation.jobs.execute import execute_run, restart
from wolftools.automation.jobs.expiry import is_empty, remove_runs
from wolftools.automation.jobs.runs import Origin, create_run, current_run, has_run, load_run, run_folder
from wolftools.automation.jobs.terms import DEFAULT_SECONDS, Terms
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
from wolftools.base.errors import InputError, LimitError, WolfError, from_os_error
from wolftools.base.files import decode
from wolftools.base.jsontext import Json
from wolftools.base.limits import FILE_BYTES, MEGABYTE
from wolftools.base.locks import Busy, give_up, locked
from wolftools.base.names import timed_id
from wolftools.base.paths import real
from wolftools.base.text import head_and_tail, one_line
from wolftools.records.scope import UNATTENDED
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
        with suppress(Busy):
            return _work(workspace, entry, stop_on_signals())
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
            run_id = claim.run_id or timed_id()
            progress.running = claim = structs.replace(claim, run_id=run_id, tail=claim.tail or progress.tail)
            running.enter_context(locked(running_lock(workspace, entry.id), give_up))
        slot = _Slot(workspace, entry, claim, run_id, stop, unattended)
        result = slot.work()
        if slot.will_go_on():  # Left open, as a kill leaves it, for the next tick.
            return result
        with editing_claims(workspace) as claims:
            if entry.id in claims:
                if result.status in DEALT_WITH:
                    claims[entry.id].tail = slot.claim.tail
                close_slot(workspace, entry, claims[entry.id], result)
            running.close()
    slot.drop_empty_run(result)
    return result


@dataclass
class _Slot:
    """Its run, once there is one, is the record of how far the work has got."""

    workspace: Workspace
    entry: Entry
    claim: Claim
    run_id: str
    stop: Stop
    unattended: bool

    @property
    def now(self) -> str | None:
        moment = datetime.fromtimestamp(self.claim.time).astimezone(self.workspace.timezone)
        return moment.isoformat() if self.claim.moved_clock else None

    def work(self) -> SlotResult:
        reminder = self.entry.reminder
        try:
            if has_run(self.workspace, self.run_id):
                result = self._carry_on()
            else:
                result = self._fire(reminder) if reminder else self._begin()
            if reminder and not self.will_go_on():
                self._wind_up(reminder, result)
        except Stopped:
            result = SlotResult("cancelled", "it was stopped")
        except (WolfError, OSError) as error:
            result = SlotResult("failed", str(from_os_error(error) if isinstance(error, OSError) else error))
        if self.unattended and self.stop() and result.status in ("cancelled", "failed"):
            return SlotResult("interrupted", SHUT_DOWN, result.run_id)  # Its command may get the signal too.
        return result

    def will_go_on(self) -> bool:
        try:
            return will_restart(current_run(self.workspace, self.run_id))
        except InputError:
            return False

    def drop_empty_run(self, result: SlotResult) -> None:
        with suppress(InputError):  # It needed no run.
            run = load_run(self.workspace, self.run_id)
            stepped_aside = result.run_id not in (None, self.run_id)
            if (run.status == "succeeded" or stepped_aside) and is_empty(self.workspace, run):
                remove_runs(self.workspace, [run])

    def _begin(self) -> SlotResult:
        workspace, entry, lines = self.workspace, self.entry, b""
        if entry.tail:
            lines, position = read_new_lines(workspace.root / expanduser(entry.tail), self.claim.tail)
            self.claim = structs.replace(self.claim, tail=position)
        if not entry.command and not entry.prompt:
            return SlotResult("skipped", "there is no prompt or run: line under its heading")
        if entry.tail and not lines:
            return SlotResult("skipped", f"tail: {entry.tail} has no new lines")
        control = Control(entry.terms.seconds, self.stop)
        attachments: list[Json] = []
        for word, command in entry.conditions:
            finished = run_command(workspace, command, control, self.now, lines)
            if finished.status in CANNOT_RUN or finished.status < 0:
                return SlotResult("failed", _ending(word, finished))
            if (finished.status == 0) != (word == "if"):
                return SlotResult("skipped", _ending(word, replace(finished, output="")))
            if output := "\n".join(filter(None, (finished.output, finished.errors))):
                attachments.append({"name": f"output of: {one_line(command, 200)}", "text": output})
        if not entry.command:
            if lines and not attachments:
                attachments.append({"name": f"new lines of {entry.tail}", "text": readable(workspace, lines)})
            return self._run_prompt(attachments, control)
        finished = run_command(workspace, entry.command, control, self.now, lines)
        if finished.status:
            return SlotResult("failed", _ending("run", finished))
        if finished.output:
            to, outside = _destination(entry), entry.terms.outside
            outbox.send(workspace, finished.output, to=to, outside=outside, task=entry.name, verbatim=True)
        return SlotResult("succeeded", finished.output)

    def _run_prompt(self, attachments: list[Json], control: Control) -> SlotResult:
        root, entry = self.workspace.root, self.entry
        if entry.tail:
            with editing_claims(self.workspace) as claims:
                if entry.id in claims:
                    claims[entry.id].running = self.claim
        paths = "".join(f"\n- {root / expanduser(path)}" for path in entry.paths)
        project = entry.terms.project and str(real(root / expanduser(entry.terms.project)))
        task = entry.prompt + (f"\n\nFiles and folders for this job:{paths}" if paths else "")
        terms = structs.replace(entry.terms, seconds=max(round(control.seconds_left), 1), project=project)
        return self._run(task, terms, attachments, _destination(entry), None)

    def _fire(self, reminder: Reminder) -> SlotResult:
        if not (reminder.task or reminder.watch):
            text = f"Reminder: {reminder.text}"
            self._say(reminder, text, f"{self.claim.slot:.0f}")
            return SlotResult("succeeded", text)
        attachments = []
        if reminder.watch:
            change = watching.offer_change(self.workspace, reminder, watching.look(self.workspace, reminder))
            if not change:
                return SlotResult("skipped", "nothing has changed")
            attachments.append(change)
        terms = Terms(
            seconds=max(DEFAULT_SECONDS, self.workspace.config.limits.turn_seconds or 0),  # No less than any turn.
            session=None if reminder.apart and not reminder.guest else reminder.session,  # A guest has only the one.
            outside=reminder.outside,
            project=reminder.project,
            until=reminder.until,
            model_chose_check=bool(reminder.until),
        )
        origin = None if terms.has_goal else Origin(reminder.scope, reminder.guest)
        return self._run(reminder.text, terms, attachments, f"session:{reminder.session}", origin)

    def _run(self, task: str, terms: Terms, attachments: list[Json], to: str, origin: Origin | None) -> SlotResult:
        create_run(
            self.workspace,
            task,
            terms,
            name=self.entry.id,
            attachments=attachments,
            report_to=to,
            id_in_slot=self.run_id,
            origin=origin,
        )
        return self._execute()

    def _carry_on(self) -> SlotResult:
        with locked(run_folder(self.workspace, self.run_id)):  # The owner may have resumed it meanwhile.
            pass
        restart(self.workspace, self.run_id)
        return self._execute()

    def _execute(self) -> SlotResult:
        run = execute_run(self.workspace, self.run_id, now=self.now, stop=self.stop, unattended=self.unattended)
        if run.status == "running":  # Its process has died too often for it to be restarted.
            run = current_run(self.workspace, self.run_id)
        return SlotResult(run.status, run.reason or run.summary, run.run_id)

    def _wind_up(self, reminder: Reminder, result: SlotResult) -> None:
        """Each step is safe to repeat."""
        once = reminder.schedule().once
        if result.status in (*DEALT_WITH, "cancelled"):
            if reminder.watch and result.run_id:
                watching.settle_change(self.workspace, reminder)
        elif not (reminder.project or reminder.until):  # Those send a report.
            # The words alone are better than nothing. One that repeats says them once a day at most.
            when = f"{self.claim.slot:.0f}" if once else f"{self.workspace.now(self.now):%Y-%m-%d}"
            why = ": a spending cap is reached" if result.status == "limit" and not reminder.guest else ""
            self._say(reminder, f"Reminder: {reminder.text}\n\nI could not carry this out{why}.", when)
        if once:
            delete_reminder(self.workspace, reminder)

    def _say(self, reminder: Reminder, text: str, when: str) -> None:
        to, outside = f"session:{reminder.session}", reminder.outside or reminder.guest
        outbox.send(self.workspace, text, to=to, key=f"{reminder.id}-{when}", outside=outside)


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

"""Carrying out a run: a turn, and another for each failure of its check, with a commit at each step and at the end."""

import dataclasses
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import structs

from wolftools.automation import outbox
from wolftools.automation.jobs import cancel
from wolftools.automation.jobs.expiry import expire_runs, is_empty, remove_runs
from wolftools.automation.jobs.goal import Goal
from wolftools.automation.jobs.report import write_report
from wolftools.automation.jobs.repository import commit_run, open_repository, own_files, require_git
from wolftools.automation.jobs.runs import (
    UNDER_WAY,
    Check,
    Run,
    answers_under_way,
    awaited_subjobs,
    current_run,
    ended_subjobs,
    job_of,
    load_run,
    open_questions,
    owning,
    result_of,
    run_folder,
    save_run,
    spent_by,
)
from wolftools.automation.jobs.terms import QUIET_HINT, is_quiet, parse_budget
from wolftools.base.control import Control, Stopped
from wolftools.base.errors import InputError, LimitError, WolfError, from_os_error
from wolftools.base.files import read_text
from wolftools.base.jsontext import Json
from wolftools.base.text import clip, one_line
from wolftools.context.request import ContextOptions
from wolftools.memory.edit.notes import drop_note, keep_note, list_notes
from wolftools.models.calls import Account
from wolftools.records.plans import PLAN_TOOL, checklist
from wolftools.records.stages import Reply, Request
from wolftools.sessions import awaited
from wolftools.sessions.session import Session
from wolftools.tools.approvals import Pending, list_pending
from wolftools.tools.caller import AlreadyWaiting, Ask, Choice, Question
from wolftools.tools.run.background import stop_those_of_run
from wolftools.turn.answer import resume_turn
from wolftools.turn.options import TurnOptions
from wolftools.workspace.events import Events
from wolftools.workspace.launch import start_in_background
from wolftools.workspace.paths import Workspace

CARRY_ON = "That attempt did not finish. Look at what is already in the folder, and carry on with the task:"
CHECK_FAILED = "You are not done: the check fails, and its output is attached. Mend the cause. The task is still:"
SUBJOB_ENDED = "(A subjob that waited for the owner has ended, and its result is attached. Carry on.)"
STRANDED = "its approval expired, or was cut short, or its subjob was removed"
IN_ITS_COPY = ("shell_exec(git commit *)",)  # The history of a copy is the job's own.
_STATUS_OF_TURN = {"ok": "succeeded", "pending": "pending", "stopped": "cancelled"}
_ENDINGS = {"pending": "waits for approval", "limit": "stopped at a spending cap"}
MEMORY_FILE = "MEMORY.md"
REPORT_SUFFIXES = (".md", ".txt")
NOTE_CHARACTERS = 4000
NOTES_KEPT = {"job.summary": 5, "job.report": 10, "job.memory": 10}  # For each job.


def take_unattended_turn(workspace: Workspace, request: Request, options: TurnOptions, turn_id: str) -> Reply:
    """The turn of a job, or of a woken conversation. It is safe to repeat, and a failure is a reply too."""
    meta = request.extra.get("meta", {}) | {"scheduled": True}  # Tells the chats' workflows that we send the reply.
    request = structs.replace(request, extra={"meta": meta})
    try:
        with outbox.warnings_to_owner(workspace, guest=request.guest):
            return resume_turn(workspace, request, dataclasses.replace(options, unattended=True), turn_id)
    except Stopped:
        return Reply(turn_id=turn_id, status="stopped")
    except WolfError as error:
        return _failure(workspace, request.session, turn_id, error)


def _failure(workspace: Workspace, session: str, turn_id: str, error: WolfError) -> Reply:
    outside = any(entry.get("outside") for entry in Session(workspace, session).turn_entries(turn_id))
    return Reply(turn_id=turn_id, status="failed", code=error.code, reason=str(error), outside=outside)


def requeue(workspace: Workspace, run_id: str, *, unless_done: bool = False, budget: str | None = None) -> Run:
    """Make an unfinished run ready for `execute_run`. One that had ended gets a new attempt."""
    load_run(workspace, run_id)
    with owning(run_folder(workspace, run_id)):
        run = load_run(workspace, run_id)
        if run.status == "succeeded":
            if unless_done:
                return run
            raise InputError(f"run {run_id} has succeeded; start another with wolf-job run")
        if budget is not None:
            if run.parent_run_id:
                raise LimitError("a subjob spends its parent's budget, and cannot have its own; leave out --budget")
            tokens, cost = parse_budget(budget)
            run.terms = structs.replace(run.terms, budget_tokens=tokens, budget_cost=cost)
        _queue(workspace, run)
    return run


def restart(workspace: Workspace, run_id: str) -> bool:
    """As `requeue`, for the timer. False if someone else has seen to it."""
    run = current_run(workspace, run_id)
    if cancel.is_stranded(workspace, run):
        _end_stranded(workspace, run_id)
        return False
    if run.status == "pending":
        return _queue_if_freed(workspace, run, report_to=None if run.parent_run_id else "owner")
    if not cancel.will_restart(run):
        return False
    with owning(run_folder(workspace, run_id)):
        run = load_run(workspace, run_id)
        if run.status not in (*UNDER_WAY, "interrupted"):
            return False
        run.restarts, run.report_to = run.restarts + 1, run.report_to or "owner"
        _queue(workspace, run)
    return True


def _end_stranded(workspace: Workspace, run_id: str) -> None:
    """It fails, since going on would only put the same question again."""
    folder = run_folder(workspace, run_id)
    with owning(folder):
        run = load_run(workspace, run_id)
        if not cancel.is_stranded(workspace, run):
            return
        open_repository(folder)
        run.reason = f"{STRANDED}; carry on with: wolf-job resume {run_id}"
        _finish(workspace, run, Reply(turn_id=run.turn_id, status="failed", text=run.summary), "failed")
    cancel.tell_whoever_waits(workspace, run)


def _queue(workspace: Workspace, run: Run) -> None:
    if run.status not in (*UNDER_WAY, "interrupted"):
        run.in_slot = False  # That closed when the run ended.
    if run.status not in UNDER_WAY:
        run.attempt, run.round = run.attempt + 1, 0
        run.check = run.check and Check(run.check.runs, output=run.check.output)
        cancel.cancel_file(workspace, run.run_id).unlink(missing_ok=True)
    run.status, run.reason, run.ended, run.report = "queued", "", None, ""
    save_run(workspace, run)


def execute_run(
    workspace: Workspace,
    run_id: str,
    *,
    stop: Callable[[], bool],
    now: str | None = None,
    ask: Ask | None = None,
    news: Request | None = None,
    unattended: bool = False,
) -> Run:
    """Work on a queued run until it ends. A turn that a crash cut short is carried on.

    `news` is a request that takes the place of the task, as after an approval.
    When `unattended`, `stop` means that the system is shutting the run down, and not that its owner cancelled it.
    """
    load_run(workspace, run_id)
    folder = run_folder(workspace, run_id)
    with owning(folder):
        run = load_run(workspace, run_id)
        if run.status != "queued":
            return run
        run.status = "running"
        save_run(workspace, run)
        try:
            if not run.origin:  # A task keeps no files here, so it can do without a history.
                require_git()
            open_repository(folder)
            commit_run(workspace, run, "Run resumed" if run.steps or run.attempt > 1 else "Run started")
            Events(workspace).emit("job.started", job=run.job_id, run=run_id)
            reply = _work(workspace, run, stop, now, ask, news)
        except Stopped:
            reply = Reply(turn_id=run.turn_id, status="stopped")
        except (WolfError, OSError) as caught:
            error = from_os_error(caught) if isinstance(caught, OSError) else caught
            reply = _failure(workspace, run.terms.session or run.own_session, run.turn_id, error)
        if reply.status == "pending" and (earlier := _question_met(workspace, run, reply)):
            run = _step_aside(workspace, run, earlier, reply)
        else:
            status, run.reason = _ending(workspace, run, reply, signalled=stop(), unattended=unattended)
            _finish(workspace, run, reply, status)
    if run.group and _is_awaited(workspace, run):
        start_in_background(workspace, "wolf-job", "wake", run.group)
    if not run.parent_run_id:
        expire_runs(workspace, workspace.now())
    go_on = partial(execute_run, workspace, stop=stop, ask=ask, unattended=unattended)
    if not stop() and _queue_if_freed(workspace, run):  # A subjob ended while this run was closing.
        return go_on(run.run_id)
    if not stop() and run.parent_run_id and _queue_if_freed(workspace, load_run(workspace, run.parent_run_id)):
        go_on(run.parent_run_id)
    return run


def _queue_if_freed(workspace: Workspace, run: Run, *, report_to: str | None = None) -> bool:
    """False too if another process has the run. That one looks for itself when it lets go."""
    if not cancel.is_freed(workspace, run):
        return False
    with suppress(WolfError), owning(run_folder(workspace, run.run_id)):
        run = load_run(workspace, run.run_id)
        if cancel.is_freed(workspace, run):
            run.report_to = run.report_to or report_to
            _queue(workspace, run)
            return True
    return False


def _is_awaited(workspace: Workspace, run: Run) -> bool:
    group = awaited.load_group(workspace, run.group) if run.group else None
    return bool(group and run.run_id in group.runs)


def _work(
    workspace: Workspace, run: Run, stop: Callable[[], bool], now: str | None, ask: Ask | None, news: Request | None
) -> Reply:
    """The last turn's reply, which is "ok" only if the check, where there is one, has passed."""

    def is_stopped() -> bool:
        return stop() or cancel.is_requested(workspace, run)

    control, goal = Control(run.terms.seconds, is_stopped), None
    if run.terms.has_goal:
        goal = Goal(workspace, run, control)
        cwd = goal.cwd
    elif run.origin:
        cwd = workspace.scratch
    else:
        cwd = run_folder(workspace, run.run_id)
    while True:
        options = TurnOptions(
            context=ContextOptions(now=now),
            seconds=max(round(control.seconds_left), 1) if run.round else run.terms.seconds,
            ask=ask and partial(_off_the_clock, ask, control),
            stop_requested=is_stopped,
        )
        ended = _results_for_turn(workspace, run)
        request = news or (Request(message=SUBJOB_ENDED, literal=True) if ended else _request(run))
        request.attachments = [*request.attachments, *(_attached_result(workspace, each) for each in ended)]
        reply, news = _take_turn(workspace, run, request, cwd, options), None
        if reply.status not in ("ok", "pending"):
            return reply
        run.heard += [each.ending_id for each in ended]
        if ended_subjobs(workspace, run):
            run.round += 1
            run.terms = structs.replace(run.terms, outside=run.terms.outside or reply.outside)
            commit_run(workspace, run, "A subjob ended")
            continue
        _add_open_questions(workspace, run, reply)
        if _waits_for_answered_subjob(workspace, run, reply):
            return reply
        if goal and reply.status == "pending" and goal.is_reached_without_approval(reply):
            return structs.replace(reply, status="ok", code=None, reason=None, pending=[])
        if not goal or reply.status != "ok":
            return reply
        try:
            if goal.is_reached(reply):
                return reply
        except WolfError as error:
            reply.end("failed", error.code, str(error))
            return reply


def _results_for_turn(workspace: Workspace, run: Run) -> list[Run]:
    """A turn that is carried on after a crash takes no attachments, so the results wait for the next."""
    ended = ended_subjobs(workspace, run)
    if ended and Session(workspace, run.terms.session or run.own_session).turn_entries(run.turn_id):
        return []
    return ended


def _attached_result(workspace: Workspace, subjob: Run) -> Json:
    text = result_of(workspace, subjob)
    return {"name": f"result of run {subjob.run_id}", "text": text, "outside": subjob.terms.outside}


def _add_open_questions(workspace: Workspace, run: Run, reply: Reply) -> None:
    """A run has not ended while a call of an earlier turn, or of a subjob, waits for the owner."""
    for each in [*open_questions(workspace, run), *answers_under_way(workspace, run)]:
        if each.id not in reply.pending:
            reply.pending.append(each.id)
    if reply.pending and reply.status == "ok":
        reply.end("pending", "pending", f"a call awaits your approval: wolf-tool approve {reply.pending[0]}")


def _waits_for_answered_subjob(workspace: Workspace, run: Run, reply: Reply) -> bool:
    """One that the owner has let go on has no question open, and no result yet. The reply becomes pending."""
    answered = [each for each in awaited_subjobs(workspace, run) if not open_questions(workspace, each)]
    if answered and reply.status == "ok":
        reply.end("pending", "pending", f"it goes on when its subjob {answered[0].run_id} has ended or is cancelled")
    return bool(answered)


def _off_the_clock(ask: Ask, control: Control, question: Question) -> Choice:
    asked = time.monotonic()
    choice = ask(question)
    control.extend(time.monotonic() - asked)
    return choice


def _request(run: Run) -> Request:
    attachments: list[Json] = [] if run.round else [*run.attachments, _briefing(run)]
    if run.check:
        attachments.append({"name": "the check's last output", "text": run.check.output})
    opening = CHECK_FAILED if run.round else CARRY_ON if run.attempt > 1 else ""
    return Request(message=f"{opening}\n\n{run.task}" if opening else run.task, attachments=attachments, literal=True)


def _take_turn(workspace: Workspace, run: Run, request: Request, cwd: Path, options: TurnOptions) -> Reply:
    folder, terms = run_folder(workspace, run.run_id), run.terms

    def follow(event: Json) -> None:
        if event["event"] == "tool.started" and event["data"]["tool"] == PLAN_TOOL:
            run.plan = checklist(event["data"]["arguments"].get("steps"))
            save_run(workspace, run)
        if event["event"] == "turn.step":
            run.steps += 1
            commit_run(workspace, run, f"Step {run.steps}")

    request = structs.replace(
        request,
        session=terms.session or run.own_session,
        scope=run.origin.scope if run.origin else {"job": run.job_id},
        guest=run.is_guests,
        outside=terms.outside,
        cwd=cwd,
        extra={"meta": {"job_id": run.job_id, "run_id": run.run_id}},
    )
    outermost = load_run(workspace, run.lineage[0]) if run.lineage else run
    charged_to, earlier = outermost.account or outermost.run_id, _earlier_question(workspace, run)
    options = dataclasses.replace(
        options,
        model=terms.model,
        allow=(*terms.allow, *(IN_ITS_COPY if terms.project else ())),
        job_folder=folder,
        account=Account(
            outermost.job_id, charged_to, terms.budget_tokens, terms.budget_cost, scheduled=outermost.scheduled
        ),
        ask=partial(_wait_behind, earlier) if earlier else options.ask,
        episode=bool(run.origin),
        is_silence=is_quiet,
        may_be_quiet=run.scheduled,
        listener=follow,
    )
    return take_unattended_turn(workspace, request, options, run.turn_id)


def _ending(workspace: Workspace, run: Run, reply: Reply, *, signalled: bool, unattended: bool) -> tuple[str, str]:
    """The run's status, and the reason for it."""
    shut_down = unattended and signalled and not cancel.cancel_file(workspace, run.run_id).exists()
    if shut_down and reply.status in ("stopped", "failed"):
        return "interrupted", f"{cancel.SHUT_DOWN}; carry on with: wolf-job resume {run.run_id}"
    if reply.status != "stopped":
        return "limit" if reply.code == "cap" else _STATUS_OF_TURN.get(reply.status, "failed"), reply.reason or ""
    if signalled or cancel.is_requested(workspace, run):
        return "cancelled", cancel.REASON
    return "failed", reply.reason or ""  # Only its turn was stopped.


def _earlier_question(workspace: Workspace, run: Run) -> Pending | None:
    """A scheduled job has one run with open questions at most, or it would put the same one at every slot."""
    if not run.scheduled or run.origin or open_questions(workspace, run):
        return None
    return next((each for each in list_pending(workspace) if job_of(workspace, each.caller) == run.job_id), None)


def _question_met(workspace: Workspace, run: Run, reply: Reply) -> Pending | None:
    """The question of another run that this one waits for. A task, like any turn, may put one that is new."""
    if awaited_subjobs(workspace, run):
        return None
    if run.origin and not open_questions(workspace, run):
        return next((each for each in list_pending(workspace) if each.id in reply.pending), None)
    return _earlier_question(workspace, run)


def _wait_behind(earlier: Pending, _question: Question) -> Choice:
    raise AlreadyWaiting(earlier.id)


def _step_aside(workspace: Workspace, run: Run, earlier: Pending, reply: Reply) -> Run:
    """End a run that only met an earlier one's question. That one stands for both, and the owner has heard of it."""
    if run.origin and not is_quiet(reply.text):  # The rest of a task's work is still news.
        run.summary, run.terms = (
            reply.text.strip(),
            structs.replace(run.terms, outside=run.terms.outside or reply.outside),
        )
        run.tokens, run.cost = spent_by(workspace, run)
        _report(workspace, run, "pending", reply)
    run.status, run.ended = "cancelled", workspace.now().isoformat(timespec="seconds")
    run.reason = f"an earlier run waits for your approval: wolf-tool approve {earlier.id}"
    _keep_unless_empty(workspace, run, "Run left to an earlier one")
    folder = earlier.caller.job_folder
    return structs.replace(run, status="pending", run_id=folder.name if folder else run.run_id)


def _keep_unless_empty(workspace: Workspace, run: Run, message: str) -> None:
    if not is_empty(workspace, run):
        commit_run(workspace, run, message)
    elif run.in_slot:  # It shows that the work is done, until the slot closes and removes it.
        save_run(workspace, run)
    else:
        remove_runs(workspace, [run])


def _briefing(run: Run) -> Json:
    """Attached, since words in the message would sway what is recalled and which skills join."""
    if run.origin:
        return {"name": "about this message", "text": f"You were asked earlier to do this now. {QUIET_HINT}"}
    hint = f"You are running as the job {run.job_id}. Files that you write in the working directory are kept."
    if run.terms.project:
        hint += (
            f" That directory is your own copy of {run.terms.project}, so use relative paths. It holds the"
            " owner's uncommitted work too, if there was any: what git status shows at the start is theirs, so do not"
            " revert it or tidy it away. When you end, your changes become one commit on a new branch, on top of a"
            " separate commit with that work, and the owner's own files stay as they are. You need not commit, and git"
            " stash, reset and checkout would wait for the owner. End by saying what you did, and what is left undone."
        )
    elif run.terms.reads:
        hint += f" The task comes from the project {run.terms.reads}, which you may read but not change."
    if run.terms.until:
        hint += f" When you say that you are done, this check is run, and must pass as it stands: {run.terms.until}"
    if run.scheduled:
        hint += f" It runs on a schedule, with nobody watching. {QUIET_HINT}"
    return {"name": "about this run", "text": hint}


def _finish(workspace: Workspace, run: Run, reply: Reply, status: str) -> None:
    """What leaves the folder is keyed and comes first, so that a crash before the last commit loses none of it."""
    run.summary = "" if is_quiet(reply.text) else reply.text.strip()
    run.terms = structs.replace(run.terms, outside=run.terms.outside or reply.outside)
    run.tokens, run.cost = spent_by(workspace, run)
    run.has_waited = run.has_waited or status == "pending"
    if status == "cancelled":
        cancel.leave_nothing_behind(workspace, run)
    elif run.terms.has_goal and status != "pending":
        stop_those_of_run(workspace, run.run_id)
    if run.terms.has_goal and status not in ("pending", "interrupted"):
        status = write_report(workspace, run, status)
    if not run.origin:
        remember_run(workspace, run, succeeded=status == "succeeded")
    _report(workspace, run, status, reply)
    run.status, run.ended = status, workspace.now().isoformat(timespec="seconds")
    Events(workspace).emit(f"job.{status}", job=run.job_id, run=run.run_id, reason=run.reason)
    if status == "succeeded":
        _keep_unless_empty(workspace, run, "Run succeeded")
    else:
        commit_run(workspace, run, f"Run {_ENDINGS.get(status, status)}")


def _report(workspace: Workspace, run: Run, status: str, reply: Reply) -> None:
    """A slot reports its own failures, so that a run of them makes one message."""
    key, title = f"job-{run.run_id}-{run.attempt}", run.title
    if run.lineage and status == "pending":
        outermost = load_run(workspace, run.lineage[0])
        if outermost.status == "pending" and outermost.report_to:  # Otherwise it asks when its own turn ends.
            outbox.send_reply(workspace, reply.record() | {"text": ""}, to=outermost.report_to, task=outermost.title)
    if run.report_to and status == "pending":
        outbox.send_reply(workspace, reply.record() | {"text": run.summary}, to=run.report_to, task=title)
        return
    # Such a result goes to the model that asked for it. The owner still gets our own word on a branch.
    if not run.report_to or run.waited_by is not None or (_is_awaited(workspace, run) and not run.branch):
        return
    if run.report:
        if run.branch or run.summary or not (run.scheduled and status == "succeeded"):
            outbox.send(workspace, run.report, to=run.report_to, key=key, outside=run.terms.outside, task=title)
        return
    text = run.summary if status == "succeeded" else ""
    if status in ("failed", "limit") and not run.in_slot:
        text = f"The job {run.job_id} {_ENDINGS.get(status, status)}"
        text += "." if run.is_guests else f": {run.reason}"  # A reason may name the owner's files and limits.
    if status == "interrupted" and not (run.in_slot or run.is_guests):
        text = cancel.interruption_notice(run)
    if text:
        known_to = [f"session:{run.terms.session}"] if run.terms.session and status == "succeeded" else []
        outbox.send(workspace, text, to=run.report_to, key=key, outside=run.is_outside, known_to=known_to, task=title)


def remember_run(workspace: Workspace, run: Run, *, succeeded: bool) -> None:
    """A MEMORY.md of the run's own is kept however it ended; its summary and reports, on success."""
    folder = run_folder(workspace, run.run_id)
    found = [("job.memory", f"{MEMORY_FILE} of run {run.run_id}", _text_of(folder / MEMORY_FILE))]
    if succeeded:
        found.append(("job.summary", f"Result of run {run.run_id}", run.summary))
        reports = [path for path in own_files(folder) if path.suffix.lower() in REPORT_SUFFIXES]
        reports = sorted(set(reports) - {folder / MEMORY_FILE}, key=lambda path: (len(path.parts), path))
        # Titled by name alone, so that the next run's report of that name replaces it.
        for path in reports[: NOTES_KEPT["job.report"]]:
            found.append(("job.report", f"Report {one_line(str(path.relative_to(folder)))}", _text_of(path)))
    scope = {"job": run.job_id}
    # The task is quoted because the next run recalls by the words of that same task.
    about = f'job {run.job_id}, {run.created[:16]}, task "{one_line(run.task, 200)}"'
    notes = [(kind, title, text) for kind, title, text in found if text]
    for kind, title, text in notes:
        body = f"{title} ({about}):\n{clip(text, NOTE_CHARACTERS)}"
        keep_note(workspace, title, body, kind=kind, scope=scope, source=f"run {run.run_id}", outside=run.terms.outside)
    if notes:
        _drop_old_notes(workspace, run)


def _drop_old_notes(workspace: Workspace, run: Run) -> None:
    newest_first = sorted(list_notes(workspace, {"job": run.job_id}), key=lambda n: (n.created, n.source), reverse=True)
    for kind, kept in NOTES_KEPT.items():
        for note in [note for note in newest_first if note.kind == kind][kept:]:
            drop_note(workspace, note.id)


def _text_of(path: Path) -> str:
    """A link is not followed: it could lead to a file that the run may not read."""
    with suppress(WolfError):
        if path.is_file() and not path.is_symlink():
            return read_text(path, lenient=True).strip()
    return ""

"""Settling a pending call, and carrying on whatever waited for it: a job's run, or a conversation."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from wolftools.agent.inbox import drop_answered_questions
from wolftools.automation.jobs.execute import execute_run, requeue
from wolftools.automation.jobs.runs import RUN_FILE, UNDER_WAY, current_run, run_record
from wolftools.base.control import POLL_SECONDS, Control
from wolftools.base.errors import WolfError, warn
from wolftools.base.jsontext import Json, to_json
from wolftools.base.locks import is_held
from wolftools.base.text import clip
from wolftools.records.pipe import new_record
from wolftools.records.stages import Answered, CallMade, Selection
from wolftools.sessions.incoming import add_notice
from wolftools.sessions.session import DEFAULT_SESSION, Session
from wolftools.tools.approvals import Claim, Settled, answer_at
from wolftools.tools.caller import Caller, Choice
from wolftools.tools.checkpoints.history import list_checkpoints
from wolftools.tools.mcp.asker import acting_for
from wolftools.tools.toolbox import settle
from wolftools.turn.answer import take_turn
from wolftools.turn.options import TurnOptions
from wolftools.turn.past_cap import CAP_QUESTION
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace

GO_ON = "(The owner lets you go past the spending cap. Carry on with the last request.)"


def settle_approval(workspace: Workspace, approval_id: str, choice: Choice, turn: TurnOptions) -> Json:
    """The reply that follows the call; or its result, if it came from a job or from no session at all."""
    return carry_out(workspace, Claim(workspace, approval_id, choice), turn)


def carry_out(workspace: Workspace, claim: Claim, turn: TurnOptions) -> Json:
    """As `settle_approval`, for an answer that was given earlier."""
    with claim, acting_for(claim.pending.environment):
        if claim.pending.question.tool == CAP_QUESTION:
            return _settle_cap(workspace, claim, turn)
        return _settle(workspace, claim, turn)


def _settle_cap(workspace: Workspace, claim: Claim, turn: TurnOptions) -> Json:
    """No call waits here, but a turn that a spending cap ended."""
    pending, approved = claim.pending, claim.choice != "deny"
    caller, outcome = pending.caller, "success" if approved else "denied"
    events = Events(workspace, listener=turn.listener)
    events.emit("approval.settled", id=pending.id, tool=CAP_QUESTION, approved=approved, outcome=outcome)
    claim.finish()
    if not approved:
        said = "Nothing more was spent."
        return new_record("result", workspace=str(workspace.root), name=CAP_QUESTION, outcome=outcome, output=said)
    request = Selection(message=GO_ON, session=caller.session or DEFAULT_SESSION, scope=caller.scope)
    request.cwd, request.visiting = caller.cwd if caller.cwd.is_dir() else workspace.scratch, True
    request.approval = answer_at(outcome, pending)
    options = replace(turn, allow=caller.allow, past_cap=pending.question.subject)
    return take_turn(workspace, request, options, f"turn-approval-{pending.id}").record()


def _settle(workspace: Workspace, claim: Claim, turn: TurnOptions) -> Json:
    events, control = Events(workspace, listener=turn.listener), Control(None, turn.stop_requested)
    turn_id = f"turn-approval-{claim.pending.id}"
    settled = settle(workspace, claim, _caller_now(workspace, claim.pending.caller, turn_id), events, control)
    caller, outcome, output = settled.caller, settled.result.outcome, settled.result.output
    result = new_record("result", workspace=str(workspace.root), name=settled.name, outcome=outcome, output=output)
    drop_answered_questions(workspace)

    if settled.interrupted:  # The turn then only records what happened.
        turn = replace(turn, stop_requested=lambda: True)
    if caller.session and settled.approved and not settled.result.attempts:
        warn(output)  # The model may not pass it on.

    if caller.job_folder:
        # Only the run itself knows its budget, its commits and where its result goes.
        run_id = caller.job_folder.name
        if not _comes_to_wait(workspace, caller.job_folder, turn):
            _keep_result(workspace, settled, turn_id, {})  # For when it is resumed.
            claim.finish()
            return result
        turn_id = requeue(workspace, run_id).turn_id
        claim.finish()  # Not sooner, or the timer could find the run with nothing to wait for.
        try:
            run = execute_run(workspace, run_id, stop=turn.stop_requested, ask=turn.ask, news=_news(settled))
        finally:
            _keep_result(workspace, settled, turn_id, {})
        return result | {"run": run_record(workspace, run)}
    if caller.session is None:
        claim.finish()
        return result
    request = structs.replace(_news(settled), session=caller.session, scope=caller.scope, guest=caller.guest)
    # It carries on where the call was made, wherever the owner answers.
    request.cwd, request.visiting = caller.cwd if caller.cwd.is_dir() else workspace.scratch, True
    ending: dict[str, str | None] = {}
    try:
        reply = take_turn(workspace, request, replace(turn, allow=caller.allow), turn_id)
        ending = {"status": reply.status, "code": reply.code, "reason": reply.reason}
    except WolfError as error:
        status = "stopped" if error.code == "stopped" else "failed"
        ending = {"status": status, "code": error.code, "reason": str(error)}
        raise
    finally:
        _keep_result(workspace, settled, turn_id, ending)
        claim.finish()
    reply.tool_calls.insert(0, CallMade(settled.name, settled.arguments, outcome))
    return reply.record()


def _comes_to_wait(workspace: Workspace, folder: Path, turn: TurnOptions) -> bool:
    """Whether the run is pending, once the turn that asked has ended. The owner may answer sooner."""
    while (folder / RUN_FILE).exists():
        status = current_run(workspace, folder.name).status
        if turn.stop_requested() or not (status in UNDER_WAY or is_held(folder)):
            return status == "pending"
        time.sleep(POLL_SECONDS)
    return False


def _caller_now(workspace: Workspace, caller: Caller, next_turn: str) -> Caller:
    """Changes that joined a turn which has been undone would read as undone too, and could never be."""
    with suppress(WolfError):  # It may have been asked about for the very reason that no checkpoint can be kept.
        checkpoints = list_checkpoints(workspace, caller.session)
        if any(each["turn_id"] == caller.turn_id and each["undone"] for each in checkpoints):
            return replace(caller, turn_id=next_turn)
    return caller


def _keep_result(workspace: Workspace, settled: Settled, turn_id: str, ending: dict[str, str | None]) -> None:
    """A turn that gets no answer is taken back, and would take the call's result with it."""
    session = Session(workspace, settled.caller.session or DEFAULT_SESSION)
    if session.file.exists() and not session.turn_entries(turn_id):
        news, answer = _news(settled), _answer(settled)
        if ending:
            answer["failure"] = workspace.secrets.redact(ending)
        text = "\n".join([news.message, *(attached["text"] for attached in news.attachments)])
        outside = settled.caller.tainted or settled.result.outside
        add_notice(session, f"approval-{settled.id}", text, outside=outside, approval=answer)


def _answer(settled: Settled) -> Answered:
    answer = "approved" if settled.approved else "denied"
    return Answered(id=settled.id, tool=settled.name, answer=answer, outcome=settled.outcome)


def _news(settled: Settled) -> Selection:
    """The record that tells the model. Its words are ours, so nothing is recalled by them.

    Outside text goes only in attachments. In the message it would taint every later turn that recalled this one.
    """
    call, result = clip(f"{settled.name} {to_json(settled.arguments)}", 120), settled.result
    attachments: list[Json] = []
    if settled.caller.tainted:
        attachments, call = [{"name": "the call", "text": call, "outside": True}], settled.name
    if not settled.approved:
        message = f"(The owner denied {call}. Carry on without it.)"
        return Selection(message=message, attachments=attachments, approval=_answer(settled))
    ending = f"and it has now run: {result.outcome}" if result.attempts else "but it did not run"
    if settled.interrupted:
        ending = "and it was interrupted as it ran, so it may be partly done"
    attachments.append({"name": f"result of {settled.name}", "text": result.output, "outside": result.outside})
    message = f"(The owner approved {call}, {ending}. Carry on.)"
    return Selection(message=message, attachments=attachments, approval=_answer(settled))

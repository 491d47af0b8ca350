"""How a conversation stands: all that a view needs to draw it, worked out here so that no client has to guess."""

import os
import re
from itertools import islice
from pathlib import Path

from msgspec import Struct

from wolftools.agent.core import folder_of
from wolftools.automation.jobs.runs import UNDER_WAY, each_run, run_record
from wolftools.automation.jobs.waking import ENDED
from wolftools.base.errors import WolfError
from wolftools.base.jsontext import Json
from wolftools.base.locks import is_held
from wolftools.context.attachments import attachments_in
from wolftools.records.messages import INTERRUPTED, ToolResult, calls_of, results_of, text_of
from wolftools.records.pipe import new_record
from wolftools.records.plans import PLAN_TOOL, checklist, is_planning, planning
from wolftools.serve.exchange import MAX_LISTED, ApiRequest
from wolftools.sessions.incoming import SteeringQueue, take_notices_if_idle, waiting_notices
from wolftools.sessions.listing import describe
from wolftools.sessions.session import Session
from wolftools.tools.approvals import answer_at, claims, close_dead_claims, list_pending, recorded_answers
from wolftools.tools.caller import UNANSWERED
from wolftools.tools.checkpoints.store import database_file
from wolftools.turn.answer import CARRY_ON as AFTER_SHUTDOWN
from wolftools.workspace.paths import Workspace, entries, file_stamp

RUNS_SEARCHED = 200
CARRY_ON = "Carry on."
_CUT_SHORT = {INTERRUPTED: "interrupted", UNANSWERED: "unanswered"}

# A log from before entries had the fields `pending` and `approval` has only these words.
_OLD_WAITING = r"(?s)(?:Waiting, not denied|Denied): .*wolf-tool approve (\w+)"
_OLD_ANSWER = r"(?s)\(The owner (approved|denied) (\S+) (?:.*, and it (?:has now run: (\w+)|was (interrupted)))?"


class Undoing(Struct):
    version: str | None = None
    force: bool = False


def state(call: ApiRequest) -> Json:
    """An approval moves from waiting, to claimed, to the log. They are read in that order, so that none is missed."""
    workspace, session = call.workspace, Session(call.workspace, call.name)
    close_dead_claims(workspace)
    if any(notice.approval for notice in waiting_notices(session)):
        take_notices_if_idle(session)
    waiting = list_pending(workspace)
    endings: dict[str, Json] = {pending.id: {"outcome": "pending"} for pending in waiting}
    for pending, stage in claims(workspace):
        endings[pending.id] = dict(answer_at(stage, pending))
        if stage in ("approved", "running"):
            endings[pending.id]["outcome"] = "queued" if stage == "approved" else "running"
    turns = [turn.records[0] for turn in call.turns.under_way() if turn.session == session.name]
    is_recording, steers = session.is_busy(), SteeringQueue(session).unread()
    shown = call.agent.entries(session.name, call.limit(MAX_LISTED))
    is_recording = is_recording or session.is_busy()
    messages = [entry for entry in shown if entry["kind"] == "message"]
    endings |= _answers_in(session, messages)
    _add_endings(session, messages, endings, is_recording=is_recording)
    _mark_waking(session, messages)
    return new_record(
        "conversation",
        session=session.name,
        summary=describe(session) if session.file.exists() else None,
        folder=str(_folder(session)),
        home=str(Path.home()),
        busy=is_recording or bool(turns),
        entries=shown,
        turns=turns,
        steers=steers,
        approvals=[pending.record(workspace) for pending in waiting if pending.caller.session == session.name],
        other_approvals=sum(pending.caller.session != session.name for pending in waiting),
        plan=_plan(session, messages),
        carry_on=_carry_on(session, messages),
        warnings=_warnings(call, session, shown),
        checkpoints=_checkpoints(call),
    )


def subjobs(call: ApiRequest) -> list[Json]:
    """The runs that the conversation started and that have not ended, each followed by its own."""
    workspace, started, found = call.workspace, set(), []
    for run in islice(each_run(workspace), RUNS_SEARCHED):
        if (run.account and run.report_to == f"session:{call.name}") or run.parent_run_id in started:
            started.add(run.run_id)
            if run.status in (*UNDER_WAY, "pending"):
                found.append(run_record(workspace, run))
    return found


def undo_changes(call: ApiRequest) -> list[Json]:
    asked = call.body_as(Undoing)
    return call.agent.restore(call.name, force=asked.force, version=asked.version)


def marks(workspace: Workspace) -> list[object]:
    """They change with what `state` reads outside the logs, the waiting approvals and the turns."""
    claimed = workspace.store / "approvals/claimed"
    held = [(name, is_held(claimed / name)) for name in sorted(entries(claimed))]
    return [held, file_stamp(database_file(workspace))]


def _answers_in(session: Session, messages: list[Json]) -> dict[str, Json]:
    """By the approval's id, each with the call's output."""
    found = {}
    for entry in messages:
        if not entry.get("approval") and (old := _old_answer(session, entry)):
            entry["approval"] = old
        if answer := entry.get("approval"):
            message = session.message_of(entry)
            if message["role"] == "assistant":  # A notice.
                output = text_of(message)
            else:
                attached = attachments_in(message) if answer["answer"] == "approved" else []
                output = attached[-1].get("text", "") if attached else ""
            found[answer["id"]] = {"answer": answer["answer"], "outcome": answer["outcome"], "output": output}
    return found


def _old_answer(session: Session, entry: Json) -> Json | None:
    _, follows_one, id = str(entry.get("turn_id")).partition("-approval-")
    if not follows_one or not (said := re.match(_OLD_ANSWER, text_of(session.message_of(entry)))):
        return None
    outcome = "denied" if said[1] == "denied" else said[3] or said[4] or "not_run"
    return {"id": id, "tool": said[2], "answer": said[1], "outcome": outcome}


def _add_endings(session: Session, messages: list[Json], by_approval: dict[str, Json], *, is_recording: bool) -> None:
    """Give each entry with calls its `endings`. The log calls one that waits "denied", and never amends that."""
    results: dict[str, ToolResult] = {}
    for entry in reversed(messages):
        message = session.message_of(entry)
        if message["role"] == "tool":
            results |= {result["id"]: result for result in results_of(message)}
            continue
        if calls := calls_of(message):
            unfinished = {"outcome": "running" if is_recording else "interrupted"}
            found = (results.get(call["id"]) for call in calls)
            entry["endings"] = [_ending(session, result, by_approval) if result else unfinished for result in found]
        results = {}  # A model may use an id again.


def _ending(session: Session, result: ToolResult, by_approval: dict[str, Json]) -> Json:
    outcome, output, id = result["outcome"], result["output"], result.get("pending")
    if not id and outcome == "denied" and (old := re.fullmatch(_OLD_WAITING, output)):
        id = old[1]
    if not id:
        return {"outcome": _CUT_SHORT.get(output, outcome), "output": output}
    if id not in by_approval:  # The turn that told of it may have been taken back. What ran stays done.
        answer = next((each for each in recorded_answers(session) if each["id"] == id), None)
        by_approval[id] = dict(answer) if answer else {"outcome": "settled"}
    return {key: by_approval[id].get(key) for key in ("answer", "outcome", "output")} | {"approval": id}


def _mark_waking(session: Session, messages: list[Json]) -> None:
    """A message that woke the session has the user's role, but the owner did not write it."""
    for entry in messages:
        message = session.message_of(entry)
        if str(entry.get("turn_id")).startswith("turn-woken-") and text_of(message) in (ENDED, AFTER_SHUTDOWN):
            entry["results"] = [result.get("text", "") for result in attachments_in(message)]


def _warnings(call: ApiRequest, session: Session, shown: list[Json]) -> dict[str, list[str]]:
    """By the turn's id. The log has those of any process, and the daemon also those of a turn with no end in it."""
    logged = {entry["turn_id"]: entry["warnings"] for entry in shown if entry.get("warnings")}
    return logged | call.turns.warnings(session.name)


def _plan(session: Session, messages: list[Json]) -> list[str]:
    """The latest checklist. One that is all done goes with its turn."""
    for entry in reversed(messages):
        for call in reversed(calls_of(session.message_of(entry))):
            if call["name"] == PLAN_TOOL:
                lines = checklist(call["arguments"].get("steps"))
                is_done = all(line.startswith("[x]") for line in lines)
                return [] if is_done and entry.get("turn_id") != messages[-1].get("turn_id") else lines
    return []


def _carry_on(session: Session, messages: list[Json]) -> str:
    """The message that takes up the last turn. One that could only propose must not go on to change things."""
    of_last = (entry for entry in messages if entry.get("turn_id") == messages[-1].get("turn_id"))
    opening = next(of_last, None)
    return planning(CARRY_ON) if opening and is_planning(text_of(session.message_of(opening))) else CARRY_ON


def _folder(session: Session) -> Path:
    """Where the tools of a message from the page would run."""
    if folder := folder_of(session):
        return folder if os.path.isdir(folder) else session.workspace.scratch
    return session.workspace.scratch if session.leaf() else Path.cwd()


def _checkpoints(call: ApiRequest) -> list[Json]:
    try:
        return call.agent.checkpoints(call.name)
    except WolfError:  # The conversation can be read without them, and the next write says what is wrong.
        return []

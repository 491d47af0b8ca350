"""A turn that is safe to ask for again after a crash."""

from dataclasses import asdict

from wolftools.context.options import ContextOptions
from wolftools.context.request import checked_request, session_name
from wolftools.models.calls import Usage
from wolftools.sessions.recovery import messages_in
from wolftools.sessions.session import Session
from wolftools.turn.options import TurnOptions
from wolftools.turn.pipeline import prepare, session_lock
from wolftools.turn.recording import KEPT_IN_TURN_END, announce_end
from wolftools.turn.running import run_turn
from wolftools.workspace.jsontext import Json
from wolftools.workspace.messages import calls_of, results_of, text_of
from wolftools.workspace.paths import Workspace
from wolftools.workspace.records import new_record, passed_through

CARRY_ON = "(You were interrupted. Carry on with the last request, and do not repeat what is done.)"


def answer_once(
    workspace: Workspace,
    request: Json,
    turn_id: str,
    context: ContextOptions | None = None,
    turn: TurnOptions | None = None,
    *,
    first_try: bool = False,
) -> Json:
    """Like `answer`, but safe to repeat after a crash. `first_try` saves searching the whole log."""
    context, turn = context or ContextOptions(), turn or TurnOptions()
    session = Session(workspace, session_name(request))
    with session_lock(session, turn):
        recorded = [] if first_try else session.turn_entries(turn_id)
        ends = [entry for entry in recorded if entry["type"] == "turn_end"]
        if ends and ends[-1].get("status") not in ("interrupted", "failed"):
            checked = checked_request(workspace, request | {"attachments": []})
            reply = _recorded_reply(session, checked, recorded, ends[-1])
            announce_end(session, checked, reply)
            return reply
        if recorded:
            request = request | {"message": CARRY_ON, "attachments": [], "new": False}
        conversation, _ = prepare(session, request, context, turn, locked=True)
        conversation.context["turn_id"] = turn_id
        return run_turn(conversation, turn, session=session)


def _recorded_reply(session: Session, request: Json, entries: list[Json], end: Json) -> Json:
    messages = messages_in(session, entries)
    outcomes = {result["id"]: result["outcome"] for message in messages for result in results_of(message)}
    return new_record(
        "reply",
        **passed_through(request),
        turn_id=end["turn_id"],
        text=next((text_of(message) for message in reversed(messages) if message["role"] == "assistant"), ""),
        snapshot=end.get("snapshot") and str(session.workspace.root / end["snapshot"]),
        tool_calls=[
            {"name": call["name"], "arguments": call["arguments"], "outcome": outcomes.get(call["id"], "failed")}
            for message in messages
            for call in calls_of(message)
        ],
        data=None,
        model=None,
        usage=asdict(Usage()),
        pending=[],
    ) | {key: end[key] for key in KEPT_IN_TURN_END if key in end}

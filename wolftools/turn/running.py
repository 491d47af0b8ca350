"""Setting a turn up, running it, and recording how it ended."""

from contextlib import suppress

from wolftools.context.budget import load_budget
from wolftools.models.client import Client
from wolftools.sessions.session import Session
from wolftools.turn.actions import Actions, LiveActions
from wolftools.turn.compaction import compact_if_long, is_long
from wolftools.turn.conversation import Conversation
from wolftools.turn.loop import Loop
from wolftools.turn.options import TurnOptions
from wolftools.turn.recording import Recording, SessionRecording
from wolftools.turn.reply import reply_record
from wolftools.turn.streaming import Stream
from wolftools.workspace.control import Control
from wolftools.workspace.errors import WolfError, warn
from wolftools.workspace.events import Events
from wolftools.workspace.jsontext import Json
from wolftools.workspace.records import passed_through

TURN_SECONDS = 900


def run_turn(
    conversation: Conversation, options: TurnOptions, *, session: Session | None = None, replay: Actions | None = None
) -> Json:
    """The reply record. With a `session`, whose lock the caller holds, the turn is recorded."""
    workspace, context = conversation.workspace, conversation.context
    recording = SessionRecording(session, conversation, episode=options.episode) if session else Recording()
    stream = Stream(options.listener, passed_through(context), workspace.secrets)
    events = Events(workspace, context["turn_id"], None if context.get("bare") else context["session"], stream)
    control = Control(
        options.seconds or workspace.config.number("limits.turn_seconds", TURN_SECONDS, least=0.1),
        lambda: recording.stop_requested() or bool(options.stop_requested and options.stop_requested()),
    )
    client = Client(workspace, events, control, model=options.model, account=options.account)
    actions = replay or LiveActions(conversation, options, events, control)
    budget = load_budget(workspace, options.model)
    loop = Loop(conversation, client, actions, recording, stream=stream, events=events, control=control, budget=budget)

    recording.begin()
    try:
        events.emit("turn.started", tokens=conversation.tokens, tainted=conversation.tainted)
        outcome = loop.run()
    except WolfError as error:
        loop.outcome.end("failed", error.code, str(error))
        with suppress(WolfError):  # The first failure is the one to report.
            recording.finish(loop.outcome, reply_record(context, loop.outcome, tainted=conversation.tainted))
            events.emit("turn.failed", code=error.code, message=str(error))
        raise
    reply = reply_record(context, outcome, tainted=conversation.tainted)
    recording.finish(outcome, reply)
    try:
        events.emit("turn.completed", **{key: reply.get(key) for key in ("status", "reason", "model", "usage")})
        if session and outcome.status != "stopped":
            room = budget.history_room(conversation.system, conversation.tools) * loop.room // budget.usable
            if conversation.was_cut or is_long(conversation.messages, room):
                compact_if_long(session, room, options, context["turn_id"])
    except WolfError as error:
        warn(str(error))  # The reply is safe on disk, and should still be given.
    return reply

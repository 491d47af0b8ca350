"""The third stage: from a record of any earlier stage to a reply."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from wolftools.context.budget import load_budget
from wolftools.context.handed import checked_context
from wolftools.context.options import ContextOptions
from wolftools.context.request import session_name
from wolftools.models.client import Client
from wolftools.sessions.history import turns_after
from wolftools.sessions.recovery import close_interrupted, messages_in
from wolftools.sessions.session import Session
from wolftools.turn.actions import ReplayedActions
from wolftools.turn.conversation import Conversation
from wolftools.turn.options import TurnOptions
from wolftools.turn.running import run_turn
from wolftools.workspace.control import Control
from wolftools.workspace.errors import InputError, WolfError, warn
from wolftools.workspace.events import Events
from wolftools.workspace.jsontext import Json
from wolftools.workspace.locks import locked
from wolftools.workspace.paths import Workspace

QUIET_WAIT_SECONDS = 3


def answer(
    workspace: Workspace, record: Json, context: ContextOptions | None = None, turn: TurnOptions | None = None
) -> Json:
    """Run whichever stages the record still needs, and return the reply record."""
    context, turn = context or ContextOptions(), turn or TurnOptions()
    session = Session(workspace, session_name(record))
    if not turn.record:
        conversation, recorded = prepare(session, record, context, turn)
        return run_turn(conversation, turn, replay=ReplayedActions(messages_in(session, recorded)))
    if record.get("bare") if record["type"] == "context" else context.bare:
        return run_turn(prepare(session, record, context, turn)[0], turn)
    with session_lock(session, turn):
        conversation, recorded = prepare(session, record, context, turn, locked=True)
        if recorded:
            raise InputError(
                f"{session.file}: {record['turn_id']} is already recorded; replay it with --no-record, "
                "or build a new prompt with wolf-context",
                code="already_recorded",
            )
        return run_turn(conversation, turn, session=session)


def request_body(workspace: Workspace, record: Json, context: ContextOptions, turn: TurnOptions) -> str:
    """What `answer` would send to the model first."""
    conversation, _ = prepare(Session(workspace, session_name(record)), record, context, turn)
    return Client(workspace, Events(workspace), Control(), model=turn.model).request_body(conversation.prompt)


def prepare(
    session: Session, record: Json, context: ContextOptions, turn: TurnOptions, *, locked: bool = False
) -> tuple[Conversation, list[Json]]:
    """The prompt to send, and whatever the session already holds of this very turn."""
    workspace = session.workspace
    if record["type"] != "context":
        from wolftools.context.assembly import assemble  # Slow, and unused at the end of a pipe.

        built = assemble(workspace, record, replace(context, model=turn.model, cwd=turn.directory), locked=locked)
        return Conversation(workspace, built, turn.schema), []
    handed = checked_context(workspace, record)
    conversation = Conversation(workspace, handed, turn.schema)
    if handed["bare"]:
        return conversation, []
    recorded = session.turn_entries(handed["turn_id"], since=handed["leaf"])
    newer = [] if recorded or "new" in handed else turns_after(session, handed["leaf"])
    conversation.splice(newer, load_budget(workspace, turn.model).usable)
    return conversation, recorded


@contextmanager
def session_lock(session: Session, turn: TurnOptions) -> Iterator[None]:
    """Wait for the session, and close any turn that was killed in it."""
    since = time.monotonic()

    def while_waiting() -> None:
        if turn.stop_requested and turn.stop_requested():
            raise WolfError(f"stopped while waiting for the session {session.name}", code="stopped")
        if time.monotonic() - since > QUIET_WAIT_SECONDS:
            warn(f"waiting for another turn in the session {session.name}; wolf-session stop ends it")

    with locked(session.turn_lock, while_waiting):
        close_interrupted(session)
        yield

"""The third stage: from a record of any earlier stage to a reply. These are the ways into a turn.

take_turn     the usual one, which its session records
resume_turn   one that an earlier attempt may have begun, or finished
bare_turn     a message and its answer, and nothing else
replay_turn   the model again, with the results that its calls had; no tool runs, and nothing is recorded
"""

import dataclasses
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from wolftools.base.control import Control
from wolftools.base.errors import InputError, WolfError, noting_warnings, warn
from wolftools.base.jsontext import Json
from wolftools.base.locks import locked
from wolftools.base.state import plain
from wolftools.context.assembly import assemble
from wolftools.context.budget import is_long, load_budget
from wolftools.context.request import (
    checked_context,
    checked_request,
    session_name,
)
from wolftools.models.client import Client
from wolftools.models.spending.caps import Cap
from wolftools.records.messages import Message, calls_of, results_of, text_of
from wolftools.records.plans import is_planning, planning
from wolftools.records.stages import CallMade, ContextRecord, Reply, Request
from wolftools.sessions.history import turns_after
from wolftools.sessions.incoming import close_interrupted, take_notices
from wolftools.sessions.session import Session
from wolftools.turn.conversation import Conversation
from wolftools.turn.loop import Loop, Stream
from wolftools.turn.options import TurnOptions
from wolftools.turn.recording import Recording, SessionRecording, announce_end
from wolftools.workspace.events import Events
from wolftools.workspace.paths import Workspace, entries

if TYPE_CHECKING:
    from wolftools.turn.actions import Actions

QUIET_WAIT_SECONDS = 3
CARRY_ON = "(You were interrupted. Carry on with the last request, and do not repeat what is done.)"


def take_turn(workspace: Workspace, given: Request, options: TurnOptions, turn_id: str | None = None) -> Reply:
    """Run whichever stages the record still needs. `turn_id` must be unused; a context has its own."""
    session = Session(workspace, session_name(given))
    with _session_lock(session, options), noting_warnings() as warnings:
        return _recorded_turn(session, given, options, turn_id, warnings)


def resume_turn(workspace: Workspace, request: Request, options: TurnOptions, turn_id: str) -> Reply:
    """Safe to repeat after a crash, at the cost of searching the whole log for the turn."""
    session = Session(workspace, session_name(request))
    with _session_lock(session, options), noting_warnings() as warnings:
        if tried := session.turn_entries(turn_id):
            request = replace(request, attachments=[], new=False)
            ends = [entry for entry in tried if entry["type"] == "turn_end"]
            if ends and ends[-1].get("status") not in ("interrupted", "failed"):
                return _recorded_reply(session, checked_request(workspace, request), tried, ends[-1])
            request.message = planning(CARRY_ON) if is_planning(request.message) else CARRY_ON
        return _recorded_turn(session, request, options, turn_id, warnings)


def bare_turn(workspace: Workspace, given: Request, options: TurnOptions) -> Reply:
    conversation, _ = _prepare(Session(workspace, session_name(given)), given, options)
    return _run(_loop(conversation, options, Recording()))


def replay_turn(workspace: Workspace, given: Request, options: TurnOptions) -> Reply:
    session = Session(workspace, session_name(given))
    conversation, recorded = _prepare(session, given, options)
    return _run(_loop(conversation, options, Recording(), replay=session.messages_in(recorded)))


def request_body(workspace: Workspace, given: Request, options: TurnOptions) -> str:
    """What a turn would send to the model first."""
    conversation, _ = _prepare(Session(workspace, session_name(given)), given, options)
    events = Events(workspace, session=None if conversation.context.bare else conversation.context.session)
    client = Client(workspace, events, Control(), model=options.model, options=options.model_options)
    return client.request_body(conversation.prompt)


@contextmanager
def _session_lock(session: Session, options: TurnOptions) -> Iterator[None]:
    """Wait for the session, close any turn that was killed in it, and add what was sent to it meanwhile."""
    since = time.monotonic()

    def while_waiting() -> None:
        if options.stop_requested():
            raise WolfError(f"stopped while waiting for the session {session.name}", code="stopped")
        if time.monotonic() - since > QUIET_WAIT_SECONDS:
            warn(f"waiting for another turn in the session {session.name}; wolf-session stop ends it")

    with locked(session.turn_lock, while_waiting):
        close_interrupted(session)
        if entries(session.workspace.store / "approvals/claimed"):
            from wolftools.tools.approvals import close_dead_claims  # Few turns meet one.

            close_dead_claims(session.workspace)  # Or the model would think that the call still waits.
        take_notices(session)
        yield


def _prepare(
    session: Session, given: Request, options: TurnOptions, *, locked: bool = False
) -> tuple[Conversation, list[Json]]:
    """The prompt to send, and whatever the session already holds of this very turn."""
    workspace, budget = session.workspace, load_budget(session.workspace, options.model)
    if not isinstance(given, ContextRecord):
        asked = replace(options.context, can_ask=bool(options.ask))
        built, catalog = assemble(session, given, asked, budget, locked=locked)
        return Conversation(workspace, built, budget, options.schema, catalog), []
    handed = checked_context(workspace, given, budget)
    conversation = Conversation(workspace, handed, budget, options.schema)
    if handed.bare:
        return conversation, []
    recorded = session.turn_entries(handed.turn_id, since=handed.leaf)
    conversation.splice([] if recorded or handed.new else turns_after(session, handed.leaf))
    return conversation, recorded


def _recorded_turn(
    session: Session, given: Request, options: TurnOptions, turn_id: str | None, warnings: list[str]
) -> Reply:
    """The caller holds the session's lock, and adds to `warnings` as they come."""
    conversation, recorded = _prepare(session, given, options, locked=True)
    context = conversation.context
    if recorded:
        raise InputError(
            f"{session.file}: {context.turn_id} is already recorded; replay it with --no-record, "
            "or build a new prompt with wolf-context",
            code="already_recorded",
        )
    context.turn_id = turn_id or context.turn_id
    if options.unattended or context.guest:  # Only the owner moves a session to another folder.
        context.visiting = True
    recording = SessionRecording(
        session,
        conversation,
        warnings,
        episode=options.episode,
        is_silence=options.is_silence,
        automatic=options.unattended,
    )
    loop = _loop(conversation, options, recording)
    reply, budget = _run(loop), conversation.budget
    room = budget.history_room(conversation.system, conversation.tools) * loop.trimmer.room // budget.usable
    # An unfinished task keeps its newest results, for "go on".
    if reply.status == "ok" and (conversation.cut or is_long(conversation.messages, room)):
        from wolftools.turn.compaction import compact_if_long  # Few turns end a long history.

        with _only_warning():
            compact_if_long(session, room, _charged(options, context), context.turn_id, loop.client.meter.turn_spent)
    return reply


def _recorded_reply(session: Session, request: Request, recorded: list[Json], end: Json) -> Reply:
    """The reply of a turn that ended, announced again in case the crash came first."""
    messages = session.messages_in(recorded)
    outcomes = {result["id"]: result["outcome"] for message in messages for result in results_of(message)}
    reply = Reply.read(end | request.passed_through())
    reply.text = next((text_of(message) for message in reversed(messages) if message["role"] == "assistant"), "")
    reply.snapshot = reply.snapshot and str(session.workspace.root / reply.snapshot)
    reply.tool_calls = [
        CallMade(call["name"], call["arguments"], outcomes.get(call["id"], "failed"))
        for message in messages
        for call in calls_of(message)
    ]
    announce_end(session, request, reply)
    return reply


def _charged(options: TurnOptions, context: ContextRecord) -> TurnOptions:
    """Guests have only a share of the spending cap."""
    return dataclasses.replace(options, account=replace(options.account, share="guest")) if context.guest else options


def _loop(
    conversation: Conversation, options: TurnOptions, recording: Recording, replay: list[Message] | None = None
) -> Loop:
    workspace, context = conversation.workspace, conversation.context
    stream = Stream(options.listener, context.passed_through(), workspace.secrets)
    events = Events(workspace, context.turn_id, None if context.bare else context.session, stream)
    control = Control(
        options.seconds or workspace.config.limits.turn_seconds,
        lambda: recording.stop_requested() or options.stop_requested(),
    )
    client = Client(
        workspace,
        events,
        control,
        model=options.model,
        options=options.model_options,
        account=_charged(options, context).account,
        needs_words=not options.may_be_quiet,
    )

    def start_actions() -> "Actions":
        from wolftools.turn.actions import LiveActions, ReplayedActions  # Most turns call no tool.

        return LiveActions(conversation, options, events, control) if replay is None else ReplayedActions(replay)

    loop = Loop(conversation, client, start_actions, recording, stream=stream, events=events, control=control)

    def ask_owner(cap: Cap, spending: str) -> bool:
        from wolftools.turn.past_cap import may_go_past  # Few turns reach a cap.

        return may_go_past(loop, options, cap, spending)

    client.meter.ask_owner = ask_owner
    if options.shows_progress:
        client.on_thought = lambda text: events.stream("llm.thought", text=text)
    return loop


def _run(loop: Loop) -> Reply:
    conversation, recording, events, reply = loop.conversation, loop.recording, loop.events, loop.reply
    recording.begin()
    try:
        cwd = str(conversation.context.directory)
        events.emit("turn.started", tokens=conversation.tokens, tainted=conversation.tainted, cwd=cwd)
        loop.run()
    except WolfError as error:
        reply.end("failed", error.code, str(error))
        with suppress(WolfError):  # The first failure is the one to report.
            recording.finish(reply, loop.steps)
            events.emit("turn.failed", code=error.code, message=str(error))
        raise
    finally:
        loop.close()
    recording.finish(reply, loop.steps)
    with _only_warning():
        usage = plain(reply.usage)
        events.emit("turn.completed", status=reply.status, reason=reply.reason, model=reply.model, usage=usage)
    return reply


@contextmanager
def _only_warning() -> Iterator[None]:
    """For what follows a reply that is safe on disk, and should still be given."""
    try:
        yield
    except WolfError as error:
        warn(str(error))

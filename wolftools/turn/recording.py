"""What a turn leaves behind: session entries, a TASK file, an episode and lifecycle events."""

from collections.abc import Callable, Iterator
from pathlib import Path

from wolftools.base.jsontext import Json
from wolftools.base.names import timed_id
from wolftools.base.text import clip
from wolftools.memory.formats.entries import encodable, read_tombstones
from wolftools.memory.formats.episodes import Episode, Step, record_episode
from wolftools.memory.formats.tasks import Status, write_task
from wolftools.records.messages import Message, text_of
from wolftools.records.stages import CallMade, Reply, Request
from wolftools.sessions.incoming import SteeringQueue
from wolftools.sessions.session import Session
from wolftools.tools import taint
from wolftools.turn.conversation import Conversation
from wolftools.workspace.projects import project_of
from wolftools.workspace.queue import announce

KEPT_IN_TURN_END = ("status", "reason", "code", "data", "model", "usage", "pending", "outside")
WARNINGS_KEPT, WARNING_CHARACTERS = 10, 1000
TASK_FILE_LAG = 16  # While a turn runs, its file may lack one in this many of its steps.


class Recording:
    """Leaves nothing behind, as for `--bare` and `--no-record`."""

    def begin(self) -> None: ...

    def add(self, message: Message) -> None: ...

    def trimmed(self, summary: str, tokens_before: int) -> None: ...

    def progress(self, made: CallMade, steps: list[Step]) -> None: ...

    def finish(self, reply: Reply, steps: list[Step]) -> None: ...

    def stop_requested(self) -> bool:
        return False

    def steering(self) -> Iterator[Message]:
        """Messages sent to the running turn, which is tainted by any that came from outside."""
        return iter(())

    def stop_listening(self) -> bool:
        return True


class SessionRecording(Recording):
    """The caller holds the session's lock throughout."""

    def __init__(
        self,
        session: Session,
        conversation: Conversation,
        warnings: list[str],
        *,
        episode: bool,
        is_silence: Callable[[str], bool] | None = None,
        automatic: bool = False,
    ) -> None:
        self.session, self.conversation, self.wants_episode = session, conversation, episode
        self.workspace, self.context = session.workspace, conversation.context
        self.turn_id: str = self.context.turn_id
        self.queue = SteeringQueue(session)
        self._task_id = timed_id()
        self._leaf_before = session.leaf()
        self._said = [text_of(message) for message in conversation.current if message["role"] == "user"]
        self._owner_spoke = taint.is_owners(self.context)
        self._answered = False
        self._began = ""
        self._steps_written = 0
        self._is_silence = is_silence
        self._automatic = automatic
        self._warnings = warnings

    def begin(self) -> None:
        if self._leaf_before is None or self.context.new:
            self._announce("session_start")
        if self._leaf_before and self.context.new:
            self.session.append("leaf", durable=False, targetId=None)
        if self.context.reset:
            self.session.append("reset", durable=False, turn_id=self.turn_id, reason=self.context.reset)
        first, *others = self.conversation.current
        # A turn that is killed has no end, and the next must still know what it sent.
        opening: Json = {"sent": self.conversation.sent()}
        if not self.context.visiting:
            opening["cwd"] = self.workspace.relative(self.context.directory)
        if self.context.approval:
            opening["approval"] = self.context.approval
        if self.context.piped:
            opening["piped"] = True
        if names := _names_of(self.context.attachments):
            opening["attached"] = names
        self._began = self._append(first, opening)["timestamp"]
        for message in others:
            self._append(message, {})
        self.queue.open()
        self._announce("agent_start", message=self._said[0])

    def add(self, message: Message) -> None:
        self._append(message, {})
        self._answered = True

    def trimmed(self, summary: str, tokens_before: int) -> None:
        """The entry holds all that is left of the prompt, so a later turn reads no further back."""
        self.session.append(
            "compaction",
            turn_id=self.turn_id,
            midTurn=True,
            summary=summary,
            kept=self.conversation.messages,
            firstKeptEntryId=None,
            since=self._began,
            tokensBefore=tokens_before,
            sent=self.conversation.sent(),
            **self._taint(),
        )

    def _append(self, message: Message, fields: Json) -> Json:
        if self.conversation.tainted and message["role"] == "user" and self._owner_spoke:
            fields = fields | {"owner": True}
        return self.session.append("message", turn_id=self.turn_id, message=message, **fields, **self._taint())

    def _taint(self) -> Json:
        if self.conversation.tainted and self.conversation.taint_source:
            return {"outside": True, "taint_source": self.conversation.taint_source}
        return {"outside": self.conversation.tainted}

    def progress(self, made: CallMade, steps: list[Step]) -> None:
        # The file is written whole, so a long one is written less often. A turn that may end in silence writes it last.
        if not self._is_silence and len(steps) - self._steps_written > self._steps_written // TASK_FILE_LAG:
            self._write_task(steps, "RUNNING")
            self._steps_written = len(steps)
        self._announce("tool_execution_end", tool=made.name, arguments=made.arguments, outcome=made.outcome)

    def stop_requested(self) -> bool:
        return self.queue.stop_requested()

    def steering(self) -> Iterator[Message]:
        for sent in self.queue.messages():
            self._said.append(sent.message)
            self._owner_spoke &= not sent.outside
            if sent.outside:
                self.conversation.taint(taint.STEERED)
            yield Message(role="user", content=sent.message)

    def stop_listening(self) -> bool:
        return self.queue.close()

    def finish(self, reply: Reply, steps: list[Step]) -> None:
        while not self.queue.close():  # Too late to be answered, but the next turn will see them.
            for message in self.steering():
                self.add(message)
        if self._is_silence and reply.status == "ok" and self._is_silence(reply.text):
            self.wants_episode = False
        if steps:
            self._write_task(steps, _task_status(reply, steps[-1]))
        unanswered = not self._answered and reply.status in ("failed", "limit")
        if self.wants_episode and not unanswered:
            self._write_episode(reply.text, steps)
        if reply.status != "failed":
            announce_end(self.session, self.context, reply)
        if unanswered and not reply.pending:  # The owner may yet let it go past a cap.
            # Off the main line, a message that the provider refuses cannot spoil the next turn too.
            self.session.append("leaf", turn_id=self.turn_id, targetId=self._leaf_before)
            return
        kept = {key: value for key, value in reply.record().items() if key in KEPT_IN_TURN_END}
        kept |= {"now": self.context.now} if self.context.now else {}
        if warnings := self.workspace.secrets.redact(self._warnings[:WARNINGS_KEPT]):
            kept["warnings"] = [clip(warning, WARNING_CHARACTERS) for warning in warnings]
        snapshot = reply.snapshot and self.workspace.relative(Path(reply.snapshot))
        self.session.append("turn_end", turn_id=self.turn_id, **kept, snapshot=snapshot, sent=self.conversation.sent())

    def _to_remember(self, reply: str, steps: list[Step]) -> tuple[str, list[Step]]:
        if not read_tombstones(self.workspace):
            return reply, steps
        from wolftools.context.forgetting import to_remember  # Many workspaces have forgotten nothing.

        return to_remember(self.workspace, "\n".join(self._said), reply, steps)

    def _write_task(self, steps: list[Step], status: Status) -> None:
        if not self.wants_episode:
            return
        origin = {"scope": self.context.scope, "guest": self.context.guest, "outside": self.conversation.tainted}
        _, steps = self._to_remember("", steps)
        write_task(self.workspace, self._task_id, self._said[0], status, steps, turn_id=self.turn_id, **origin)

    def _write_episode(self, reply: str, steps: list[Step]) -> None:
        reply, steps = self._to_remember(reply, steps)
        project = project_of(self.workspace, self.context.directory, guest=self.context.guest)
        episode = Episode(
            time=self.workspace.now(self.context.now),
            turn_id=self.turn_id,
            session=self.session.name,
            message="\n".join(self._said),
            reply=reply,
            calls=steps,
            scope=self.context.scope,
            guest=self.context.guest,
            outside=self.conversation.tainted,
            owner_spoke=self._owner_spoke,
            automatic=self._automatic,
            project=encodable(project.name) if project else "",
        )
        record_episode(self.workspace, episode)

    def _announce(self, event: str, **data: object) -> None:
        about = _about(self.session, self.context) | {"turn_id": self.turn_id, "outside": self.conversation.tainted}
        announce(self.workspace, event, about | data)


def _names_of(attachments: list[object]) -> list[str]:
    """A context record that was piped in may hold anything there."""
    return [str(given.get("name", "")) for given in attachments if isinstance(given, dict)]


def _task_status(reply: Reply, last: Step) -> Status:
    if reply.status in ("stopped", "limit"):
        return "STOPPED"
    if reply.status != "failed" and last.outcome == "success":
        return "SUCCEEDED"
    return "STOPPED" if reply.status == "pending" else "FAILED"


def announce_end(session: Session, request: Request, reply: Reply) -> None:
    """Safe to repeat: the turn's id is the event's key."""
    ending = {key: getattr(reply, key) for key in ("turn_id", "status", "text", "reason", "pending", "outside")}
    announce(session.workspace, "agent_end", _about(session, request) | ending, key=reply.turn_id)


def _about(session: Session, request: Request) -> Json:
    origin = {"scope": request.scope, "guest": request.guest, "meta": request.extra.get("meta")}
    return {"session": session.name, "tags": session.tags(), **origin}

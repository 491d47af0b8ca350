"""What a Python workflow is given: the event, and a context whose every action is a step."""

import json
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from wolftools.agent.core import Agent
from wolftools.automation import outbox
from wolftools.automation.integration import Store, call_action, load_integration
from wolftools.automation.workflows.runlog import RUN_VARIABLE, RunLog
from wolftools.base.errors import WolfError
from wolftools.base.jsontext import Json, to_json
from wolftools.base.locks import locked
from wolftools.records.pipe import new_record
from wolftools.records.scope import check_scope, guest_session
from wolftools.records.stages import Event, Request
from wolftools.sessions.listing import find_session, new_session_name
from wolftools.sessions.session import Session
from wolftools.turn.options import TurnOptions
from wolftools.workspace import queue


class Context:
    """A run that was cut short starts again from the top, and each finished step gives its result again at once."""

    def __init__(self, run: RunLog) -> None:
        self.run_id = run.run_id
        self.workspace = run.workspace.root
        self.store = _SteppedStore(self, Store(run.workspace, f"workflows/{run.workflow}"))
        self._run = run
        self._workspace = run.workspace
        self._agent = Agent(run.workspace)
        self._enclosing: str | None = None
        self._read_outside = False  # What the run sends after a tainted reply may quote it.
        self._owners_chat: str | None = None  # The private one that the event came from.
        self._said: list[str] = []  # What the run has sent, which needs no repeating as a warning.

    def step(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call a function of your own once. Its result comes back as JSON would hold it."""
        return self._step(name, None, lambda _: function(*args, **kwargs))

    def session(self, tags: Mapping[str, str], *, guest_scope: Json | None = None) -> str:
        """The owner's latest session with these tags, opened if there is none; or the guests' session of a scope."""
        wanted = {key: str(value) for key, value in tags.items()}

        def find_or_open(_: str) -> str:
            with locked(self._workspace.lock_file("open-session")):
                if guest_scope is not None:
                    name = guest_session(check_scope(guest_scope))
                else:
                    found = find_session(self._workspace, wanted)
                    name = found if found and not found.startswith("guest:") else new_session_name(self._workspace)
                Session(self._workspace, name).set_tags(wanted)
            return name

        return str(self._step("session", [wanted, guest_scope], find_or_open))

    def ask(self, message: str, *, model: str | None = None, **fields: Any) -> Json:
        """Run a turn, after any that its session is busy with, and return the reply record.

        `fields` are those of a request record: session, scope, guest, attachments, outside, literal, meta.
        """
        request = new_record("request", message=message, **fields)
        request["outside"] = bool(fields.get("outside") or self._run.event.get("outside"))

        def answer(key: str) -> Json:
            take = self._agent.answer if self._run.attempts == 1 else self._agent.resume
            options = TurnOptions(model=model, default_cwd=self._workspace.scratch)
            asked = Request.read(request)
            is_guest = asked.guest or str(asked.session).startswith("guest:")
            with outbox.warnings_to_owner(self._workspace, guest=is_guest, chat=self._owners_chat, said=self._said):
                return take(asked, options, f"turn-{_digest(key)}").record()

        return self._noted(self._step("ask", request, answer))

    def steer(self, session: str, message: str) -> bool:
        """Put a message into the session's running turn. False if none is running."""
        outside = bool(self._run.event.get("outside"))
        return bool(
            self._step("steer", [session, message], lambda _: self._agent.steer(session, message, outside=outside))
        )

    def stop(self, session: str) -> bool:
        """Stop the session's running turn. False if none is running."""
        return bool(self._step("stop", session, lambda _: self._agent.stop(session)))

    def settle(self, approval: str, *, approve: bool, model: str | None = None) -> Json:
        """Answer a pending approval, carry its turn on, and return the reply record."""

        def settle(_: str) -> Any:
            with outbox.warnings_to_owner(self._workspace, guest=False):
                return self._agent.settle(approval, "once" if approve else "deny", TurnOptions(model=model))

        return self._noted(self._step("settle", [approval, approve], settle))

    def send(
        self, text: str, *, to: str | None = None, session: str | None = None, files: Sequence[str | Path] = ()
    ) -> None:
        """Message `to`, or else the chat that `session` is tagged with, or else the owner."""
        event = self._run.event
        # As in every front end, what a slash command answers is no part of the conversation.
        is_command = event["data"].get("command") and "address" in event["data"]
        chat = [f"{event['event'].rpartition('.')[0]}:{event['data']['address']}"] if is_command else []
        self._send(text, to, session, files, known_to=chat)

    def _send(
        self, text: str, to: str | None, session: str | None, files: Sequence[str | Path], *, known_to: list[str]
    ) -> None:
        def post(key: str) -> None:
            fields: Json = {"files": [Path(file) for file in files], "known_to": known_to}
            outbox.send(self._workspace, text, to=to, session=session, key=key, outside=self._read_outside, **fields)

        self._step("send", [text, to, session, files], post)
        self._said.append(text)

    def send_reply(self, reply: Json, *, to: str | None = None) -> None:
        """Send a reply record, or the data of agent_end, with its approvals. No reply is ever sent twice."""
        self._step("send_reply", [reply, to], lambda _: outbox.send_reply(self._workspace, reply, to=to))

    def emit(self, event: str, data: Json | None = None, *, lane: str | None = None, outside: bool = False) -> None:
        """Queue an event. A workflow takes the events of one lane in order, and different lanes side by side."""

        def put(key: str) -> None:
            queue.emit(self._workspace, event, data or {}, key=key, outside=outside, lane=lane)

        self._step(f"emit {event}", [data, lane], put)

    def call(self, integration: str, action: str, /, **arguments: Any) -> Any:
        """Call a method of an integration."""

        def act(_: str) -> Any:
            return call_action(self._workspace, integration, action, arguments)

        return self._step(f"call {integration}.{action}", arguments, act)

    def integration(self, name: str) -> Any:
        """The integration itself, for what is harmless to repeat and so need not be a step."""
        return load_integration(self._workspace, name)

    def command(self, *argv: str) -> str:
        """Run a command and return what it printed. If it fails, WolfError holds what it said."""

        def execute(_: str) -> str:
            done = subprocess.run(argv, capture_output=True, encoding="utf-8", errors="replace", check=False)
            if done.returncode:
                raise WolfError(done.stderr.strip() or f"{argv[0]}: exit status {done.returncode}")
            return done.stdout

        return str(self._step(argv[0], argv, execute))

    def _noted(self, reply: Json) -> Json:
        self._read_outside |= bool(reply.get("outside"))
        return dict(reply)

    def _step(self, name: str, arguments: object, action: Callable[[str], Any]) -> Any:
        """`action` gets a key that is the same in every attempt, so it can drop a repeat by itself."""
        step = self._run.begin_step(name, f"{name} {_digest(to_json([arguments, self._enclosing]))}")
        if step.ending and step.ending["status"] == "ok":
            return step.ending["result"]
        # What happens inside a step belongs to it, and must not be mistaken for a later step of the run.
        enclosing, self._enclosing = self._enclosing, step.key
        variable = os.environ.pop(RUN_VARIABLE, None)
        try:
            result = json.loads(to_json(action(f"{self.run_id} {step.key}")))
        except Exception as error:
            self._run.end_step(step, "failed", error=str(error))
            raise
        finally:
            self._enclosing = enclosing
            if variable:
                os.environ[RUN_VARIABLE] = variable
        self._run.end_step(step, "ok", result=result)
        return result


def invoke(function: Callable[[Event, Context], object], run: RunLog) -> object:
    """Call a workflow's `run` function."""
    return function(Event.from_record(run.event), Context(run))


class _SteppedStore:
    """Reads are steps too, so that a resumed run does not count the same thing twice."""

    def __init__(self, context: Context, store: Store) -> None:
        self._step = context._step
        self._store = store

    def get(self, key: str, default: Any = None) -> Any:
        return self._step(f"store.get {key}", None, lambda _: self._store.get(key, default))

    def set(self, key: str, value: Any) -> None:
        self._step(f"store.set {key}", None, lambda _: self._store.set(key, value))

    def delete(self, key: str) -> None:
        self._step(f"store.delete {key}", None, lambda _: self._store.delete(key))


def _digest(text: str) -> str:
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:12]

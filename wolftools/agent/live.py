"""`api.LiveSession`, for a front end that shows one conversation to its owner as it happens."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from wolftools.agent import reports
from wolftools.agent.commands import Send, Speaker
from wolftools.agent.core import Approve, OnEvent, as_wolf_errors, telling
from wolftools.agent.local import LocalAgent
from wolftools.base.control import Stopped
from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json
from wolftools.base.names import random_id
from wolftools.context.request import session_name
from wolftools.records.messages import Message, calls_of, results_of, text_of
from wolftools.records.stages import Address, Event, Reply, Request
from wolftools.sessions.listing import existing_session, is_made_up, list_sessions, new_session_name
from wolftools.sessions.session import Session
from wolftools.tools.caller import Choice, Question
from wolftools.tools.registry.catalog import Catalog, load_catalog
from wolftools.workspace.paths import Workspace

UNLISTED_COMMANDS = ("/sessions", "/steer")  # It is one session, and takes one message at a time.


class _WithServers(Workspace):
    """The workspace with further MCP servers, which are stored nowhere. One in the config keeps its name."""

    def __init__(self, root: Path, servers: Mapping[str, Json]) -> None:
        super().__init__(root)
        # Another program wrote these entries, so they cannot ask for the owner's keys by name.
        self._servers = {name: entry | {"literal": True} for name, entry in servers.items()}

    def _own_settings(self) -> Json:
        own = super()._own_settings()
        if not own:
            self._refuse_empty_config()
        configured = own.get("mcpServers") or {}
        if not isinstance(configured, dict):
            return own
        added = {name: entry for name, entry in self._servers.items() if name not in configured}
        return own | {"mcpServers": configured | added}


class LiveSession:
    """A session with its folder, its slash commands and every event. With no `name`, it is a new one."""

    def __init__(
        self, workspace: Workspace, cwd: str | Path, name: str | None = None, *, servers: Mapping[str, Json] = {}
    ) -> None:
        if not os.path.isdir(cwd):
            raise InputError(f"{cwd}: no such folder; give cwd one that exists")
        with as_wolf_errors():
            self._workspace = _WithServers(workspace.root, servers) if servers else Workspace(workspace.root)
            self.name = new_session_name(workspace) if name is None else session_name(Address(session=name))
            if not is_made_up(self.name):  # A new session has no file until its first turn.
                existing_session(workspace, self.name)
        self.cwd = Path(os.path.realpath(cwd))
        self._agent = LocalAgent(self._workspace)
        self._speaker = Speaker(self._agent, self.name, keeps=("model",))

    @staticmethod
    def stored(workspace: Workspace) -> list[Json]:
        """The record of each of the owner's sessions that has a folder, with that as `cwd`; the latest first."""
        found = []
        with as_wolf_errors():
            for record in list_sessions(workspace):
                folder = Session(workspace, record["session"]).folder()
                if folder and not record["session"].startswith("guest:"):
                    found.append(record | {"cwd": str(folder)})
        return found

    def commands(self) -> list[tuple[str, str, str]]:
        """The name, the hint of arguments and the summary of each slash command and macro."""
        with as_wolf_errors():
            sections = self._speaker.offered(self._speaker.macros())
        return [row for row in sections["Commands"] if row[0] not in UNLISTED_COMMANDS] + sections["Macros"]

    def history(self) -> list[Event]:
        """The conversation so far, as the events that would have shown it, and `user.message`."""
        session, events = Session(self._workspace, self.name), []
        with as_wolf_errors():
            catalog, redact = load_catalog(self._workspace), self._workspace.secrets.redact
            for entry in reversed([entry for entry in session.walk() if entry["type"] == "message"]):
                time, outside, turn_id = entry.get("timestamp", ""), bool(entry.get("outside")), entry.get("turn_id")
                for name, data in _as_events(session.message_of(entry), catalog):
                    events.append(Event(name, random_id(), time, redact(data), outside, turn_id))
        return events

    def send(
        self,
        message: str,
        *,
        attachments: Iterable[Json] = (),
        on_event: OnEvent,
        approve: Approve,
        stop: threading.Event,
    ) -> Reply:
        """Run a slash command, or take a turn. Setting `stop` ends either, even if the turn has not begun yet."""
        request = Request(message=message, session=self.name, attachments=list(attachments), cwd=self.cwd)
        self._speaker.stop = stop
        with as_wolf_errors():
            if call := self._speaker.find(message):
                try:
                    result = self._speaker.run(call)
                except Stopped:
                    return self._command_reply(call.name, "", "stopped")
                if not isinstance(result, Send):
                    return self._command_reply(call.name, reports.as_text(result, for_channel=True), "ok")
                request = replace(result, attachments=result.attachments + request.attachments).in_place_of(request)
            options = replace(
                telling(on_event),
                model=self._speaker.model,
                ask=partial(_choice, approve, stop),
                attended=True,
                shows_progress=True,
                stop_requested=stop.is_set,
            )
            return self._agent.answer(request, options)

    def _command_reply(self, name: str, text: str, status: str) -> Reply:
        return Reply(
            turn_id=f"command-{random_id()}",
            command=name,
            status=status,
            text=self._workspace.secrets.redact(text),
            workspace=str(self._workspace.root),
            session=self.name,
        )


def _choice(approve: Approve, stop: threading.Event, question: Question) -> Choice:
    """A question that a stop cut short has no answer, and must not be remembered as the owner's no."""
    answer = approve(question)
    if stop.is_set():
        raise Stopped
    return next((choice for choice in question.at_terminal if choice == answer), "deny")


def _as_events(message: Message, catalog: Catalog) -> Iterator[tuple[str, Json]]:
    if message["role"] != "tool" and (text := text_of(message)):
        yield "user.message" if message["role"] == "user" else "llm.delta", {"text": text}
    for call in calls_of(message):
        tool = catalog.tools.get(call["name"])
        effect = tool and tool.effect_of(call["arguments"])
        yield "tool.called", {"id": call["id"], "tool": call["name"], "arguments": call["arguments"], "effect": effect}
    for result in results_of(message):
        yield "tool.result", {"id": result["id"], "outcome": result["outcome"], "output": result["output"]}

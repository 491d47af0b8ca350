"""The agent's side of the protocol. Messages are handled on one event loop, and each turn runs in a thread."""

import asyncio
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any, cast

import acp
from acp import RequestError, schema
from acp.connection import StreamDirection, StreamEvent

from wolftools.addons.acp.prompts import read_prompt, server_entries
from wolftools.addons.acp.updates import Update, Updates, said
from wolftools.api import Event, InputError, LiveSession, Question, Reply, WolfError, Workspace
from wolftools.base.errors import warn
from wolftools.base.jsontext import Json

INVALID_PARAMS, INTERNAL_ERROR, NOT_FOUND = -32602, -32603, -32002
MOST_TURNS = 64  # At once, each in a session of its own.
POLL_SECONDS = 0.1

_LIMITS: dict[str | None, schema.StopReason] = {"output_limit": "max_tokens", "step_limit": "max_turn_requests"}


def serve(workspace: Workspace) -> None:
    asyncio.run(_serve(workspace))


async def _serve(workspace: Workspace) -> None:
    reader, writer = await acp.stdio_streams()
    # The library has its own copies of both pipes, so no stray print and no child can reach them.
    os.dup2(2, 1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    loop, server = asyncio.get_running_loop(), Server(workspace)
    loop.set_default_executor(ThreadPoolExecutor(MOST_TURNS))
    serving = asyncio.create_task(acp.run_agent(cast(acp.Agent, server), writer, reader, observers=[server.on_message]))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, serving.cancel)
    with suppress(asyncio.CancelledError, ConnectionError):
        await serving


class Server:
    """The library calls these methods by name, and answers "method not found" for the rest."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._sessions: dict[str, LiveSession] = {}
        self._running: dict[str, Turn] = {}

    def on_connect(self, editor: acp.Client) -> None:
        self._editor = editor

    async def on_message(self, event: StreamEvent) -> None:
        """An editor drops an update for a session until it has the answer that names it."""
        result = event.message.get("result")
        if event.direction is StreamDirection.OUTGOING and isinstance(result, dict) and "sessionId" in result:
            await self._offer_commands(self._sessions[result["sessionId"]])

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="wolftools", version=version("wolftools")),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(list=schema.SessionListCapabilities()),
            ),
        )

    async def new_session(self, cwd: str, mcp_servers: list[Any] | None = None, **_: Any) -> schema.NewSessionResponse:
        with self._reporting():
            return schema.NewSessionResponse(session_id=self._open(cwd, None, mcp_servers).name)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with self._reporting():
            session = self._open(cwd, session_id, mcp_servers)
            history = await asyncio.to_thread(session.history)
        updates = Updates(session.cwd)
        for update in [*(update for event in history for update in updates.of(event)), *updates.unfinished()]:
            await self._editor.session_update(session_id, update)
        await self._offer_commands(session)
        return schema.LoadSessionResponse()

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        with self._reporting():
            folder = cwd and os.path.realpath(_checked_folder(cwd))
            stored = await asyncio.to_thread(LiveSession.stored, self._workspace)
            sessions = [
                schema.SessionInfo(
                    session_id=each["session"], cwd=cwd or each["cwd"], title=each["title"], updated_at=each["updated"]
                )
                for each in stored
                if not folder or folder == each["cwd"]
            ]
        return schema.ListSessionsResponse(sessions=sessions)

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        if session_id not in self._sessions:
            raise RequestError.session_not_found(session_id)
        if session_id in self._running:
            raise RequestError(INVALID_PARAMS, "a turn is running in this session; wait for it, or cancel it")
        turn = self._running[session_id] = Turn(self._sessions[session_id], self._editor)
        try:
            with self._reporting():
                return schema.PromptResponse(stop_reason=await asyncio.to_thread(turn.take, *read_prompt(prompt)))
        except asyncio.CancelledError:  # The editor has left, or has taken its request back.
            turn.stop.set()
            raise
        finally:
            del self._running[session_id]

    async def cancel(self, session_id: str, **_: Any) -> None:
        if turn := self._running.get(session_id):
            turn.stop.set()

    def _open(self, cwd: str, name: str | None, servers: list[Any] | None) -> LiveSession:
        session = LiveSession(self._workspace, _checked_folder(cwd), name, servers=server_entries(servers))
        self._sessions[session.name] = session
        return session

    async def _offer_commands(self, session: LiveSession) -> None:
        try:
            rows = session.commands()
        except WolfError as error:
            warn(str(error))
            return
        commands = [
            schema.AvailableCommand(
                name=name.removeprefix("/"),
                description=summary,
                input=schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint)) if hint else None,
            )
            for name, hint, summary in rows
        ]
        with suppress(ConnectionError):
            await self._editor.session_update(session.name, schema.AvailableCommandsUpdate(available_commands=commands))

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Editors show an error's `message`, so that is where our words go."""
        try:
            yield
        except WolfError as error:
            code = INVALID_PARAMS if isinstance(error, InputError) else INTERNAL_ERROR
            code = NOT_FOUND if error.code == "no_session" else code
            raise RequestError(code, str(error), {"code": error.code}) from None


def _checked_folder(cwd: str) -> str:
    if not os.path.isabs(cwd) or "\0" in cwd:
        raise InputError(f"{cwd!r}: not an absolute path; give cwd one")
    return cwd


class Turn:
    """Made on the event loop. Its methods run in the turn's thread."""

    def __init__(self, session: LiveSession, editor: acp.Client) -> None:
        self._session, self._editor = session, editor
        self._loop = asyncio.get_running_loop()
        self._updates = Updates(session.cwd)
        self.stop = threading.Event()

    def take(self, message: str, attachments: list[Json]) -> schema.StopReason:
        try:
            reply = self._session.send(
                message, attachments=attachments, on_event=self._show, approve=self._approve, stop=self.stop
            )
        except WolfError:
            if self.stop.is_set():  # The protocol wants this answer to a cancel, whatever the cancel broke.
                return "cancelled"
            raise
        finally:
            self._send(self._updates.unfinished())
        return self._finish(reply)

    def _finish(self, reply: Reply) -> schema.StopReason:
        if reply.command and reply.text:
            self._send([said(reply.text)])
        if self.stop.is_set() or reply.status == "stopped":
            return "cancelled"
        if reply.reason:
            self._send([self._updates.remark(reply.reason)])
        return _LIMITS.get(reply.code, "end_turn")

    def _show(self, event: Event) -> None:
        self._send(self._updates.of(event))

    def _send(self, updates: Iterable[Update]) -> None:
        for update in updates:
            sending = self._editor.session_update(self._session.name, update)
            try:
                asyncio.run_coroutine_threadsafe(sending, self._loop).result()
            except ConnectionError:
                self.stop.set()

    def _approve(self, question: Question) -> str:
        shown, options = self._updates.permission(question)
        asking = self._editor.request_permission(session_id=self._session.name, tool_call=shown, options=options)
        answer = asyncio.run_coroutine_threadsafe(asking, self._loop)
        while not wait([answer], POLL_SECONDS).done:
            if self.stop.is_set():
                return "deny"
        try:
            outcome = answer.result().outcome
        except ConnectionError:
            outcome = None
        except (RequestError, ValueError) as error:
            warn(f"the editor gave no usable answer ({error}), so the call is denied")
            return "deny"
        if isinstance(outcome, schema.AllowedOutcome):
            return outcome.option_id
        self.stop.set()
        return "deny"

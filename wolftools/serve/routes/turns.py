"""Turns and approvals. Both answer with a reply, or with a stream of the events that lead to it."""

import os
import re
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import Struct
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response, StreamingResponse

from wolftools.agent.commands import Speaker, requested, respond
from wolftools.base.errors import InputError, LimitError
from wolftools.base.jsontext import Json, to_json
from wolftools.base.paths import real
from wolftools.context.request import new_turn_id, session_name
from wolftools.records.pipe import new_record
from wolftools.records.stages import Reply, Request
from wolftools.serve.browsing import Files
from wolftools.serve.exchange import ApiRequest, outcome_response
from wolftools.serve.routes.sessions import check_leaf
from wolftools.serve.running import LiveTurn, not_begun
from wolftools.sessions.session import DEFAULT_SESSION
from wolftools.tools.approvals import Claim, find_pending, list_pending
from wolftools.turn.options import TurnOptions
from wolftools.workspace.paths import Workspace

EVENT_STREAM = "text/event-stream"
REQUEST_FIELDS = ("message", "attachments", "session", "scope", "guest", "outside", "literal", "new", "meta")


class Asking(Struct):
    """What the daemon itself reads of a request. The turn checks the rest."""

    message: str
    attachments: list[Any] | None = None
    model: str | None = None
    cwd: str | None = None
    default_cwd: str | None = None
    workspace: str | None = None


class Settling(Struct):
    choice: Any = None
    model: str | None = None


async def start(call: ApiRequest) -> Response:
    turn = await run_in_threadpool(_requested_turn, call)
    if turn.session:
        check_leaf(call, turn.session)  # Here in the event loop, so that of two alike only one starts.
    call.turns.start(turn)
    return await _answer(call, turn)


async def settle(call: ApiRequest) -> Response:
    call.turns.check_open()
    call.turns.start(turn := _settling_turn(call))  # Nothing is awaited, so no claim is left without its turn.
    return await _answer(call, turn)


async def rejoin(call: ApiRequest) -> Response:
    last = call.request.headers.get("last-event-id")
    if last and not (last.isdecimal() and len(last) < 10):
        raise InputError("Last-Event-ID must be the number on the last frame's id line")
    return await _answer(call, call.turns.find(call.name), int(last) + 1 if last else 0)


async def under_way(call: ApiRequest) -> list[Json]:
    return [turn.records[0] for turn in call.turns.under_way()]


def approvals(call: ApiRequest) -> list[Json]:
    return [pending.record(call.workspace) for pending in list_pending(call.workspace)]


def commands(call: ApiRequest) -> list[Json]:
    speaker = Speaker(call.agent, DEFAULT_SESSION)
    rows = speaker.offered(speaker.macros())["Commands"]
    return [new_record("command", name=name[1:], description=text, argument_hint=hint) for name, hint, text in rows]


async def _answer(call: ApiRequest, turn: LiveTurn, first: int = 0) -> Response:
    headers = {"Content-Location": f"/api/turns/{turn.id}"}
    if EVENT_STREAM not in call.request.headers.get("accept", ""):
        await turn.done.wait()
        return outcome_response(turn.records[-1], headers)

    async def frames() -> AsyncIterator[str]:
        async for numbered in turn.follow(first):
            yield f"id: {numbered[0]}\ndata: {to_json(numbered[1])}\n\n" if numbered else ": waiting\n\n"

    return StreamingResponse(frames(), headers=headers | {"X-Accel-Buffering": "no"}, media_type=EVENT_STREAM)


def _requested_turn(call: ApiRequest) -> LiveTurn:
    workspace, agent, fields = call.workspace, call.agent, call.fields()
    if fields.get("type", "request") != "request":
        raise InputError('only a "request" record can start a turn here; give any other to wolf-turn')
    asked = call.body_as(Asking)
    if (named := _path(asked.workspace, "workspace")) and real(named) != real(workspace.root):
        raise LimitError(f'this daemon serves {workspace.root} alone; leave "workspace" out', code="forbidden")
    cwd, default_cwd = _folder(asked.cwd, "cwd"), _folder(asked.default_cwd, "default_cwd")
    request = Request.read({name: fields[name] for name in REQUEST_FIELDS if name in fields})
    request.session, request.cwd = session_name(request), cwd
    request.attachments = [_confined(workspace, given) for given in request.attachments]
    if not request.message.strip() and not request.attachments:
        raise InputError('the message is empty; send one, as in {"message": "hello"}')
    chosen = _chosen_id(call)
    model, turn_id = asked.model or None, chosen or new_turn_id()
    speaker = Speaker(agent, request.session, model, guest=request.guest, keeps=("session",))
    typed = requested(speaker, request)

    def work(options: TurnOptions) -> Json:
        if options.stop_requested():
            raise not_begun()
        result = respond(workspace, speaker, typed, request) if typed else request
        if isinstance(result, Reply):
            return result.record()
        take = agent.resume if chosen else agent.answer
        return take(result, replace(options, model=model, default_cwd=default_cwd), turn_id).record()

    shown = request.extra | {"session": request.session, "message": workspace.secrets.redact(request.message)}
    return LiveTurn(turn_id, shown, work, waits=not typed or typed.command.waits)


def _chosen_id(call: ApiRequest) -> str | None:
    """A client that names its turn can ask what became of it, even if it never got an answer."""
    given = call.request.headers.get("turn-id")
    if given is not None and not re.fullmatch(r"turn-[0-9a-f]{12}", given):
        raise InputError("Turn-Id must be turn- and twelve hexadecimal digits, as in turn-5c1e9a0b77d2")
    return given


def _settling_turn(call: ApiRequest) -> LiveTurn:
    id, sent = call.name, call.body_as(Settling)
    question = find_pending(call.workspace, id).question
    choice, model = sent.choice, sent.model or None
    if choice not in question.choices:
        raise InputError(f'approval {id} needs a "choice" of {", ".join(question.choices)}')
    claim = Claim(call.workspace, id, choice)

    def work(options: TurnOptions) -> Json:
        return call.agent.carry_out(claim, replace(options, model=model))

    return LiveTurn(f"approval-{id}", {"session": question.session}, work)


def _path(given: str | None, name: str) -> Path | None:
    if given and not given.isprintable():
        raise InputError(f'"{name}" must be a path')
    return Path(given) if given else None


def _folder(given: str | None, name: str) -> Path | None:
    if (folder := _path(given, name)) and not (folder.is_absolute() and os.path.isdir(folder)):
        raise InputError(f'"{name}" must be the absolute path of a folder on the daemon\'s machine')
    return folder and real(folder)


def _confined(workspace: Workspace, attachment: Any) -> Any:
    """An attachment by path reaches only what `GET /api/files` does."""
    given = {"path": attachment} if isinstance(attachment, str) else attachment
    if not isinstance(given, dict) or not isinstance(given.get("path"), str) or given.keys() & {"text", "data"}:
        return given
    if not (path := Files(workspace).locate(given["path"])).is_file():
        raise InputError(f"{given['path']}: no such file in {workspace.root}; attach its text or data instead")
    return given | {"path": str(path)}

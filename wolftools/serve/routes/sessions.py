"""Conversations: the same files that wolf-session works on."""

from typing import Any

from msgspec import Struct

from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json
from wolftools.context.macros import expand_macro
from wolftools.records.pipe import new_record
from wolftools.serve.exchange import MAX_LISTED, ApiRequest
from wolftools.sessions.listing import new_session_name

MOVED_ON = "the conversation has moved on, so nothing was done; look at it again"


class Steering(Struct):
    message: str
    outside: bool = False


class Renaming(Struct):
    title: str | None = None
    name: str | None = None


class Compacting(Struct):
    model: str | None = None


class Undoing(Struct):
    turn_id: str | None = None


def fresh(call: ApiRequest) -> Json:
    """An unused name. A session's file appears with its first turn."""
    return new_record("session", session=new_session_name(call.workspace))


def history(call: ApiRequest) -> list[Json]:
    return call.agent.entries(call.name, call.limit(MAX_LISTED), every_branch=call.query("all") in ("1", "true"))


def stop(call: ApiRequest) -> Json:
    return _done(call, stopped=call.agent.stop(call.name))


def steer(call: ApiRequest) -> Json:
    sent = call.body_as(Steering)
    if not sent.message.strip():
        raise InputError('the message is empty; send one, as in {"message": "only the first three"}')
    message = sent.message if sent.outside else expand_macro(call.workspace, sent.message)
    return _done(call, steered=call.agent.steer(call.name, message, outside=sent.outside))


def branch(call: ApiRequest) -> Json:
    target = call.fields().get("target", False)
    if not isinstance(target, str | None):
        raise InputError('give a "target": the id of an entry or a turn, or null to start afresh')
    check_leaf(call, call.name)
    return _done(call, leaf=call.agent.branch(call.name, target))


def undo(call: ApiRequest) -> Json:
    check_leaf(call, call.name)
    if meant := call.body_as(Undoing).turn_id:
        last = call.agent.entries(call.name, 1)
        if not last or last[0].get("turn_id") != meant:
            raise InputError(MOVED_ON, code="conflict")
    return _done(call, undone=call.agent.undo(call.name))


def compact(call: ApiRequest) -> Json:
    return call.agent.compact(call.name, call.body_as(Compacting).model or None)


def rename(call: ApiRequest) -> Json:
    asked = call.body_as(Renaming)
    if asked.name is not None and asked.title is None:
        return call.agent.rename_session(call.name, asked.name)
    if asked.title is not None and asked.name is None:
        return call.agent.retitle_session(call.name, asked.title)
    raise InputError('give either a "title" or a "name"')


def remove(call: ApiRequest) -> Json:
    check_leaf(call, call.name)
    return call.agent.remove_session(call.name)


def check_leaf(call: ApiRequest, session: str) -> None:
    """A client may name the last entry that it showed, or null for none, so as to act on nothing else."""
    if "leaf" not in (fields := call.fields()):
        return
    if any(turn.session == session for turn in call.turns.under_way()):
        raise InputError("a turn is under way, so nothing was done; wait for it, or stop it", code="busy")
    last = call.agent.entries(session, 1)
    if fields["leaf"] != (last[0]["id"] if last else None):
        raise InputError(MOVED_ON, code="conflict")


def _done(call: ApiRequest, **fields: Any) -> Json:
    return new_record("session", session=call.name, **fields)

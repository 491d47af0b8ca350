"""Closing a turn whose process was killed."""

from itertools import takewhile

from wolftools.sessions.inbox import Inbox
from wolftools.sessions.pairs import INTERRUPTED, open_calls
from wolftools.sessions.session import Session
from wolftools.workspace.jsontext import Json
from wolftools.workspace.messages import Message, calls_of, result_message


def messages_in(session: Session, entries: list[Json]) -> list[Message]:
    return [session.message_of(entry) for entry in entries if entry["type"] == "message"]


def close_interrupted(session: Session) -> None:
    """The caller holds the lock, so a turn with no end is a dead one. None of its calls is run again."""
    last = next(session.walk(), None)
    if not last or last["type"] != "message":
        return
    turn_id, outside = last.get("turn_id"), bool(last.get("outside"))
    messages = messages_in(
        session, list(takewhile(lambda entry: entry.get("turn_id") == turn_id, session.walk()))[::-1]
    )
    closing = [result_message(call, "failed", INTERRUPTED) for call in open_calls(messages)]
    for message in closing:
        session.append("message", turn_id=turn_id, message=message, outside=outside)
    replied = messages[-1]["role"] == "assistant" and not calls_of(messages[-1])
    for sent in Inbox(session).messages():
        replied, outside = False, outside or sent["outside"]
        session.append(
            "message", turn_id=turn_id, message={"role": "user", "content": sent["message"]}, outside=outside
        )
    session.append("turn_end", turn_id=turn_id, status="ok" if replied else "interrupted", outside=outside)

"""The `history` capability: reading back what has left the prompt, from the conversation's own log."""

from base64 import b64decode

from wolftools.api import ToolError, current_call
from wolftools.base.jsontext import Json
from wolftools.base.text import one_line
from wolftools.context.forgetting import without_forgotten
from wolftools.records.messages import Block, Message, block_text, blocks, calls_of, results_of
from wolftools.sessions.history import History, Turn
from wolftools.sessions.pointers import pointer_to, ref_of
from wolftools.sessions.session import Session
from wolftools.workspace.paths import Workspace

__all__ = ["history_read"]

LISTED_CHARS = 200


def history_read(ref: str = "") -> str:
    call, ref = current_call(), ref.strip()
    if not call.session:
        raise ToolError("this call belongs to no conversation; wolf-session show prints one")
    session = Session(Workspace(call.workspace), call.session)
    if not ref:
        return _listing(session)
    lines = []
    for message in _shown(session, _result(session, ref) or _turn(session, ref)):
        for block in blocks(message):
            if block["type"] == "image":
                call.attach_image(block["media_type"], b64decode(block["data"]))
            elif block["type"] == "tool_result":
                lines.append(block["output"])
            elif text := _text(block):
                lines.append(f"{message['role']}: {text}")
    if not lines:
        raise ToolError(f"nothing in this conversation has the ref {ref[:80]!r}; leave it out to list them")
    return "\n".join(lines)


def _result(session: Session, ref: str) -> list[Json]:
    """The log is read backward, so a result comes before its call."""
    results: dict[str, Json] = {}
    for entry in session.walk():
        if entry["type"] == "message":
            message = session.message_of(entry)
            for call in calls_of(message):
                if ref_of(call) == ref and call["id"] in results:
                    return [results[call["id"]]]
            results = results | {result["id"]: entry for result in results_of(message)} if results_of(message) else {}
    return []


def _turn(session: Session, turn_id: str) -> list[Json]:
    entries = (entry for entry in session.walk() if entry.get("turn_id") == turn_id)
    return [entry for entry in entries if _is_said(session, entry)][::-1]


def _listing(session: Session) -> str:
    lines: list[str] = []
    for entry in [entry for entry in session.walk() if _is_said(session, entry)][::-1]:
        for message in _shown(session, [entry]):
            lines += map(pointer_to, calls_of(message))
            said = " ".join(_text(block) for block in blocks(message) if block["type"] == "text")
            if said.strip():
                lines.append(f"{entry.get('turn_id')} {message['role']}: {one_line(said, LISTED_CHARS)}")
    return "\n".join(lines)


def _is_said(session: Session, entry: Json) -> bool:
    return entry["type"] == "message" and session.message_of(entry)["role"] != "tool"


def _text(block: Block) -> str:
    if block["type"] == "tool_call":
        return f"(ref {ref_of(block)}) {block_text(block)}"
    return block["text"] if block["type"] == "text" and block.get("part") != "context" else ""


def _shown(session: Session, entries: list[Json]) -> list[Message]:
    """Less what has been forgotten since. Whatever was logged under outside text taints this turn too."""
    if not entries:
        return []
    outside = any(entry.get("outside") for entry in entries)
    if outside:
        current_call().mark_outside()
    turn = Turn(None, "", session.messages_in(entries), outside, entries[0].get("timestamp") or "")
    return without_forgotten(session.workspace, History(turns=[turn])).messages

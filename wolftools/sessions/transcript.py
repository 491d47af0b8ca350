"""A session's entries, for people and for programs."""

from textwrap import indent

from wolftools.sessions.session import Session
from wolftools.workspace.jsontext import Json
from wolftools.workspace.messages import Block, block_text, blocks
from wolftools.workspace.records import new_record
from wolftools.workspace.text import clip

LONG_BLOCK_CHARS = 400


def entry_record(session: Session, entry: Json) -> Json:
    fields = {key: value for key, value in entry.items() if key != "type"}
    if isinstance(snapshot := entry.get("snapshot"), str):
        fields["snapshot"] = str(session.workspace.root / snapshot)
    return new_record("entry", session=session.name, kind=entry["type"]) | fields


def entry_text(session: Session, entry: Json) -> str:
    """Bodies are indented, so that no text can pass for the start of an entry."""
    if entry["type"] == "message":
        message = session.message_of(entry)
        body = "\n".join(filter(None, map(_block, blocks(message))))
        return f"{entry['id']} {message['role']}\n{indent(body, '    ')}"
    if entry["type"] == "compaction":
        return f"{entry['id']} summary\n{indent(str(entry.get('summary')), '    ')}"
    if entry["type"] == "turn_end":
        when = f"{session.workspace.now(entry.get('timestamp')):%Y-%m-%d %H:%M}"
        return f"{entry['id']} end of {entry.get('turn_id')}: {entry.get('status')}, {when}\n\n"
    if entry["type"] == "leaf":
        return f"{entry['id']} branch from {entry.get('targetId') or 'the start'}"
    return f"{entry['id']} {entry['type']}: {entry.get('reason') or entry.get('tags')}"


def _block(block: Block) -> str:
    if block["type"] == "reasoning" or block.get("part") == "context":
        return ""
    if block["type"] == "text" and "part" not in block:
        return block["text"]
    return clip(block_text(block), LONG_BLOCK_CHARS)

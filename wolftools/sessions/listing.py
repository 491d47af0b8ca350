"""Finding sessions, and showing their entries to people and programs."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import islice
from textwrap import indent

from wolftools.base.conflicts import is_conflict_copy
from wolftools.base.errors import InputError
from wolftools.base.jsontext import Json, to_json
from wolftools.base.names import decode_name, random_id
from wolftools.base.text import clip, fenced, one_line
from wolftools.records.messages import Block, block_text, blocks, text_of
from wolftools.records.pipe import new_record
from wolftools.sessions.session import Session, lines_backward, parse_entry
from wolftools.workspace.paths import Workspace, file_stamp

LONG_BLOCK_CHARS = 400
TITLE_CHARS = 60
TITLE_ENTRIES = 400  # How far back a listing looks for the start of a conversation.
EXCERPT_CHARS = 160
OUTPUT_CHARS = 2000


def existing_session(workspace: Workspace, name: str) -> Session:
    session = Session(workspace, name)
    if not session.file.exists():
        raise InputError(f"{session.file}: no session {name!r}; wolf-session list shows them", code="no_session")
    return session


def list_sessions(workspace: Workspace, tags: Mapping[str, str] | None = None) -> list[Json]:
    """A record for each session that has all of `tags`, the latest first."""
    records = []
    for session in _tagged(workspace, tags or {}):
        with suppress(FileNotFoundError):  # Another process has just removed or renamed it.
            records.append(describe(session))
    return records


def find_session(workspace: Workspace, tags: Mapping[str, str]) -> str | None:
    """The latest session that has all of `tags`."""
    return next((session.name for session in _tagged(workspace, tags)), None)


def new_session_name(workspace: Workspace) -> str:
    return f"{workspace.now():%Y%m%d-%H%M%S}-{random_id()[:4]}"


def is_made_up(name: str) -> bool:
    """Whether `new_session_name` could have given it."""
    return bool(re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{4}", name))


def describe(session: Session) -> Json:
    entries = (entry for entry in session.walk() if entry["type"] == "message" and not _is_follow_up(entry))
    messages = map(session.message_of, entries)
    last_said = next((text_of(message) for message in messages if message["role"] == "user"), "")
    updated = datetime.fromtimestamp(session.file.stat().st_mtime).astimezone(session.workspace.timezone)
    return new_record(
        "session",
        session=session.name,
        title=title(session),
        path=str(session.file),
        updated=updated.isoformat(timespec="seconds"),
        leaf=session.leaf(),
        tags=session.tags(),
        busy=session.is_busy(),
        last_message=clip(" ".join(last_said.split()), 80),
    )


def _is_follow_up(entry: Json) -> bool:
    """What tells the model of an answered approval, or of work that has ended, was said by nobody."""
    return bool(entry.get("approval")) or str(entry.get("turn_id")).startswith("turn-woken-")


def title(session: Session) -> str:
    """The tag `title`, or else what the conversation opened with; in a very long one, what the log did."""
    if tagged := session.tags().get("title"):
        return tagged
    entries = list(islice(session.walk(), TITLE_ENTRIES))[::-1]
    if len(entries) == TITLE_ENTRIES:
        with open(session.file, "rb") as file:
            entries = list(filter(None, (parse_entry(line, session.file, 0) for line in islice(file, 10))))
    messages = (session.message_of(entry) for entry in entries if entry["type"] == "message")
    opening = next((text_of(message) for message in messages if message["role"] == "user"), "")
    return clip(" ".join(opening.split()), TITLE_CHARS)


def search_sessions(workspace: Workspace, words: str) -> Iterator[Json]:
    """Each message, on any branch, that holds all the words in any letter case; the latest first."""
    if not (wanted := words.casefold().split()):
        raise InputError("give some words to search for")
    # A word that JSON stores as it stands lets most lines go unparsed.
    plain = [word.encode() for word in wanted if word.isascii() and word.isalnum()]
    for session in _tagged(workspace, {}):
        heading = None
        for offset, line in lines_backward(session.file):
            if line.isascii() and not all(map(line.lower().__contains__, plain)):
                continue
            if not (entry := parse_entry(line, session.file, offset)) or entry["type"] != "message":
                continue
            message = session.message_of(entry)
            said = " ".join(workspace.secrets.redact(text_of(message)).split())
            if all(map((folded := said.casefold()).__contains__, wanted)):
                start = max(folded.find(wanted[0]) - EXCERPT_CHARS // 4, 0)
                heading = heading or title(session)
                yield new_record(
                    "session_match",
                    session=session.name,
                    title=heading,
                    entry=entry["id"],
                    turn_id=entry.get("turn_id"),
                    time=workspace.now(entry.get("timestamp")).isoformat(timespec="seconds"),
                    role=message["role"],
                    text=("…" if start else "") + clip(said[start:], EXCERPT_CHARS),
                    outside=bool(entry.get("outside")),
                )


def _tagged(workspace: Workspace, tags: Mapping[str, str]) -> Iterator[Session]:
    files = sorted(workspace.conversations.glob("*.jsonl"), key=lambda file: file_stamp(file) or (), reverse=True)
    for file in files:
        session = Session(workspace, decode_name(file.stem))
        if (
            session.file == file
            and not is_conflict_copy(file.name)
            and (not tags or tags.items() <= session.tags().items())
        ):
            yield session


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


def as_markdown(session: Session) -> str:
    """The current branch: what was said, and each tool call with the start of its result. Keys are masked."""
    parts, speaker = [f"# {one_line(title(session) or session.name)}"], None
    for entry in reversed(list(session.walk())):
        if entry["type"] != "message":
            continue
        message = session.message_of(entry)
        who = "You" if message["role"] == "user" else "Agent"
        if who != speaker or who == "You":
            when = f", {session.workspace.now(entry.get('timestamp')):%Y-%m-%d %H:%M}" if who == "You" else ""
            parts.append(f"## {who}{when}")
            speaker = who
        parts += [_closed(text_of(message).strip()), *map(_beside_the_words, blocks(message))]
    return session.workspace.secrets.redact("\n\n".join(filter(None, parts))) + "\n"


def _beside_the_words(block: Block) -> str:
    if block["type"] == "tool_call":
        return fenced(f"{block['name']} {to_json(block['arguments'])}", "call")
    if block["type"] == "tool_result":
        return fenced(clip(block["output"].rstrip(), OUTPUT_CHARS), block["outcome"])
    if block["type"] == "text" and block.get("part") == "attachment":
        return fenced(clip(block["text"], OUTPUT_CHARS))
    return "*(an image)*" if block["type"] == "image" else ""


def _closed(text: str) -> str:
    """A reply that was cut off inside a code block would swallow the rest of the document."""
    opened = ""
    for fence, rest in re.findall(r"(?m)^ {0,3}(`{3,}|~{3,})([^`\n]*)$", text):
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{opened}" if opened else text

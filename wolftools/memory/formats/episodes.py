"""`episodes/YYYY-MM-DD.md`, with one entry for each turn; and Wolffish's `conv-*.json`, which is only read."""

import re
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any

from msgspec import Struct

from wolftools.base.conflicts import without_conflicts
from wolftools.base.errors import InputError
from wolftools.base.files import append_text
from wolftools.base.jsontext import Json, parse_object, to_json
from wolftools.base.locks import locked
from wolftools.base.saved import LOST
from wolftools.base.text import lazy_regex, one_line, without_comments
from wolftools.memory.formats.entries import (
    MARK,
    OUTSIDE,
    OWNER,
    Entry,
    Origin,
    encodable,
    parse_facts,
    read_mark,
    write_mark,
)
from wolftools.records.scope import Scope, scope_key
from wolftools.sessions.pointers import tool_names
from wolftools.workspace.paths import Workspace

HEADLINE_CHARS = 80
SAID_CHARS = 4000
ARGUMENT_CHARS = 120
TOOLS_CHARS = 600
IMPORTED = "import-"  # How the id of a turn starts, if wolf-import brought it.
FORGETTING = "(asked to forget something)"
# Wolffish kept no mark of outside text, so its use of the web stands for one.
WEB_TOOL = lazy_regex(r"\b(?:web|browser)_[a-z]")

_BLANK = r"[^\S\n]"  # A no-break space too, which some keyboards put after # or before a dash.
# LOST is what is left of a dash that was saved in Windows-1252. Unless the turn is found, its mark is not either.
_START = lazy_regex(
    rf"\n{_BLANK}*+(#{{2,4}}|[-*+](?={_BLANK})){_BLANK}*+(\d\d?:\d\d)(?::\d\d)?(?:{_BLANK}+\[[^\]\n]*\])?"
    rf"(?:{_BLANK}*+[—–{LOST}]|{_BLANK}++--?(?!\S)|(?={_BLANK}*+\n))"
)
_AFTER_SUMMARY = lazy_regex(rf"\n(?={_BLANK}*(?:\n|\Z|#)|[-*+]{_BLANK})")
_AFTER_TURN = lazy_regex(rf"\n(?=##?{_BLANK})|\n{_BLANK}*(?=\n[-*+]{_BLANK}+[^*\s])")
_FIELD = lazy_regex(rf"[-*+]{_BLANK}+\*\*(user|automatic|tools|response)(?::\*\*|\*\*:)\s*", re.IGNORECASE)


class Step(Struct, frozen=True):
    name: str
    arguments: Json
    outcome: str  # success, failed, denied or blocked; anything else is still running.
    output: str
    started: datetime
    seconds: float = 0.0
    attempts: int = 1


def forgets(steps: list[Step]) -> bool:
    """Whether a turn forgot something. Its own record would otherwise bring that back."""
    return any(
        step.outcome == "success"
        and (
            step.name == "memory_forget"
            or re.search(r"wolf[- ]memory\b.{0,300}\bforget\b", str(step.arguments.get("command")))
        )
        for step in steps
    )


class Episode(Struct, frozen=True):
    time: datetime
    turn_id: str
    session: str
    message: str
    reply: str
    calls: list[Step] = []
    scope: Scope = {}
    guest: bool = False
    outside: bool = False
    owner_spoke: bool = False
    automatic: bool = False  # Nobody typed the message: a task, a watcher or a job's end began the turn.
    project: str = ""


def record_episode(workspace: Workspace, episode: Episode) -> None:
    day, entry = f"{episode.time:%Y-%m-%d}", render_episode(episode)
    with locked(workspace.lock_file("memory")):  # `forget` may be replacing this very file.
        append_text(workspace.episodes / f"{day}.md", entry, header=f"# {day}\n\n")


def render_episode(episode: Episode) -> str:
    message, reply = episode.message, episode.reply
    tools = ", ".join(map(_describe, episode.calls)) or "none"
    if forgets(episode.calls):
        message, reply, tools = FORGETTING, "", "none"
    channel = re.sub(r"[^\w.-]", "", episode.scope.get("channel", ""))
    outside = episode.outside or episode.guest
    owner_spoke = outside and episode.owner_spoke and not episode.guest
    origin = Origin(episode.turn_id, episode.session, scope_key(episode.scope), outside, owner_spoke, episode.project)
    if owner_spoke and message != FORGETTING:  # In the list of tools, an argument could pass for a name.
        names = tool_names(call.name for call in episode.calls if call.outcome == "success")
        origin = origin._replace(succeeded=", ".join(names))
    speaker = "Automatic" if episode.automatic else "User"
    return (
        f"## {episode.time:%H:%M}{f' [{channel}]' if channel else ''} — {_said(message, HEADLINE_CHARS)}\n"
        f"{write_mark(origin)}\n"
        f"- **{speaker}:** {_said(message, SAID_CHARS)}\n"
        f"- **Tools:** {one_line(tools, TOOLS_CHARS)}\n"
        f"- **Response:** {_said(reply, SAID_CHARS)}\n\n"
    )


def _said(text: str, limit: int) -> str:
    return one_line(text[: limit * 4], limit) or "(empty)"


def _describe(call: Step) -> str:
    values = (f"{name}={v if isinstance(v, str) else to_json(v)}" for name, v in call.arguments.items())
    return " ".join(filter(None, [call.name, one_line(" ".join(values), ARGUMENT_CHARS), f"({call.outcome})"]))


def parse_episodes(text: str, day: str | None) -> list[Entry]:
    """Entries of both shapes, `## 09:14 — headline` with fields and `- 09:14 — summary`, and any prose."""
    head, *parts = _START.split("\n" + without_conflicts(text, partial=True))
    entries, line = _prose(head, 0, day), head.count("\n") + 1
    for sign, time, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        last, rest = line, ""
        if "\n" in body:
            if end := (_AFTER_TURN if "#" in sign else _AFTER_SUMMARY).search(body):
                body, rest = body[: end.start()], body[end.start() :]
            last += body.count("\n")
        said, origin = _turn(body) if "#" in sign else _summary(body)
        if said:
            entries.append(Entry(said, line, last, day, time.zfill(5), origin))
        if rest:
            entries += _prose(rest, last, day)
        line = last + rest.count("\n") + 1
    return entries


def _prose(text: str, first_line: int, day: str | None) -> list[Entry]:
    """What a person wrote between the entries."""
    facts = parse_facts(text, day)
    for fact in facts:
        fact.line, fact.last_line = fact.line + first_line - 1, fact.last_line + first_line - 1
    return facts


def _summary(body: str) -> tuple[str, Origin]:
    text = " ".join(body.split()) if "\n" in body else body.strip()
    if "<!--" not in text:
        return text, OWNER
    mark = MARK.search(text)
    closed, end, rest = MARK.sub("", text).rpartition("-->")  # A comment left open is only text here.
    return (without_comments(closed + end) + rest).strip(), read_mark(mark[1]) if mark else OWNER


def _turn(body: str) -> tuple[str, Origin]:
    headline, *lines = map(str.strip, body.split("\n"))
    fields: dict[str, list[str]] = {"user": [], "tools": [], "response": []}
    name, speaker, origin = "response", "User", None
    for line in filter(None, lines):
        if label := _FIELD.match(line):
            name, line = label[1].lower(), line[label.end() :]
            if name == "automatic":
                name, speaker = "user", "Automatic"
        elif mark := MARK.match(line):
            origin = origin or read_mark(mark[1])
            continue
        fields[name].append(line)
    message, tools, reply = map(" ".join, fields.values())
    if not message.startswith(headline.rstrip("…")):
        message = f"{headline} — {message}" if message else headline
    parts = ((speaker, message), ("Tools", tools), ("Reply", reply))
    said = " | ".join([f"{role}: {part}" for role, part in parts if part not in ("", "none", "(empty)")])
    return said, origin or (OUTSIDE if WEB_TOOL.search(tools) else OWNER)


def parse_conversation(text: str, path: Path, zone: tzinfo | None) -> list[Entry]:
    """One entry for each message. Its `line` is the message's number, as the file is often one line."""
    conversation = parse_object(text, path)
    messages = conversation.get("messages", [])
    if not isinstance(messages, list):
        raise InputError(f'{path}: "messages" must be a list; correct it')
    entries, outside = [], False
    for number, message in enumerate(messages, 1):
        if not isinstance(message, dict):
            continue
        outside = outside or any(WEB_TOOL.match(str(part.get("name"))) for part in _segments(message, "tool_call"))
        content = message.get("content") or "".join(str(part.get("delta", "")) for part in _segments(message, "text"))
        if isinstance(content, str) and content.strip():
            role = "User" if message.get("role") == "user" else "Reply"
            day, time = _when(message.get("timestamp") or conversation.get("createdAt"), zone)
            origin = Origin(session=encodable(path.stem), outside=outside)
            entries.append(Entry(f"{role}: {' '.join(content.split())}", number, number, day, time, origin))
    return entries


def _segments(message: Json, kind: str) -> list[Json]:
    segments = message.get("segments")
    parts = segments if isinstance(segments, list) else []
    return [part for part in parts if isinstance(part, dict) and part.get("kind") == kind]


def _when(milliseconds: Any, zone: tzinfo | None) -> tuple[str | None, str]:
    try:
        moment = datetime.fromtimestamp(milliseconds / 1000, zone)
    except (TypeError, ValueError, OverflowError, OSError):
        return None, ""
    return moment.date().isoformat(), f"{moment:%H:%M}"

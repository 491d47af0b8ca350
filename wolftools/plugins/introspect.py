"""The `introspect` capability: the agent's own memory and state, as the one it serves may see them."""

import math
import re
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from wolftools.api import ToolError, current_call
from wolftools.base.jsontext import Json
from wolftools.base.text import one_line
from wolftools.memory.edit import notes
from wolftools.memory.edit.facts import edit_project_note
from wolftools.memory.formats.project_notes import notes_file
from wolftools.memory.index.embedder import embedder
from wolftools.memory.index.words import content_words, words
from wolftools.memory.recall import browse
from wolftools.memory.recall.search import match_record, search_page, search_query
from wolftools.models.spending import ledger
from wolftools.workspace.paths import Workspace

__all__ = [
    "channel_status",
    "conversation_list",
    "conversation_read",
    "memory_forget",
    "memory_get",
    "memory_save",
    "memory_search",
    "memory_update",
    "project_note",
    "usage_report",
]

ARGUMENT_CHARS = 8000
MAX_RESULTS = 50
ENTRIES_SHOWN = 20
BRIEF_CHARS = 400
STEM_CHARS = 4
_PERIODS = {"today": 0, "yesterday": 1, "week": 6, "month": 29}

# By how they start, so that plurals and Wolffish's names work. Any other name means everywhere.
_SOURCES = {
    "episod": ("episode",),
    "summar": ("summary",),
    "consol": ("summary",),
    "knowle": ("knowledge", "note"),
    "note": ("note", "source"),
    "task": ("task",),
    **dict.fromkeys(("source", "doc", "file", "folder", "vault"), ("source",)),
    "conver": ("conversation", "episode"),
}


def memory_search(
    query: str, sources: list[str] | None = None, after: str = "", before: str = "", limit: int = 8, page: int = 1
) -> str:
    named = [name.lower() for name in sources or []]
    kinds = tuple(kind for start, some in _SOURCES.items() if any(n.startswith(start) for n in named) for kind in some)
    call, workspace = current_call(), _workspace()
    limit, page = at_most(limit), max(int(page), 1)
    days = day_of("after", after), day_of("before", before)
    asked = search_query(workspace, tidied(query), limit, kinds, *days, guest_scope() or call.scope, call.guest)
    found = search_page(workspace, asked, (page - 1) * limit, limit, embedder(workspace))
    matches = [match_record(workspace, fragment) for fragment in found.fragments]
    lines = listing(matches if call.tainted or call.guest else _without_stray_outside_text(matches, query))
    if found.total == len(found.fragments):
        return lines
    pages = math.ceil(found.total / limit)
    more = f" For the next, ask again with page={page + 1}." if page < pages else ""
    return f"{lines}\n[Page {page} of {pages}: {found.total} matches, {found.complete} with every word.{more}]"


def _without_stray_outside_text(matches: list[Json], query: str) -> list[Json]:
    """A chance hit must not taint the session. Outside text is quoted only where it alone has all that was asked."""
    stems = {word[:STEM_CHARS] for word in content_words(tidied(query))}
    complete = [match for match in matches if stems <= {word[:STEM_CHARS] for word in words(match["text"])}]
    needed = complete if all(match["outside"] for match in complete) else []
    pointer = {"outside": False, "text": "(outside text that may not bear on this; memory_get reads it)"}
    return [
        match | pointer if match["outside"] and not match.get("cite") and match not in needed else match
        for match in matches
    ]


def memory_get(ref: str, limit: int = 5) -> str:
    place = cited[1] if (cited := re.match(r"[\[ ]*(.*?:\d+)(?![^] ,])", ref)) else ref
    workspace = _workspace()
    found = browse.read_around(workspace, tidied(place), at_most(limit), guest_scope())
    return listing([match_record(workspace, passage) for passage in found])


def memory_save(fact: str, type: str = "", topic: str = "", replaces: str = "") -> str:
    call, workspace = current_call(), _workspace()
    note = notes.add_note(
        workspace,
        fact.encode(errors="backslashreplace").decode(),
        kind=tidied(type),
        scope=call.scope,
        tags=[tidied(topic)],
        source=_source(),
        outside=call.tainted or call.guest,
        supersedes=tidied(replaces),
    )
    lines = [f"Saved as {note.id}."]
    if note.outside and not call.guest and replace(note, outside=False).is_standing:
        lines.append(
            "It will NOT apply to later turns, as this one has read outside text. "
            "Save the owner's whole sentence word for word, or use memory_update, which asks them."
        )
    if replaces:
        lines.append("It replaces the old one.")
    if similar := notes.similar_notes(workspace, note):
        lines.append("If that makes one of these untrue, save it again with its id as `replaces`:")
        lines += [f"[{other.id}] {marked(asdict(other), one_line(other.text, 200))}" for other in similar]
    return "\n".join(lines)


def memory_update(file: str, new: str = "", old: str = "") -> str:
    owner_only()
    change = notes.edit_memory(_workspace(), tidied(file), old=tidied(old), new=tidied(new), source=_source())
    if not change:
        return "It says so already."
    return "\n".join(["Done.", *(line for edit in change.edits for line in edit.added if line)])


def project_note(text: str = "", replaces: str = "") -> str:
    owner_only()
    workspace = _workspace()
    path = notes_file(workspace, current_call().cwd)
    if not path:
        raise ToolError("only a trusted project has notes of its own; use memory_save")
    change = edit_project_note(workspace, path, old=tidied(replaces), new=tidied(text), source=_source())
    return "Saved. Later turns in this project will see it." if change else "It says so already."


def memory_forget(fact: str) -> str:
    from wolftools.memory.edit.forget import forget  # It loads the checkpoints, which a search does without.

    owner_only()
    workspace = _workspace()
    return forget(workspace, tidied(fact), source=_source()).describe(workspace)


def conversation_list(channel: str = "", query: str = "", after: str = "", before: str = "", limit: int = 20) -> str:
    workspace = _workspace()
    talks = (vars(talk) for talk in browse.list_conversations(workspace, guest_scope(), tidied(query)))
    found = [
        talk
        for talk in map(workspace.secrets.redact, talks)
        if channel.lower() in ("", talk["channel"].lower() or "cli")
        and (talk["last_day"] or "") >= after[:10]
        and (talk["first_day"] or "") <= (before[:10] or "9")
    ]
    lines = [
        f"{talk['name']}: {talk['entries']} entries, {talk['first_day']} to {talk['last_day']}; "
        + marked(talk, talk["opening"])
        for talk in found[: at_most(limit)]
    ]
    return "\n".join(lines) or "No conversations."


def conversation_read(id: str, to: int = 0, what: str = "all", detail: str = "brief", **keywords: Any) -> str:
    """As memory holds it. The session logs are not read, since they keep what was forgotten."""
    workspace = _workspace()
    numbered = enumerate(browse.read_conversation(workspace, tidied(id), guest_scope()), 1)
    entries = [match_record(workspace, passage, number=number) for number, passages in numbered for passage in passages]
    total, first = entries[-1]["number"], keywords.get("from", 0)  # No parameter can be called `from`.
    last = min(to or (first + ENTRIES_SHOWN - 1 if first else total), total)
    first = max(first or last - ENTRIES_SHOWN + 1, 1)
    lines, seen = [f"Entries {first} to {last} of {total}:"], set()
    for entry in entries:
        number, parts = entry["number"], entry["text"].split(" | ")
        if what in ("messages", "tools"):
            parts = [part for part in parts if part.startswith("Tools: ") == (what == "tools")]
        if first <= number <= last and parts and (detail == "full" or number not in seen):
            seen.add(number)
            text = " | ".join(part if detail == "full" else part[:BRIEF_CHARS] for part in parts)
            lines.append(f"{number}. {entry['date']} {marked(entry, text)}")
    return "\n".join(lines)


def channel_status() -> str:
    from wolftools.automation.integration import describe_integrations, status_line

    owner_only()
    return "\n".join(map(status_line, describe_integrations(_workspace()))) or "There are no channels."


def usage_report(period: str = "today", after: str = "", before: str = "") -> str:
    from wolftools.agent.reports import usage_table

    owner_only()
    workspace, period = _workspace(), period.lower().removeprefix("this").strip("_ ")
    first, last = day_of("after", after), day_of("before", before)
    if not (first or last or period.startswith("all")):
        if period not in _PERIODS:
            raise ToolError(f"period must be {', '.join(_PERIODS)} or all")
        first = workspace.now().date() - timedelta(_PERIODS[period])
        last = first if period == "yesterday" else None
    return usage_table(ledger.report(workspace, ["model"], first, last), ["model"])


def _source() -> str:
    return current_call().turn_id or "tool"


def _workspace() -> Workspace:
    return Workspace(current_call().workspace)


def tidied(argument: str) -> str:
    return argument[:ARGUMENT_CHARS].replace("\0", " ").encode(errors="replace").decode()


def day_of(name: str, written: str) -> date | None:
    try:
        return date(*map(int, written[:10].split("-"))) if written else None
    except (TypeError, ValueError, OverflowError):
        raise ToolError(f"{name}: {written[:40]!r} is not a date; write it like 2026-03-10") from None


def guest_scope() -> dict[str, str] | None:
    call = current_call()
    if call.guest and not call.scope:
        raise ToolError("a guest's call needs a scope")
    return call.scope if call.guest else None


def owner_only() -> None:
    if current_call().guest:
        raise ToolError("this is for the owner only", denied=True)


def at_most(limit: int) -> int:
    return max(1, min(int(limit), MAX_RESULTS))


def marked(record: Json, text: str) -> str:
    """Text from outside says so, and taints the turn."""
    if not record["outside"]:
        return text
    current_call().mark_outside()
    return f"(from outside) {text}"


def listing(matches: list[Json]) -> str:
    lines = []
    for match in matches:
        path, day = Path(match["source"]), match["date"] or ""
        when = f" {day}" if day and day not in path.name else ""
        place = match.get("cite") or f"{path.name}:{match['line']}"
        lines.append(f"[{place}{when}] {marked(match, match['text'])}")
    return "\n".join(lines) or "Nothing found."

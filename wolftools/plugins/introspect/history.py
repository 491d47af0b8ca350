"""Past conversations, as memory holds them. The session logs are not read, since they keep what was forgotten."""

from typing import Any

from wolftools.plugins.introspect.commands import at_most, marked, records, viewer_flags

ENTRIES_SHOWN = 20
BRIEF_CHARS = 400


def conversation_list(channel: str = "", query: str = "", after: str = "", before: str = "", limit: int = 20) -> str:
    about = [f"--about={query}"] if query else []
    found = [
        talk
        for talk in records("wolf-memory", "conversations", *viewer_flags(), *about)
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
    entries = records("wolf-memory", "conversations", *viewer_flags(), "--", id)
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

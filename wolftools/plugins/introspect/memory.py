"""Searching and changing memory."""

from wolftools.api import current_call
from wolftools.plugins.introspect.commands import (
    at_most,
    days_ago,
    flags,
    listing,
    marked,
    owner_only,
    records,
    run,
    scope_flags,
    source_flag,
    viewer_flags,
)

# By how they start, so that plurals and Wolffish's names work. Any other name means everywhere.
_SOURCES = {
    "episod": ("episode",),
    "summar": ("summary",),
    "consol": ("summary",),
    "knowle": ("knowledge", "note"),
    "note": ("note",),
    "task": ("task",),
    "conver": ("conversation", "episode"),
}


def memory_search(
    query: str, sources: list[str] | None = None, after: str = "", before: str = "", limit: int = 8
) -> str:
    named = [name.lower() for name in sources or []]
    kinds = [
        f"--in={kind}" for start, some in _SOURCES.items() if any(n.startswith(start) for n in named) for kind in some
    ]
    options = flags(after=after[:10], before=before[:10], limit=at_most(limit))
    return listing(records("wolf-memory", "search", *viewer_flags(), *kinds, *options, "--", query))


def memory_get(ref: str, limit: int = 5) -> str:
    place = ref.strip("[] ").partition(" ")[0] if ":" in ref else ref
    return listing(records("wolf-memory", "get", *viewer_flags(), *flags(limit=at_most(limit)), "--", place))


def wolffish_recall(query: str = "", date: str = "", source: str = "", limit: int = 10) -> str:
    return memory_search(query, [source], date, date, limit) if query or date else wolffish_memory()


def wolffish_memory(days: int = 3) -> str:
    return memory_search("", ["episodes"], after=str(days_ago(days - 1)), limit=25)


def memory_save(fact: str, type: str = "", topic: str = "", replaces: str = "") -> str:
    call = current_call()
    options = flags(kind=type, tag=topic, supersedes=replaces) + ["--outside"] * (call.tainted or call.guest)
    (note,) = records("wolf-memory", "add", *scope_flags(), source_flag(), *options, "-", stdin=fact)
    similar = [f"[{other['id']}] {marked(other, other['text'])}" for other in note["similar"]]
    hint = ["If that makes one of these untrue, save it again with its id as `replaces`:"] * bool(similar)
    return "\n".join([f"Saved as {note['id']}.", *hint, *similar])


def memory_update(file: str, new: str = "", old: str = "") -> str:
    owner_only()
    changes = records("wolf-memory", "edit", source_flag(), *flags(replace=old), "--", file, new)
    written = [line for change in changes for edit in change["edits"] for line in edit["added"] if line]
    return "\n".join(["Done.", *written]) if changes else "It says so already."


def memory_forget(fact: str) -> str:
    owner_only()
    return run("wolf-memory", "forget", "--text", source_flag(), "--", fact)

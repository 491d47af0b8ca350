"""The files that can be recalled: where they are, whether they changed, and what they hold."""

import os
import re
import stat
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from wolftools.memory.entries import Entry, Origin
from wolftools.memory.markdown import day_in, parse_facts
from wolftools.memory.tombstones import digest, read_tombstones, tombstone_file
from wolftools.workspace.files import read_text
from wolftools.workspace.paths import Workspace, file_stamp


class Source(NamedTuple):
    kind: str
    folder: str  # Relative to the workspace, with its last slash.
    prefix: str = ""
    suffixes: tuple[str, ...] = (".md", ".MD")


# Indexed in this order, and the later wins a tie for a place among the candidates.
SOURCES = (
    Source("task", "brain/motor/tasks/"),
    Source("conversation", "brain/conversations/", "conv-", (".json",)),
    Source("episode", "brain/hippocampus/episodes/"),
    Source("summary", "brain/hippocampus/consolidated/"),
    Source("knowledge", "brain/hippocampus/knowledge/"),
    Source("knowledge", "", "MEMORY.md"),
    Source("knowledge", "brain/identity/", "user.md"),
    Source("note", "brain/hippocampus/notes/"),
)
KINDS = tuple(dict.fromkeys(source.kind for source in SOURCES))


def scan(workspace: Workspace, source: Source) -> dict[str, int]:
    """Each file's name, with a number that changes whenever the file does. This runs before every search."""
    try:
        folder = os.open(workspace.root / source.folder, os.O_RDONLY | os.O_DIRECTORY)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    # What a conversation gives depends on what was forgotten, too.
    extra = hash(file_stamp(tombstone_file(workspace)) or 0) >> 8 if source.kind == "conversation" else 0
    stamps, prefix, suffixes = {}, source.prefix, source.suffixes
    try:
        for name in os.listdir(folder):
            if name.endswith(suffixes) and name[0] != "." and (not prefix or name.startswith(prefix)):
                try:
                    status = os.stat(name, dir_fd=folder)
                except OSError:
                    continue  # Deleted just now, or a dangling link.
                if stat.S_ISREG(status.st_mode):
                    stamps[name] = (status.st_ctime_ns ^ extra) + status.st_size
    finally:
        os.close(folder)
    return stamps


def read_entries(workspace: Workspace, kind: str, path: Path) -> list[Entry]:
    """Each parser is imported here, since most searches find few files changed, or none."""
    text = read_text(path, lenient=True)
    if kind == "episode":
        from wolftools.memory.episodes import parse_episodes

        return parse_episodes(text, day_in(path.name))
    if kind == "task":
        from wolftools.memory.tasks import parse_task

        return parse_task(text)
    if kind == "note":
        from wolftools.memory.note_file import note_entries

        return note_entries(text, path)
    if kind == "conversation":
        from wolftools.memory.conversations import parse_conversation

        forgotten = read_tombstones(workspace)
        entries = parse_conversation(text, path, workspace.timezone)
        return [entry for entry in entries if not forgotten or digest(entry.text) not in forgotten]
    # These are the owner's alone, so a mark in them grants no scope.
    facts = parse_facts(text, _monday(path.name) if kind == "summary" else None)
    return [replace(fact, origin=Origin(outside=fact.origin.outside)) for fact in facts]


def _monday(name: str) -> str | None:
    week = re.match(r"(\d{4})-W(\d\d)", name, re.IGNORECASE)
    try:
        return date.fromisocalendar(int(week[1]), int(week[2]), 1).isoformat() if week else None
    except ValueError:
        return None

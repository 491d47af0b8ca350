"""A project's own notes: one file of facts in the workspace, which every turn in that project starts with."""

import re
from pathlib import Path

from wolftools.base.conflicts import agreed
from wolftools.base.errors import warn
from wolftools.base.files import read_text
from wolftools.memory.formats.entries import digest, parse_facts
from wolftools.workspace.job_copies import originals_of
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import project_of

MAX_CHARS = 2000
HINT = "Keep what was hard to find out here, like a test command, by call_tool: project_note(text)."


def notes_file(workspace: Workspace, cwd: Path) -> Path | None:
    """None outside a trusted project, since a stranger's files could dictate a note. A job's copy has its project's."""
    project = project_of(workspace, cwd)
    if not project:
        return None
    root = [project, *originals_of(workspace, project)][-1]
    name = re.sub(r"[^A-Za-z0-9]+", "-", root.name)[:40].strip("-") or "project"
    return workspace.project_notes / f"{name}-{digest(ascii(str(root)))[:8]}.md"


def as_shown(text: str) -> str:
    return "".join(f"- {fact.titled}\n" for fact in parse_facts(text) if not fact.origin.outside)


def prompt_text(workspace: Workspace, cwd: Path) -> str:
    path = notes_file(workspace, cwd)
    if not path:
        return ""
    notes = as_shown(agreed(read_text(path, lenient=True), path))
    if len(notes) > MAX_CHARS:
        warn(f"{path}: only its first {MAX_CHARS} characters are in the prompt; shorten it")
        notes = notes[: notes.rfind("\n", 0, MAX_CHARS) + 1]
    return f"Your notes from earlier work here; replace any that proves wrong:\n{notes}{HINT}" if notes else HINT

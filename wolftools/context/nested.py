"""The instructions of a project's inner folders. They follow a result, so that the cached prefix stays as it is."""

import os
import re
from pathlib import Path

from wolftools.base.remade import is_remade
from wolftools.base.text import fit_middle, visible
from wolftools.context.instructions import instruction_files, instruction_texts
from wolftools.records.messages import Message, ToolCall, results_of
from wolftools.tools.gate.shell_syntax import ShellLine
from wolftools.tools.writing import INSTRUCTIONS_NOTE
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import INSTRUCTION_FILES, project_of

MAX_WORDS = 100


def nested_instructions(workspace: Workspace, cwd: Path, call: ToolCall, prompt: list[Message], tokens: int) -> str:
    """For the files that a call names, less what the system prompt or an earlier result in `prompt` holds."""
    cwd = Path(os.path.realpath(cwd))
    named = (folder for path in _named(call, cwd) for folder in (path, *path.parents))
    folders = {folder for folder in named if not cwd.is_relative_to(folder)}
    folders = {folder for folder in folders if any(os.path.isfile(folder / name) for name in INSTRUCTION_FILES)}
    if not folders or not (project := project_of(workspace, cwd)):
        return ""
    files: dict[Path, Path] = {}
    for folder in sorted(folders):
        # A package's instructions are a stranger's.
        if folder.is_relative_to(project) and not any(is_remade(str(above)) for above in (folder, *folder.parents)):
            files |= instruction_files(workspace, folder)
    known = set(instruction_files(workspace, cwd).values())
    results = [result["output"] for message in prompt for result in results_of(message)]
    notes = []
    for text in instruction_texts({file: target for file, target in files.items() if target not in known}):
        fitted = fit_middle(visible(workspace.secrets.redact(text)), tokens, "read the file for the rest")
        note = f"\n\n{INSTRUCTIONS_NOTE}\n{fitted}"
        if not any(note in result for result in results):
            notes.append(note)
    return "".join(notes)


def _named(call: ToolCall, cwd: Path) -> list[Path]:
    folder, path, command = (str(call["arguments"].get(name) or "") for name in ("cwd", "path", "command"))
    if not (folder + path).isprintable():
        return []
    base = cwd / os.path.expanduser(folder)
    whole_words = [word for word in ShellLine(command).long_names if word.isprintable()]
    names = [*re.findall(r"[\w./+@-]+", command)[:MAX_WORDS], *whole_words[:MAX_WORDS]]
    words = [base / os.path.expanduser(name) for name in names]
    paths = [base / os.path.expanduser(path), *filter(os.path.exists, words)]
    return [Path(os.path.realpath(path)) for path in paths]

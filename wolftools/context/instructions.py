"""A trusted project's AGENTS.md files: which of them may join a prompt, and their text."""

import os
from pathlib import Path

from wolftools.base.errors import warn
from wolftools.base.files import home_relative, read_text
from wolftools.base.limits import MEGABYTE
from wolftools.base.text import tidy_markdown
from wolftools.tools.gate.protected import OutsideText, why_unreadable
from wolftools.tools.sandbox.sweeper import is_doubted, unswept
from wolftools.workspace.instructions import imports_of
from wolftools.workspace.paths import Workspace, file_stamp
from wolftools.workspace.projects import INSTRUCTION_FILES, project_of

MAX_BYTES = MEGABYTE


def instruction_files(workspace: Workspace, cwd: Path) -> dict[Path, Path]:
    """One for each folder from the project's root down to `cwd`, and what it imports, with where their links lead."""
    if not (project := project_of(workspace, cwd)):
        return {}
    cwd, found = Path(os.path.realpath(cwd)), {}
    for folder in reversed([folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(project)]):
        for file in filter(os.path.isfile, (folder / name for name in INSTRUCTION_FILES)):
            if _may_be_planted(workspace, target := Path(os.path.realpath(file))):
                continue
            if problem := _problem(workspace, project, file, target):
                warn(f"{file} is left out of the prompt: {problem}")
            else:
                found[file] = target
                _add_imports(workspace, project, file, found)
            break
    return found


def _add_imports(workspace: Workspace, project: Path, file: Path, found: dict[Path, Path]) -> None:
    for path in filter(os.path.isfile, imports_of(file)):
        target = Path(os.path.realpath(path))
        if target in found.values() or _may_be_planted(workspace, target):
            continue
        problem: str | None
        if not (path.is_relative_to(file.parent) and target.is_relative_to(file.parent)):
            problem = f"it lies outside the folder of {file}, which imports it; move it there"
        elif why_unreadable(workspace, target) or OutsideText(workspace).found_in(target):
            problem = "it may hold secrets or text from outside; put the text in the file that imports it"
        else:
            problem = _problem(workspace, project, file, target)
        if problem:
            warn(f"{path} is left out of the prompt: {problem}")
        else:
            found[path] = target


def instruction_texts(files: dict[Path, Path]) -> list[str]:
    texts = {file: tidy_markdown(read_text(target, lenient=True)) for file, target in files.items()}
    return [f"From {home_relative(file)}:\n{text}" for file, text in texts.items() if text]


def _may_be_planted(workspace: Workspace, target: Path) -> bool:
    """By a confined command, which may still be running. Looking sets aside what a killed one left."""
    before = file_stamp(target)
    vouched = all(baseline.vouches_for(target) for baseline in unswept(workspace))
    return not (vouched and before and file_stamp(target) == before)


def _problem(workspace: Workspace, project: Path, file: Path, target: Path) -> str | None:
    """A link is followed only where the gate guards its target too."""
    if is_doubted(workspace, target):
        return "a confined command may have written it; check it, and save it again"
    if not target.is_relative_to(project if target.name in INSTRUCTION_FILES else file.parent):
        return "it links out of its folder; put the text in the file itself"
    if target != file and why_unreadable(workspace, target):
        return "it links to a file that may hold secrets; put the text in the file itself"
    if not os.access(target, os.R_OK):
        return "it cannot be read; check its permissions"
    return "it is larger than 1 MB; shorten it" if target.stat().st_size > MAX_BYTES else None

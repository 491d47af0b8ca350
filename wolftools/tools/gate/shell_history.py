"""The writes to a repository that need no approval besides staging: branches, and git's part of a longer line."""

import os
from itertools import groupby, takewhile
from pathlib import Path

from wolftools.base.errors import WolfError
from wolftools.base.text import lazy_regex
from wolftools.tools.gate.project_files import run_by_git, why_guarded
from wolftools.tools.gate.protected import is_named_like_a_secret
from wolftools.tools.gate.rules import Stage
from wolftools.tools.gate.shell_reach import BRANCHING, STAGING
from wolftools.tools.gate.shell_syntax import Command
from wolftools.workspace.git import git
from wolftools.workspace.projects import git_folders

MAX_SWITCHED = 500  # Files that differ between two branches; each is checked.

_NAME = r"\w[\w-]*(?:[./]\w[\w-]*)*"
_MAKING = lazy_regex(
    rf"git (?:branch|(?P<switches>checkout(?: -q)? -q?b|switch(?: -q)? (?:-q?c|--create))) (?P<name>{_NAME})"
    rf"(?: (?P<start>{_NAME}))?"
)
_SWITCHING = lazy_regex(rf"git (?:checkout|switch)(?: -q)? (?P<name>{_NAME})")
_HOOKS = ("post-checkout", "reference-transaction")
# What these do to the shell would be lost between two stages.
_CHANGING_THE_SHELL = lazy_regex(r"cd|pushd|popd|source|\.|export|declare|set|unset|alias|eval|exec|exit|umask|trap")


def git_command(part: Command) -> str | None:
    return part.words[1].text if len(part.words) > 1 and part.words[0].text == "git" else None


def new_branches(parts: list[Command], repository: Path, project: Path) -> list[str] | None:
    """The branches that these commands make. None unless they only make and switch, in ways that undo takes back."""
    folders = git_folders(repository)
    hooks = [place / inner / name for place in run_by_git(repository) for inner in ("", "hooks") for name in _HOOKS]
    if not folders or folders[-1].name != ".git" or any(map(os.path.lexists, [folders[-1] / "reftable", *hooks])):
        return None
    made: list[str] = []
    for part in parts:
        said = " ".join(word.text if " " not in word.text else "?" for word in part.words)
        if making := _MAKING.fullmatch(said):
            made.append(making["name"])
            target = making["start"] or "HEAD"
        elif switching := _SWITCHING.fullmatch(said):
            target = switching["name"]
        else:
            return None
        is_here = (making and target == "HEAD") or (target in made and not making)
        if not (is_here or _can_switch_to(target, repository, project)):
            return None
    return made


def _can_switch_to(branch: str, repository: Path, project: Path) -> bool:
    """In the sandbox, git would stop half way at a file that is guarded or hidden. A remote's branch sets config."""
    options = ("--name-only", "--no-renames", "--no-ext-diff", "-z")
    try:
        names = git(repository, "diff", *options, "HEAD", f"refs/heads/{branch}", "--").split("\0")[:-1]
    except WolfError:
        return False
    paths = [repository / name for name in names]
    if len(paths) > MAX_SWITCHED:
        return False
    return not any(is_named_like_a_secret(path) or why_guarded(project, path) for path in paths)


def stages_of(commands: list[Command], unknown: list[Command], folder: Path) -> list[Stage]:
    """A chain such as `make && git add .` as separate runs, so that only git's own can write to the repository.

    `unknown` are the commands that do more than look. Empty if the runs might not do just what the line would.
    """
    if any(command.after not in ("", "&&", "|") for command in commands):
        return []
    opening = list(takewhile(lambda command: command.words[0].text in ("cd", "source", "."), commands))
    pipelines: list[list[Command]] = []
    for command in commands[len(opening) :]:
        program = command.words[0].text
        is_assignment = all("=" in word.text for word in command.words)
        if is_assignment or _CHANGING_THE_SHELL.fullmatch(program):
            return []
        if command.after != "|":
            pipelines.append([])
        elif not pipelines:
            return []
        pipelines[-1].append(command)
    if any(command.after == "|" or (command.words[0].text == "cd" and command in unknown) for command in opening):
        return []

    stages = []
    for writes_history, group in groupby(pipelines, lambda pipeline: any(_writes(part, unknown) for part in pipeline)):
        parts = [part for pipeline in group for part in pipeline]
        others = [part for part in parts if part in unknown and not _writes(part, unknown)]
        if others and (writes_history or any(word.text == "git" for part in others for word in part.words)):
            return []
        first = [part for part in opening if part.words[0].text == "cd" or not writes_history]
        text = " ".join(f"{part.after or '&&'} {part.source}" for part in [*first, *parts]).removeprefix("&& ")
        stages.append(Stage(text, folder if writes_history else None))
    return stages if len(stages) > 1 else []


def _writes(part: Command, unknown: list[Command]) -> bool:
    return part in unknown and git_command(part) in (*STAGING, *BRANCHING, "commit")

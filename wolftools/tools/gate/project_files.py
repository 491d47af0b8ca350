"""What stays guarded in a trusted project: the files that steer later turns, or that run outside the sandbox."""

import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from wolftools.base.child import absolute_entries
from wolftools.base.paths import holds, once_per_look, paths_in, real, within
from wolftools.tools.caller import Caller
from wolftools.tools.gate.home import git_paths, with_git_includes
from wolftools.workspace.instructions import guarded_imports
from wolftools.workspace.job_copies import ORIGINAL_LINK, copy_holding, originals_of
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import (
    INSTRUCTION_FILES,
    git_folders,
    project_of,
    repository_of,
    trusted_projects,
    why_untrustable,
)

_OTHER_AGENTS = (".claude", ".codex", ".mcp.json", "AGENTS.override.md", "CLAUDE.local.md")
_GUARDED = (*INSTRUCTION_FILES, ".git", ".envrc", ".githooks", ".husky", *_OTHER_AGENTS)
GUARDED_NAMES = frozenset(map(str.casefold, _GUARDED))
# What in a git folder makes git run a program, or take its settings from elsewhere.
GUARDED_IN_GIT = ("config", "config.worktree", "hooks", "commondir", "gitdir", "modules", "worktrees")


def trusted_project(workspace: Workspace, caller: Caller) -> Path | None:
    return project_of(workspace, caller.cwd, guest=caller.guest)


def trustable(workspace: Workspace, caller: Caller) -> Path | None:
    """The repository that the caller works in, if it is not trusted yet and could be."""
    if caller.guest or trusted_project(workspace, caller) or not (root := repository_of(caller.cwd)):
        return None
    return None if why_untrustable(workspace, root) else root


def why_not_the_jobs(workspace: Workspace, caller: Caller, path: Path) -> str | None:
    """A job with a copy leaves the original alone, whatever a rule allows."""
    for original in originals_of(workspace, caller.cwd):
        if real(path).is_relative_to(original):
            return f"this job works on its copy of {original}; use the same path within the working directory"
    return None


def why_guarded_anywhere(workspace: Workspace, path: Path) -> str | None:
    """A project's instructions steer later turns, wherever this one works."""
    forms = (Path(os.path.abspath(path)), real(path))
    roots = [root for root in trusted_projects(workspace) if any(map(partial(within, folder=root), (path, real(path))))]
    roots += [copy.root for copy in (copy_holding(workspace, form) for form in forms) if copy]
    return next(filter(None, (why_guarded(root, path) for root in roots)), None)


@once_per_look
def why_guarded(project: Path, path: Path) -> str | None:
    """Why trust does not cover a write to this file of the project."""
    target = real(path)
    reason = f"{target} steers later turns, or runs outside the sandbox"
    forms = [form for form in (target, Path(os.path.abspath(path))) if form.is_relative_to(project)]
    names = {part.casefold() for form in forms for part in form.relative_to(project).parts}
    if names & GUARDED_NAMES:
        return reason
    folders = [folder for folder in target.parents if holds(project, folder)]
    places = [*programs_in(project), *(place for folder in {project, *folders} for place in run_by_git(folder))]
    places += [place for folder in folders for place in paths_in(folder, _GUARDED)]  # Each may be a link to this.
    places += [path for folder in folders for name in INSTRUCTION_FILES for path in guarded_imports(folder / name)]
    if any(within(target, real(place)) for place in places):
        return reason
    return None


@once_per_look
def programs_in(project: Path) -> list[Path]:
    """Its folders on PATH, where anything can pose as any program, and the Python that runs us."""
    folders = map(real, filter(None, [*absolute_entries("PATH").split(os.pathsep), sys.prefix]))
    found = [folder for folder in folders if holds(project, folder)]
    original = real(project.parent / ORIGINAL_LINK)
    if os.path.islink(project.parent / ORIGINAL_LINK) and project.parent.parent.name == "copies":
        found += [project / folder.relative_to(original) for folder in programs_in(original)]  # They take their place.
    return found


def run_by_git(repository: Path) -> list[Path]:
    """Its git folders, and the hooks and settings that it keeps outside them."""
    found = git_folders(repository)
    for folder in list(found):
        own, *included = with_git_includes([folder / "config"])
        configs = (own, *included, Path.home() / ".gitconfig")
        hooks = [repository / name for config in configs for name in git_paths(config, "hookspath")]
        found += included + hooks
        for hook_folder in (folder / "hooks", *hooks):  # A hook is often a link to a script of the project's.
            with suppress(OSError):
                found += [hook for hook in hook_folder.iterdir() if hook.is_symlink()]
    return [path for path in found if real(path) != repository]

"""A run's git repository: committing its progress, and describing it."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from wolftools.automation.jobs.runs import RUN_FILE, SUBJOBS, Run, find_run, run_folder, run_record, save_run
from wolftools.base.errors import WolfError, warn
from wolftools.base.files import append_text, read_text, write_file
from wolftools.base.jsontext import Json
from wolftools.workspace.git import git, holds_key
from wolftools.workspace.paths import Workspace

RECENT_COMMITS = 10
_EXCLUDE = ".git/info/exclude"


def require_git() -> None:
    if not shutil.which("git"):
        raise WolfError("jobs need git, which is not on PATH; install it and try again")


def open_repository(folder: Path) -> None:
    """Create it, or mend what a kill left. The caller owns the run, so any git lock is stale."""
    if not shutil.which("git"):
        return
    for stale in [*folder.glob(".git/*.lock"), *folder.glob(".git/refs/heads/*.lock")]:
        stale.unlink(missing_ok=True)
    git(folder, "init", "--quiet", "--template=")
    if not (folder / _EXCLUDE).exists():
        write_file(folder / _EXCLUDE, f"/{SUBJOBS}/\n.*.tmp\n", durable=False)


def commit_run(workspace: Workspace, run: Run, message: str) -> None:
    """Save `run.json` and commit. Trouble with git does not cost the run its work."""
    folder = run_folder(workspace, run.run_id)
    save_run(workspace, run)
    if not shutil.which("git"):
        return
    try:
        _exclude_keys(workspace, folder)
        with suppress(WolfError):  # An unreadable file, or an empty repository inside, holds up nothing else.
            git(folder, "add", "--all", "--ignore-errors")
        git(folder, "add", "--force", RUN_FILE)
        git(folder, "commit", "--quiet", "--allow-empty", "--message", message)
    except (WolfError, OSError) as error:
        warn(f"no commit was made: {error}")


def describe_workspace(workspace: Workspace, job_or_run: str | None = None) -> Json:
    """A run's record, with `git_status` and `commits` as lists of lines."""
    run = find_run(workspace, job_or_run)
    folder = run_folder(workspace, run.run_id)
    status, commits = "", ""
    with suppress(WolfError):  # A run that has not started has no commit yet.
        status = git(folder, "--no-optional-locks", "status", "--short")
        commits = git(folder, "log", f"--max-count={RECENT_COMMITS}", "--format=%h %s")
    return run_record(workspace, run) | {"git_status": status.splitlines(), "commits": commits.splitlines()}


def own_files(folder: Path) -> list[Path]:
    """What the run has made, less what git is told to ignore."""
    try:
        names = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    except WolfError:
        return []  # The commit has said what is wrong.
    return [folder / name for name in names if name not in ("", RUN_FILE)]


def _exclude_keys(workspace: Workspace, folder: Path) -> None:
    changed = git(folder, "ls-files", "-z", "--others", "--modified", "--exclude-standard").split("\0")
    for name in changed:
        if name != RUN_FILE and holds_key(workspace, folder / name):
            warn(f"{folder / name} holds a key, so it stays out of git")
            pattern = "/" + re.sub(r"([\\*?\[ ])", r"\\\1", name).replace("\n", "?") + "\n"
            if pattern not in read_text(folder / _EXCLUDE, lenient=True):
                append_text(folder / _EXCLUDE, pattern)
            git(folder, "rm", "--quiet", "--force", "--cached", "--ignore-unmatch", "--", name)

"""Git, shielded from the user's own configuration and hooks, and the workspace's history in it."""

import os
import re
import subprocess
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from wolftools.base.child import absolute_entries
from wolftools.base.conflicts import conflict_in, is_conflict_copy
from wolftools.base.errors import WolfError, warn
from wolftools.base.files import append_text, decode, read_bytes, read_json, read_text, write_file
from wolftools.base.locks import locked
from wolftools.workspace.paths import Workspace, file_stamp
from wolftools.workspace.projects import git_folders
from wolftools.workspace.queue import tell_owner
from wolftools.workspace.secrets import keys_in

_FIXED_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.excludesFile=/dev/null",
    "core.attributesFile=/dev/null",
    "core.quotePath=false",
    "commit.gpgSign=false",
    "gc.autoDetach=false",
    "init.defaultBranch=main",
    "user.name=wolftools",
    "user.email=wolftools@localhost",
)
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")
HEADING = "# Kept out of git by wolf-init"
LISTING_SECONDS = 60  # Git would wait for ever on an index that is a pipe.
NAMES_AT_ONCE = 200  # A command line has a limit.
_WITHHELD, _END = "# Files that hold a key, listed afresh by each nightly commit\n", "# End of that list\n"
IGNORED = (
    HEADING,
    "/brain/cortex.db*",
    "/brain/prefrontal/.debug/",
    "/config.json",
    "config.json.bak",
    "*.env",
    "/jobs/",
    "/runs/",
    "/scratch/",
    "/store/",
    ".*.tmp",
    "__pycache__/",
    "node_modules/",
)


def git(folder: Path, *arguments: str, index: Path | None = None, stdin: str = "", timeout: float | None = None) -> str:
    """Run git on the repository at `folder` itself, never on one above it. `index` stands in for its own."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": str(folder.resolve().parent),
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_ALLOW_PROTOCOL": "none",  # A partial clone would fetch what it lacks, with any program that it names.
        "PATH": absolute_entries("PATH") or os.defpath,
    }
    if index:
        environment["GIT_INDEX_FILE"] = str(index.absolute())
    settings = [part for setting in _FIXED_SETTINGS for part in ("-c", setting)]
    try:
        done = subprocess.run(
            ["git", *settings, "-C", str(folder), *arguments],
            env=environment,
            input=os.fsencode(stdin),
            capture_output=True,
            timeout=timeout,
            check=False,
        )
    except FileNotFoundError:
        raise WolfError("git is not installed; install it and try again") from None
    if done.returncode:
        raise WolfError(
            f"{folder}: git {arguments[0]} failed: {os.fsdecode(done.stderr.strip() or done.stdout.strip())}"
        )
    return os.fsdecode(done.stdout)


def tracked_files(repository: Path, *, submodules: bool = False) -> tuple[str, ...] | None:
    """In order. None if there is no git, or it cannot read the repository. Git is asked once for each index."""
    return _tracked_files(repository, submodules, index_stamp(repository))


def index_stamp(repository: Path) -> int:
    return hash(tuple(file_stamp(folder / "index") or 0 for folder in git_folders(repository)))


@lru_cache(maxsize=16)
def _tracked_files(repository: Path, submodules: bool, _stamp: int) -> tuple[str, ...] | None:
    options = ["--recurse-submodules"] if submodules else []
    try:
        listed = git(repository, "ls-files", "-z", *options, timeout=LISTING_SECONDS)
    except (WolfError, OSError, subprocess.TimeoutExpired):
        return None
    return tuple(sorted(listed.split("\0")[:-1]))


def start_versioning(workspace: Workspace) -> None:
    git(workspace.root, "init", "--quiet")
    _ignore(workspace, list(IGNORED))
    if obstacle := _obstacle(workspace):
        raise WolfError(obstacle)
    commit_workspace(workspace, "Save the workspace")


def commit_workspace(workspace: Workspace, message: str) -> None:
    """Commit everything, if `wolf-init --git` set this workspace up and anything changed."""
    root = workspace.root
    if not (root / ".git").exists() or HEADING not in read_text(root / ".gitignore"):
        return
    with locked(workspace.lock_file("git")):
        if obstacle := _obstacle(workspace):
            warn(obstacle)
            tell_owner(workspace, obstacle, key=f"git {obstacle}")
            return
        _stage(workspace)
        if git(root, "diff", "--cached", "--name-only"):
            git(root, "commit", "--quiet", "--message", message)


def _stage(workspace: Workspace) -> None:
    """Every change but that of a conflict copy or a file with a key. Git keeps the version that it has of those.

    Taking one out of git would delete it on every machine that pulls.
    """
    root = workspace.root
    for name in _names(root, "diff", "--cached", "--name-only", "--no-renames"):
        if holds_key(workspace, root / name) or is_conflict_copy(name):
            git(root, "reset", "--quiet", "--", name)
    exclude_file = root / git(root, "rev-parse", "--git-path", "info/exclude").removesuffix("\n")
    excluded = read_text(exclude_file)
    if _WITHHELD not in excluded:  # So this is the first commit since the upgrade.
        _take_back_untracked(root)
    excluded = re.sub(f"(?s){_WITHHELD}.*?{_END}", "", excluded).rstrip("\n") + "\n"
    write_file(exclude_file, f"{excluded}{_WITHHELD}{_END}")

    modified, new = _names(root, "ls-files", "--modified"), _names(root, "ls-files", "--others", "--exclude-standard")
    changed = modified + new
    withheld = [name for name in changed if holds_key(workspace, root / name)]
    # So that the owner's own `git add -A` passes over a new one too.
    write_file(exclude_file, excluded + _WITHHELD + "".join(f"{_pattern(name)}\n" for name in withheld) + _END)
    for name in withheld:
        _report_key(workspace, name)
    copies = [name for name in changed if is_conflict_copy(name) and os.path.lexists(root / name)]
    for how, names in (("--update", modified), ("--all", new)):
        wanted = sorted(set(names).difference(withheld, copies))
        for start in range(0, len(wanted), NAMES_AT_ONCE):
            git(root, "add", how, "--", *wanted[start : start + NAMES_AT_ONCE])


def _report_key(workspace: Workspace, name: str) -> None:
    """The owner is told once for each version that git is left with."""
    path, kept = workspace.root / name, git(workspace.root, "ls-files", "--stage", "--", name)
    result = "git keeps its last version without one" if kept else "it stays out of git"
    remedy = "move the key to secrets.env"
    if path == workspace.config_file:
        remedy = "give that setting again with wolf-config set, which moves the key to secrets.env"
    warn(message := f"{path} holds a key, so {result}; {remedy}")
    tell_owner(workspace, message, key=f"git key {name} {kept}")


def _take_back_untracked(root: Path) -> None:
    """Earlier releases took a file with a key out of git and ignored it for good, in one commit of their own."""
    lines = read_text(root / ".gitignore").split("\n")
    if not git(root, "rev-list", "--all", "--max-count=1"):
        return
    for commit in git(
        root, "rev-list", "--author=wolftools@localhost", "--no-merges", "HEAD", "--", ".gitignore"
    ).split():
        added = git(root, "diff-tree", "--patch", commit, "--", ".gitignore").split("\n")
        for name in _names(root, "diff-tree", "-r", "--no-commit-id", "--name-only", "--diff-filter=D", commit):
            pattern = _pattern(name)
            if f"+{pattern}" in added and pattern in lines and (root / name).is_file():
                git(root, "reset", "--quiet", f"{commit}^", "--", name)
                lines.remove(pattern)
                write_file(root / ".gitignore", "\n".join(lines))


def _names(root: Path, command: str, *options: str) -> list[str]:
    return git(root, command, "-z", *options).split("\0")[:-1]


def _pattern(name: str) -> str:
    """The line of an ignore file that matches this file alone."""
    return "/" + re.sub(r"[\n\r\ud800-\udfff]", "?", re.sub(r"([\\*?\[ ])", r"\\\1", name))


def unresolved(workspace: Workspace, files: list[Path]) -> list[str]:
    """The merges that wait for the owner, as sentences: markers in any of `files`, and what git left unfinished."""
    root, found = workspace.root, {}
    for path in files:
        with suppress(OSError, WolfError):
            if path.is_file() and (problem := conflict_in(decode(read_bytes(path), path, lenient=True), path)):
                found[path] = problem
    if (root / ".git").exists():
        for name in filter(None, git(root, "diff", "--name-only", "-z", "--diff-filter=U").split("\0")):
            found.setdefault(root / name, f"{root / name}: a merge is unresolved; check the file, then git add it")
        if not found and any((root / ".git" / name).exists() for name in _UNDER_WAY):
            found[root] = f"{root}: git is in the middle of a merge or rebase; git status says how to finish it"
    return list(found.values())


def _obstacle(workspace: Workspace) -> str | None:
    """Why nothing may be committed now."""
    root = workspace.root
    names = git(root, "ls-files", "-z", "--others", "--modified", "--exclude-standard")
    names += git(root, "diff", "--cached", "--name-only", "-z")
    problems = unresolved(workspace, [root / name for name in names.split("\0") if not is_conflict_copy(name)])
    return f"nothing is committed, since {problems[0]}" if problems else None


def holds_key(workspace: Workspace, path: Path) -> bool:
    if not path.is_file() or path.is_symlink():
        return False
    if path == workspace.config_file and keys_in(read_json(path)):
        return True
    text = path.read_bytes().replace(b"\0", b"").decode(errors="replace")  # Dropping NULs uncovers UTF-16.
    return workspace.secrets.redact(text) != text


def _ignore(workspace: Workspace, patterns: list[str]) -> None:
    path = workspace.root / ".gitignore"
    present = read_text(path).split("\n")
    if missing := [pattern for pattern in patterns if pattern not in present]:
        append_text(path, "\n".join(missing) + "\n")

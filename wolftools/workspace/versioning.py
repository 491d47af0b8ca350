"""Keeping the workspace in git, without caches, locks, job repositories or keys."""

import re
from pathlib import Path

from wolftools.workspace.errors import warn
from wolftools.workspace.files import append_text, read_json, read_text
from wolftools.workspace.git import git
from wolftools.workspace.locks import locked
from wolftools.workspace.paths import Workspace
from wolftools.workspace.secrets import keys_in

HEADING = "# Kept out of git by wolf-init"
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


def start_versioning(workspace: Workspace) -> None:
    git(workspace.root, "init", "--quiet")
    _ignore(workspace, list(IGNORED))
    commit_workspace(workspace, "Save the workspace")


def commit_workspace(workspace: Workspace, message: str) -> None:
    """Commit everything, if `wolf-init --git` set this workspace up and anything changed."""
    root = workspace.root
    if not (root / ".git").exists() or HEADING not in read_text(root / ".gitignore"):
        return
    with locked(workspace.lock_file("git")):
        changed = git(root, "ls-files", "-z", "--others", "--modified", "--exclude-standard").split("\0")
        for name in filter(lambda name: holds_key(workspace, root / name), changed):
            warn(f"{root / name} holds a key, so it stays out of git; move the key to secrets.env")
            _ignore(workspace, ["/" + re.sub(r"([\\*?\[ ])", r"\\\1", name)])
            git(root, "rm", "--quiet", "--force", "--cached", "--ignore-unmatch", "--", name)
        git(root, "add", "--all")
        if git(root, "diff", "--cached", "--name-only"):
            git(root, "commit", "--quiet", "--message", message)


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

"""A job's copy of a repository, from its making to the branch that it leaves in the original.

The copy is a repository of its own. The original gains only objects and one ref, so its tree and index stay untouched.
"""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from wolftools.automation.jobs.copying import copy_file, copy_files, editable_paths, is_cache
from wolftools.base.errors import InputError, WolfError
from wolftools.base.files import text_if_readable, write_file
from wolftools.base.paths import real, walk
from wolftools.base.remade import is_remade
from wolftools.base.state import load_state, save_state
from wolftools.tools.gate.protected import is_named_like_a_secret
from wolftools.workspace.git import git, holds_key, tracked_files
from wolftools.workspace.job_copies import ORIGINAL_LINK, JobCopy, copies_folder, record_file
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import git_folders, project_of, repository_of

UNCOMMITTED = "Uncommitted work, as the job found it"


def trusted_repository(workspace: Workspace, folder: Path) -> Path:
    """The one that holds `folder`, or an error that says why no job can work there."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; name the project's")
    repository = repository_of(folder)
    if not repository or not git_folders(repository):
        raise InputError(f"{folder} is in no git repository, so a job could leave no branch; run git init there")
    if not project_of(workspace, repository):
        raise InputError(f"{repository} is not trusted; to let a job work on it: wolf-project trust {repository}")
    return repository


def load_copy(workspace: Workspace, run_id: str) -> JobCopy | None:
    return load_state(record_file(workspace, run_id), JobCopy)


def make_copy(workspace: Workspace, run_id: str, original: Path, check: Callable[[], None]) -> JobCopy:
    """It exists once its record does. What a kill left before that is thrown away."""
    remove_copy(workspace, run_id)
    root = copies_folder(workspace) / run_id / original.name
    head = _commit_at(original, "HEAD")
    copy_files(workspace, original, root, set(tracked_files(original) or ()), check)
    (root.parent / ORIGINAL_LINK).symlink_to(original)
    _copy_history(original, root, head)
    status = git(original, "--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "-uall")
    tree = snapshot(root)
    present = set(git(root, "ls-tree", "-r", "-z", "--name-only", tree).split("\0"))
    dirty = [line[3:] for line in status.split("\0")[:-1]]
    dirty = [name for name in dirty if name in present or not os.path.lexists(original / name)]
    start = _commit_files(workspace, root, head, dirty, UNCOMMITTED)
    copy = JobCopy(root, original, start, tree, time.time_ns(), editable_paths(original))
    save_state(record_file(workspace, run_id), copy)
    return copy


def remove_copy(workspace: Workspace, run_id: str) -> None:
    record_file(workspace, run_id).unlink(missing_ok=True)
    folder = copies_folder(workspace) / run_id
    for entry in walk(folder):
        if entry.is_dir(follow_symlinks=False) and not os.access(entry.path, os.R_OK | os.W_OK | os.X_OK):
            with suppress(OSError):
                os.chmod(entry.path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _copy_history(original: Path, root: Path, head: str) -> None:
    """With its tags, from which builds take their version, and with none of its hooks or remotes."""
    shared, own = git_folders(original)[-1], root / ".git"
    hashing = git(original, "rev-parse", "--show-object-format").strip()
    git(root, "init", "--quiet", "--template=", f"--object-format={hashing}")
    refs = git(original, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags")
    for entry in walk(shared / "objects"):
        target = own / os.path.relpath(entry.path, shared)
        if entry.is_dir():
            target.mkdir(exist_ok=True)
        else:
            with suppress(FileNotFoundError):
                copy_file(entry.path, target)
    if (shared / "shallow").exists():
        copy_file(str(shared / "shallow"), own / "shallow")
    write_file(own / "packed-refs", refs, durable=False)
    branch = git(original, "branch", "--show-current").strip()
    write_file(own / "HEAD", f"ref: refs/heads/{branch}\n" if branch else f"{head}\n", durable=False)
    ignored = [text_if_readable(file) for file in (_global_ignore_file(original), shared / "info/exclude")]
    write_file(own / "info/exclude", "\n".join([*ignored, "__pycache__/", "node_modules/", ""]), durable=False)
    for key in ("user.name", "user.email", "core.autocrlf", "core.fileMode"):
        with suppress(WolfError):  # It is not set.
            git(root, "config", key, git(original, "config", "--local", key).strip())
    if head:
        git(root, "read-tree", head)
        git(root, "update-index", "-q", "--refresh")
        copy_file(str(own / "index"), root.parent / ".index")


def _global_ignore_file(repository: Path) -> Path:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"
    for file in (Path.home() / ".gitconfig", folder / "config"):
        with suppress(WolfError):
            return Path(git(repository, "config", "-f", str(file), "--includes", "--path", "core.excludesFile").strip())
    return folder / "ignore"


def _commit_at(repository: Path, ref: str) -> str:
    with suppress(WolfError):
        return git(repository, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}").strip()
    return ""


def snapshot(root: Path) -> str:
    """The id of a tree with the copy's files, less what is ignored or remade. The job's own index is not used."""
    index = root.parent / ".index"
    index.with_name(".index.lock").unlink(missing_ok=True)  # The caller owns the run, so a kill left it.
    new = git(root, "ls-files", "-z", "--others", "--exclude-standard", index=index).split("\0")[:-1]
    folders = {parent for name in new for parent in Path(name).parents[:-1]}
    remade = tuple(f"{folder}/" for folder in folders if is_remade(str(root / folder)))
    new = [name for name in new if not name.startswith(remade) and not name.endswith("/")]
    git(root, "add", "--update", index=index)
    _stage(root, index, new)
    return git(root, "write-tree", index=index).strip()


def _stage(root: Path, index: Path, names: list[str]) -> None:
    listed = "".join(f"{name}\0" for name in names)
    git(root, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", index=index, stdin=listed)


def changed_files(copy: JobCopy) -> list[str]:
    return git(copy.root, "diff-tree", "-r", "-z", "--name-only", copy.tree, snapshot(copy.root)).split("\0")[:-1]


def changed_outside_git(copy: JobCopy, changed: list[str]) -> list[str]:
    """What the job wrote that its branch lacks, such as a patched dependency."""
    known = set(git(copy.root, "ls-files", "-z", index=copy.root.parent / ".index").split("\0")) | set(changed)
    found = []
    for entry in walk(copy.root, lambda folder: folder.name != ".git" and not is_cache(folder.path)):
        with suppress(OSError):
            if not entry.is_dir(follow_symlinks=False) and entry.stat(follow_symlinks=False).st_ctime_ns > copy.made:
                found.append(os.path.relpath(entry.path, copy.root))
    return sorted(set(found) - known)


def is_withheld(workspace: Workspace, root: Path, name: str) -> bool:
    """A branch gets pushed, so no secret may go into it."""
    return is_named_like_a_secret(Path(name)) or holds_key(workspace, root / name)


def _commit_files(workspace: Workspace, root: Path, parent: str, names: list[str], message: str) -> str:
    """A commit with these files as they now are, or `parent` if that has them so."""
    index = root.parent / ".commit-index"
    for stale in (index, index.with_name(".commit-index.lock")):
        stale.unlink(missing_ok=True)
    git(root, "read-tree", parent or "--empty", index=index)
    before = git(root, "write-tree", index=index)
    _stage(root, index, [name for name in names if not is_withheld(workspace, root, name)])
    tree = git(root, "write-tree", index=index)
    if tree == before:
        return parent
    return git(root, "commit-tree", tree.strip(), *(["-p", parent] if parent else []), stdin=message).strip()


def patch_of(copy: JobCopy, branch: str) -> bytes:
    """The job's commit on its branch, whole, as `git apply` takes it."""
    options = ("--root", "--no-commit-id", "--patch", "--binary")
    return os.fsencode(git(copy.original, "diff-tree", *options, f"refs/heads/{branch}"))


def holds_patch(copy: JobCopy, patch: Path) -> bool:
    with suppress(WolfError):
        git(copy.root, "apply", "--reverse", "--check", str(patch))
        return True
    return False


def leave_branch(workspace: Workspace, copy: JobCopy, changed: list[str], name: str, message: str) -> tuple[str, str]:
    """The branch and the job's diff, both empty if it changed nothing. Safe to repeat.

    No branch is ever moved, since the owner may be on it. A run that goes on and changes more leaves a second.
    """
    tip = _commit_files(workspace, copy.root, copy.start, changed, message)
    if tip == copy.start:
        return "", ""
    diff = git(copy.root, "diff-tree", "--root", "--no-commit-id", "--patch", "-M", tip)
    tree, branch, number = git(copy.root, "rev-parse", f"{tip}^{{tree}}"), name, 1
    while existing := _commit_at(copy.original, f"refs/heads/{branch}"):
        if git(copy.original, "rev-parse", f"{existing}^{{tree}}") == tree:
            return branch, diff
        number += 1
        branch = f"{name}-{number}"
    known = [commit for commit in git(copy.root, "rev-list", "-3", tip).split() if _commit_at(copy.original, commit)]
    wanted = "".join([f"{tip}\n", *(f"^{commit}\n" for commit in known)])
    git(copy.original, "unpack-objects", "-q", stdin=git(copy.root, "pack-objects", "--revs", "--stdout", stdin=wanted))
    (real(git_folders(copy.original)[-1]) / f"refs/heads/{branch}.lock").unlink(missing_ok=True)  # Ours, if any.
    git(copy.original, "update-ref", f"refs/heads/{branch}", tip, "")
    return branch, diff

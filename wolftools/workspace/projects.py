"""The folders that the owner trusts. Trust is kept in `store/`, so nothing in a project can grant it.

It belongs to the folder and the repository that were trusted, and not to whatever is made at their path later.
"""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from msgspec import Struct

from wolftools.base.birth import birth_time, birthmark
from wolftools.base.errors import InputError
from wolftools.base.files import text_if_readable
from wolftools.base.locks import locked
from wolftools.base.paths import lineage, once_per_look, real, within
from wolftools.base.state import State, load_state, save_state
from wolftools.records.scope import DEFAULT_SESSION
from wolftools.workspace.job_copies import copy_holding, originals_of
from wolftools.workspace.paths import Workspace

INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")  # Of each folder, the first that exists is read.


class _Identity(Struct):
    folder: str | None  # None if it was away, as on a disk that is not mounted.
    repository: str | None
    seen: int  # When, in nanoseconds.


class _Projects(State):
    VERSION = 3

    trusted: list[str] = []  # noqa: RUF012  (A Struct copies it.)
    identities: dict[str, _Identity] = {}  # noqa: RUF012  (Version 1 has none.)
    hosts: dict[str, list[str]] = {}  # noqa: RUF012  (Nor has version 2.)


@once_per_look
def trusted_projects(workspace: Workspace) -> list[Path]:
    """Every path that was given trust, whether or not it still has it. Only `project_of` grants anything."""
    return [Path(name) for name in _load(workspace).trusted]


@once_per_look
def project_of(workspace: Workspace, folder: Path, *, guest: bool = False) -> Path | None:
    """The root of the innermost trusted project that holds `folder`, with links followed. Guests have none."""
    if guest or not (trusted := trusted_projects(workspace)):
        return None
    folder = Path(os.path.realpath(folder))
    if copy := copy_holding(workspace, folder):
        return copy.root if project_of(workspace, copy.original) else None
    holding = [root for root in trusted if folder.is_relative_to(root)]
    return max((root for root in holding if not why_lapsed(workspace, root)), default=None)


def why_lapsed(workspace: Workspace, root: Path) -> str | None:
    """Why a path that was given trust no longer has it."""
    if reason := why_untrustable(workspace, root):  # A workspace may have moved in since.
        return reason
    now = _identify(root)
    then = _load(workspace).identities.get(str(root), now)
    if not now.folder:
        return "it is gone"
    if not then.folder and (birth_time(root) or then.seen) < then.seen:
        _remember(workspace, root, now)
        return None
    if now.folder != then.folder:
        return "another folder was made at its path"
    if now.repository == then.repository:
        return None
    if then.repository:
        return "another repository was made in it" if now.repository else "its repository is gone"
    if _is_a_clone(root):
        return "another repository was cloned into it"
    _remember(workspace, root, now)  # The owner put their folder under git.
    return None


def default_session(workspace: Workspace, folder: Path | None = None) -> str:
    """For `folder`, or else the working folder."""
    root = trusted_projects(workspace) and project_of(workspace, folder or Path.cwd())
    return project_session(root) if root else DEFAULT_SESSION


def project_session(root: Path) -> str:
    """The checksum keeps two projects of one name apart."""
    name = re.sub(r"[^\w-]+", "-", root.name)[:30]
    return f"project:{name}-{crc32(os.fsencode(root)):08x}"


def repository_of(folder: Path) -> Path | None:
    folder = Path(os.path.realpath(folder))
    return next((root for root in lineage(folder) if os.path.lexists(f"{root}/.git")), None)


def git_folders(repository: Path) -> list[Path]:
    """Its git folder; for a linked work tree, the shared one too."""
    return [folder for folder in named_git_folders(repository) if os.path.isfile(folder / "HEAD")]


def named_git_folders(repository: Path) -> list[Path]:
    """Where its `.git` leads, whether or not a git folder is there."""
    own = repository / ".git"
    if os.path.isfile(own):
        own = repository / text_if_readable(own).removeprefix("gitdir:").strip()
    return list(dict.fromkeys(map(real, (own, own / text_if_readable(own / "commondir").strip()))))


def why_untrustable(workspace: Workspace, root: Path) -> str | None:
    home = Path(os.path.realpath(Path.home()))
    if within(home, root):
        return "it holds the whole home folder"
    if within(root, home) and root.parts[len(home.parts)].startswith("."):
        return "it is among the home folder's hidden folders, whose files other programs run"
    for known in map(os.path.realpath, (workspace.root, home / ".wolffish")):
        if within(Path(known), root):
            return f"it holds the workspace {known}"
    if around := next(filter(is_workspace, lineage(root)), None):
        return f"it is part of the workspace {around}"
    return None


def is_workspace(folder: Path) -> bool:
    return os.path.isfile(f"{folder}/brain/.shipped.json") or os.path.isdir(f"{folder}/brain/cerebellum")


def trust(workspace: Workspace, folder: Path) -> Path:
    root = Path(os.path.realpath(folder))
    if not root.is_dir():
        raise InputError(f"{folder} is not a folder; name the project's top folder")
    if reason := why_untrustable(workspace, root) or _workspace_under(root):
        raise InputError(f"{root} cannot be trusted: {reason}; name the project's own folder", code="untrustable")
    has_lapsed = root in trusted_projects(workspace) and why_lapsed(workspace, root)
    with locked(workspace.lock_file("projects")):
        projects = _read(workspace)
        if has_lapsed:  # They were allowed for what stood there before.
            projects.hosts.pop(str(root), None)
        projects.trusted = sorted({*projects.trusted, str(root)})
        projects.identities[str(root)] = _identify(root)
        _save(workspace, projects)
    return root


def untrust(workspace: Workspace, folder: Path) -> Path:
    """Withdraw trust from the project that holds `folder`, which need not exist any more."""
    with locked(workspace.lock_file("projects")):
        projects = _read(workspace)
        roots = [Path(name) for name in projects.trusted]
        forms = (Path(os.path.abspath(folder)), Path(os.path.realpath(folder)))
        root = max((root for root in roots if any(form.is_relative_to(root) for form in forms)), default=None)
        if not root:
            raise InputError(f"{forms[0]} is in no trusted project; see: wolf-project list", code="not_trusted")
        projects.trusted = [str(other) for other in roots if other != root]
        _save(workspace, projects)
    return root


def allowed_hosts(workspace: Workspace, root: Path) -> list[str]:
    """What a trusted project's confined commands may reach. hosts.py has their form."""
    own = [root, *originals_of(workspace, root)][-1]  # A job's copy has its project's.
    return _read(workspace).hosts.get(str(own), [])


def change_hosts(workspace: Workspace, root: Path, *, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
    root = [root, *originals_of(workspace, root)][-1]
    with locked(workspace.lock_file("projects")):
        projects = _read(workspace)
        projects.hosts[str(root)] = sorted({*projects.hosts.get(str(root), []), *add}.difference(remove))
        _save(workspace, projects)


def _workspace_under(root: Path) -> str | None:
    for parent, children, _ in os.walk(root):
        if "brain" in children and is_workspace(Path(parent)) and os.path.isdir(f"{parent}/store/locks"):
            return f"it holds the workspace {parent}"
        children[:] = [child for child in children if child not in (".git", "node_modules")]
    return None


def _identify(root: Path) -> _Identity:
    return _Identity(birthmark(root), birthmark(root / ".git"), time.time_ns())


def _is_a_clone(root: Path) -> bool:
    """Git notes that in the first line of its log. A .git that is a file leads to a repository made elsewhere."""
    try:
        with open(root / ".git/logs/HEAD", "rb") as log:
            return b"\tclone: " in log.readline(4096)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


def _remember(workspace: Workspace, root: Path, identity: _Identity) -> None:
    with suppress(OSError), locked(workspace.lock_file("projects")):
        projects = _read(workspace)
        projects.identities[str(root)] = identity
        _save(workspace, projects)


def _load(workspace: Workspace) -> _Projects:
    """A path that version 1 stored is taken to mean what is there when this version first looks."""
    projects = _read(workspace)
    if projects.identities.keys() >= set(projects.trusted):
        return projects
    with suppress(OSError), locked(workspace.lock_file("projects")):  # The workspace may be read-only.
        projects = _read(workspace)
        _save(workspace, projects)
    return projects


def _read(workspace: Workspace) -> _Projects:
    return load_state(_file(workspace), _Projects) or _Projects()


def _save(workspace: Workspace, projects: _Projects) -> None:
    projects.identities = {name: projects.identities.get(name) or _identify(Path(name)) for name in projects.trusted}
    projects.hosts = {name: hosts for name, hosts in projects.hosts.items() if hosts and name in projects.trusted}
    save_state(_file(workspace), projects, mode=0o600)


def _file(workspace: Workspace) -> Path:
    return workspace.store / "projects.json"

"""Which files hold secrets, which need approval to change, and which may hold text from outside.

Each function takes a path as it was named, and follows links itself. Letter case is ignored, as it is
by the file systems of macOS.
"""

import os
import re
import stat
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from wolftools.base.paths import (
    MAX_LINKS,
    as_path,
    entry_names,
    home_folder,
    links_in,
    needs_consent,
    paths_in,
    real,
    walk,
    within,
)
from wolftools.base.text import lazy_regex
from wolftools.tools.gate.home import CREDENTIALS, Home, all_workspaces, is_hidden_name
from wolftools.workspace.env_files import ENV_NAME, tracked_secrets
from wolftools.workspace.paths import Workspace
from wolftools.workspace.projects import repository_of

MAX_FILES_SEARCHED = 200_000

_SECRET_IN_WORKSPACE = ("secrets.env", "config.json", "config.json.bak", "brain/config.json", "store", ".git")
_SECRET_IN_SYSTEM = ("/etc/shadow", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private", "/run/secrets", "/run/credentials")
_KEY_FILE = r"id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?"
# A result hides the secrets in a file of such a name, if git tracks it.
_MASKED_BY_CONTENT = lazy_regex(f"{ENV_NAME.pattern}|{_KEY_FILE}", re.IGNORECASE)
_NO_TEMPLATE = r"(?!(?:.*\.)?(?:example|sample|template|dist)(?:\.env)?$)"
SECRET_NAME = lazy_regex(
    rf"{_NO_TEMPLATE}(?:{_MASKED_BY_CONTENT.pattern})|[.#]?secrets\.env.*|\.ssh|\.gnupg|\.netrc|\.pgpass|\.git-credentials",
    re.IGNORECASE,
)
_CONFIG_OR_BACKUP = lazy_regex(r"[.#]?config\.(.*\.)?json.*", re.IGNORECASE)
_PLAIN_SYSTEM_FILE = lazy_regex(r"/dev/null|/proc/(cpuinfo|meminfo|loadavg|uptime|version|swaps)")

_PROTECTED_IN_WORKSPACE = (
    *("brain/cerebellum", "brain/brainstem", "brain/.shipped.json", ".gitignore", "skills", "tools", "workflows"),
    *("integrations", "providers", "prompts", "hooks"),
)
_LOGS = (
    *("brain/hippocampus/episodes", "brain/hippocampus/consolidated", "brain/hippocampus/notes", "brain/motor"),
    *("brain/basalganglia", "brain/corpus", "brain/conversations", "brain/prefrontal/.debug", "brain/cortex.db"),
    *("brain/cortex.db-wal", "runs", "scratch/outside", "brain/hippocampus/todo.md"),
)


def secret_places(workspace: Workspace) -> list[Path]:
    """The files and folders that are known to hold secrets, with links followed."""
    places = paths_in(home_folder(), CREDENTIALS) + list(map(as_path, _SECRET_IN_SYSTEM))
    places += workspace.secrets.files
    for root in all_workspaces(workspace):
        places += paths_in(root, _SECRET_IN_WORKSPACE)
        for folder in (root, root / "brain"):
            names = entry_names(folder)
            places += [folder / n for n in names if _CONFIG_OR_BACKUP.fullmatch(n) or SECRET_NAME.fullmatch(n)]
    return list(dict.fromkeys(map(real, places)))


def is_named_like_a_secret(path: Path) -> bool:
    return any(map(SECRET_NAME.fullmatch, path.parts)) and not _is_virtual_environment(path)


class SecretFiles:
    """Answers many questions from one look at where the secrets are. `cwd` is where the caller works."""

    def __init__(self, workspace: Workspace, cwd: Path | None = None) -> None:
        self.places, self.home = secret_places(workspace), Home(workspace)
        self._cwd = cwd
        self._backup_folders = [folder for root in all_workspaces(workspace) for folder in (root, root / "brain")]

    def why(self, path: Path) -> str | None:
        """Why this one file or folder may not be read unasked."""
        target = real(path)
        if _leads_through_kernel(path):
            return f"{path} can show what other processes hold"
        if (
            self.by_name(path)
            or self.by_name(target)
            or any(within(target, place) for place in self.places)
            or (_CONFIG_OR_BACKUP.fullmatch(target.name) and target.parent in self._backup_folders)
        ):
            return f"{target} may hold secrets"
        is_on_the_way = any(target in folder.parents for folder in self._backup_folders)  # Such as ~/.wolffish.
        if self.home.closes(target) and not is_on_the_way:
            return f"{target} is among the home folder's hidden entries, which may hold secrets"
        with suppress(OSError):
            status = target.stat()
            if stat.S_ISREG(status.st_mode) and status.st_nlink > 1 and self.holds_inode(status.st_ino):
                return f"{target} is a hard link to a file that may hold secrets"
        return None

    def by_name(self, path: Path) -> bool:
        return is_named_like_a_secret(path) and path not in self._committed

    def holds_inode(self, inode: int) -> bool:
        """Whether a file with several names may have one among the secrets."""
        return self._inodes is None or inode in self._inodes

    def covered_by(self, folder: Path) -> Path | None:
        places = [*self.places, *self.home.closed_elsewhere, self.home.root]
        return next((place for place in places if within(place, folder) and os.path.exists(place)), None)

    @cached_property
    def _committed(self) -> set[Path]:
        """In the caller's repository. Hiding these would keep nothing secret, and git would take them for changed."""
        repository = repository_of(self._cwd) if self._cwd else None
        if not repository:
            return set()
        files = (file for file in tracked_secrets(repository) or () if _MASKED_BY_CONTENT.fullmatch(file.name))
        return {file for file in files if not file.is_symlink() and repository_of(file.parent) == repository}

    @cached_property
    def _inodes(self) -> set[int] | None:
        """None if there are too many files to tell, or macOS would ask about them."""
        opened = set(map(str, self.home.open_places))
        tops = [*self.places, *self.home.closed_elsewhere]
        tops += [self.home.root / name for name in entry_names(self.home.root) if is_hidden_name(name)]
        inodes = set()
        for top in (top for top in tops if str(top) not in opened and not os.path.islink(top)):
            if needs_consent(str(top)):
                return None
            with suppress(OSError):
                inodes.add(top.stat().st_ino)
            for entry in walk(top, lambda folder: folder.path not in opened):
                inodes.add(entry.inode())
                if len(inodes) > MAX_FILES_SEARCHED:
                    return None
        return inodes

    def why_recursively(self, path: Path, *, follow_links: bool) -> str | None:
        """Why a read of everything under `path` may not go ahead unasked."""
        folder = real(path)
        if reason := self.why(path):
            return reason
        if place := self.covered_by(folder):
            return f"it covers {place}, which may hold secrets"
        for count, entry in enumerate(walk(folder, follow_links=follow_links)):
            if count >= MAX_FILES_SEARCHED:
                return f"{folder} holds too many files to check for secrets"
            if SECRET_NAME.fullmatch(entry.name) or _has_other_names(entry) or (follow_links and entry.is_symlink()):
                found = Path(entry.path)
                if self.why(found) or self.covered_by(real(found)):
                    return f"it covers {found}, which may hold secrets"
        return None


class ProtectedFiles:
    """The files that decide what the agent may do."""

    def __init__(self, workspace: Workspace) -> None:
        roots = all_workspaces(workspace)
        places = [place for root in roots for place in paths_in(root, _PROTECTED_IN_WORKSPACE)]
        links = [link for place in places for link in links_in(place)]  # A skill may be kept elsewhere.
        own = [home_folder() / ".wolffish/wolf.json", real(__file__).parents[2]]
        self.places = list(map(real, places + links + own))
        self._job_folders = [real(root / "jobs") for root in roots]

    def why(self, path: Path) -> str | None:
        target = real(path)
        if any(part.casefold() == ".git" for part in (*path.parts, *target.parts)):
            return f"{target} is git's own, and can make it run programs"
        is_run_file = target.name.casefold() == "run.json" and any(within(target, jobs) for jobs in self._job_folders)
        if is_run_file or any(within(target, place) for place in self.places):
            return f"{target} decides what the agent may do"
        return None


def logs(workspace: Workspace) -> list[Path]:
    return [real(log) for root in all_workspaces(workspace) for log in paths_in(root, _LOGS)]


class OutsideText:
    """The logs quote guests and web pages, and a raw read cannot tell which lines are theirs."""

    def __init__(self, workspace: Workspace) -> None:
        self.received = [real(path) for path, outside in workspace.config.sources if outside]
        self.received += map(real, workspace.received_folders())
        self._logs = logs(workspace) + self.received

    def found_in(self, path: Path, *, recursive: bool = False) -> bool:
        target = real(path)
        return any(within(target, log) or (recursive and within(log, target)) for log in self._logs)


def why_unreadable(workspace: Workspace, path: Path, cwd: Path | None = None) -> str | None:
    """Why this file may not be read without the owner's approval, or None if it may."""
    return SecretFiles(workspace, cwd).why(path)


def is_free_to_write(workspace: Workspace, path: Path, job_folder: Path | None) -> bool:
    """Whether it lies in `scratch/` or the job's own folder. It may still be protected or secret."""
    target = real(path)
    if job_folder and target.is_relative_to(real(job_folder)):
        return not within(target, real(job_folder) / "subjobs")
    return target.is_relative_to(real(workspace.scratch))


def shapes_prompts(workspace: Workspace, path: Path) -> bool:
    """Whether what is written here can come back to the model as the owner's own words."""
    return any(within(real(path), real(place)) for place in prompt_places(workspace))


def prompt_places(workspace: Workspace, *, sources: bool = True) -> list[Path]:
    places = [workspace.brain, workspace.memory_file, workspace.soul, workspace.user, workspace.agents]
    return places + [folder for folder, outside in workspace.config.sources if sources and not outside]


def _has_other_names(entry: os.DirEntry[str]) -> bool:
    with suppress(OSError):
        return entry.is_file(follow_symlinks=False) and entry.stat().st_nlink > 1
    return False


def _is_virtual_environment(path: Path) -> bool:
    """Some people call theirs `.env`."""
    named = (folder for folder in (path, *path.parents) if folder.name.endswith(".env"))
    return any(os.path.isfile(folder / "pyvenv.cfg") for folder in named)


def _leads_through_kernel(path: Path) -> bool:
    """/proc/self and /dev/fd mean something else in the tool's process, so links are walked step by step."""
    if _PLAIN_SYSTEM_FILE.fullmatch(str(path)):
        return False
    here, ahead, links = Path("/"), list(path.parts), 0
    while ahead:
        step = ahead.pop(0)
        here = here.parent if step == ".." else here / step
        if here.parts[1:2] == ("proc",) or (here.parts[1:2] == ("dev",) and here.parts[2:3] not in ((), ("shm",))):
            return True
        if os.path.islink(here):
            if (links := links + 1) > MAX_LINKS:
                return True
            ahead[:0] = Path(os.readlink(here)).parts
            here = here.parent
    return here == Path("/dev")

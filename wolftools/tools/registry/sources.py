"""The files of the skills in a folder or a git repository. Nothing is checked out, and no link is followed."""

import os
import re
import shutil
import stat
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import unquote

from wolftools.base import limits
from wolftools.base.child import absolute_entries, run_child
from wolftools.base.control import Control
from wolftools.base.errors import InputError, WolfError
from wolftools.base.files import read_bytes
from wolftools.base.paths import walk
from wolftools.base.text import lazy_regex, one_line
from wolftools.tools.registry.declarations import INSTALL_RECORD

FILE_BYTES = 10 * limits.MEGABYTE
SKILL_BYTES = 30 * limits.MEGABYTE
SKILL_FILES = 1000
REPOSITORY_BYTES = 500 * limits.MEGABYTE
FOLDER_ENTRIES = 100_000
GIT_SECONDS = 300

_URL = lazy_regex(r"(?:https?|ssh|git|file)://|\w[\w.-]*@\w[\w.-]*:|\w[\w.-]*:(?![:/])")
# The address of a folder's or a file's page, as GitHub and GitLab write it.
_PAGE = lazy_regex(r"(https?://[^/]+/[^/]+/.+?)(?:/-)?/(?:tree|blob)/([^?#]+).*")
_REF = lazy_regex(r"\w[\w./@+-]*")
_NEVER_SEARCHED = (".git", ".venv", "node_modules", "__pycache__")


@dataclass(frozen=True)
class Source:
    location: str  # A git URL, or the whole path of a folder.
    ref: str = ""
    path: str = ""  # A folder within it.

    @property
    def is_git(self) -> bool:
        if self.ref or not self.is_local:
            return True
        is_bare = all(os.path.exists(os.path.join(self.location, name)) for name in ("HEAD", "objects", "refs"))
        return is_bare or os.path.exists(os.path.join(self.location, ".git"))

    @property
    def is_local(self) -> bool:
        return os.path.isabs(self.location)

    def address_of(self, folder: str) -> str:
        return f"{self.location}/{folder}" if folder else self.location


class File(NamedTuple):
    data: bytes
    is_executable: bool


class _Entry(NamedTuple):
    mode: int
    size: int
    address: str  # Its object's id, or its path on disk.


@dataclass(frozen=True)
class Tree:
    source: Source
    commit: str  # Empty for a plain folder.
    entries: dict[str, _Entry]
    read: Callable[[list[_Entry]], list[bytes]]

    def skill_folders(self) -> list[str]:
        """Of two copies of a skill, the one that is not in some agent's hidden folder comes first."""
        top = _prefix(self.source.path)
        names = [name for name, entry in self.entries.items() if stat.S_ISREG(entry.mode) and name.startswith(top)]
        found = {os.path.dirname(name) for name in names if os.path.basename(name).lower() == "skill.md"}
        found = {folder for folder in found if not set(folder.split("/")).intersection(_NEVER_SEARCHED)}
        outermost = [folder for folder in found if not any(above in found for above in _folders_above(folder))]
        return sorted(outermost, key=lambda folder: ("/." in f"/{folder}", folder.count("/"), folder))

    def files(self, folder: str) -> tuple[dict[str, File], dict[str, str]]:
        """A skill's files, and why each of the others is left out."""
        kept: dict[str, _Entry] = {}
        left_out: dict[str, str] = {}
        spellings: dict[str, str] = {}
        top = _prefix(folder)
        inside = {name.removeprefix(top): entry for name, entry in self.entries.items() if name.startswith(top)}
        for name, entry in sorted(inside.items()):
            if reason := _why_left_out(name, entry) or _twin(name, spellings):
                left_out[name] = reason
            else:
                kept[name] = entry
        where, remedy = f"{self.source.location}: {folder or 'the skill'}", "name a smaller folder with --path"
        if len(kept) > SKILL_FILES:
            raise InputError(f"{where} has more than {SKILL_FILES} files", fix=remedy)
        limits.check_size(where, sum(entry.size for entry in kept.values()), SKILL_BYTES, remedy)
        contents = zip(kept.items(), self.read(list(kept.values())), strict=True)
        return {name: File(data, bool(entry.mode & stat.S_IXUSR)) for (name, entry), data in contents}, left_out


def parse_source(text: str, ref: str = "", path: str = "") -> Source:
    if text and os.path.exists(local := os.path.abspath(os.path.expanduser(text))):
        is_skill_file = os.path.basename(local).lower() == "skill.md"
        return Source(os.path.dirname(local) if is_skill_file else local, ref, _folder_named(path))
    if not _URL.match(text):
        raise InputError(
            f"{text[:200]!r} is neither a folder nor a git URL",
            fix="give one such as ./kiln or https://github.com/OWNER/REPOSITORY",
        )
    if _PAGE.fullmatch(text):
        return Source(text, ref, _folder_named(path))
    location, _, fragment = text.partition("#")
    return Source(location, ref or fragment, _folder_named(path))


@contextmanager
def opened(source: Source) -> Iterator[Tree]:
    if source.is_local and not os.path.exists(source.location):
        raise InputError(f"{source.location} is gone", fix="put it back, or remove the skill and add it from elsewhere")
    if not source.is_git:
        yield Tree(source, "", _folder_entries(source), _read_from_disk)
        return
    if re.match(r"https?://[^/]*@|\w+://[^/]*:[^/]*@", source.location):
        raise InputError("the URL holds a login, which would be stored", fix="use a git credential helper, or SSH")
    if source.ref and not _REF.fullmatch(source.ref):
        raise InputError(f"{source.ref[:80]!r} is not a branch, a tag or a commit", fix="correct the ref")
    with TemporaryDirectory(prefix="wolf-skill-") as folder:
        repository = _Repository(Path(folder), source.location)
        source = repository.without_page(source)
        commit = repository.fetch(source)
        yield Tree(source, commit, repository.entries(commit), repository.read)


def _folder_named(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise InputError(f"{path[:200]!r} leads out of the source", fix="name a folder within it")
    return "/".join(parts[:-1] if parts and parts[-1].lower() == "skill.md" else parts)


def _prefix(folder: str) -> str:
    return f"{folder}/" if folder else ""


def _folders_above(name: str) -> list[str]:
    parts = name.split("/") if name else []
    return ["/".join(parts[:count]) for count in range(len(parts))]


def _why_left_out(name: str, entry: _Entry) -> str:
    parts = name.split("/")
    if not stat.S_ISREG(entry.mode):
        return "links, submodules and special files"
    if not name.isprintable() or "\\" in name or "" in parts or len(name.encode()) > limits.NAME_BYTES:
        return "odd names"
    if any(part.startswith(".") or part.lower().endswith(".env") for part in parts):
        return "hidden files"
    # Python would run a compiled file in place of the source that the owner read.
    if any(part.lower() in _NEVER_SEARCHED for part in parts) or name.lower().endswith(".pyc"):
        return "packages and compiled files"
    if parts[0].casefold() == INSTALL_RECORD:
        return "records of another installation"
    return f"files over {FILE_BYTES // limits.MEGABYTE} MB" if entry.size > FILE_BYTES else ""


def _twin(name: str, spellings: dict[str, str]) -> str:
    """On macOS one would replace the other, after the owner had read the first."""
    folded = unicodedata.normalize("NFC", name).casefold()
    return "" if spellings.setdefault(folded, name) == name else "names that differ from another only in case"


def _folder_entries(source: Source) -> dict[str, _Entry]:
    root, entries = Path(source.location), {}
    if not root.is_dir():
        raise InputError(f"{root} is not a folder", fix="give the folder that holds a SKILL.md; unpack an archive")
    for count, found in enumerate(walk(root / source.path, lambda folder: folder.name not in _NEVER_SEARCHED)):
        if count > FOLDER_ENTRIES:
            raise InputError(f"{root} holds more than {FOLDER_ENTRIES:,} files", fix="give the skill's own folder")
        if not found.is_dir(follow_symlinks=False):
            status = found.stat(follow_symlinks=False)
            entries[os.path.relpath(found.path, root)] = _Entry(status.st_mode, status.st_size, found.path)
    return entries


def _read_from_disk(entries: list[_Entry]) -> list[bytes]:
    return [read_bytes(Path(entry.address), FILE_BYTES) for entry in entries]


class _Repository:
    """A bare one, for one fetch. The owner's git config applies, for its logins and proxies, but not its hooks."""

    def __init__(self, folder: Path, location: str) -> None:
        self._folder, self._location = folder, location
        kept = ("GIT_SSH", "GIT_SSL_", "GIT_CONFIG_", "GIT_ASKPASS", "GIT_EXEC_PATH")
        self._environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(kept)} | {
            "GIT_DIR": str(folder / "git"),
            "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
            "GIT_TERMINAL_PROMPT": "0",
            "PATH": absolute_entries("PATH") or os.defpath,
        }
        if not shutil.which("git", path=self._environment["PATH"]):
            raise WolfError("git is not installed", fix="install it, or add the skill from a folder")
        self._git("init", "--bare", "--quiet", "--template=")

    def without_page(self, source: Source) -> Source:
        """A page's address runs the ref and the path together, and a branch's name may hold slashes."""
        if not (page := _PAGE.fullmatch(source.location)):
            return source
        rest = unquote(page[2])
        listed = os.fsdecode(self._git("ls-remote", "--heads", "--tags", "--", page[1]))
        refs = [ref for ref in re.findall(r"\trefs/\w+/(.+)", listed) if f"{rest}/".startswith(f"{ref}/")]
        ref = max(refs, key=len, default=rest.partition("/")[0])
        if not _REF.fullmatch(ref):
            raise InputError(f"{ref[:80]!r} is not a branch, a tag or a commit", fix="correct the URL")
        path = _folder_named(f"{rest.removeprefix(ref)}/{source.path}")
        return replace(source, location=page[1], ref=source.ref or ref, path=path)

    def fetch(self, source: Source) -> str:
        """Returns the commit."""
        fetch, wanted = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules"), "FETCH_HEAD"
        try:
            self._git(*fetch, "--depth=1", "--", source.location, source.ref or "HEAD")
        except _GitFailed:
            if not re.fullmatch(r"[0-9a-f]{7,40}", wanted := source.ref):
                raise
            self._git(*fetch, "--", source.location, "+refs/heads/*:refs/heads/*")  # Servers take no short id.
        return self._git("rev-parse", "--verify", f"{wanted}^{{commit}}").decode().strip()

    def entries(self, commit: str) -> dict[str, _Entry]:
        found = {}
        for line in self._git("ls-tree", "-r", "-l", "-z", commit).split(b"\0")[:-1]:
            about, _, name = line.partition(b"\t")
            mode, _, address, size = about.decode().split()
            found[os.fsdecode(name)] = _Entry(int(mode, 8), int(size) if size.isdigit() else 0, address)
        return found

    def read(self, entries: list[_Entry]) -> list[bytes]:
        output = self._git("cat-file", "--batch", stdin="".join(f"{entry.address}\n" for entry in entries))
        contents, position = [], 0
        for entry in entries:  # Each is a line that describes it, its bytes and a newline.
            start = output.index(b"\n", position) + 1
            contents.append(output[start : start + entry.size])
            position = start + entry.size + 1
        return contents

    def _git(self, *arguments: str, stdin: str = "") -> bytes:
        argv = ["git", "-c", "core.hooksPath=/dev/null", "-c", "gc.auto=0", "-c", "maintenance.auto=false", *arguments]
        output, errors = self._folder / "output", self._folder / "errors"
        with open(output, "wb") as stdout, open(errors, "wb") as stderr:
            status = run_child(
                argv,
                self._folder,
                self._environment,
                Control(GIT_SECONDS),
                stdin=stdin.encode(),
                stdout=stdout,
                stderr=stderr,
                check=self._check_size,
            )
        if status:
            said = one_line(read_bytes(errors).decode(errors="replace"), 400)
            remedy = "check the URL and the ref, and that git can fetch them without asking for a password"
            if os.path.isabs(self._location):
                remedy = "commit the skill there, and check the ref"
            raise _GitFailed(f"{self._location}: git {arguments[0]} failed: {said}", fix=remedy)
        self._check_size()
        return output.read_bytes()

    def _check_size(self) -> None:
        total = 0
        for entry in walk(self._folder):
            with suppress(FileNotFoundError):
                total += entry.stat().st_size
        limits.check_size(self._location, total, REPOSITORY_BYTES, "clone it yourself, and add the skill's folder")


class _GitFailed(WolfError):
    pass

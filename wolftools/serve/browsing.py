"""The workspace's files as its owner may see, search and change them from a browser."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from wolftools.automation import outbox
from wolftools.base import limits
from wolftools.base.errors import InputError, LimitError, WolfError
from wolftools.base.files import decode, encoding_of, image_type, read_bytes, read_json, write_file
from wolftools.base.jsontext import Json, to_json
from wolftools.base.locks import locked
from wolftools.base.names import timed_id
from wolftools.base.paths import real, within
from wolftools.base.replacing import resaved
from wolftools.base.text import clip, one_line
from wolftools.memory.formats.note_file import parse_note
from wolftools.memory.index.sources import SOURCES
from wolftools.records.pipe import new_record
from wolftools.tools.gate.protected import SecretFiles
from wolftools.workspace.git import holds_key
from wolftools.workspace.paths import Workspace
from wolftools.workspace.secrets import MASK, keys_in
from wolftools.workspace.trash import REMOVED_FILES, move

MAX_NAME_BYTES = 255
TITLE_CHARS = 80
LONG_FOLDER = 200
OPAQUE_SETTINGS = ("env", "headers")  # A key may stand in these under any name.

_NOT_IN_A_NAME = re.compile("[\0\ud800-\udfff]")
_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/@\s]+(?=@)|(?:(?<=key=)|(?<=token=))[^&\s]+", re.IGNORECASE)

MATCHES_PER_FILE = 5
EXCERPT_CHARS = 200
EXCERPT_LEAD_CHARS = 16
NOT_SEARCHED = (".debug", "node_modules", "__pycache__")  # Snapshots would repeat every match many times over.


@dataclass(frozen=True)
class Content:
    data: bytes
    media_type: str
    writable: bool = True
    modified: float = 0

    @property
    def etag(self) -> str:
        return f'"{sha256(self.data).hexdigest()[:32]}"'


class Removed(NamedTuple):
    id: str
    name: str  # Where it was, relative to the workspace.
    path: Path
    time: float


class Files:
    """Every `name` is relative to the workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.root = workspace, real(workspace.root)
        self._notes = real(workspace.notes)
        self._secret_files = SecretFiles(workspace)
        self._configs = (real(workspace.config_file), real(workspace.wolffish_config_file))

    def locate(self, name: str) -> Path:
        """The file that a name leads to, unless it is protected or outside the workspace."""
        if _NOT_IN_A_NAME.search(name) or any(len(part.encode()) > MAX_NAME_BYTES for part in name.split("/")):
            raise InputError(f"{name[:80]!r} cannot name a file; choose another name")
        if reason := self.why_protected(self.root / name):
            raise LimitError(f"{name}: {reason}; use an editor on the machine itself", code="protected")
        return real(self.root / name)

    def is_folder(self, name: str) -> bool:
        return os.path.isdir(self.root / name)

    def listing(self, name: str, limit: int | None = None) -> list[Json]:
        """Folders first, and by name. What is protected is named, and nothing more.

        With a `limit`, a long folder starts with what changed last, or that would be the part that is cut off.
        """
        folder = self.locate(name)
        found = sorted(os.scandir(folder), key=lambda entry: entry.name.casefold())
        if limit and len(found) > LONG_FOLDER:
            found.sort(key=_changed_at, reverse=True)
        found.sort(key=lambda entry: not os.path.isdir(entry))
        return [self._describe(folder / entry.name) for entry in found[:limit]]

    def read(self, name: str) -> Content:
        """A file as it is, unless it holds keys: those are masked."""
        if self._is_config(self.root / name):
            config = read_json(self.root / name)
            masked = self.workspace.secrets.redact(_masked(config, keys_in(config)))
            return Content(f"{to_json(masked, indent=2)}\n".encode(), "application/json", writable=False)
        is_attachment = self._is_attachment(name)
        if not (path := self.root / name if is_attachment else self.locate(name)).is_file():
            raise InputError(f"{name}: no such file in {self.workspace.root}", code="not_found")
        data = read_bytes(path)
        if holds_key(self.workspace, path):
            text = decode(data, name, lenient=True).replace("\0", "")
            data = self.workspace.secrets.redact(text).encode()
        return Content(data, _media_type(data), writable=not is_attachment, modified=path.stat().st_mtime)

    def write(
        self, name: str, data: bytes, *, if_match: str | None, only_new: bool = False, as_text: bool = False
    ) -> tuple[Content, bool]:
        """Replace or create a file. Returns it as it would now be read, and whether it is new.

        With `as_text`, the file keeps its encoding and its line endings.
        """
        with locked(self.workspace.lock_file("files")):
            path = self._place(name)
            is_new = not path.exists()
            if only_new and not is_new:
                raise InputError(f"{name} exists already; choose another name", code="changed")
            self._check_unchanged(name, if_match)
            if MASK.encode() in data and holds_key(self.workspace, path):
                problem = f"saving would put {MASK} in the place of a key; take that out, or edit it on the machine"
                raise InputError(f"{name}: {problem}", code="conflict")
            if as_text and not is_new:
                decode(saved := read_bytes(path), name)
                data = resaved(saved, decode(data, "the text"))
            write_file(path, data, last_look=lambda: self._check_unchanged(name, if_match))
            return self.read(name), is_new

    def rename(self, name: str, to: str, if_match: str | None = None) -> None:
        with locked(self.workspace.lock_file("files")):
            self._check_unchanged(name, if_match)
            move(self._movable(name), self._vacant(to))

    def remove(self, name: str, if_match: str | None = None) -> Removed:
        with locked(self.workspace.lock_file("files")):
            self._check_unchanged(name, if_match)
            path = self._movable(name)
            id, name = timed_id(), self.name(path)
            kept = REMOVED_FILES.put(self.workspace, path, f"{id}/{name}")
            return Removed(id, name, kept, (REMOVED_FILES.folder(self.workspace) / id).stat().st_mtime)

    def removed(self) -> Iterator[Removed]:
        """The latest first."""
        for folder in reversed(REMOVED_FILES.items(self.workspace)):
            for path in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
                yield Removed(folder.name, str(path.relative_to(folder)), path, folder.stat().st_mtime)

    def restore(self, id: str) -> str:
        """Returns the file's name."""
        with locked(self.workspace.lock_file("files")):
            for kept in self.removed():
                if kept.id == id:
                    move(kept.path, self._vacant(kept.name, "rename that one first"))
                    return kept.name
        raise InputError(f"no deleted file {id[:40]!r}; they are kept for {REMOVED_FILES.days} days", code="not_found")

    def title(self, path: Path) -> str | None:
        """The opening words of a note, whose name is only an id."""
        return self._opening_words(path) if self._is_note(path) and not self.why_protected(path) else None

    def removed_title(self, kept: Removed) -> str | None:
        is_readable = self._is_note(self.root / kept.name) and not kept.path.is_symlink()
        return self._opening_words(kept.path) if is_readable else None

    def is_recalled(self, name: str) -> bool:
        """Whether memory reads a file of this name."""
        path = self.root / name
        sources = (source for source in SOURCES if path.parent == self.root / source.folder)
        return any(path.name.startswith(source.prefix) and path.name.endswith(source.suffixes) for source in sources)

    def _is_note(self, path: Path) -> bool:
        return path.parent == self._notes and path.suffix == ".md"

    def _opening_words(self, note: Path) -> str | None:
        with suppress(OSError, WolfError):
            text = parse_note(decode(read_bytes(note), note), note).text if note.is_file() else ""
            return one_line(self.workspace.secrets.redact(text).lstrip("# "), TITLE_CHARS) or None
        return None

    def _check_unchanged(self, name: str, if_match: str | None) -> None:
        if if_match is not None and not (self.locate(name).exists() and _matches(if_match, self.read(name).etag)):
            raise InputError(f"{name} has changed since you read it; read it again", code="changed")

    def _is_attachment(self, name: str) -> bool:
        """The copy of a file that was sent to the owner, which is all of `store/` that they may read here."""
        path = self.root / name
        is_in_place = path.parent.parent == self.root / outbox.FILES
        return is_in_place and not _NOT_IN_A_NAME.search(name) and real(path) == path

    def _place(self, name: str) -> Path:
        """Where a file of this name is, or could be."""
        path = self.locate(name)
        is_under_a_file = not next(parent for parent in path.parents if parent.exists()).is_dir()
        if is_under_a_file or name.endswith("/") or (path.exists() and not path.is_file()):
            raise InputError(f"{name}: a file cannot go there; choose another name", code="conflict")
        return path

    def _vacant(self, name: str, advice: str = "choose another name") -> Path:
        if (path := self._place(name)).exists() or os.path.lexists(self.root / name):
            raise InputError(f"{name} exists already; {advice}", code="changed")
        return path

    def _movable(self, name: str) -> Path:
        """A file that could be saved as it is shown. Of a link, the link itself moves."""
        if not (path := self.locate(name)).exists():
            raise InputError(f"{name}: no such file in {self.workspace.root}", code="not_found")
        if not path.is_file() or name.endswith("/"):
            raise InputError(f"{name} is not a file; use a shell on the machine itself", code="conflict")
        if holds_key(self.workspace, path):
            raise InputError(f"{name} holds a key; use a shell on the machine itself", code="conflict")
        return self.locate(str(Path(name).parent)) / Path(name).name

    def _describe(self, path: Path) -> Json:
        is_note = path.suffix == ".md" and not path.is_symlink()  # There may be thousands, and `read` checks anyway.
        protected = not is_note and bool(self.why_protected(path)) and not self._is_config(path)
        record = new_record("file", name=self.name(path), path=str(path), folder=os.path.isdir(path))
        record |= {"protected": protected, "size": None, "title": self.title(path)}
        if not protected and not record["folder"]:
            with suppress(OSError):
                record["size"] = path.stat().st_size
        return record

    def name(self, path: Path) -> str:
        return str(path.relative_to(self.root))

    def _is_config(self, path: Path) -> bool:
        return "\0" not in str(path) and real(path) in self._configs and os.path.isfile(path)

    def why_protected(self, path: Path) -> str | None:
        target = real(path)
        if not target.is_relative_to(self.root):
            return "it leads outside the workspace"
        if ".git" in map(str.casefold, target.relative_to(self.root).parts):
            return "it is git's own"
        if target.name.casefold() == "run.json" and within(target, real(self.workspace.jobs)):
            return "it holds what a job is allowed to do"
        return "it may hold keys" if self._secret_files.why(path) else None


def _changed_at(entry: os.DirEntry[str]) -> float:
    try:
        return entry.stat(follow_symlinks=False).st_mtime
    except FileNotFoundError:  # Removed just now.
        return 0


def _matches(header: str, etag: str) -> bool:
    # A proxy that compresses marks the tag weak, and a shell easily eats its quotes.
    return any(tag.strip().removeprefix("W/").strip('"') in ("*", etag.strip('"')) for tag in header.split(","))


def _media_type(data: bytes) -> str:
    """Never one that a browser would run."""
    if image := image_type(data):
        return image
    with suppress(InputError):
        if "\0" not in decode(data, ""):
            return f"text/plain; charset={encoding_of(data).replace('-16-', '-16')}"
    return "application/octet-stream"


def _masked(value: Any, keys: set[str], *, opaque: bool = False) -> Any:
    """Also the keys that are too short to be masked wherever they appear, and the passwords in addresses."""
    if isinstance(value, dict):
        return {name: _masked(child, keys, opaque=name in OPAQUE_SETTINGS or opaque) for name, child in value.items()}
    if isinstance(value, list):
        return [_masked(child, keys, opaque=opaque) for child in value]
    if not isinstance(value, str):
        return value
    return MASK if opaque or value in keys else _CREDENTIALS_IN_URL.sub(MASK, value)


def search_files(files: Files, query: str, only: str | None = None) -> Iterator[Json]:
    """What holds every word of the query, in any letter case. With `only`, that one file gives all its lines."""
    if not (words := query.casefold().split()):
        return
    for path in [files.locate(only)] if only else _walk(files):
        name, lines = files.name(path), _matching_lines(files, path, words)
        shown = lines if only else lines[:MATCHES_PER_FILE]
        in_name = [(None, "")] if not only and all(word in name.casefold() for word in words) else []
        if (in_name or shown) and not files.why_protected(path):
            about = {"name": name, "path": str(path), "title": files.title(path), "lines": len(lines)}
            yield from (new_record("match", **about, line=line, text=text) for line, text in [*in_name, *shown])


def _walk(files: Files) -> list[Path]:
    """Notes come before the logs, which are large and repeat them."""
    found: list[Path] = []
    for folder, below, names in os.walk(files.root):
        below[:] = [n for n in sorted(below) if n not in NOT_SEARCHED and not files.why_protected(Path(folder, n))]
        found += (Path(folder, name) for name in sorted(names, reverse=True))  # The latest day first.
    ordinary = (path for path in found if not path.is_symlink())
    return sorted(ordinary, key=lambda path: (path.suffix != ".md", path.name[:4].isdecimal()))


def _matching_lines(files: Files, path: Path, words: list[str]) -> list[tuple[int, str]]:
    text = ""
    with suppress(OSError, WolfError):
        text = decode(read_bytes(path, limits.ATTACHMENT_BYTES), path) if path.is_file() else ""
    folded = (text := files.workspace.secrets.redact(text)).casefold()
    if "\0" in text or not all(word in folded for word in words):
        return []
    found = []
    for number, (line, lowered) in enumerate(zip(text.split("\n"), folded.split("\n"), strict=True), 1):
        if all(word in lowered for word in words):
            start = max(lowered.find(words[0]) - EXCERPT_LEAD_CHARS, 0)
            found.append((number, ("…" if start else "") + clip(line[start:].strip(), EXCERPT_CHARS)))
    return found

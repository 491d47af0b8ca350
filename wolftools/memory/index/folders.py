"""The owner's own folders, named by `sources`: which of their files may be indexed, and reading one."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from zlib import crc32

from wolftools.base import limits
from wolftools.base.conflicts import is_conflict_copy
from wolftools.base.documents.reading import (
    LIBRARIES,
    SUFFIXES,
    WEB_SUFFIXES,
    Document,
    Unreadable,
    is_packed,
    read_document,
)
from wolftools.base.errors import InputError, WolfError, from_os_error, missing_extra, warn
from wolftools.base.files import read_bytes
from wolftools.base.frontmatter import split_front_matter
from wolftools.base.ignoring import Rules, is_ignored, read_rules
from wolftools.base.paths import real, within
from wolftools.base.secret_shapes import is_password_export
from wolftools.base.text import clip
from wolftools.memory.formats.entries import BULLET, HEADING, OUTSIDE, OWNER, Entry, Origin, day_in, encodable
from wolftools.tools.gate import protected
from wolftools.tools.gate.home import all_workspaces
from wolftools.workspace.masks import Masks
from wolftools.workspace.paths import Workspace

TEXT_SUFFIXES = (".md", ".markdown", ".txt", ".text", ".org", ".rst", ".adoc", ".tex", ".csv", ".tsv")
INDEXED = (*TEXT_SUFFIXES, *WEB_SUFFIXES, *SUFFIXES, ".doc", ".xls", ".ppt")  # The last three, to say why not.
SLOW_SUFFIXES = SUFFIXES  # PDF and Office files.
READING_VERSION = 4  # Raise it when the same file would give other entries, as when more is masked.
IGNORE_FILES = (".gitignore", ".ignore")  # The later one wins.

BLOCK_CHARS = 500
TOPIC_CHARS = 60

_DAY = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_./ ]?)(\d\d)\2(\d\d)(?=\D|$|\d{4}(?:\d\d)?(?!\d))")
_WRITTEN_DAY = re.compile(r"\b(?:\d\d?\.\d\d?\.|\d\d? [A-Za-z]+ |[A-Za-z]+ \d\d? )\d{4}\b")
_DAY_OR_MONTH_FIRST = re.compile(r"\b\d\d?[/-]\d\d?[/-]\d{4}\b")
_KEY = re.compile(r"(?![-*+] )[^\s#][^:]*:(?:\s|$)")


class Folder:
    def __init__(self, workspace: Workspace, root: Path, outside: bool, roots: list[Path]) -> None:
        """`roots` are those of all the sources. A file belongs to the nearest."""
        self.root, self.outside = root, outside
        self._workspace, self._roots = workspace, roots

    @property
    def salt(self) -> int:
        """Changes when files that have not changed must be read again, or the list of them may be another."""
        nested = sorted(str(root) for root in self._roots if root != self.root and root.is_relative_to(self.root))
        libraries = [bool(find_spec(name)) for name in LIBRARIES.values()]
        return crc32(ascii((READING_VERSION, self.outside, nested, libraries)).encode())

    def problem(self) -> WolfError | None:
        """Why nothing can be recalled from it."""
        try:
            with os.scandir(self.root) as entries:
                is_empty = next(entries, None) is None
        except FileNotFoundError:
            return WolfError(f"the source {self.root} is missing", fix='mount it, or correct "sources" in the config')
        except OSError as error:
            return WolfError(
                f"the source {self.root} cannot be read ({error.strerror})", fix='mend that, or correct "sources"'
            )
        if is_empty:
            return WolfError(f"the source {self.root} is empty", fix="if a drive belongs there, mount it")
        if self._is_private(self.root):
            return WolfError(
                f"the source {self.root} may hold secrets or the agent's own logs", fix='take it out of "sources"'
            )
        return None

    def walk(self) -> tuple[list[tuple[str, os.stat_result]], list[str]]:
        """The files, and the subfolders and ignore files that decide which they are. All by their path in the root."""
        files, landmarks = [], []
        waiting: list[tuple[str, str, Rules]] = [("", str(self.root), ())]
        places = [*protected.secret_places(self._workspace), *self._workspaces, *self._roots]
        shut = {str(place).casefold() for place in places}  # A folder joins them once it is found, against loops.
        while waiting:
            prefix, place, rules = waiting.pop()
            entries = _entries_of(place)
            for name in filter(entries.__contains__, IGNORE_FILES):
                landmarks.append(prefix + name)
                rules = ((prefix, read_rules(Path(place, name))), *rules)
            for name, entry in entries.items():
                with suppress(OSError):  # Deleted just now, or a dangling link.
                    is_folder = entry.is_dir()
                    relative = f"{prefix}{name}/" if is_folder else prefix + name
                    if not _is_wanted(name, is_folder) or is_ignored(relative, rules):
                        continue
                    status = entry.stat()
                    target = self._target(entry, status)
                    if not target or target.casefold() in shut:
                        continue
                    if is_folder:
                        shut.add(target.casefold())
                        landmarks.append(prefix + name)
                        waiting.append((relative, target, rules))
                    elif stat.S_ISREG(status.st_mode):
                        files.append((prefix + name, status))
        return files, landmarks

    def read(self, path: Path) -> list[Entry]:
        # A link may have been pointed elsewhere since the walk.
        if os.path.realpath(path) != str(path) and self._is_private(path):
            return []
        try:
            data = read_bytes(path, limits.DOCUMENT_BYTES)
            if not is_packed(data):
                limits.check_size(path, len(data), limits.ATTACHMENT_BYTES, "split it, or name it in an .ignore file")
            document = read_document(str(path), data)
        except OSError as error:
            raise from_os_error(error, path) from None
        except Unreadable as error:
            if error.code == "missing_extra":  # The same words for every file, so that they are said once.
                raise missing_extra("documents", f"reading the PDF and Office files in {self.root}") from None
            raise
        if document.flaw:
            warn(document.flaw)
        if document.kind == "text" and "\0" in document.text:
            raise InputError(f"{path}: not text", fix="name it in an .ignore file")
        if is_password_export(document.text):
            return []
        parts = [(label, Masks(self._workspace).hide(text)) for label, text in document.parts]
        return document_entries(document._replace(parts=parts), path, OUTSIDE if self.outside else OWNER)

    def _target(self, entry: os.DirEntry[str], status: os.stat_result) -> str | None:
        """Where it really is, or None if that must not be read."""
        if not entry.is_symlink():
            has_other_names = status.st_nlink > 1 and stat.S_ISREG(status.st_mode)
            return None if has_other_names and self._is_private(Path(entry.path)) else entry.path
        target = real(entry.path)
        beyond = target.parts[len(Path(os.path.commonpath([target, self.root])).parts) :]
        # What lies in a source is found there under its own name, and by that folder's rules.
        overlaps = any(target.is_relative_to(root) or root.is_relative_to(target) for root in self._roots)
        if overlaps or any(part.startswith(".") for part in beyond) or self._is_private(Path(entry.path)):
            return None
        return str(target)

    def _is_private(self, path: Path) -> bool:
        """A workspace's logs hold what guests said and what was forgotten."""
        target = real(path)
        logs = (root / name for root in self._workspaces for name in ("brain", "runs", "jobs", "scratch"))
        is_log = target in self._workspaces or any(within(target, log) for log in logs)
        return is_log or bool(self._secrets.why(path))

    @cached_property
    def _secrets(self) -> protected.SecretFiles:
        return protected.SecretFiles(self._workspace)

    @cached_property
    def _workspaces(self) -> list[Path]:
        return all_workspaces(self._workspace)


def folders_of(workspace: Workspace) -> list[Folder]:
    """One that is named twice is outside text if either says so."""
    named = [(real(path), outside) for path, outside in workspace.config.sources]
    roots = list(dict.fromkeys(root for root, _ in named))
    return [Folder(workspace, root, (root, True) in named, roots) for root in roots]


def _entries_of(folder: str) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry for entry in entries}
    except OSError:
        return {}


def _is_wanted(name: str, is_folder: bool) -> bool:
    if name.startswith((".", "~$")) or not (is_folder or name.lower().endswith(INDEXED)):  # ~$ is Word's lock.
        return False
    return encodable(name) == name and not is_conflict_copy(name) and not protected.SECRET_NAME.fullmatch(name)


def document_entries(document: Document, path: Path, origin: Origin) -> list[Entry]:
    """Lines count as in `Document.text`."""
    entries, before, day, title = [], 0, _day_of(document, path), clip(path.stem, TOPIC_CHARS)
    for number, (label, text) in enumerate(document.parts, 1):
        before += bool(label)
        for first, last, heading, said in _fields_and_blocks(text):
            heading = clip(heading or label.partition(": ")[2], TOPIC_CHARS)
            topic = title if heading.casefold() in ("", title.casefold()) else f"{title}, {heading}"
            page = number if label else 0
            entries.append(Entry(said, before + first, before + last, day, origin=origin, topic=topic, page=page))
        before += text.count("\n") + 2
    return entries


def _day_of(document: Document, path: Path) -> str | None:
    """From its name or its front matter. The file system's dates change with every copy."""
    fields = split_front_matter(document.parts[0][1], dots=True)[0] or ""
    stated = [value for key in ("date", "created") for value in re.findall(rf"(?im)^{key} *:(.*)", fields)]
    in_folders = "/".join(path.parts[-3:])  # As in 2026/11/07.md.
    places = [path.name, *stated]
    if path.stem.isdigit():
        places.append(in_folders)
    days = (day_in(f"{found[1]}-{found[3]}-{found[4]}") for place in places for found in _DAY.finditer(place))
    day = next(filter(None, days), None) or next(filter(None, map(_day_written_out, stated)), None)
    if not day and any(_DAY_OR_MONTH_FIRST.search(value) for value in stated):
        problem = "a date like 01/02/2026 may be read in two ways, so such notes are undated"
        warn(f"{path.parent}: {problem}; write it like 2026-02-01 in their front matter")  # Once for each folder.
    return day


def _day_written_out(value: str) -> str | None:
    """As in "7 Nov 2026", "November 7th, 2026" or "07.11.2026", with a weekday or a time beside it."""
    if found := _WRITTEN_DAY.search(re.sub(r"(?<=\d)(?:st|nd|rd|th)|,", "", value)):
        for form in ("%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"):
            with suppress(ValueError):
                return datetime.strptime(found[0], form).date().isoformat()
    return None


def _fields_and_blocks(text: str) -> Iterator[tuple[int, int, str, str]]:
    """In front matter a key heads what is under it, where in prose a line after a bullet goes on with that bullet."""
    fields, body = split_front_matter(text, dots=True)
    lines = (fields or "").split("\n")
    starts = [index for index, line in enumerate(lines) if _KEY.match(line)]
    if not starts:
        yield from _blocks(text)
        return
    before_body = text.count("\n") - body.count("\n")
    before_fields = before_body - len(lines) + 1
    starts[0] = 0
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        field = "\n".join(lines[start:end]).rstrip()
        before = before_fields + start
        if len(field) <= BLOCK_CHARS:
            yield before + 1, before + 1 + field.count("\n"), "", " ".join(field.split())
        else:
            for first, last, _, said in _blocks(field):
                yield before + first, before + last, field.partition(":")[0], said
    for first, last, heading, said in _blocks(body):
        yield before_body + first, before_body + last, heading, said


def _blocks(text: str) -> Iterator[tuple[int, int, str, str]]:
    """Each paragraph or bullet: its first and last line, its heading and its words. A long one is cut between lines."""
    heading, bare, fenced = "", 0, False  # `bare` is the line of a heading that has nothing under it yet.
    held: list[str] = []
    size = 0
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        line = " ".join(raw.split())
        fenced ^= line.startswith("```")
        titled = None if fenced else HEADING.match(line)
        is_gap = not line.strip("-*_=`")
        if held and (is_gap or titled or BULLET.match(line) or size + len(line) > BLOCK_CHARS):
            yield number - len(held), number - 1, heading, " ".join(held)
            held, size = [], 0
        if titled:
            if bare:
                yield bare, bare, "", heading
            heading, bare = titled[2], number
        elif not is_gap:
            held.append(re.sub(r"^[-*+] ", "", line))  # A clause keeps its number.
            size, bare = size + len(line), 0
    if bare:
        yield bare, bare, "", heading

"""The `filesystem` capability."""

import os
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from wolftools.api import ToolError, current_call
from wolftools.base.documents.reading import flaw_of, is_image, is_packed, read_document, read_image, read_scan
from wolftools.base.errors import InputError
from wolftools.base.files import write_file
from wolftools.base.limits import DOCUMENT_BYTES, MEGABYTE
from wolftools.base.saved import Saved
from wolftools.base.text import clip
from wolftools.tools import writing
from wolftools.tools.folding import folded
from wolftools.tools.run.open_files import has_writer, rewrite_in_place
from wolftools.workspace.masks import Masks
from wolftools.workspace.paths import Workspace

if TYPE_CHECKING:
    from wolftools.tools.run.searching import Search

__all__ = ["file_edit", "file_read", "file_search", "file_write"]

_read_packed = lru_cache(maxsize=1)(read_document)  # A long one is read range by range, and takes seconds to parse.


def file_read(path: str, startLine: int = 1, endLine: int | None = None) -> str:
    file = _resolve(path)
    if os.path.isdir(file):
        return _listing(file)
    data = _read(file, documents=True)
    if is_image(data):
        try:
            current_call().attach_image(*read_image(str(file), data))
        except InputError as error:
            raise ToolError(str(error)) from None
        return f"{file} is attached as an image"
    by_line = startLine > 1 or bool(endLine)
    note, text = _text_of(file, data, by_line=by_line)
    text = _masks(file).hide(folded(text))  # Whole, since a range may hold only the middle of a key.
    if not text or not by_line:
        return note + text or writing.EMPTY_NOTE
    lines = text.removesuffix("\n").split("\n")
    last = min(endLine, len(lines)) if endLine and endLine > 0 else len(lines)
    if chosen := lines[max(startLine, 1) - 1 : last]:
        return note + "\n".join(chosen) + ("\n" if last < len(lines) or text.endswith("\n") else "")
    raise ToolError(f"no lines in that range; {file} has {len(lines)}")


def _text_of(file: Path, data: bytes, *, by_line: bool) -> tuple[str, str]:
    """A note to put first, and the text. Lines are those that an edit would meet, so a web page's are its source."""
    not_text = ToolError(f"{file} is not text ({len(data)} bytes); convert it with a shell command")
    try:
        document = (_read_packed if is_packed(data) else read_document)(str(file), data)
    except InputError as error:
        if error.code == "scan" and (note := _attach_scans(file, data)):
            return "", note
        raise not_text if error.code == "not_text" else ToolError(str(error)) from None
    if document.kind in ("html", "eml") and not by_line:
        return f"{writing.MARKUP_NOTE}\n", document.with_flaw
    if document.kind == "xlsx" and not by_line:
        return "[to compute on a sheet, have it as CSV: wolf-index csv FILE SHEET]\n", document.text
    if document.has_scans and not by_line and (note := _attach_scans(file, data)):
        return f"{note}\n", document.text
    if document.kind not in ("text", "html", "eml"):
        return "", document.with_flaw
    if (saved := Saved(data)).is_binary:
        raise not_text
    flaw = flaw_of(str(file), data)
    return f"[{flaw}]\n" if flaw else "", saved.shown


def _attach_scans(file: Path, data: bytes) -> str:
    """The line that says which pages are attached, if any are."""
    try:
        note, pages = read_scan(str(file), data)
    except InputError:
        return ""
    for page in pages:
        current_call().attach_image("image/jpeg", b64decode(page))
    return note if pages else ""


def file_write(path: str, content: str, mode: str = "overwrite") -> str:
    file = _resolve(path)
    if os.path.exists(file) and not file.is_file():
        raise ToolError(f"{file} is not an ordinary file; name another")
    with _refusing(file):
        data = writing.start_of(file)
        if mode == "append":
            _append(file, writing.appended(data, content, _masks(file)))
            return f"appended {len(content)} characters to {_short(file)}"
        written = writing.overwritten(file, data, content, _masks(file))
    if has_writer(file):
        rewrite_in_place(file, written, file.stat().st_size)
    else:
        write_file(file, written)
    kept = "" if written == content.encode(errors="replace") else ", keeping its encoding, line ends and masked values"
    return f"wrote {len(content)} characters to {_short(file)}{kept}"


def file_search(pattern: str, path: str = ".") -> str:
    if not os.path.exists(top := _resolve(path)):
        raise _missing(top)
    return _search().run(pattern, top)


def file_edit(path: str, old: str, new: str, all: bool = False) -> str:
    file = _resolve(path)
    data = _read(file)
    try:
        edited, lines = writing.edited(data, old, new, _masks(file), every=all)
    except InputError as error:
        advice = f"; {_search().nearest(file, data, old)}" if error.code == "not_found" else ""
        raise ToolError(f"{file} is unchanged: {error}{advice}") from None
    _save_edit(file, data, edited)
    if len(lines) == 1:
        return f"replaced 1 occurrence in {_short(file)}, at line {lines[0]}"
    return f"replaced {len(lines)} occurrences in {_short(file)}, at lines {clip(', '.join(map(str, lines)), 100)}"


def _save_edit(file: Path, data: bytes, edited: bytes) -> None:
    def last_look() -> None:
        if _read(file) != data:
            raise ToolError(f"{file} changed during the edit, and was left as it is; read it and try again")

    if has_writer(file):
        last_look()
        rewrite_in_place(file, edited, len(data))
    else:
        write_file(file, edited, last_look=last_look)


def _append(file: Path, data: bytes) -> None:
    """To the file itself, never to a copy, since others may be writing to it too."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with open(file, "ab", buffering=0) as opened:
        size = os.fstat(opened.fileno()).st_size
        if (written := opened.write(data)) < len(data):
            if os.fstat(opened.fileno()).st_size == size + written:
                opened.truncate(size)
            raise ToolError(f"{file}: there is no room for the text; free some space")
        os.fsync(opened.fileno())


@contextmanager
def _refusing(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise ToolError(f"{file} is unchanged: {error}") from None
    except OSError as error:
        raise ToolError(f"{file}: {error.strerror}") from None


def _masks(file: Path) -> Masks:
    call = current_call()
    return Masks(Workspace(call.workspace), call.cwd, file.parent)


def _resolve(path: str) -> Path:
    return Path(os.path.realpath(current_call().cwd / os.path.expanduser(path)))


def _short(file: Path) -> Path:
    """As the model names it. A long turn pays for each result again and again."""
    folder = _resolve(".")
    return file.relative_to(folder) if file.is_relative_to(folder) else file


def _missing(file: Path) -> ToolError:
    from wolftools.tools.run.hints import path_advice

    call = current_call()
    advice = "" if call.guest else f"; {path_advice(file, _resolve('.'), _search().may_show)}"
    return ToolError(f"{file}: No such file or directory{advice}")


def _search() -> "Search":
    from wolftools.tools.run.searching import Search  # It loads the gate, which most calls do without.

    return Search(current_call())


def _listing(folder: Path) -> str:
    try:
        names = [f"{child.name}/" if os.path.isdir(child) else child.name for child in folder.iterdir()]
        return "\n".join(sorted(names)) or "(empty folder)"
    except OSError as error:
        raise ToolError(f"{folder}: {error.strerror}") from None


def _read(file: Path, *, documents: bool = False) -> bytes:
    try:
        size = file.stat().st_size
        if not file.is_file():
            raise ToolError(f"{file} is not an ordinary file")
        with open(file, "rb") as opened:
            if is_packed(opened.peek()) and not documents:
                raise ToolError(f"{file} is unchanged: {writing.PACKED}")
            is_document = is_packed(opened.peek()) or (documents and is_image(opened.peek()))
            if size > (limit := DOCUMENT_BYTES if is_document else writing.MAX_BYTES):
                raise ToolError(f"{file} is larger than the limit of {limit // MEGABYTE} MB; use head, tail or grep")
            return opened.read()
    except (FileNotFoundError, NotADirectoryError):
        raise _missing(file) from None
    except OSError as error:
        raise ToolError(f"{file}: {error.strerror}") from None

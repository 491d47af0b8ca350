"""Reading files as people save them, and writing so that a kill or a full disk loses nothing."""

import codecs
import io
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from wolftools.base import limits
from wolftools.base.errors import InputError, from_os_error, warn
from wolftools.base.jsontext import Json, parse_object, to_json
from wolftools.base.locks import take

TAIL_BYTES = 4096  # Enough to hold a line end.
UTF16_BY_MARK = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
IMAGE_MARKS = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def image_type(data: bytes) -> str | None:
    return next((kind for kind, mark in IMAGE_MARKS.items() if re.match(mark, data)), None)


def encoding_of(data: bytes) -> str:
    """UTF-8, unless a byte order mark says UTF-16. Decoding by it leaves the mark in the text."""
    return UTF16_BY_MARK.get(bytes(data[:2]), "utf-8")


def text_stream(source: io.BufferedReader) -> io.TextIOWrapper:
    """As a lenient `decode`, for what must be read as it arrives."""
    return io.TextIOWrapper(source, "utf-8-sig" if encoding_of(source.peek(2)) == "utf-8" else "utf-16", "replace")


def decode(data: bytes, source: object, *, lenient: bool = False) -> str:
    """UTF-8 or UTF-16 with any line ending, as clean text. `lenient` replaces bad bytes."""
    try:
        text = data.decode(encoding_of(data), "replace" if lenient else "strict").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}: line {line}: not valid text; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_bytes(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        limits.check_size(path, size, limit, "split it or move it away")
        data = file.read() if size else file.read(limit + 1)  # Pipes and devices report no size.
    limits.check_size(path, len(data), limit, "split it or move it away")
    return data


def read_text(path: Path, *, lenient: bool = False) -> str:
    """The text of a file; a missing file is an empty one. `lenient` warns of damage, and reads on."""
    try:
        data = read_bytes(path)
    except (FileNotFoundError, NotADirectoryError):
        if os.path.islink(path) and not path.name.startswith("."):  # Emacs locks a file with such a link.
            problem = f"{path}: links to {os.readlink(path)}, which is missing; restore that, or delete the link"
            if not lenient:
                raise InputError(problem) from None
            warn(problem)
        return ""
    except OSError as error:
        raise from_os_error(error, path) from None
    try:
        return decode(data, path)
    except InputError as error:
        if not lenient:
            raise
        if path.suffix.lower() == ".md" and not path.name.startswith("."):
            warn(f"{error} (until then some letters are lost)")
        return decode(data, path, lenient=True)


def read_json(path: Path) -> Json:
    """The object in a JSON file; a missing or blank file is an empty one."""
    text = read_text(path)
    return parse_object(text, path) if text.strip() else {}


def write_file(
    path: Path,
    content: str | bytes | Callable[[BinaryIO], object],
    *,
    mode: int | None = None,
    durable: bool = True,
    last_look: Callable[[], object] = lambda: None,
) -> None:
    """Replace a file in one step, keeping its permissions. Caches may pass `durable=False`.

    `content` may be a function that writes it. `last_look` runs just before that step, and may raise to call it off.
    """
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    folder = os.path.dirname(target := os.path.realpath(path))
    temporary = os.path.join(folder, f".{os.urandom(6).hex()}.tmp")  # A Path would intern each such name.
    try:
        if not os.path.isdir(folder):
            Path(folder).mkdir(parents=True, exist_ok=True)
        if mode is None and os.path.exists(target):
            mode = os.stat(target).st_mode & 0o7777
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else mode)
        with open(descriptor, "wb") as file:
            if mode is not None:
                os.fchmod(descriptor, mode)
            if callable(data):
                data(file)
            else:
                file.write(data)
            file.flush()
            if durable:
                os.fsync(descriptor)
        last_look()
        os.replace(temporary, target)
        if durable:
            sync_folder(folder)
    except OSError as error:
        raise from_os_error(error, path) from None
    finally:
        with suppress(OSError):
            os.unlink(temporary)


def write_json(path: Path, value: Any, *, mode: int | None = None, durable: bool = True) -> None:
    write_file(path, to_json(value, indent=2) + "\n", mode=mode, durable=durable)


def append_text(path: Path, text: str, *, header: str = "", durable: bool = False) -> None:
    """Add whole lines to a file, or nothing at all. `header` opens a new file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "a+b", buffering=0) as file:
            take(file.fileno())
            size = os.fstat(file.fileno()).st_size
            data = (
                _continuation(file.fileno(), size, text)
                if size
                else (header + text).encode("utf-8", "backslashreplace")
            )
            try:
                while data:
                    data = data[file.write(data) :]
                if durable:
                    os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
        if durable and not size:
            sync_folder(path.parent)
    except OSError as error:
        raise from_os_error(error, path) from None


def _continuation(descriptor: int, size: int, text: str) -> bytes:
    """`text` in the file's own encoding and line ends, on a fresh line even after a torn one."""
    encoding = encoding_of(os.pread(descriptor, 2, 0))
    newline, tail = "\n".encode(encoding), os.pread(descriptor, TAIL_BYTES, max(size - TAIL_BYTES, 0))
    if not tail.endswith(newline):
        text = "\n" + text
    if tail.rpartition(newline)[0].endswith("\r".encode(encoding)):
        text = re.sub(r"\r?\n", "\r\n", text)
    return text.encode(encoding, "backslashreplace")


def sync_folder(folder: Path | str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def text_if_readable(path: Path) -> str:
    """Of another program's file, which may be missing, or a pipe."""
    with suppress(OSError, ValueError):
        if path.is_file():
            return path.read_text("utf-8", "replace")
    return ""


def home_relative(path: Path) -> str:
    return str("~" / path.relative_to(Path.home())) if path.is_relative_to(Path.home()) else str(path)

"""A session's file, read from its end so that the cost does not grow with its age."""

import os
from collections.abc import Iterator
from pathlib import Path

from wolftools.workspace.files import check_log_encoding, check_version
from wolftools.workspace.jsontext import Json
from wolftools.workspace.loglines import parse_line
from wolftools.workspace.shapes import Shape

VERSION = 1
CHUNK_BYTES = 32 * 1024

_SHAPE: Shape = {"type": str, "id": str, "tags": dict[str, str] | None}
_SHAPE |= dict.fromkeys(("parentId", "targetId", "turn_id", "timestamp", "snapshot"), str | None)
_SHAPE["sent"] = dict[str, str | int | list[str]] | None


def lines_backward(path: Path, end: int | None = None) -> Iterator[tuple[int, bytes]]:
    """Each line before offset `end`, last first, with its own offset."""
    try:
        file = open(path, "rb")  # noqa: SIM115
    except FileNotFoundError:
        return
    with file:
        check_log_encoding(first := file.readline(CHUNK_BYTES), path)
        if (header := parse_entry(first, path, 0)) and header["type"] == "session":
            check_version(header, VERSION, path)
        position = os.fstat(file.fileno()).st_size if end is None else end
        partial = b""
        while position:
            size = min(position, max(CHUNK_BYTES, len(partial)))  # Doubles across a long line.
            position -= size
            file.seek(position)
            data = file.read(size) + partial
            lines = data.split(b"\n")
            partial = lines.pop(0) if position else b""
            offset = position + len(data) + 1
            for line in reversed(lines):
                offset -= len(line) + 1
                yield offset, line


def parse_entry(line: bytes, path: Path, offset: int) -> Json | None:
    """The entry on a line, or None if a crash tore it or an edit spoilt it."""
    return parse_line(line, path, offset, _SHAPE)


def entries_backward(path: Path, end: int | None = None, containing: str = "") -> Iterator[tuple[int, Json]]:
    """Whole entries, last first. Lines without the text `containing` are not even parsed."""
    wanted = containing.encode("utf-8", "replace")
    for offset, line in lines_backward(path, end):
        if wanted in line and (entry := parse_entry(line, path, offset)):
            yield offset, entry

"""One line of a JSON Lines log. What a crash tore is passed over quietly, and what an edit spoilt is named."""

import json
from pathlib import Path

from wolftools.workspace.errors import warn
from wolftools.workspace.jsontext import Json
from wolftools.workspace.shapes import Shape, misfit


def parse_line(line: bytes, path: Path, offset: int, shape: Shape) -> Json | None:
    """The object on the line that starts at `offset`, if it is whole and fits `shape`."""
    try:
        entry: Json = json.loads(line)
    except (ValueError, RecursionError) as error:
        if not _is_torn(line, error):
            pass_over(path, offset, "not valid JSON")
        return None
    if problem := misfit(entry, shape):
        pass_over(path, offset, problem)
        return None
    return entry


def _is_torn(line: bytes, error: Exception) -> bool:
    """A torn line stops short. One that ends in a brace is torn only if the parser ran out of text."""
    if not line.rstrip(b"\0 \t\r\n").endswith(b"}"):
        return True
    return isinstance(error, json.JSONDecodeError) and (
        error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
    )


def pass_over(path: Path, offset: int, problem: str) -> None:
    with open(path, "rb") as file:
        number = file.read(offset).count(b"\n") + 1
    warn(f"{path}: line {number}: {problem}; it is passed over until you correct it")

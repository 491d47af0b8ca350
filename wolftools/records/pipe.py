"""The JSON Lines that commands exchange: making records, and telling them from text. See wolf-records(5)."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from wolftools.base import limits
from wolftools.base.errors import InputError, WolfError
from wolftools.base.jsontext import Json, parse_json
from wolftools.base.text import lazy_regex

VERSION = 1
INPUT_LINE = "input_line"  # With --lines, the number of the line that a record was made from.
PASSED_THROUGH = ("workspace", "session", "meta", INPUT_LINE)
_STRING = lazy_regex(r'"(?>(?:[^"\\]++|\\.)*)"?')
_LOOKS_MARKED = lazy_regex(r'"wolf"\s*:\s*\d|\A\s*\{\s*"wolf"(?!\s*:\s*["\[{])')
_LIST_OF_RECORDS = lazy_regex(r'\s*\[\s*\{\s*"wolf"\s*:\s*\d')
_EXIT_STATUSES = {0: ("ok", "success", "succeeded", "skipped"), 3: ("pending", "limit", "denied", "blocked")}


def exit_status(ending: str) -> int:
    """What a command exits with, for the status of a reply or a run, or the outcome of a call."""
    return next((status for status, endings in _EXIT_STATUSES.items() if ending in endings), 1)


def new_record(kind: str, /, **fields: Any) -> Json:
    return {"wolf": VERSION, "type": kind, **fields}


def passed_through(record: Json) -> Json:
    return {key: record[key] for key in PASSED_THROUGH if key in record}


def input_line(record: Json) -> int | None:
    number = record.get(INPUT_LINE)
    return number if isinstance(number, int) else None


def error_record(command: str, error: WolfError, cause: Json) -> Json:
    """The record that takes the place of `cause` when it fails."""
    fields = {"command": command, "code": error.code, "message": str(error), "exit": error.status}
    return new_record("error", **fields, **passed_through(cause))


def starts_with_record(lines: Iterator[str]) -> tuple[bool, list[str]]:
    """Whether the input opens with a record, whole or broken, and the lines that were read to tell."""
    seen: list[str] = []

    def noting() -> Iterator[str]:
        for line in lines:
            seen.append(line)
            yield line

    _, first = next(_values(noting()), (0, ""))
    if first.lstrip().startswith("["):
        seen.extend(islice(lines, 2))  # Far enough to reach the first key of what `jq -s` prints.
        if _LIST_OF_RECORDS.match("".join(seen)):
            raise InputError("the input is a list of records; give one to a line, as jq -c '.[]' does, or add --raw")
    if not first.lstrip().startswith("{"):
        return False, seen
    try:
        # Taken for text, a guest's request with a mistyped mark would be answered as the owner's.
        mark = json.loads(first).get("wolf")
        return type(mark) is int or str(mark) in (f"{VERSION}", f"{VERSION}.0"), seen
    except (ValueError, RecursionError):
        return bool(_LOOKS_MARKED.search(first)), seen


def read_records(lines: Iterable[str], source: str) -> Iterator[Json | InputError]:
    for number, text in _values(lines):
        try:
            yield _record(text, f"{source}, the record at line {number}")
        except InputError as error:
            yield error


def _record(text: str, source: str) -> Json:
    value = parse_json(text, source)
    record: Json = value if isinstance(value, dict) else {}
    if not isinstance(record.get("wolf"), int | float) or not isinstance(record.get("type"), str):
        raise InputError(f'{source}: a record is an object with "wolf": 1 and a "type"; see wolf-records(5)')
    if record["wolf"] != VERSION:
        raise InputError(f"{source}: only records of version {VERSION} can be read; upgrade wolftools")
    return record


def _values(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The text of each top-level value, with its first line's number. A cut-off one ends where the next begins."""
    pending: list[str] = []
    first = depth = size = 0
    for number, line in enumerate(lines, 1):
        if pending and line.startswith('{"'):
            yield first, "".join(pending)
            pending = []
        if not pending:
            if not line.strip():
                continue
            first, depth, size = number, 0, 0
        pending.append(line)
        size += len(line)
        limits.check_size(f"the record at line {first}", size, limits.RECORD_BYTES, "send less at once")
        bare = _STRING.sub("", line)
        depth += bare.count("{") - bare.count("}")
        if depth <= 0 or not pending[0].lstrip().startswith("{"):
            yield first, "".join(pending)
            pending = []
    if pending:
        yield first, "".join(pending)

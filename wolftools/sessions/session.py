"""A conversation: an append-only tree of entries. wolf-workspace(5) describes the file.

It is read from its end, so that the cost does not grow with its age.
"""

import os
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Required, TypedDict

from wolftools.base.errors import InputError
from wolftools.base.files import append_text
from wolftools.base.jsonl import check_log_encoding, parse_line, pass_over
from wolftools.base.jsontext import Json, to_json
from wolftools.base.locks import is_held, locked
from wolftools.base.names import encode_name, random_id
from wolftools.base.state import Misfit, State, checked
from wolftools.base.text import byte_length
from wolftools.records.messages import Message, check_message
from wolftools.records.scope import DEFAULT_SESSION as DEFAULT_SESSION
from wolftools.records.stages import Answered
from wolftools.workspace.paths import Workspace, file_stamp

OUTSIDE_THE_TREE = ("session", "tags")
CHUNK_BYTES = 8 * 1024


class Header(State):
    """A session's first line."""


class Entry(TypedDict, total=False):
    """The fields that the tree relies on. An entry keeps whatever else it has."""

    type: Required[str]
    id: Required[str]
    parentId: str | None
    targetId: str | None
    turn_id: str | None
    timestamp: str | None
    snapshot: str | None
    cwd: str | None
    approval: Answered | None
    attached: list[str] | None
    tags: dict[str, str] | None
    sent: dict[str, str | int | list[str]] | None


class Session:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace = workspace
        self.name = name
        self.file_name = encode_name(name)
        self.file = workspace.conversations / f"{self.file_name}.jsonl"
        # Held for a whole turn. Whoever adds to the tree holds it.
        self.turn_lock = workspace.store / "locks/turns" / f"{self.file_name}.lock"
        self._tags_lock_file = workspace.store / "locks/tags" / f"{self.file_name}.lock"
        # Every entry needs the leaf, and a turn's events need the tags. They are kept while only we write.
        self._known: Json = {}
        self._stamp: tuple[int, int, int] | None = None

    def is_busy(self) -> bool:
        return is_held(self.turn_lock)

    def leaf(self) -> str | None:
        """The entry that the next one will hang from."""
        known = self._still_known()
        if "leaf" not in known:
            in_tree = (entry for _, entry in entries_backward(self.file) if entry["type"] not in OUTSIDE_THE_TREE)
            known["leaf"] = next(map(_leaf_after, in_tree), None)
        leaf: str | None = known["leaf"]
        return leaf

    def folder(self) -> Path | None:
        """Where the session last worked, on any branch. Older versions did not record it."""
        folders = (entry.get("cwd") for _, entry in entries_backward(self.file, containing='"cwd"'))
        return next((self.workspace.root / folder for folder in folders if folder), None)

    def walk(self) -> Iterator[Json]:
        """The current line of the conversation, from the leaf back to the root."""
        wanted, end = self.leaf(), None
        while wanted:
            for offset, line in lines_backward(self.file, end):
                if (
                    wanted.encode(errors="replace") in line
                    and (entry := parse_entry(line, self.file, offset))
                    and entry["id"] == wanted
                ):
                    yield entry
                    wanted, end = entry.get("parentId"), offset
                    if not isinstance(wanted, str):
                        return
            # The parent's line was deleted or damaged, so the entry above takes its place.
            above = (e["id"] for _, e in entries_backward(self.file, end) if "parentId" in e and e["type"] != "leaf")
            wanted = next(above, None)

    def entries(self) -> list[Json]:
        """Every branch, in the order written."""
        return [entry for _, entry in entries_backward(self.file) if entry["type"] != "session"][::-1]

    def turn_entries(self, turn_id: str, since: str | None = None) -> list[Json]:
        """What a turn recorded, on any branch. `since` is an earlier entry, at which the search stops."""
        found = []
        turn_mark, since_mark = to_json(turn_id).encode(), f'"id":{to_json(since)}'.encode()
        for offset, line in lines_backward(self.file):
            if (turn_mark in line or since_mark in line) and (entry := parse_entry(line, self.file, offset)):
                if entry["id"] == since:
                    break
                if entry.get("turn_id") == turn_id:
                    if entry["type"] == "leaf":  # It failed before any answer, and was taken back.
                        break
                    found.append(entry)
        return found[::-1]

    def append(self, kind: str, /, *, durable: bool = True, **fields: Any) -> Json:
        """Hang an entry from the leaf. The caller holds `turn_lock`."""
        if kind != "turn_end":
            return self._write(kind, durable, parentId=self.leaf(), **fields)
        with locked(self._tags_lock_file):  # Each turn repeats the tags, so that they are always near the end.
            return self._write(kind, durable, parentId=self.leaf(), **fields, tags=self.tags())

    def message_of(self, entry: Json) -> Message:
        return check_message(entry.get("message"), f"{self.file}: entry {entry['id']}")

    def messages_in(self, entries: list[Json]) -> list[Message]:
        return [self.message_of(entry) for entry in entries if entry["type"] == "message"]

    def tags(self) -> dict[str, str]:
        known = self._still_known()
        if "tags" not in known:
            holders = (entry.get("tags") for _, entry in entries_backward(self.file, containing='"tags"'))
            known["tags"] = next((tags for tags in holders if isinstance(tags, dict)), {})
        return dict(known["tags"])

    def set_tags(self, changes: Mapping[str, str | None]) -> dict[str, str]:
        """Add or change tags; None removes one. This does not wait for a running turn."""
        with locked(self._tags_lock_file):
            before = self.tags()
            given = self.workspace.secrets.redact(dict(changes))
            after = {key: value for key, value in {**before, **given}.items() if value is not None}
            if after != before:
                self._write("tags", True, tags=after)
        return after

    def branch(self, target: str | None) -> str | None:
        """Carry on from an entry, or from the end of a turn; with None, from nothing. Returns the leaf."""
        with locked(self.turn_lock):
            leaf = None if target is None else self._resolve(target)
            if leaf != self.leaf():
                self.append("leaf", targetId=leaf)
        return leaf

    def undo(self) -> str | None:
        """Step back over the last turn, which stays in the file as a branch. Returns its id."""
        with locked(self.turn_lock):
            undone, leaf = None, None
            for entry in self.walk():
                if undone and entry.get("turn_id") != undone:
                    leaf = entry["id"]
                    break
                undone = entry.get("turn_id")
            if undone:
                self.append("leaf", targetId=leaf)
        return undone

    def delete(self) -> None:
        """Remove a session that only a job's run used, and that nothing will open again."""
        for path in (self.file, self.turn_lock, self._tags_lock_file):
            path.unlink(missing_ok=True)

    def _resolve(self, target: str) -> str:
        for _, entry in entries_backward(self.file, containing=target):
            if target in (entry["id"], entry.get("turn_id")) and entry["type"] not in (*OUTSIDE_THE_TREE, "leaf"):
                return str(entry["id"])
        raise InputError(f"{self.file}: no entry or turn {target!r}; wolf-session show --all lists them")

    def _write(self, kind: str, durable: bool, **fields: Any) -> Json:
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        entry = {"type": kind, "id": random_id(), "timestamp": now, **fields}
        header = {"type": "session", "version": Header.VERSION, "id": self.name, "timestamp": now}
        line, known, before = to_json(entry) + "\n", self._still_known(), self._stamp
        append_text(self.file, line, header=to_json(header) + "\n", durable=durable)
        self._stamp = file_stamp(self.file)
        if not (before and self._stamp and self._stamp[2] - before[2] == byte_length(line)):
            known.clear()  # Someone else wrote too.
        elif kind == "tags":
            known["tags"] = dict(fields["tags"])
        else:
            known["leaf"] = _leaf_after(entry)
        return entry

    def _still_known(self) -> Json:
        if (stamp := file_stamp(self.file)) != self._stamp:
            self._stamp, self._known = stamp, {}
        return self._known


def is_mid_turn(entry: Json) -> bool:
    """Whether a turn wrote it before its end."""
    return entry["type"] == "message" or bool(entry.get("midTurn"))


def _leaf_after(entry: Json) -> str | None:
    return entry.get("targetId") if entry["type"] == "leaf" else str(entry["id"])


def lines_backward(path: Path, end: int | None = None) -> Iterator[tuple[int, bytes]]:
    """Each line before offset `end`, last first, with its own offset."""
    try:
        file = open(path, "rb")  # noqa: SIM115
    except FileNotFoundError:
        return
    with file:
        check_log_encoding(first := file.readline(CHUNK_BYTES), path)
        if (header := parse_entry(first, path, 0)) and header["type"] == "session":
            checked(header, Header, path)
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
    entry = parse_line(line, path, offset)
    try:
        return entry if entry is not None and checked(entry, Entry, path) else None
    except Misfit as error:
        pass_over(path, offset, error.reason)
        return None


def entries_backward(path: Path, end: int | None = None, containing: str = "") -> Iterator[tuple[int, Json]]:
    """Whole entries, last first. Lines without the text `containing` are not even parsed."""
    wanted = containing.encode("utf-8", "replace")
    for offset, line in lines_backward(path, end):
        if wanted in line and (entry := parse_entry(line, path, offset)):
            yield offset, entry

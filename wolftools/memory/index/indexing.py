"""Bringing the index up to date: each entry of a changed file becomes passages, with a reply apart from its message."""

import json
import os
import re
import sqlite3
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from msgspec.structs import astuple

from wolftools.base import limits
from wolftools.base.errors import WolfError, from_os_error, warn
from wolftools.base.files import decode, read_text
from wolftools.base.saved import LOST
from wolftools.base.text import clip, lazy_regex
from wolftools.memory.formats.entries import Entry, day_in, encodable
from wolftools.memory.formats.episodes import parse_episodes
from wolftools.memory.index.sources import Changes, Source, read_entries, unread_problem
from wolftools.memory.index.words import searchable, stems_in
from wolftools.workspace.paths import Workspace

PASSAGE_CHARS = 1000
TURN_CHARS = 600  # A turn or a message this short stays whole.
REPLY_CHARS = 500
LEAD_CHARS = 80

# A passage's role: any other text; a message or its opening; the rest of a long message; tools and reply.
TEXT, SAID, SAID_LATER, REPLY = range(4)

STANDING = "0standing0q"  # In the index, as if a word of each passage that `is_standing`.

_AFTER_MESSAGE = lazy_regex(r" \| (?=Tools: |Reply: )")
_STANDING = lazy_regex(
    r"\b(?:always|never(?! mind)|prefer\w*|rather|favou?rite|allerg\w+|from now on"
    r"|I (?:\w+ly )?(?:like|love|enjoy|hate|dislike|avoid|refuse|only|can['’]?t|cannot|don['’]?t|do not|won['’]?t))\b",
    re.IGNORECASE,
)

# A passage's id is its file's id, its place there, and a last bit that is set for a reply.
# So neighbours have neighbouring ids, and a search can tell replies apart without reading them.
PLACE_BITS = 21
STEP = 2
PASSAGES_PER_COMMIT = 10_000
CHUNK_BYTES = 32 * 1024

Progress = Callable[[int, int], None]
Row = tuple[int, str, int, str, int, int, int, int, int, str | None, str, str, str, str, int, int]

_TURN_START = re.compile(r"\n## \d\d:\d\d —".encode())  # Never found in UTF-16, which is therefore read whole.


class Piece(NamedTuple):
    text: str
    lead: int  # So many characters only repeat the entry's opening, and are not searched.
    role: int
    outside: bool


def pieces_of(entry: Entry) -> list[Piece]:
    text, outside = encodable(entry.titled), entry.origin.outside
    if not entry.time or not text.startswith(("User: ", "Automatic: ", "Reply: ")):
        return [Piece(part, 0, TEXT, outside) for part in split_passages(text)]
    if text.startswith("Reply: "):
        return [Piece(part, 0, REPLY, outside) for part in cut(text, REPLY_CHARS)]
    # The owner's own words are never outside text, whatever the turn went on to read.
    foreign = outside and not entry.origin.owner_spoke
    if len(text) <= TURN_CHARS and foreign == outside:
        return [Piece(text, 0, SAID, outside)]
    message, *rest = _AFTER_MESSAGE.split(text, maxsplit=1)
    first, *later = cut(message, TURN_CHARS)
    lead = f"{clip(message, LEAD_CHARS).rstrip('…')} … "
    pieces = [Piece(first, 0, SAID, foreign), *(Piece(lead + part, len(lead), SAID_LATER, foreign) for part in later)]
    for number, part in enumerate(cut(rest[0], REPLY_CHARS) if rest else ()):
        opening = f"{clip(message, LEAD_CHARS)} | {'Reply: … ' if number else ''}"
        pieces.append(Piece(opening + part, len(opening), REPLY, outside))
    return pieces


def is_standing(piece: Piece) -> bool:
    """Whether the owner states a preference, a habit or a rule in it."""
    is_owners = piece.role == SAID and not piece.outside and not piece.text.startswith("Automatic: ")
    return is_owners and bool(_STANDING.search(piece.text.partition(" | ")[0]))


def split_passages(text: str) -> list[str]:
    """A long entry in pieces. Each later piece repeats the opening, to stand alone."""
    if len(text) <= PASSAGE_CHARS:
        return [text]
    first, *later = cut(text, PASSAGE_CHARS)
    opening = clip(text.partition(" | ")[0], LEAD_CHARS).rstrip("…")
    return [first, *(f"{opening} … {piece}" for piece in later)]


def cut(text: str, most: int) -> list[str]:
    """Pieces of at most so many characters, which end at sentences where they can."""
    pieces, start = [], 0
    while len(text) - start > most:
        low, high = start + most * 3 // 5, start + most * 9 // 10
        sentence_end = max(text.rfind(stop, low, high) for stop in (". ", "? ", "! ", "。", " |"))
        end = sentence_end if sentence_end > 0 else text.rfind(" ", low, high)
        end = end + 1 if end > 0 else high
        pieces.append(text[start:end].strip())
        start = end
    return [*pieces, text[start:].strip()]


def indexed_text(text: str, lead: int, stems: str) -> str:
    return f"{searchable(text[lead:])} {stems}"


def apply_changes(
    workspace: Workspace, database: sqlite3.Connection, changes: Changes, progress: Progress, seconds: float
) -> int:
    """Slow files get so many seconds in all. Returns how many of them are left, and out of the index until then."""
    database.execute("PRAGMA secure_delete = ON")
    waiting: list[Row] = []
    left = 0
    with database:
        database.executemany("DELETE FROM folders WHERE folder = ?", [(folder,) for folder in changes.folders])
        for done, (source, name, stamp) in enumerate(changes.files, 1):
            began, is_slow = time.monotonic(), stamp is not None and name.lower().endswith(source.slow)
            if is_slow and seconds <= 0:
                stamp, changes.folders[source.folder], left = None, None, left + 1
            waiting += _update_file(workspace, database, source, name, stamp)
            seconds -= (time.monotonic() - began) * is_slow
            # In batches, since the full-text engine writes out its words between any two other statements.
            if len(waiting) >= PASSAGES_PER_COMMIT or done == len(changes.files):
                database.executemany(f"INSERT INTO passages VALUES ({', '.join('?' * 16)})", waiting)
                folded = [(row[0], indexed_text(*row[1:4])) for row in waiting]
                database.executemany("INSERT INTO search (rowid, words) VALUES (?, ?)", folded)
                if done < len(changes.files):  # The last batch shares its commit with the folders.
                    database.commit()
                waiting = []
            progress(done - left, len(changes.files))
        states = [(folder, json.dumps(astuple(state))) for folder, state in changes.folders.items() if state]
        database.executemany("INSERT INTO folders VALUES (?, ?)", states)
    return left


def _update_file(
    workspace: Workspace, database: sqlite3.Connection, source: Source, name: str, stamp: int | None
) -> list[Row]:
    """Note a file's new state and delete its outdated passages. Returns the passages to insert."""
    query = "SELECT id, bookmark FROM files WHERE folder = ? AND name = ?"
    known = database.execute(query, (source.folder, name)).fetchone()
    file_id, bookmark = known or database.execute("SELECT ifnull(max(id), 0) + 1, NULL FROM files").fetchone()
    kept, entries, bookmark, problem = (
        (0, [], None, None) if stamp is None else _read(workspace, source, name, bookmark)
    )
    days = {entry.date for entry in entries if entry.date} | ({day} if kept and (day := day_in(name)) else set())
    first = file_id << PLACE_BITS
    new = _rows(entries, first + kept * STEP, source.kind)
    if (kept + len(new)) * STEP >= 1 << PLACE_BITS:
        kept, new, bookmark = 0, [], None
        problem = f"{workspace.root / source.folder / name}: over a million entries; split the file"
    if problem:
        warn(unread_problem(problem))
    if stamp is None:
        database.execute("DELETE FROM files WHERE id = ?", (file_id,))
    else:
        replies = sum(row[0] % STEP for row in new) + (_replies_among(database, first, kept) if kept else 0)
        details = (source.kind, stamp, min(days, default=None), max(days, default=None), kept + len(new), replies)
        insert = "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        database.execute(insert, (file_id, source.folder, name, *details, problem, bookmark))
    if not known:
        return new
    span = (first + kept * STEP, first + (1 << PLACE_BITS) - 1)
    old = database.execute("SELECT * FROM passages WHERE id BETWEEN ? AND ?", span).fetchall()
    # Most changes are appends, which leave the earlier passages as they are.
    same = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    database.executemany("DELETE FROM search WHERE rowid = ?", [row[:1] for row in old[same:]])
    database.executemany("DELETE FROM passages WHERE id = ?", [row[:1] for row in old[same:]])
    return new[same:]


def _replies_among(database: sqlite3.Connection, first_id: int, passages: int) -> int:
    query = "SELECT count(*) FROM passages WHERE id >= ? AND id < ? AND role = ?"
    return int(database.execute(query, (first_id, first_id + passages * STEP, REPLY)).fetchone()[0])


def _rows(entries: list[Entry], first_id: int, kind: str) -> list[Row]:
    rows: list[Row] = []
    ids = count(first_id, STEP)
    for entry in entries:
        turn, session, scope, _, owner_spoke, *_ = entry.origin
        where = (entry.line, entry.page, entry.date, entry.time, turn, session, scope)
        pieces = {next(ids) + (piece.role == REPLY): piece for piece in pieces_of(entry)}
        span = (min(pieces), max(pieces))
        for own, piece in pieces.items():
            text, lead, role, outside = piece
            stems = "" if kind == "task" else stems_in(text[lead:])  # A tool's output is in no language.
            if is_standing(piece):
                stems += f" {STANDING}"
            rows.append((own, text, lead, stems, role, *span, *where, int(outside), int(owner_spoke)))
    return rows


def _read(
    workspace: Workspace, source: Source, name: str, bookmark: str | None
) -> tuple[int, list[Entry], str | None, str | None]:
    """How many passages still stand, the entries after them, the next bookmark, and what is wrong with the file."""
    path = workspace.root / (source.folder + name)
    try:
        if source.reader:
            return 0, source.reader(path), None, None
        if source.kind != "episode":
            return 0, read_entries(workspace, source.kind, path), None, None
        began, earlier, latest, mark = read_on(path, Bookmark(*json.loads(bookmark or "[]")))
        passages = began.passages + sum(len(pieces_of(entry)) for entry in earlier)
        return began.passages, earlier + latest, json.dumps(mark._replace(passages=passages)), None
    except WolfError as error:
        return 0, [], None, encodable(str(error))


class Bookmark(NamedTuple):
    """How much of a day's episodes is indexed, up to a turn's heading. The checksum proves that it is unchanged."""

    size: int = 0
    checksum: int = 0
    lines: int = 0
    passages: int = 0


def read_on(path: Path, mark: Bookmark) -> tuple[Bookmark, list[Entry], list[Entry], Bookmark]:
    """Where reading began, the entries before the last turn, those from it on, and a mark at that turn.

    The new mark's `passages` is for the caller to fill in.
    """
    try:
        mark, data = _unread(path, mark)
    except OSError as error:
        raise from_os_error(error, path) from None
    last = max((found.start() for found in _TURN_START.finditer(data)), default=0)
    last -= data[:last].endswith(b"\r")  # Not in the pattern, which is quick only while it starts with a literal.
    earlier, latest = (decode(part, path, lenient=True) for part in (data[:last], data[last:]))
    if LOST in earlier or LOST in latest:
        read_text(path, lenient=True)  # It warns, with the line's number in the whole file.
    following = Bookmark(mark.size + last, crc32(data[:last], mark.checksum), mark.lines + earlier.count("\n"))
    return mark, _episodes_in(path, earlier, mark.lines), _episodes_in(path, latest, following.lines), following


def _unread(path: Path, mark: Bookmark) -> tuple[Bookmark, bytes]:
    """What follows the mark, or the whole file if the mark no longer fits it."""
    with open(path, "rb") as file:
        limits.check_size(path, os.fstat(file.fileno()).st_size, limits.FILE_BYTES, "split it or move it away")
        checksum = 0
        for start in range(0, mark.size, CHUNK_BYTES):
            checksum = crc32(file.read(min(CHUNK_BYTES, mark.size - start)), checksum)
        if checksum == mark.checksum and _TURN_START.match((data := file.read()).removeprefix(b"\r")):
            return mark, data
        file.seek(0)
        return Bookmark(), file.read()


def _episodes_in(path: Path, text: str, lines_before: int) -> list[Entry]:
    entries = parse_episodes(text, day_in(path.name))
    for entry in entries:
        entry.line, entry.last_line = entry.line + lines_before, entry.last_line + lines_before
    return entries

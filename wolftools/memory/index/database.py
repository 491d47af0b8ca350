"""`cortex.db`: brought up to date before it is read, by one user at a time, and rebuilt at the first doubt.

A seal beside it holds the stamp that the file had after our last write. Whatever else touches
the file breaks the seal, so damage that SQLite would not notice is found too.
"""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from wolftools.base.errors import WolfError, warn
from wolftools.base.files import read_text, write_file
from wolftools.base.locks import take
from wolftools.memory.index.indexing import PLACE_BITS, Progress, apply_changes, indexed_text
from wolftools.memory.index.sources import FOLDER, find_changes, unread_problem
from wolftools.memory.index.words import expression, searchable
from wolftools.workspace.paths import Workspace, file_stamp

T = TypeVar("T")

_PASSAGES = f"""
SELECT p.id, text, line, date, time, turn, session, scope, outside, kind, folder || name,
    page, role, opening, closing, lead, owner_spoke
FROM passages p JOIN files f ON f.id = p.id >> {PLACE_BITS}
"""
_CANNOT_WRITE = ("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_PERM", "SQLITE_BUSY")
VERSION = 8  # Raise it when the tables, or the way that text is split or folded, change.

_TABLES = """
CREATE TABLE folders (folder TEXT PRIMARY KEY, state TEXT);
CREATE TABLE files (
    id INTEGER PRIMARY KEY, folder TEXT, name TEXT, kind TEXT, stamp INTEGER,
    first_day TEXT, last_day TEXT, passages INTEGER, replies INTEGER, problem TEXT, bookmark TEXT,
    UNIQUE (folder, name));
CREATE INDEX files_by_kind ON files (kind, passages, replies);
CREATE INDEX files_with_problems ON files (problem) WHERE problem IS NOT NULL;
CREATE TABLE passages (
    id INTEGER PRIMARY KEY, text TEXT, lead INTEGER, stems TEXT, role INTEGER, opening INTEGER, closing INTEGER,
    line INTEGER, page INTEGER, date TEXT, time TEXT,
    turn TEXT, session TEXT, scope TEXT, outside INTEGER, owner_spoke INTEGER);
CREATE INDEX passages_by_scope ON passages (scope) WHERE scope != '';
CREATE VIEW folded AS SELECT id AS rowid, indexed_text(text, lead, stems) AS words FROM passages;
"""
_FULL_TEXT = {
    "fts5": "CREATE VIRTUAL TABLE search USING fts5(words, content=folded, tokenize='porter ascii');",
    "fts4": "CREATE VIRTUAL TABLE search USING fts4(words, content=folded, tokenize=porter);",
}

_temporary_indexes: dict[tuple[Path, str], sqlite3.Connection] = {}

# Documents are slow to read. A search reads them for a few seconds, and hands the rest to a `wolf-index`.
SEARCH_SECONDS = 10
STINT_SECONDS = 2  # For so long at a time, wolf-index keeps searches waiting.
ABANDONED_SECONDS = 90  # Longer than a stint with the slowest document.


class Passage(NamedTuple):
    id: int
    text: str
    line: int
    date: str | None
    time: str
    turn: str
    session: str
    scope: str
    outside: int
    kind: str
    source: str  # Relative to the workspace, or absolute.
    page: int
    role: int  # As in passages.py.
    opening: int  # The ids of its entry's first and last passages.
    closing: int
    lead: int
    owner_spoke: int  # Its turn read outside text, but the message was the owner's.


class Index(NamedTuple):
    database: sqlite3.Connection
    engine: str
    updated: int  # How many files had changed.
    unread: int  # How many documents there was no time for.

    def size(self) -> int:
        return int(self.database.execute("SELECT total(passages) FROM files").fetchone()[0])

    def replies(self) -> int:
        """How many of the passages are pieces of replies."""
        return int(self.database.execute("SELECT total(replies) FROM files").fetchone()[0])

    def files(self) -> dict[str, tuple[int, int]]:
        """The id and stamp of each file that holds anything, but for task logs. Newest first."""
        query = """
            SELECT folder || name, id, stamp FROM files WHERE passages AND kind != 'task'
            ORDER BY ifnull(last_day, '9') DESC, id DESC"""
        return {source: (file, stamp) for source, file, stamp in self.database.execute(query)}

    def counts(self) -> dict[str, tuple[int, int]]:
        """Files and passages, by kind."""
        rows = self.database.execute("SELECT kind, count(*), sum(passages) FROM files GROUP BY kind")
        return {kind: (files, passages) for kind, files, passages in rows}

    def holding(self, term: str, stems: Iterable[str] = ()) -> list[int]:
        """The passages that hold a word, or one of its stems, in order."""
        forms = " OR ".join(map(expression, [term, *stems]))
        return self._ids("SELECT group_concat(rowid) FROM search WHERE search MATCH ?", forms)

    def holding_among(self, texts: dict[int, str], terms: list[str]) -> dict[str, set[int]]:
        """For each term, the keys of the texts that hold it. They are matched as the index would match them."""
        with closing(_connect(":memory:")) as scratch:
            scratch.execute(_FULL_TEXT[self.engine].replace("content=folded, ", ""))
            rows = [(key, searchable(text)) for key, text in texts.items()]
            scratch.executemany("INSERT INTO search (rowid, words) VALUES (?, ?)", rows)
            return {term: set(self._replace(database=scratch).holding(term)) for term in terms}

    def in_scope(self, scope: str) -> list[int]:
        return self._ids("SELECT group_concat(id) FROM passages WHERE scope = ? AND scope != ''", scope)

    def files_between(self, first_day: str, last_day: str) -> list[int]:
        return self._ids(
            "SELECT group_concat(id) FROM files WHERE last_day >= ? AND first_day <= ?", first_day, last_day
        )

    def files_of(self, kinds: tuple[str, ...]) -> list[int]:
        return self._ids(
            f"SELECT group_concat(id) FROM files WHERE passages AND kind IN ({','.join('?' * len(kinds))})", *kinds
        )

    def dated(self, first_day: str, last_day: str) -> list[int]:
        query = f"""
            SELECT group_concat(p.id) FROM files f CROSS JOIN passages p
            ON p.id >= f.id << {PLACE_BITS} AND p.id < (f.id + 1) << {PLACE_BITS}
            WHERE last_day >= ? AND first_day <= ? AND date BETWEEN ? AND ?"""
        return self._ids(query, first_day, last_day, first_day, last_day)

    def in_file(self, file: int) -> list[Passage]:
        return self.select("p.id >= ? AND p.id < ?", file << PLACE_BITS, (file + 1) << PLACE_BITS)

    def passages(self, ids: Iterable[int]) -> list[Passage]:
        return self.select(f"p.id IN ({','.join(map(str, ids))})")

    def select(self, condition: str, *values: object, order: str = "p.id", limit: int = -1) -> list[Passage]:
        """`condition` and `order` are SQL, and never come from a user."""
        rows = self.database.execute(f"{_PASSAGES} WHERE {condition} ORDER BY {order} LIMIT {limit}", values)
        return list(map(Passage._make, rows))

    def best_matches(self, terms: list[str], limit: int) -> list[tuple[Passage, float]]:
        """The passages with any of the terms, by the engine's own BM25."""
        if not terms:
            return []
        rank = "bm25(search)"
        if self.engine == "fts4":
            from sqlite_fts4 import register_functions

            register_functions(self.database)
            rank = "rank_bm25(matchinfo(search, 'pcnalx'))"
        query = f"SELECT rowid, -{rank} AS score FROM search WHERE search MATCH ? ORDER BY score DESC LIMIT ?"
        scores = dict(self.database.execute(query, (" OR ".join(map(expression, terms)), limit)))
        return sorted(((passage, scores[passage.id]) for passage in self.passages(scores)), key=lambda hit: -hit[1])

    def compact(self) -> None:
        """Merge the word lists, which otherwise keep the words of deleted passages for a while."""
        with self.database:
            self.database.execute("INSERT INTO search (search) VALUES ('optimize')")

    def _ids(self, query: str, *values: object) -> list[int]:
        # One string parsed in C is several times faster than a row for each id.
        ids: list[int] = json.loads(f"[{self.database.execute(query, values).fetchone()[0] or ''}]")
        return ids


def with_index(
    workspace: Workspace,
    read: Callable[[Index], T],
    *,
    rebuild: bool = False,
    thorough: bool = False,
    progress: Progress | None = None,
    seconds: float | None = None,
) -> T:
    """Run `read` on an index that matches the files. It may be run again, if the index proves damaged.

    `thorough` looks at every file, even in the large folders where an edit may otherwise wait a minute.
    With `seconds`, documents are read for that long, and the caller sees to the rest.
    """
    engine = chosen_engine(workspace)

    def refresh_and_read(database: sqlite3.Connection, on_disk: bool) -> T:
        changes = find_changes(workspace, database, thorough)
        unread = 0
        if changes.folders:
            if on_disk:  # Say that we are writing, so that after a kill SQLite's journal is trusted and the work kept.
                write_file(_seal_file(workspace), _open_seal(engine), durable=False)
            limit = _search_seconds(workspace) if seconds is None else seconds
            unread = apply_changes(workspace, database, changes, progress or _announce, limit)
        if unread and seconds is None:
            _hand_over(workspace, unread)
        # A scan among the owner's documents is no fault to hear of at every turn.
        for (problem,) in database.execute(
            "SELECT problem FROM files WHERE problem IS NOT NULL AND +kind != ?", (FOLDER,)
        ):
            warn(unread_problem(problem))
        return read(Index(database, engine, len(changes.files) - unread, unread))

    with exclusive(workspace):
        for discard in (rebuild, True):
            try:
                with stored(workspace, engine, discard=discard) as database:
                    return refresh_and_read(database, True)
            except (OSError, WolfError, sqlite3.DatabaseError) as error:
                if isinstance(error, WolfError) and error.code != "io":
                    raise
                failure = error
                if not isinstance(error, sqlite3.Error) or getattr(error, "sqlite_errorname", "").startswith(
                    _CANNOT_WRITE
                ):
                    break
        if rebuild:
            raise WolfError(f"{workspace.index}: cannot be written ({failure}); check its permissions and the disk")
        warn(f"{workspace.index} cannot be written, so a temporary index is used")
        try:
            return refresh_and_read(_temporary_index(workspace, engine), False)
        except sqlite3.Error as error:
            raise WolfError(f"{workspace.index}: no index can be made ({error}); free some disk space") from None


def _announce(done: int, total: int) -> None:
    if done == 1 and total > 1000:
        warn(f"indexing {total} files of memory; this happens once")


@contextmanager
def exclusive(workspace: Workspace) -> Iterator[None]:
    """Lock out other processes and threads. Locking the folder itself needs no right to write."""
    folder = os.open(workspace.brain, os.O_RDONLY)
    try:
        take(folder)
        yield
    finally:
        os.close(folder)


def chosen_engine(workspace: Workspace) -> str:
    engine = workspace.config.index.engine
    return engine if _has_fts5() else "fts4"


@cache
def _has_fts5() -> bool:
    with closing(sqlite3.connect(":memory:")) as probe:
        try:
            probe.execute("CREATE VIRTUAL TABLE probe USING fts5(words)")
        except sqlite3.OperationalError:
            return False
    return True


@contextmanager
def stored(workspace: Workspace, engine: str, *, discard: bool) -> Iterator[sqlite3.Connection]:
    """The index on disk, emptied first if it is not the one that we left there."""
    seal = read_text(_seal_file(workspace), lenient=True)
    if discard or seal not in (_seal(workspace, engine), _open_seal(engine)) or not workspace.index.exists():
        for suffix in ("-seal", "", "-journal", "-wal", "-shm"):
            Path(f"{workspace.index}{suffix}").unlink(missing_ok=True)
        with closing(_connect(workspace.index)) as database:
            _create(database, engine)
        seal = ""
    with closing(_connect(workspace.index)) as database:
        yield database
        if database.total_changes or seal != _seal(workspace, engine):
            write_file(_seal_file(workspace), _seal(workspace, engine), durable=False)


def _temporary_index(workspace: Workspace, engine: str) -> sqlite3.Connection:
    """A temporary index for the life of this process, where the workspace cannot be written."""
    if (workspace.root, engine) not in _temporary_indexes:
        database = _connect("")
        with suppress(sqlite3.Error):
            if read_text(_seal_file(workspace), lenient=True) == _seal(workspace, engine):
                with closing(sqlite3.connect(f"{workspace.index.as_uri()}?mode=ro", uri=True)) as original:
                    original.backup(database)
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            _create(database, engine)
        _temporary_indexes[workspace.root, engine] = database
    return _temporary_indexes[workspace.root, engine]


def _connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, check_same_thread=False)
    database.create_function("indexed_text", 3, indexed_text, deterministic=True)
    return database


def _create(database: sqlite3.Connection, engine: str) -> None:
    database.executescript(f"BEGIN; {_TABLES} {_FULL_TEXT[engine]} COMMIT;")


def _seal_file(workspace: Workspace) -> Path:
    return Path(f"{workspace.index}-seal")


def _seal(workspace: Workspace, engine: str) -> str:
    return f"{VERSION} {engine} {file_stamp(workspace.index)}\n"


def _open_seal(engine: str) -> str:
    return f"{VERSION} {engine} writing\n"


def _search_seconds(workspace: Workspace) -> float:
    return 0 if _is_being_read(workspace) else SEARCH_SECONDS


def _hand_over(workspace: Workspace, unread: int) -> None:
    from wolftools.workspace.launch import start_in_background

    try:
        if not _is_being_read(workspace):
            _reading_marker(workspace).touch()
            start_in_background(workspace, "wolf-index")
        warn("some documents are not recalled yet; wolf-index is reading them")
    except (OSError, WolfError):
        warn(f"{unread} documents are not recalled yet; run wolf-index to read them")


def mark_reading(workspace: Workspace, reading: bool) -> None:
    with suppress(OSError):
        if reading:
            _reading_marker(workspace).touch()
        else:
            _reading_marker(workspace).unlink()


def _is_being_read(workspace: Workspace) -> bool:
    try:
        return abs(time.time() - _reading_marker(workspace).stat().st_mtime) < ABANDONED_SECONDS
    except OSError:
        return False


def _reading_marker(workspace: Workspace) -> Path:
    return Path(f"{workspace.index}-reading")

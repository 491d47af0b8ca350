"""`cortex.db` as a file: one user at a time, and thrown away at the first doubt.

A seal beside it holds the stamp that the file had after our last write. Whatever else touches
the file breaks the seal, so damage that SQLite would not notice is found too.
"""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from wolftools.memory.words import searchable
from wolftools.workspace.files import read_text, write_file
from wolftools.workspace.paths import Workspace, file_stamp

VERSION = 5  # Raise it when the tables, or the way that text is split or folded, change.

_TABLES = """
CREATE TABLE folders (folder TEXT PRIMARY KEY, digest INTEGER);
CREATE TABLE files (
    id INTEGER PRIMARY KEY, folder TEXT, name TEXT, kind TEXT, stamp INTEGER,
    first_day TEXT, last_day TEXT, passages INTEGER, problem TEXT, bookmark TEXT, UNIQUE (folder, name));
CREATE INDEX files_by_kind ON files (kind, passages);
CREATE INDEX files_with_problems ON files (problem) WHERE problem IS NOT NULL;
CREATE TABLE passages (
    id INTEGER PRIMARY KEY, text TEXT, line INTEGER, date TEXT, time TEXT,
    turn TEXT, session TEXT, scope TEXT, outside INTEGER);
CREATE INDEX passages_by_scope ON passages (scope) WHERE scope != '';
CREATE VIEW folded AS SELECT id AS rowid, searchable(text) AS words FROM passages;
"""
_FULL_TEXT = {
    "fts5": "CREATE VIRTUAL TABLE search USING fts5(words, content=folded, tokenize='porter ascii');",
    "fts4": "CREATE VIRTUAL TABLE search USING fts4(words, content=folded, tokenize=porter);",
}

_stand_ins: dict[tuple[Path, str], sqlite3.Connection] = {}


@contextmanager
def exclusive(workspace: Workspace) -> Iterator[None]:
    """Lock out other processes and threads. Locking the folder itself needs no right to write."""
    folder = os.open(workspace.brain, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def chosen_engine(workspace: Workspace) -> str:
    engine = workspace.config.text("index.engine", "fts5", choices=tuple(_FULL_TEXT))
    with closing(sqlite3.connect(":memory:")) as probe:
        try:
            probe.execute("CREATE VIRTUAL TABLE probe USING fts5(words)")
        except sqlite3.OperationalError:
            return "fts4"
    return engine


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


def unseal(workspace: Workspace, engine: str) -> None:
    """Say that we are writing, so that after a kill SQLite's journal is trusted and the work is kept."""
    write_file(_seal_file(workspace), _open_seal(engine), durable=False)


def stand_in(workspace: Workspace, engine: str) -> sqlite3.Connection:
    """A temporary index for the life of this process, where the workspace cannot be written."""
    if (workspace.root, engine) not in _stand_ins:
        database = _connect("")
        with suppress(sqlite3.Error):
            if read_text(_seal_file(workspace), lenient=True) == _seal(workspace, engine):
                with closing(sqlite3.connect(f"{workspace.index.as_uri()}?mode=ro", uri=True)) as original:
                    original.backup(database)
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            _create(database, engine)
        _stand_ins[workspace.root, engine] = database
    return _stand_ins[workspace.root, engine]


def _connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, check_same_thread=False)
    database.create_function("searchable", 1, searchable, deterministic=True)
    return database


def _create(database: sqlite3.Connection, engine: str) -> None:
    database.executescript(f"BEGIN; {_TABLES} {_FULL_TEXT[engine]} COMMIT;")


def _seal_file(workspace: Workspace) -> Path:
    return Path(f"{workspace.index}-seal")


def _seal(workspace: Workspace, engine: str) -> str:
    return f"{VERSION} {engine} {file_stamp(workspace.index)}\n"


def _open_seal(engine: str) -> str:
    return f"{VERSION} {engine} writing\n"

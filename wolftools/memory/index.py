"""Reading the index, which is first brought up to date, and rebuilt if need be."""

import json
import sqlite3
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from wolftools.memory import database as storage
from wolftools.memory.indexing import PLACE_BITS, Progress, apply_changes, find_changes
from wolftools.memory.words import expression
from wolftools.workspace.errors import WolfError, warn
from wolftools.workspace.paths import Workspace

T = TypeVar("T")

_PASSAGES = f"""
SELECT p.id, text, line, date, time, turn, session, scope, outside, kind, folder || name
FROM passages p JOIN files f ON f.id = p.id >> {PLACE_BITS}
"""
_CANNOT_WRITE = ("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_PERM", "SQLITE_BUSY")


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
    source: str  # Relative to the workspace.


class Index(NamedTuple):
    database: sqlite3.Connection
    engine: str
    updated: int  # How many files had changed.

    def size(self) -> int:
        return int(self.database.execute("SELECT total(passages) FROM files").fetchone()[0])

    def files(self) -> dict[str, tuple[int, int]]:
        """The id and stamp of each file that holds anything, newest first."""
        query = "SELECT folder || name, id, stamp FROM files WHERE passages ORDER BY ifnull(last_day, '9') DESC"
        return {source: (file, stamp) for source, file, stamp in self.database.execute(query)}

    def counts(self) -> dict[str, tuple[int, int]]:
        """Files and passages, by kind."""
        rows = self.database.execute("SELECT kind, count(*), sum(passages) FROM files GROUP BY kind")
        return {kind: (files, passages) for kind, files, passages in rows}

    def holding(self, term: str) -> list[int]:
        """The passages that hold a word, in order."""
        return self._ids("SELECT group_concat(rowid) FROM search WHERE search MATCH ?", expression(term))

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
    workspace: Workspace, read: Callable[[Index], T], *, rebuild: bool = False, progress: Progress | None = None
) -> T:
    """Run `read` on an index that matches the files. It may be run again, if the index proves damaged."""
    engine = storage.chosen_engine(workspace)

    def refresh_and_read(database: sqlite3.Connection, on_disk: bool) -> T:
        changes = find_changes(workspace, database)
        if changes.digests:
            if on_disk:
                storage.unseal(workspace, engine)
            apply_changes(workspace, database, changes, progress or _announce)
        for (problem,) in database.execute("SELECT problem FROM files WHERE problem IS NOT NULL"):
            warn(f"{problem} (until then it is not recalled)")
        return read(Index(database, engine, len(changes.files)))

    with storage.exclusive(workspace):
        for discard in (rebuild, True):
            try:
                with storage.stored(workspace, engine, discard=discard) as database:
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
            return refresh_and_read(storage.stand_in(workspace, engine), False)
        except sqlite3.Error as error:
            raise WolfError(f"{workspace.index}: no index can be made ({error}); free some disk space") from None


def _announce(done: int, total: int) -> None:
    if done == 1 and total > 1000:
        warn(f"indexing {total} files of memory; this happens once")

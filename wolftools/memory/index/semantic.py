"""Recall by meaning. Vectors are kept beside the index, so that a rebuild embeds nothing again.

Long replies and task logs are not embedded: they are most of the text, and words find them well.
"""

import sqlite3
from array import array
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import combinations
from math import hypot
from operator import mul
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from wolftools.base.errors import WolfError, warn
from wolftools.memory.formats.entries import digest
from wolftools.memory.index.database import VERSION, Index, Passage, with_index
from wolftools.memory.index.embedder import EMBEDDED, Embedder, Similarity
from wolftools.memory.index.indexing import PLACE_BITS, SAID, Progress, cut
from wolftools.workspace.paths import Workspace

BATCH = 256  # Passages embedded between two commits.
MESSAGE_CHARS = 2000
PART_CHARS = 300
# Models differ in how alike they find unrelated texts. These show where a model's zero is.
UNRELATED = ("The train leaves at noon.", "Whisk two eggs with sugar.", "My code will not compile.", "Owls hunt mice.")

_TABLES = """
CREATE TABLE IF NOT EXISTS vectors_2 (
    source TEXT PRIMARY KEY, model TEXT, stamp INTEGER, places BLOB, digests TEXT, matrix BLOB);
CREATE INDEX IF NOT EXISTS stamps_2 ON vectors_2 (model, source, stamp);
CREATE TABLE IF NOT EXISTS zeros_1 (model TEXT PRIMARY KEY, similarity REAL);
"""
# With no stamp they are out of date, but any text that is still the same keeps its vector.
_FROM_FORMAT_1 = """
BEGIN; INSERT OR IGNORE INTO vectors_2 SELECT source, model, 0, x'', digests, matrix FROM vectors_1;
DROP TABLE vectors_1; COMMIT;
"""


class Stale(NamedTuple):
    stamp: int
    texts: list[tuple[int, str]]  # Each with its passage's place in the file.


def vector_file(workspace: Workspace) -> Path:
    return Path(f"{workspace.index}-vectors")


def compare(workspace: Workspace, embedder: Embedder, message: str, most: int | None) -> Similarity | None:
    """Of the `most` nearest passages, or of all. None, with a warning, when embedding fails: words will do."""
    try:
        with closing(_open(workspace)) as cache:
            files = _catch_up(workspace, cache, embedder, embedder.per_turn, lambda done, total: None)
            message = workspace.secrets.redact(message[:MESSAGE_CHARS])
            return _similarity(workspace, cache, embedder, files, message, most)
    except (sqlite3.DatabaseError, ValueError) as error:
        if not isinstance(error, sqlite3.OperationalError):
            with suppress(OSError):
                vector_file(workspace).unlink()
        warn(f"{vector_file(workspace)}: {error}; recalling by words alone this time")
    except WolfError as error:
        warn(f"recalling by words alone: {error}")
    return None


def embed_everything(workspace: Workspace, embedder: Embedder, progress: Progress) -> None:
    try:
        with closing(_open(workspace)) as cache:
            _catch_up(workspace, cache, embedder, None, progress)
    except (sqlite3.DatabaseError, ValueError) as error:
        raise WolfError(f"{vector_file(workspace)}: {error}; delete the file and try again") from None


def drop_stale_vectors(workspace: Workspace, sources: list[str]) -> None:
    if vector_file(workspace).exists():
        with suppress(sqlite3.Error), closing(_open(workspace)) as cache, cache:
            cache.executemany("DELETE FROM vectors_2 WHERE source = ?", [(source,) for source in sources])


def _open(workspace: Workspace) -> sqlite3.Connection:
    cache = sqlite3.connect(vector_file(workspace), timeout=30)
    try:
        cache.executescript(f"PRAGMA secure_delete = ON; {_TABLES}")
        if cache.execute("SELECT 1 FROM sqlite_master WHERE name = 'vectors_1'").fetchone():
            cache.executescript(_FROM_FORMAT_1)
    except sqlite3.DatabaseError as error:
        cache.close()
        if isinstance(error, sqlite3.OperationalError):
            raise
        with suppress(OSError):
            vector_file(workspace).unlink()
        cache = sqlite3.connect(vector_file(workspace), timeout=30)
        cache.executescript(_TABLES)
    return cache


def _catch_up(
    workspace: Workspace, cache: sqlite3.Connection, embedder: Embedder, limit: int | None, progress: Progress
) -> list[tuple[int, str, int]]:
    """Embed what is new, newest first, without holding the index meanwhile. Returns vectors.StoredFile rows."""
    stamps = dict(cache.execute("SELECT source, stamp FROM vectors_2 WHERE model = ?", (embedder.model,)))
    files, stale = with_index(workspace, lambda index: _stale_texts(index, stamps, limit))
    gone = stamps.keys() - files.keys()
    known: dict[str, bytes] = {}
    for source in gone | (stale.keys() & stamps.keys()):
        for digests, matrix in cache.execute("SELECT digests, matrix FROM vectors_2 WHERE source = ?", (source,)):
            size = len(matrix) // (len(digests.split()) or 1)
            known |= {key: matrix[n * size : (n + 1) * size] for n, key in enumerate(digests.split())}
    current = {source for source, (_, stamp) in files.items() if stamps.get(source) == _stamp(stamp)} | stale.keys()
    done, finished = 0, len(current) == len(files)
    for batch in _batches(stale):
        keys = {text: digest(text) for source in batch for _, text in reversed(stale[source].texts)}
        new = [text for text, key in keys.items() if key not in known]
        if limit is not None:
            finished &= len(new) <= limit
            new, limit = new[:limit], max(limit - len(new), 0)
        vectors = known | dict(zip(map(keys.__getitem__, new), _packed(workspace, embedder, new), strict=True))
        with cache:
            for source in batch:
                stamp, texts = stale[source]
                places = array("i", [place for place, text in texts if keys[text] in vectors])
                own = [keys[text] for _, text in texts if keys[text] in vectors]
                stamps[source] = stamp if len(own) == len(texts) else 0
                row = (source, embedder.model, stamps[source], places.tobytes())
                matrix = b"".join(map(vectors.__getitem__, own))
                insert = "INSERT OR REPLACE INTO vectors_2 VALUES (?, ?, ?, ?, ?, ?)"
                cache.execute(insert, (*row, " ".join(own), matrix))
                if stamps[source]:  # Files that were only just saved share one stamp, and a host keeps vectors by it.
                    stamps[source] = 1 + crc32(places.tobytes() + matrix)
        done += len(batch)
        progress(done, len(stale))
    if not finished:
        warn("part of memory is not embedded yet; run wolf-index to finish")
    with cache:
        cache.executemany("DELETE FROM vectors_2 WHERE source = ?", [(source,) for source in gone])
    return [(files[source][0], source, stamps[source]) for source in current]


def _stamp(of_file: int) -> int:
    """Another version of the index may split the same file differently."""
    return of_file + VERSION


def _stale_texts(
    index: Index, stamps: dict[str, int], limit: int | None
) -> tuple[dict[str, tuple[int, int]], dict[str, Stale]]:
    files, stale, count = index.files(), {}, 0
    for source, (file, stamp) in files.items():
        if stamp and stamps.get(source) == _stamp(stamp):
            continue
        if limit and count >= limit:
            break
        passages = [passage for passage in index.in_file(file) if passage.role in EMBEDDED]
        texts = [(passage.id - (file << PLACE_BITS), text) for passage in passages for text in _parts(passage)]
        stale[source] = Stale(_stamp(stamp), texts)
        count += len(texts)
    return files, stale


def _parts(passage: Passage) -> list[str]:
    """A message may touch on several things, and one vector for them all would be near to none."""
    text = passage.text.removeprefix("User: ").replace(" | Reply: ", " ")
    return cut(text, PART_CHARS) if passage.role == SAID else [text]


def _batches(stale: dict[str, Stale]) -> Iterator[list[str]]:
    batch, count = [], 0
    for source, (_, texts) in stale.items():
        batch.append(source)
        count += len(texts)
        if count >= BATCH:
            yield batch
            batch, count = [], 0
    if batch:
        yield batch


def _unit_vectors(embedder: Embedder, texts: list[str]) -> list[list[float]]:
    sized = ((vector, max(hypot(*vector), 1e-9)) for vector in embedder.embed(texts))
    vectors = [[value / length for value in vector] for vector, length in sized]
    if len(set(map(len, vectors))) > 1:
        raise ValueError("the model's vectors differ in size")
    return vectors


def _packed(workspace: Workspace, embedder: Embedder, texts: list[str]) -> list[bytes]:
    """A byte for each dimension, which is as good for ranking as four."""
    packed: list[bytes] = []
    for start in range(0, len(texts), BATCH):  # One file may hold thousands, and turns wait for the same model.
        vectors = _unit_vectors(embedder, workspace.secrets.redact(texts[start : start + BATCH]))
        packed += [array("b", [round(value * 127) for value in vector]).tobytes() for vector in vectors]
    return packed


def _similarity(
    workspace: Workspace,
    cache: sqlite3.Connection,
    embedder: Embedder,
    files: list[tuple[int, str, int]],
    message: str,
    most: int | None,
) -> Similarity | None:
    if not files:
        return None
    (wanted,), zero = _unit_vectors(embedder, [message]), _zero(cache, embedder)
    ids, cosines = embedder.compare(str(vector_file(workspace)), embedder.model, files, wanted, most)
    values: dict[int, float] = {}
    for passage, cosine in zip(array("q", ids), array("f", cosines), strict=True):
        values.setdefault(passage, (cosine - zero) / (1 - zero))  # Its nearest part speaks for it.
    return Similarity(values, {file for file, _, stamp in files if stamp})


def _zero(cache: sqlite3.Connection, embedder: Embedder) -> float:
    if stored := cache.execute("SELECT similarity FROM zeros_1 WHERE model = ?", (embedder.model,)).fetchone():
        return float(stored[0])
    alike = [sum(map(mul, *pair)) for pair in combinations(_unit_vectors(embedder, list(UNRELATED)), 2)]
    zero: float = min(max(sum(alike) / len(alike), 0), 0.95)
    with cache:
        cache.execute("INSERT OR REPLACE INTO zeros_1 VALUES (?, ?)", (embedder.model, zero))
    return zero

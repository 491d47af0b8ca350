"""Comparing one vector with all that are stored. It takes numpy, so a local model's host does it for the turn."""

import sqlite3
from contextlib import closing
from itertools import groupby
from typing import Any, NamedTuple

import numpy

from wolftools.memory.index.indexing import PLACE_BITS

FILES_PER_BLOCK = 64
ROWS_AT_ONCE = 256  # So few that, as floats, they stay in the processor's cache.

StoredFile = tuple[int, str, int]  # Its id in the index, its source, and the stamp of its vectors.


class Block(NamedTuple):
    ids: Any
    matrix: Any


# Reading the vectors takes longer than comparing them, so a host keeps them from turn to turn.
_blocks: dict[tuple[object, ...], Block] = {}


def compare(database: str, model: str, files: list[StoredFile], wanted: list[float], most: int | None) -> list[bytes]:
    """The ids of the nearest passages, best first, and their cosines, packed. A passage comes once for each vector."""
    vector = numpy.array(wanted, "float32") / 127
    blocks = _current_blocks(database, model, files, len(vector))
    ids = numpy.concatenate([block.ids for block in blocks])
    cosines = [numpy.zeros(0, "float32")]
    for _, matrix in blocks:
        for start in range(0, len(matrix), ROWS_AT_ONCE):
            cosines.append(matrix[start : start + ROWS_AT_ONCE].astype("float32") @ vector)
    alike = numpy.concatenate(cosines)
    nearest = (-alike).argpartition(most)[:most] if most and most < len(alike) else numpy.arange(len(alike))
    nearest = nearest[(-alike[nearest]).argsort(kind="stable")]
    return [ids[nearest].tobytes(), alike[nearest].tobytes()]


def _current_blocks(database: str, model: str, files: list[StoredFile], size: int) -> list[Block]:
    global _blocks
    current = {}
    with closing(sqlite3.connect(database, timeout=30)) as cache:
        for _, group in groupby(sorted(files), lambda file: file[0] // FILES_PER_BLOCK):
            members = [(file, source, stamp) for file, source, stamp in group]  # JSON made lists of them.
            key = (database, model, size, *members)
            is_settled = all(stamp for _, _, stamp in members)  # A file without a stamp is only partly embedded.
            known = _blocks.get(key) if is_settled else None
            current[key] = known or _read_block(cache, model, members, size)
    _blocks = current
    return list(current.values())


def _read_block(cache: sqlite3.Connection, model: str, files: list[StoredFile], size: int) -> Block:
    ids, matrices = [numpy.zeros(0, "int64")], []
    query = "SELECT places, matrix FROM vectors_2 WHERE source = ? AND model = ?"
    for file, source, _ in files:
        for places, matrix in cache.execute(query, (source, model)):
            ids.append(numpy.frombuffer(places, "i").astype("int64") + (file << PLACE_BITS))
            matrices.append(matrix)
    every, values = numpy.concatenate(ids), numpy.frombuffer(b"".join(matrices), "int8")
    if len(values) != len(every) * size:
        raise ValueError("the model's vectors changed their size")
    return Block(every, values.reshape(-1, size))

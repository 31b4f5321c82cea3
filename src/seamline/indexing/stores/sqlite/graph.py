"""An HNSW graph of the regions of a large generation, by the usearch library.

It covers the files up to some id. Later ones are scanned exactly, and regions that have since
been deleted are passed over, so it is never wrong for being old, and an edit does not touch it.
"""

import os
import sqlite3
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seamline.indexing.stores.base import Floats, Generation
from seamline.indexing.stores.sqlite.database import SHIFT, keys_of, sealed, unsealed
from seamline.indexing.stores.sqlite.halves import widened

# Up to this many regions are scanned exactly.
SCANNED = 20_000
# The graph holds a byte a dimension, so its cosines are off by up to about this.
ROUNDING = 0.003

_ADVICE = (
    "this index is large, and its vectors are scanned in full: for quicker searches run "
    'pip install ".[hnsw]" in a clone of Seamline, then index again'
)
_LINKS, _BREADTH_TO_ADD, _LEAST_BREADTH = 16, 96, 640
_BREADTH_A_REGION = 8
_ADDED_AT_ONCE = 20_000
_PART_BYTES = 1 << 24


def is_installed() -> bool:
    return find_spec("usearch") is not None


def coverage(connection: sqlite3.Connection, generation: Generation) -> tuple[int, int]:
    """The id of the last file in the graph, and the number of its regions, dead ones included."""
    query = "SELECT graph_last_file, graph_size FROM generations WHERE id = ?"
    last_file, size = connection.execute(query, (generation.id,)).fetchone()
    return last_file, size


def delete(connection: sqlite3.Connection, generation: Generation) -> None:
    connection.execute("DELETE FROM graphs WHERE key BETWEEN ? AND ?", keys_of(generation.id))


def catch_up(connection: sqlite3.Connection, generation: Generation) -> str:
    """Extend the graph if much lies outside it, or build it anew if much of it is dead."""
    last_file, size = coverage(connection, generation)
    alive, covered = connection.execute(
        "SELECT total(regions), total(regions * (id <= ?)) FROM files "
        "WHERE segment IN (SELECT id FROM segments WHERE generation = ?)",
        (last_file, generation.id),
    ).fetchone()
    is_worn = covered < size * 2 / 3
    if alive - covered <= SCANNED and not is_worn:
        return ""
    if not is_installed():
        return _ADVICE if alive > 5 * SCANNED else ""
    graph = Graph(generation) if is_worn or not size else Graph.load(connection, generation)
    last_file = 0 if is_worn else last_file
    delete(connection, generation)
    if alive > SCANNED:
        last_file = graph.add_files_after(connection, last_file)
        graph.save(connection)
    connection.execute(
        "UPDATE generations SET graph_last_file = ?, graph_size = ?, version = randomblob(8) "
        "WHERE id = ?",
        (last_file, len(graph.index), generation.id),
    )
    return ""


class Graph:
    def __init__(self, generation: Generation) -> None:
        from usearch.index import Index

        self._generation = generation
        self.index: Any = Index(
            ndim=generation.dimensions,
            metric="cos",
            dtype="i8",
            connectivity=_LINKS,
            expansion_add=_BREADTH_TO_ADD,
            expansion_search=_LEAST_BREADTH,
            enable_key_lookups=False,
        )

    @classmethod
    def load(cls, connection: sqlite3.Connection, generation: Generation) -> "Graph":
        data = bytearray()
        query = "SELECT part FROM graphs WHERE key BETWEEN ? AND ? ORDER BY key"
        for (part,) in connection.execute(query, keys_of(generation.id)):
            data += unsealed(part)  # the library trusts what it loads, and would crash
        graph = cls(generation)
        try:
            graph.index.load(data)
        except RuntimeError as error:
            raise ValueError(f"its graph does not load: {error}") from error
        graph.index.expansion_add, graph.index.expansion_search = _BREADTH_TO_ADD, _LEAST_BREADTH
        return graph

    def save(self, connection: sqlite3.Connection) -> None:
        data = memoryview(self.index.save())
        for place, start in enumerate(range(0, len(data), _PART_BYTES)):
            part = data[start : start + _PART_BYTES]
            row = self._generation.id << SHIFT | place, sealed(part)
            connection.execute("INSERT INTO graphs VALUES (?, ?)", row)

    def add_files_after(self, connection: sqlite3.Connection, last_file: int) -> int:
        """Returns the id of the last file that it added."""
        keys: list[int] = []
        blobs: list[bytes] = []
        for last_file, regions, blob in connection.execute(  # noqa: B020
            "SELECT id, regions, region_vectors FROM files JOIN file_details USING (id) "
            "WHERE id > ? AND +generation = ? AND regions ORDER BY id",
            (last_file, self._generation.id),
        ):
            keys += range(last_file << SHIFT, (last_file << SHIFT) + regions)
            blobs.append(blob)
            if len(keys) >= _ADDED_AT_ONCE:
                self._add(keys, blobs)
                keys, blobs = [], []
        if keys:
            self._add(keys, blobs)
        return last_file

    def nearest(self, vector: Floats, count: int) -> tuple[NDArray[np.int64], Floats]:
        """The keys and cosines of about the nearest regions, and of some more."""
        breadth = max(_LEAST_BREADTH, _BREADTH_A_REGION * count)
        matches = self.index.search(_bytes_of(vector[None])[0], breadth, threads=1)
        return np.asarray(matches.keys, np.int64), 1 - np.asarray(matches.distances, np.float32)

    def _add(self, keys: list[int], blobs: list[bytes]) -> None:
        vectors = widened(blobs, self._generation.dimensions)
        threads = int(os.environ.get("OMP_NUM_THREADS", "0").partition(",")[0] or 0)
        self.index.add(np.array(keys, np.uint64), _bytes_of(vectors), threads=threads)


def _bytes_of(vectors: Floats) -> NDArray[np.int8]:
    """Each row scaled to use a byte's whole range. The cosine does not mind the scale."""
    largest = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-9)
    return np.asarray(np.rint(vectors * (127 / largest)), np.int8)

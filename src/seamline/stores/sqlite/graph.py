"""The HNSW graph of a large collection's regions, built by usearch and kept in the file.

It covers the files up to some id. Later ones are scanned exactly, and regions that have since
been deleted are passed over, so it is never wrong for being old, and an edit does not touch it.
"""

from __future__ import annotations

import os
import sqlite3
from importlib.util import find_spec
from typing import Any

from seamline.deferred import NDArray, np
from seamline.stores.base import SCANNED_REGIONS, Float32s, Generation
from seamline.stores.sqlite.database import SHIFT, checksummed, keys_of, verified
from seamline.stores.vectors import quantized, widened

# The graph holds a byte a dimension, so its cosines are off by up to about this.
ROUNDING = 0.003

_ADVICE = (
    "this index is large, and its vectors are scanned in full: for quicker searches run "
    'pip install ".[hnsw]" in a clone of Seamline, then index again'
)
_LINKS, _BREADTH_TO_ADD, _LEAST_BREADTH = 16, 96, 640
_BREADTH_A_REGION = 8
# A text of up to so many chunks takes about as long to link into the graph as to index, which is
# the time of some 10,000 scans of its vector. So far more of those are left to the scan.
_SHORT_FILE, _MOST_SCANNED = 3, 250_000
_ADDED_AT_ONCE = 20_000
_PART_BYTES = 1 << 24


def is_installed() -> bool:
    return find_spec("usearch") is not None


def coverage(connection: sqlite3.Connection, generation: Generation) -> tuple[int, int]:
    """The id of the last file in the graph, and the number of its regions, dead ones included."""
    statement = "SELECT graph_last_file, graph_size FROM generations WHERE id = ?"
    last_file, size = connection.execute(statement, (generation.id,)).fetchone()
    return last_file, size


def delete(connection: sqlite3.Connection, generation: Generation) -> None:
    connection.execute("DELETE FROM graphs WHERE key BETWEEN ? AND ?", keys_of(generation.id))


def catch_up(connection: sqlite3.Connection, generation: Generation) -> str:
    """Extend the graph if much lies outside it, or rebuild it if much is dead. Returns advice."""
    last_file, size = coverage(connection, generation)
    alive, covered, of_long_files = connection.execute(
        "SELECT total(regions), total(regions * (id <= :last)), "
        "total(regions * (id > :last AND chunks > :short)) FROM files "
        "WHERE segment IN (SELECT id FROM segments WHERE generation = :generation)",
        {"last": last_file, "short": _SHORT_FILE, "generation": generation.id},
    ).fetchone()
    needs_rebuild = covered < size * 2 / 3
    if of_long_files <= SCANNED_REGIONS and alive - covered <= _MOST_SCANNED and not needs_rebuild:
        return ""
    if not is_installed():
        return _ADVICE if alive > 5 * SCANNED_REGIONS else ""
    graph = Graph(generation) if needs_rebuild or not size else Graph.load(connection, generation)
    last_file = 0 if needs_rebuild else last_file
    delete(connection, generation)
    if alive > SCANNED_REGIONS:
        last_file = graph.add_files_after(connection, last_file)
        graph.save(connection)
    connection.execute(
        "UPDATE generations SET graph_last_file = ?, graph_size = ?, version = randomblob(8) "
        "WHERE id = ?",
        (last_file, len(graph.index), generation.id),
    )
    return ""


class Graph:
    """One generation's graph in memory. Its keys are those of the table `regions`."""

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
    def load(cls, connection: sqlite3.Connection, generation: Generation) -> Graph:
        data = bytearray()
        statement = "SELECT part FROM graphs WHERE key BETWEEN ? AND ? ORDER BY key"
        for (part,) in connection.execute(statement, keys_of(generation.id)):
            data += verified(part)  # the library trusts what it loads, and would crash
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
            row = self._generation.id << SHIFT | place, checksummed(part)
            connection.execute("INSERT INTO graphs VALUES (?, ?)", row)

    def add_files_after(self, connection: sqlite3.Connection, last_file: int) -> int:
        """Add the regions of all later files. Returns the id of the last one."""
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

    def nearest(self, vector: Float32s, count: int) -> tuple[NDArray[np.int64], Float32s]:
        """The keys and cosines of about the nearest regions, and of some more."""
        breadth = max(_LEAST_BREADTH, _BREADTH_A_REGION * count)
        matches = self.index.search(quantized(vector)[0], breadth, threads=1)
        return np.asarray(matches.keys, np.int64), 1 - np.asarray(matches.distances, np.float32)

    def _add(self, keys: list[int], blobs: list[bytes]) -> None:
        vectors = widened(blobs, self._generation.dimensions)
        threads = int(os.environ.get("OMP_NUM_THREADS", "0").partition(",")[0] or 0)
        self.index.add(np.array(keys, np.uint64), quantized(vectors)[0], threads=threads)

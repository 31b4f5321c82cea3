"""The inverted index: segments that never change, each a sorted list cut into blocks.

Each write adds a segment, which numbers its chunks from 0. A chunk is alive as long as a file
points at its number, so deleting a file costs nothing here. Merging drops the dead.
"""

from __future__ import annotations

import sqlite3
import sys
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from seamline.deferred import NDArray, np
from seamline.stores.keywords import TermCounts, Terms
from seamline.stores.sqlite.database import SHIFT, keys_of, rows_for

_BLOCK = 400  # postings, so that most blocks share a page with others
_NARROW = 1 << 31  # set in a block's size if its bounds and numbers have 16 bits, not 32
_MERGED_AT_ONCE = 6
# A merge needs about ten times the bytes of its blocks in memory. That also keeps a chunk's number
# within the 24 bits that sorting gives it.
_LARGEST_MERGE = 5 << 24


class Postings(NamedTuple):
    """The numbers of the chunks that have a term, ascending, and how often each has it."""

    numbers: NDArray[Any]
    counts: NDArray[np.uint8]


def add_segment(
    connection: sqlite3.Connection, generation: int, chunks: Sequence[TermCounts]
) -> int:
    """Index the terms of `chunks` as a new segment. Returns its id."""
    sizes = [len(chunk.terms) for chunk in chunks]
    numbers = np.repeat(np.arange(len(chunks), dtype=np.uint32), sizes)
    terms = np.concatenate([chunk.terms for chunk in chunks])
    counts = np.concatenate([chunk.counts for chunk in chunks])
    return _write(connection, generation, len(chunks), terms, numbers, counts)


def delete_segment(connection: sqlite3.Connection, segment: int) -> None:
    connection.execute("DELETE FROM postings WHERE key BETWEEN ? AND ?", keys_of(segment))
    connection.execute("DELETE FROM segments WHERE id = ?", (segment,))


def look_up(
    connection: sqlite3.Connection, segment: int, directory: Sequence[int], terms: Sequence[int]
) -> Iterator[tuple[int, memoryview, memoryview]]:
    """The place in `terms` of each that the segment has, with its numbers and its counts."""
    wanted = defaultdict(list)
    for place, term in enumerate(terms):
        wanted[segment << SHIFT | bisect_left(directory, term)].append(place)
    statement = "SELECT key, block FROM postings WHERE key IN ({})"
    for key, data in rows_for(connection, statement, wanted):
        known, bounds, numbers, counts = _decode(data)
        for place in wanted[key]:
            found = bisect_left(known, terms[place])
            if known[found] == terms[place]:
                start, end = bounds[found : found + 2]
                yield place, numbers[start:end], counts[start:end]


def files_holding(
    connection: sqlite3.Connection, generation: int, terms: Sequence[int], in_one_chunk: bool
) -> Iterator[int]:
    """The ids of the files whose chunks have all the terms, between them or in one.

    It follows the rarest term, so it needs neither a catalogue nor NumPy.
    """
    statement = "SELECT id, directory FROM segments WHERE generation = ?"
    for segment, directory in connection.execute(statement, (generation,)).fetchall():
        lists = [
            numbers for _, numbers, _ in look_up(connection, segment, unpacked(directory), terms)
        ]
        if len(lists) < len(terms):
            continue
        (rarest, *others), end = sorted(lists, key=len), 0
        for number in rarest:
            if number < end or (in_one_chunk and not _all_have(others, number, number + 1)):
                continue
            file, start, end = connection.execute(
                "SELECT id, first, first + chunks FROM files WHERE segment = ? AND first <= ? "
                "ORDER BY first DESC LIMIT 1",
                (segment, number),
            ).fetchone() or (0, 0, 0)
            if number < end and _all_have(others, start, end):  # or else the chunk is dead
                yield file


def _all_have(lists: Sequence[Sequence[int]], start: int, end: int) -> bool:
    """Whether each of the sorted lists has a number in that range."""
    for numbers in lists:
        if (place := bisect_left(numbers, start)) == len(numbers) or numbers[place] >= end:
            return False
    return True


def read_segment(
    connection: sqlite3.Connection, segment: int
) -> tuple[Terms, NDArray[Any], NDArray[np.uint8]]:
    """The term, the chunk's number and the count of every posting."""
    statement = "SELECT block FROM postings WHERE key BETWEEN ? AND ?"
    blocks = [_decode(data) for (data,) in connection.execute(statement, keys_of(segment))]
    if not blocks:
        return np.zeros(0, np.uint32), np.zeros(0, np.uint32), np.zeros(0, np.uint8)
    known, bounds, numbers, counts = zip(*blocks, strict=True)
    sizes = np.concatenate([edges[1:] - edges[:-1] for edges in map(np.asarray, bounds)])
    terms = np.repeat(np.concatenate(known), sizes)
    return terms, np.concatenate(numbers, dtype=np.uint32), np.concatenate(counts)


def next_merge(connection: sqlite3.Connection, generation: int, largest: float) -> list[int]:
    """Segments of up to `largest` chunks to merge: one half dead, or several of a like size."""
    tiers: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for segment, size, alive in connection.execute(
        "SELECT id, size, (SELECT total(chunks) FROM files WHERE segment = segments.id) "
        "FROM segments WHERE generation = ? AND size <= ?",
        (generation, largest),
    ).fetchall():
        if 2 * alive <= size:
            return [segment]
        tiers[max(int(alive).bit_length() // 3, 2)].append((int(alive), segment))
    for _, tier in sorted(tiers.items()):
        if len(tier) >= _MERGED_AT_ONCE:
            tier.sort()
            totals = np.cumsum([_bytes_of(connection, segment) + 8 * n for n, segment in tier])
            if (fitting := int(totals.searchsorted(_LARGEST_MERGE))) > 1:
                return [segment for _, segment in tier[:fitting]]
    return []


def merge(connection: sqlite3.Connection, generation: int, segments: Sequence[int]) -> None:
    """Replace `segments` by one that has only their live chunks."""
    columns: list[list[NDArray[Any]]] = [[], [], []]
    moves, size = [], 0
    for segment in segments:
        (old_size,) = connection.execute(
            "SELECT size FROM segments WHERE id = ?", (segment,)
        ).fetchone()
        renumbered = np.full(old_size, -1, np.int32)
        for file, first, chunks in connection.execute(
            "SELECT id, first, chunks FROM files WHERE segment = ? ORDER BY first", (segment,)
        ):
            renumbered[first : first + chunks] = np.arange(size, size + chunks)
            moves.append((size, file))
            size += chunks
        if renumbered.max() >= 0:
            terms, numbers, counts = read_segment(connection, segment)
            numbers = renumbered[numbers]
            read: list[NDArray[Any]] = [terms, numbers, counts]
            for column, values in zip(columns, read, strict=True):
                column.append(values[numbers >= 0])
        delete_segment(connection, segment)
    if moves:
        terms, numbers, counts = (np.concatenate(columns.pop(0)) for _ in range(3))
        merged = _write(connection, generation, size, terms, numbers, counts)
        connection.executemany(
            f"UPDATE files SET segment = {merged:d}, first = ? WHERE id = ?", moves
        )


def _bytes_of(connection: sqlite3.Connection, segment: int) -> int:
    statement = "SELECT total(length(block)) FROM postings WHERE key BETWEEN ? AND ?"
    return int(connection.execute(statement, keys_of(segment)).fetchone()[0])


def _write(
    connection: sqlite3.Connection,
    generation: int,
    size: int,
    terms: Terms,
    numbers: NDArray[Any],
    counts: NDArray[np.uint8],
) -> int:
    # All three in one word, since sorting values is many times quicker than sorting places.
    words = terms.astype("<u8") << np.uint64(32)
    words |= numbers.astype(np.uint32) << np.uint32(8) | counts
    words.sort()
    pairs = words.view("<u4")
    terms, counts = pairs[1::2], pairs[::2].astype(np.uint8)
    width, mark = ("<u2", _NARROW) if size < 1 << 16 else ("<u4", 0)
    numbers = (pairs[::2] >> 8).astype(width, copy=False)

    edges = np.ones(len(terms) + 1, bool)
    np.not_equal(terms[1:], terms[:-1], out=edges[1:-1])
    bounds = edges.nonzero()[0]
    known = terms[bounds[:-1]]
    # A long list gets a block of its own, so that its neighbours are cheap to read.
    long = np.flatnonzero(np.diff(bounds) > _BLOCK)
    even = bounds.searchsorted(np.arange(0, len(terms), _BLOCK))
    cuts = np.unique(np.concatenate((even, long, long + 1, [len(known)])))
    segment = connection.execute(
        "INSERT INTO segments(generation, size, directory) VALUES (?, ?, ?)",
        (generation, size, known[cuts[1:] - 1].tobytes()),
    ).lastrowid
    assert segment

    def blocks() -> Iterator[tuple[int, bytes]]:
        for place, (low, high) in enumerate(pairwise(cuts.tolist())):
            start, end = bounds[low], bounds[high]
            parts = (
                (high - low | mark).to_bytes(4, "little"),
                known[low:high].tobytes(),
                (bounds[low : high + 1] - start).astype(width).tobytes(),
                numbers[start:end].tobytes(),
                counts[start:end].tobytes(),
            )
            yield segment << SHIFT | place, b"".join(parts)

    connection.executemany("INSERT INTO postings VALUES (?, ?)", blocks())
    return segment


def _decode(data: bytes) -> tuple[memoryview, memoryview, memoryview, memoryview]:
    """A block's terms, the bounds of their lists, and the lists' numbers and counts."""
    is_narrow, size = divmod(int.from_bytes(data[:4], "little"), _NARROW)
    width, start = 2 if is_narrow else 4, 4 + 4 * size
    end = len(data) - (len(data) - start - width * (size + 1)) // (width + 1)
    words = unpacked(data[start:end], "H" if is_narrow else "I")
    return unpacked(data[4:start]), words[: size + 1], words[size + 1 :], memoryview(data)[end:]


def unpacked(data: bytes, code: str = "I") -> memoryview:
    """Little-endian numbers of that `array` type, which both Python and NumPy read in place."""
    numbers = array(code, data)
    if sys.byteorder == "big":
        numbers.byteswap()
    return memoryview(numbers)

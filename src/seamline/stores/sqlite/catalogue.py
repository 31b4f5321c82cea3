"""What a search keeps in memory: a few numbers for each chunk, and how to find its rows.

Here a chunk has a *position*: the live chunks are counted from 0, by segment and then by number.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple
from zlib import crc32

from seamline.deferred import NDArray, np
from seamline.sources.ignore import path_filter
from seamline.stores.base import FileKey, Filter, Float32s, IndexedFile
from seamline.stores.sqlite.database import SHIFT, from_blob, rows_for, tagged, to_blob
from seamline.stores.sqlite.postings import unpacked
from seamline.structure.units import CATEGORIES

Places = NDArray["np.intp"]
Mask = NDArray["np.bool_"]

_CATEGORY_OF = {crc32(to_blob(name)): name for name in CATEGORIES}
_COLUMNS = [("length", "<u4"), ("parent", "<u4"), ("category", "<u4")]


class Segment(NamedTuple):
    """A part of the inverted index, and where its chunks are in the catalogue.

    `positions` maps its numbers, with -1 for the dead. It is None if all are alive.
    """

    id: int
    directory: Sequence[int]
    start: int
    positions: NDArray[np.int32] | None

    def positions_of(self, numbers: NDArray[Any]) -> NDArray[np.int32]:
        signed = numbers.astype(np.int32)
        return signed + self.start if self.positions is None else self.positions.take(signed)


class Selection(NamedTuple):
    """What a filter lets through, as masks that are None where it lets through everything.

    `counted` marks the chunks of its projects, which the three totals describe. `chunks` and
    `regions` mark those that pass the whole filter.
    """

    counted: Mask | None
    file_count: int
    chunk_count: int
    length: int
    chunks: Mask | None
    regions: Mask | None


class _Files(NamedTuple):
    """What never changes in some files' rows. `table` has their chunks, one file after another."""

    ids: NDArray[np.int64]
    chunks: NDArray[np.int64]
    regions: NDArray[np.int64]
    table: NDArray[Any]

    @classmethod
    def after(cls, connection: sqlite3.Connection, generation: int, last: int) -> _Files:
        """The generation's files that have chunks, and an id above `last`."""
        *listed, columns = connection.execute(
            "SELECT group_concat(id), group_concat(chunks), group_concat(regions), "
            "CAST(group_concat(columns, '') AS BLOB) "
            "FROM files WHERE id > ? AND +generation = ? AND chunks",
            (last, generation),
        ).fetchone()
        (found, chunks, regions), table = (
            map(_numbers, listed),
            np.frombuffer(columns or b"", _COLUMNS),
        )
        if len(table) != chunks.sum():
            raise ValueError("its files and their chunks do not agree")
        return cls(found, chunks, regions, table)

    def only(self, ids: NDArray[np.int64]) -> _Files:
        """These of them, in this order."""
        by_id = np.argsort(self.ids, kind="stable")
        at = by_id[self.ids[by_id].searchsorted(ids)]
        if not np.array_equal(self.ids[at], ids):
            raise ValueError("its files and their segments do not agree")
        ends, chunks = self.chunks.cumsum()[at], self.chunks[at]
        table = self.table.take(spans(ends - chunks, ends))
        return _Files(ids, chunks, self.regions[at], table)


class Catalogue:
    """A generation's files, and the length, category, file and region of each of their chunks.

    A changed file gets a new and higher id, so only rows newer than an `earlier` one are read.
    """

    file_ids: NDArray[np.int64]
    _files: _Files

    def __init__(
        self, connection: sqlite3.Connection, generation: int, earlier: Catalogue | None = None
    ) -> None:
        ids, segments, firsts = _live_files(connection, generation)
        last = int(earlier.file_ids.max(initial=0)) if earlier else 0
        files = _Files.after(connection, generation, last)
        if earlier:
            files = _Files(*map(np.concatenate, zip(earlier._files, files, strict=True)))
        self._connection, self._generation, self._files = connection, generation, files.only(ids)
        self.file_ids, table = ids, self._files.table
        self.starts = np.append(0, self._files.chunks.cumsum())
        self.region_starts = np.append(0, self._files.regions.cumsum())
        self._categories = table["category"]
        self.lengths: Float32s = table["length"].astype(np.float32)
        summed = np.concatenate(([0], table["length"].cumsum(dtype=np.int64)))
        self.file_lengths = np.diff(summed[self.starts])
        self.file_of = np.repeat(np.arange(len(ids), dtype=np.int32), np.diff(self.starts))
        self.parents = self.region_starts[self.file_of] + table["parent"]
        # The first position of each region, and last the number of chunks.
        self.leaf_starts = np.append(np.flatnonzero(np.diff(self.parents, prepend=-1)), len(table))
        self.segments = self._segments(connection, generation, segments, firsts)
        self._selected: tuple[Filter, Selection] | None = None

    def paths(self, files: NDArray[Any]) -> list[FileKey]:
        ids, statement = (
            self.file_ids[files].tolist(),
            "SELECT id, project, path FROM files WHERE id IN ({})",
        )
        rows = rows_for(self._connection, statement, ids)
        found = {file: (from_blob(project), from_blob(path)) for file, project, path in rows}
        return [found[file] for file in ids]

    def categories(self, positions: Places) -> list[str]:
        return [_CATEGORY_OF[code] for code in self._categories[positions].tolist()]

    def keys(self, positions: Places) -> NDArray[np.int64]:
        files = self.file_of[positions]
        return np.asarray(self.file_ids[files] << SHIFT | positions - self.starts[files])

    def select(self, wanted: Filter) -> Selection:
        if not self._selected or self._selected[0] != wanted:
            self._selected = wanted, self._select(wanted)
        return self._selected[1]

    def _select(self, wanted: Filter) -> Selection:
        files = np.ones(len(self.file_ids), bool)
        if wanted.projects:
            statement = "SELECT group_concat(id) FROM files WHERE generation = ? AND project = ?"
            keys = ((self._generation, to_blob(name)) for name in wanted.projects)
            own = [_numbers(*self._connection.execute(statement, key).fetchone()) for key in keys]
            files = np.isin(self.file_ids, np.concatenate(own))
        counted = None if files.all() else files[self.file_of]
        sizes = np.diff(self.starts)
        totals = int(files.sum()), int(sizes[files].sum()), int(self.file_lengths[files].sum())
        for tags in wanted.where:
            files &= np.isin(self.file_ids, list(tagged(self._connection, tags)))
        if wanted.languages:
            files &= np.array([name in wanted.languages for _, name in self._names], bool)
        if wanted.include or wanted.exclude:
            passes = path_filter(wanted.include, wanted.exclude)
            files[files] = [
                passes(from_blob(self._names[file][0])) for file in np.flatnonzero(files)
            ]
        chunks = files[self.file_of]
        if wanted.categories:
            chunks &= np.isin(
                self._categories, [crc32(to_blob(name)) for name in wanted.categories]
            )
        if chunks.all():
            return Selection(counted, *totals, None, None)
        regions = np.zeros(self.region_starts[-1], bool)
        regions[self.parents[chunks]] = True
        return Selection(counted, *totals, chunks, regions)

    @cached_property
    def _names(self) -> list[tuple[bytes, str]]:
        """Each file's path and language, which only a filter needs of all."""
        statement = "SELECT id, path, language FROM files WHERE +generation = ? AND chunks"
        rows = self._connection.execute(statement, (self._generation,))
        found = {file: (path, language) for file, path, language in rows}
        return [found[file] for file in self.file_ids.tolist()]

    def _segments(
        self, connection: sqlite3.Connection, generation: int, file_segments: Places, firsts: Places
    ) -> list[Segment]:
        found = []
        for segment, size, directory in connection.execute(
            "SELECT id, size, directory FROM segments WHERE generation = ? ORDER BY id",
            (generation,),
        ):
            low, high = file_segments.searchsorted([segment, segment + 1])
            start, end = self.starts[low], self.starts[high]
            if low == high:
                continue
            positions = None
            if end - start < size:
                ends = firsts[low:high] + np.diff(self.starts[low : high + 1])
                positions = np.full(size, -1, np.int32)
                positions[spans(firsts[low:high], ends)] = np.arange(start, end)
            found.append(Segment(segment, unpacked(directory), int(start), positions))
        return found


def _live_files(connection: sqlite3.Connection, generation: int) -> NDArray[np.int64]:
    """Three rows: each file's id, its segment and its first number there, in the chunks' order."""
    found = [np.zeros((3, 0), np.int64)]
    for segment, *listed in connection.execute(
        "SELECT segment, group_concat(id), group_concat(first) FROM files WHERE segment IN "
        "(SELECT id FROM segments WHERE generation = ?) GROUP BY segment ORDER BY segment",
        (generation,),
    ):
        ids, firsts = map(_numbers, listed)
        rows = np.stack([ids, np.full_like(ids, segment), firsts])
        found.append(rows[:, np.argsort(firsts, kind="stable")])
    return np.concatenate(found, axis=1)


def _numbers(listed: str | None) -> NDArray[np.int64]:
    """A column that `group_concat` gave: a row for each file would take several times as long."""
    return np.fromstring(listed or "", np.int64, sep=",")


def columns_of(file: IndexedFile) -> bytes:
    """The blob `files.columns`, from which a `Catalogue` is loaded."""
    rows = [
        (counts.length, parent, crc32(to_blob(chunk.category)))
        for chunk, counts, parent in zip(
            file.text.chunks, file.term_counts, file.parents, strict=True
        )
    ]
    return np.array(rows, _COLUMNS).tobytes()


def spans(starts: NDArray[Any], ends: NDArray[Any]) -> Places:
    """The ranges from each start to its end, joined."""
    sizes = ends - starts
    return np.asarray(np.repeat(ends - sizes.cumsum(), sizes) + np.arange(sizes.sum()), np.intp)


def best(scores: NDArray[Any], count: int) -> Places:
    """The places of the `count` highest scores, in no order."""
    if len(scores) <= count:
        return np.arange(len(scores))
    return np.argpartition(scores, -count)[-count:]

"""Search by vector in two stages: the nearest regions, then the nearest of their leaves."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

from seamline.deferred import NDArray, np
from seamline.stores.base import SCANNED_REGIONS, CandidateQuery, Float32s, Generation
from seamline.stores.sqlite import graph
from seamline.stores.sqlite.catalogue import Catalogue, Mask, Places, Selection, best, spans
from seamline.stores.sqlite.database import SHIFT, rows_for
from seamline.stores.vectors import widened

_ROWS_AT_ONCE = 100  # so that their memory is used again and stays in the processor's cache
_OF_REGIONS = "SELECT id, region_vectors FROM file_details WHERE id IN ({})"


class _Block(NamedTuple):
    """The vectors of all regions of some files, with their keys."""

    keys: NDArray[np.int64]
    vectors: Float32s


class LoadedRegions:
    """The regions' vectors that are in memory. They outlast a write, since no key is used twice."""

    def __init__(self) -> None:
        self.blocks: list[_Block] = []
        self.were_scanned = False
        self.hnsw: graph.Graph | None = None
        self.coverage = 0, 0  # of that graph

    def add(self, block: _Block) -> None:
        """Blocks of a like size are joined, so that they stay few and no edit copies them all."""
        while self.blocks and len(self.blocks[-1].keys) <= 2 * len(block.keys):
            keys, vectors = self.blocks.pop()
            block = _Block(np.append(keys, block.keys), np.vstack((vectors, block.vectors)))
        self.blocks.append(block)


class VectorSearch:
    """Finds the chunks nearest to a query, and reads the vectors of any chunk or file."""

    def __init__(
        self,
        connection: sqlite3.Connection,
        generation: Generation,
        catalogue: Catalogue,
        loaded: LoadedRegions,
    ) -> None:
        self._connection, self._generation, self._catalogue = connection, generation, catalogue
        self._loaded = loaded
        self._scanned: tuple[bytes, Places, Places] | None = None
        self._leaves: Float32s | None = None
        self._files: Float32s | None = None
        self._by_id = np.argsort(catalogue.file_ids, kind="stable")
        self._sorted_ids = catalogue.file_ids[self._by_id]

    def nearest_leaves(self, query: CandidateQuery, chosen: Selection) -> tuple[Places, Float32s]:
        """The positions of the nearest leaves, and their cosines."""
        catalogue, vector = self._catalogue, query.vector
        if vector is None or not query.leaf_level_top_k:
            return np.zeros(0, np.intp), np.zeros(0, np.float32)
        if query.flat:
            leaves = self.keep_all()
            positions, cosines = np.arange(len(leaves)), leaves @ vector
            if chosen.chunks is not None:
                positions, cosines = positions[chosen.chunks], cosines[chosen.chunks]
        else:
            regions = self._nearest_regions(query, vector, chosen)
            positions = spans(catalogue.leaf_starts[regions], catalogue.leaf_starts[regions + 1])
            if chosen.chunks is not None:
                positions = positions[chosen.chunks[positions]]
            cosines = self.of_chunks(positions) @ vector
        kept = best(cosines, query.leaf_level_top_k)
        return positions[kept], cosines[kept]

    def keep_all(self) -> Float32s:
        """Hold every vector in memory from now on. Returns those of the chunks."""
        if self._leaves is None:
            self._files = self.of_files(np.arange(len(self._catalogue.file_ids)))
            self._leaves = self.of_chunks(np.arange(len(self._catalogue.file_of)))
        return self._leaves

    def of_chunks(self, positions: Places) -> Float32s:
        if self._leaves is not None:
            return self._leaves[positions]
        statement = "SELECT key, vector FROM vectors WHERE key IN ({})"
        return self._rows(statement, self._catalogue.keys(positions), len(positions))

    def of_files(self, files: NDArray[Any]) -> Float32s:
        if self._files is not None:
            return np.asarray(self._files[files])
        statement = (  # a file of one region has that region's vector
            "SELECT id, iif(length(vector), vector, region_vectors) FROM file_details "
            "WHERE id IN ({})"
        )
        return self._rows(statement, self._catalogue.file_ids[files], len(files))

    def _nearest_regions(
        self, query: CandidateQuery, vector: Float32s, chosen: Selection
    ) -> Places:
        """The graph answers for the files that it covers, and the rest are scanned."""
        catalogue, allowed = self._catalogue, chosen.regions
        count = query.regions_kept(chunks=chosen.chunk_count)
        total = int(catalogue.region_starts[-1])
        open_regions = total if allowed is None else int(np.count_nonzero(allowed))
        scanned = np.ones(len(catalogue.file_ids), bool)
        if allowed is not None:
            scanned = np.logical_or.reduceat(allowed, catalogue.region_starts[:-1])
        regions, cosines = np.zeros(0, np.intp), np.zeros(0, np.float32)
        last_file, size = graph.coverage(self._connection, self._generation)
        if self._loaded.coverage != (last_file, size):
            self._loaded.hnsw, self._loaded.coverage = None, (last_file, size)
        if size and open_regions > SCANNED_REGIONS and not query.exact and graph.is_installed():
            # Ask for enough that `count` should be alive and pass the filter.
            wanted = count * max(size, total) // open_regions
            found = self._from_graph(vector, wanted, allowed)
            if len(found[0]) >= count:
                regions, cosines = found
                scanned &= catalogue.file_ids > last_file
        approximate = len(regions)
        places, exact = self._scan(scanned, vector)
        regions = np.concatenate((regions, places))
        cosines = np.concatenate((cosines, exact))
        if allowed is not None:
            regions, cosines = regions[allowed[regions]], cosines[allowed[regions]]
        if approximate:  # measure exactly those that rounding may have put across the cut
            cut = cosines[best(cosines, count)].min()
            doubtful = np.flatnonzero(np.abs(cosines[:approximate] - cut) < graph.ROUNDING)
            cosines[doubtful] = self._of_regions(regions[doubtful]) @ vector
        return regions[best(cosines, count)]

    def _from_graph(
        self, vector: Float32s, count: int, allowed: Mask | None
    ) -> tuple[Places, Float32s]:
        loaded = self._loaded
        loaded.hnsw = loaded.hnsw or graph.Graph.load(self._connection, self._generation)
        keys, cosines = loaded.hnsw.nearest(vector, count)
        _, regions, kept = self._located(keys)
        if allowed is not None:
            kept[kept] = allowed[regions[kept]]
        return regions[kept], cosines[kept]

    def _located(self, keys: NDArray[np.int64]) -> tuple[Places, Places, Mask]:
        """The files and places of the regions with these keys, and which of them are alive."""
        at = np.minimum(self._sorted_ids.searchsorted(keys >> SHIFT), len(self._by_id) - 1)
        files = self._by_id[at]
        regions = self._catalogue.region_starts[files] + keys % (1 << SHIFT)
        return files, regions, self._sorted_ids[at] == keys >> SHIFT

    def _scan(self, wanted: Mask, vector: Float32s) -> tuple[Places, Float32s]:
        """The places and cosines of all regions of those files."""
        if not wanted.any():
            return np.zeros(0, np.intp), np.zeros(0, np.float32)
        if not self._loaded.were_scanned:  # a command asks once, and keeping them takes longer
            self._loaded.were_scanned, starts = True, self._catalogue.region_starts
            regions = spans(starts[:-1][wanted], starts[1:][wanted])
            batches = self._batches(_OF_REGIONS, self._catalogue.file_ids[wanted], len(regions))
            return regions, np.concatenate([batch @ vector for batch in batches])
        if not self._scanned or self._scanned[0] != wanted.tobytes():
            self._scanned = None
            self._load(wanted)
            keys = np.concatenate([block.keys for block in self._loaded.blocks])
            files, regions, alive = self._located(keys)
            rows = np.flatnonzero(alive & wanted[files])
            rows = rows[np.argsort(regions[rows], kind="stable")]  # so ties fall as in a fresh one
            self._scanned = wanted.tobytes(), regions[rows], rows
        _, regions, rows = self._scanned
        return regions, np.concatenate([each.vectors @ vector for each in self._loaded.blocks])[
            rows
        ]

    def _load(self, wanted: Mask) -> None:
        """Have those files' regions in memory, and let go of blocks that hold mostly others."""
        catalogue, loaded, missing = self._catalogue, self._loaded, wanted.copy()
        blocks, loaded.blocks = loaded.blocks, []
        while blocks:
            files, _, alive = self._located((block := blocks.pop()).keys)
            if 2 * np.count_nonzero(alive & wanted[files]) > len(alive):
                loaded.blocks.insert(0, block)
                missing[files[alive]] = False
        if missing.any():
            ids, sizes = catalogue.file_ids[missing], np.diff(catalogue.region_starts)[missing]
            keys = spans(ids << SHIFT, (ids << SHIFT) + sizes)
            loaded.add(_Block(keys, self._rows(_OF_REGIONS, ids, len(keys))))

    def _of_regions(self, regions: Places) -> Float32s:
        catalogue, width = self._catalogue, 2 * self._generation.dimensions
        files = catalogue.region_starts.searchsorted(regions, "right") - 1
        offsets = (regions - catalogue.region_starts[files]) * width
        statement = (
            f"SELECT substr(region_vectors, ? + 1, {width:d}) FROM file_details WHERE id = ?"
        )
        rows = zip(offsets.tolist(), catalogue.file_ids[files].tolist(), strict=True)
        blobs = (self._connection.execute(statement, row).fetchone()[0] for row in rows)
        return widened(blobs, self._generation.dimensions)

    def _rows(self, statement: str, keys: NDArray[Any], size: int) -> Float32s:
        """The `size` vectors that the rows with those keys hold, in the keys' order."""
        vectors = np.empty((size, self._generation.dimensions), np.float32)
        filled = 0
        for batch in self._batches(statement, keys, size):
            vectors[filled : filled + len(batch)] = batch
            filled += len(batch)
        return vectors

    def _batches(self, statement: str, keys: NDArray[Any], size: int) -> Iterator[Float32s]:
        """`_rows`, a few at a time."""
        for start in range(0, len(keys), _ROWS_AT_ONCE):
            some = keys[start : start + _ROWS_AT_ONCE].tolist()
            blobs = map(dict(rows_for(self._connection, statement, some)).__getitem__, some)
            yield (batch := widened(blobs, self._generation.dimensions))
            size -= len(batch)
        if size:
            raise ValueError("some vectors are missing")

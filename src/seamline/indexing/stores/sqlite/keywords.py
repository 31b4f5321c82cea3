"""A query's postings: the chunks that they nominate, and their counts in any chunk or file."""

import sqlite3
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seamline.indexing import bm25
from seamline.indexing.stores.base import Floats, Probe, Statistics
from seamline.indexing.stores.sqlite.catalogue import Catalogue, Places, Selection, best, spans
from seamline.indexing.stores.sqlite.postings import Postings, look_up
from seamline.indexing.terms import capped

# In a large collection only the rarer terms nominate, as far as this many postings go. The common
# ones are then looked up in a few times as many chunks as are wanted.
_POSTINGS_SCORED = 60_000
_RESCORED = 10


class Keywords:
    """The lists of all terms stand end to end, by position: `_bounds` says where each starts."""

    def __init__(
        self, connection: sqlite3.Connection, catalogue: Catalogue, probe: Probe, chosen: Selection
    ) -> None:
        self._catalogue, self._probe, self._chosen = catalogue, probe, chosen
        lists: list[list[Postings]] = [[] for _ in probe.terms]
        for segment in catalogue.segments:
            for place, found in look_up(connection, segment.id, segment.directory, probe.terms):
                positions = found.numbers.view("<i4")
                if segment.positions is not None:
                    positions = segment.positions.take(positions)
                elif segment.start:
                    positions = positions + segment.start
                postings = Postings(positions, found.counts)
                if segment.positions is not None:
                    postings = _only(postings, positions >= 0)
                if chosen.counted is not None:
                    postings = _only(postings, chosen.counted.take(postings.numbers))
                lists[place].append(postings)
        holders = np.array([sum(len(part.counts) for part in parts) for parts in lists], np.int64)
        self.statistics = Statistics(*chosen.totals, holders)
        self._held = np.flatnonzero(holders)
        self._bounds = np.concatenate(([0], holders.cumsum()))
        self._all = _joined([part for parts in lists for part in parts])

    def nominate(self) -> Places:
        totals, top = self.statistics, self._probe.keyword_top_k
        if not len(self._held) or not top:
            return np.zeros(0, np.intp)
        weights = self._probe.weights * bm25.rarity(totals.holders, totals.chunks)
        mean_length = max(totals.length / totals.chunks, 1)
        scored: dict[int, Postings] = {}
        size = 0
        for place in self._held[np.argsort(-weights[self._held], kind="stable")].tolist():
            start, end = self._bounds[place : place + 2].tolist()
            postings = Postings(self._all.numbers[start:end], self._all.counts[start:end])
            if self._chosen.chunks is not None:
                postings = _only(postings, self._chosen.chunks.take(postings.numbers))
            if size < top or size + len(postings.counts) <= _POSTINGS_SCORED:
                scored[place] = postings
                size += len(postings.counts)
        positions, counts = _joined(list(scored.values()))
        gains = bm25.saturated(counts, self._catalogue.lengths.take(positions) / mean_length)
        gains *= np.repeat(weights[list(scored)], [len(part.counts) for part in scored.values()])
        holders, places = np.unique(positions, return_inverse=True)
        scores = np.bincount(places, gains)
        if len(scored) < len(self._held):
            holders = np.sort(holders[best(scores, _RESCORED * top)])
            lengths = self._catalogue.lengths[holders, None] / mean_length
            scores = bm25.saturated(self.in_chunks(holders), lengths) @ weights
        return holders[best(scores, top)].astype(np.intp)

    def in_chunks(self, positions: NDArray[Any]) -> Floats:
        places = self._places(positions)
        is_there = self._all.numbers.take(places, mode="clip") == positions
        is_there &= places < self._bounds[self._held + 1, None]
        return self._by_term(self._all.counts.take(places, mode="clip") * is_there)

    def in_files(self, files: NDArray[Any]) -> Floats:
        places = self._places(self._catalogue.starts[np.concatenate((files, files + 1))])
        starts, ends = places[:, : len(files)].ravel(), places[:, len(files) :].ravel()
        cells = np.repeat(np.arange(len(starts)), ends - starts)
        sums = np.bincount(cells, self._all.counts.take(spans(starts, ends)), len(starts))
        return self._by_term(capped(sums).reshape(len(self._held), len(files)))

    def _places(self, positions: NDArray[Any]) -> Places:
        """A row for each term that is held: where each position is, or would be, in its list."""
        wanted, numbers = positions.astype(np.int32), self._all.numbers
        starts, ends = self._bounds[self._held], self._bounds[self._held + 1]
        rows = np.empty((len(starts), len(wanted)), np.intp)
        for row, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
            rows[row] = numbers[start:end].searchsorted(wanted)
        return rows + starts[:, None]

    def _by_term(self, rows: NDArray[Any]) -> Floats:
        table = np.zeros((rows.shape[1], len(self._probe.terms)), np.float32)
        table[:, self._held] = rows.T
        return table


def _joined(parts: list[Postings]) -> Postings:
    if not parts:
        return Postings(np.zeros(0, np.int32), np.zeros(0, np.uint8))
    return Postings(*map(np.concatenate, zip(*parts, strict=True)))


def _only(postings: Postings, kept: NDArray[np.bool_]) -> Postings:
    return Postings(postings.numbers[kept], postings.counts[kept])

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
# ones are then looked up in the best few of those.
_POSTINGS_SCORED = 100_000
_RESCORED = 20


class Keywords:
    def __init__(
        self, connection: sqlite3.Connection, catalogue: Catalogue, probe: Probe, chosen: Selection
    ) -> None:
        self._catalogue, self._probe, self._chosen = catalogue, probe, chosen
        parts: list[list[Postings]] = [[] for _ in probe.terms]
        for segment in catalogue.segments:
            for place, (numbers, counts) in look_up(
                connection, segment.id, segment.directory, probe.terms
            ):
                if segment.positions is None:
                    parts[place].append(Postings(numbers.view("<i4") + segment.start, counts))
                else:
                    positions = segment.positions.take(numbers)
                    alive = positions >= 0
                    parts[place].append(Postings(positions[alive], counts[alive]))
        self._lists = {
            place: postings
            for place, part in enumerate(parts)
            if part and len((postings := _joined(part, chosen.counted)).numbers)
        }
        holders = np.zeros(len(probe.terms), np.int64)
        holders[list(self._lists)] = [len(numbers) for numbers, _ in self._lists.values()]
        self.statistics = Statistics(*chosen.totals, holders)

    def nominate(self) -> Places:
        statistics, top = self.statistics, self._probe.keyword_top_k
        if not self._lists or not top:
            return np.zeros(0, np.intp)
        weights = self._probe.weights * bm25.rarity(statistics.holders, statistics.chunks)
        mean_length = max(statistics.length / statistics.chunks, 1)
        scored: dict[int, Postings] = {}
        total = 0
        for place in sorted(self._lists, key=lambda place: -weights[place]):
            postings = _joined([self._lists[place]], self._chosen.chunks)
            if not total or total + len(postings.numbers) <= _POSTINGS_SCORED:
                scored[place] = postings
                total += len(postings.numbers)
        positions, counts = _joined(list(scored.values()), None)
        gains = bm25.saturated(counts, self._catalogue.lengths.take(positions) / mean_length)
        gains = gains * np.repeat(weights[list(scored)], [len(p.numbers) for p in scored.values()])
        holders, places = np.unique(positions, return_inverse=True)
        scores = np.bincount(places, gains)
        if len(scored) < len(self._lists):
            holders = np.sort(holders[best(scores, _RESCORED * top)])
            lengths = self._catalogue.lengths[holders, None] / mean_length
            scores = bm25.saturated(self.in_chunks(holders), lengths) @ weights
        return holders[best(scores, top)].astype(np.intp)

    def in_chunks(self, positions: NDArray[Any]) -> Floats:
        found = np.zeros((len(self._probe.terms), len(positions)), np.float32)
        positions = positions.astype(np.int32)
        for place, (numbers, counts) in self._lists.items():
            places = numbers.searchsorted(positions)
            found[place] = counts.take(places, mode="clip") * (
                numbers.take(places, mode="clip") == positions
            )
        return found.T

    def in_files(self, files: NDArray[Any]) -> Floats:
        found = np.zeros((len(self._probe.terms), len(files)), np.float32)
        bounds = self._catalogue.starts[np.stack((files, files + 1))].astype(np.int32)
        for place, (numbers, counts) in self._lists.items():
            starts, ends = numbers.searchsorted(bounds)
            owners = np.repeat(np.arange(len(files)), ends - starts)
            found[place] = np.bincount(owners, counts.take(spans(starts, ends)), len(files))
        return capped(found.T).astype(np.float32)


def _joined(parts: list[Postings], allowed: NDArray[np.bool_] | None) -> Postings:
    numbers, counts = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    if allowed is None:
        return Postings(numbers, counts)
    kept = allowed.take(numbers)
    return Postings(numbers[kept], counts[kept])

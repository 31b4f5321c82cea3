"""Search by keywords: the best chunks for a query's terms, and how often those occur."""

from __future__ import annotations

import sqlite3
from itertools import pairwise
from typing import Any, NamedTuple

from seamline.deferred import NDArray, np
from seamline.stores.base import CandidateQuery, Float32s, Statistics
from seamline.stores.keywords import Terms, capped, saturated, terms_to_scan
from seamline.stores.sqlite.catalogue import Catalogue, Places, Selection, best, spans
from seamline.stores.sqlite.postings import Postings, look_up, read_segment

# In a large collection only the rarer terms are scanned, as far as this many postings go. The
# common ones are then looked up in a few times as many chunks as are wanted.
_POSTINGS_SCORED = 60_000
_RESCORED = 10


class Lists(NamedTuple):
    """The live postings of some terms end to end, by position, and how many each term has."""

    postings: Postings
    sizes: NDArray[np.int64]


def read_lists(connection: sqlite3.Connection, catalogue: Catalogue, terms: Terms) -> Lists:
    """Read the postings of `terms` from every segment."""
    lists: list[list[Postings]] = [[] for _ in terms]
    wanted = terms.tolist()
    for segment in catalogue.segments:
        for place, numbers, counts in look_up(connection, segment.id, segment.directory, wanted):
            postings = Postings(segment.positions_of(np.asarray(numbers)), np.asarray(counts))
            if segment.positions is not None:
                postings = _only(postings, postings.numbers >= 0)
            lists[place].append(postings)
    sizes = np.array([sum(len(part.counts) for part in parts) for parts in lists], np.int64)
    return Lists(_joined([part for parts in lists for part in parts]), sizes)


class CachedLists:
    """A small collection's whole inverted index, in memory."""

    def __init__(self, connection: sqlite3.Connection, catalogue: Catalogue) -> None:
        terms, parts = [np.zeros(0, np.uint32)], []
        for segment in catalogue.segments:
            some_terms, numbers, counts = read_segment(connection, segment.id)
            positions = segment.positions_of(numbers)
            terms.append(some_terms[positions >= 0])
            parts.append(_only(Postings(positions, counts), positions >= 0))
        joined = np.concatenate(terms)
        order = joined.argsort(kind="stable")
        self._terms = joined[order]
        self._postings = Postings(*(column[order] for column in _joined(parts)))

    def of(self, terms: Terms) -> Lists:
        starts, ends = self._terms.searchsorted(terms), self._terms.searchsorted(terms, "right")
        places = spans(starts, ends)
        return Lists(Postings(*(column.take(places) for column in self._postings)), ends - starts)


class KeywordSearch:
    """One query's postings, which choose its candidates and give the counts in each.

    `_bounds` says where each term's list starts in `_all`, and `_present` which lists have any.
    """

    def __init__(
        self, lists: Lists, catalogue: Catalogue, query: CandidateQuery, chosen: Selection
    ) -> None:
        self._catalogue, self._query, self._chosen = catalogue, query, chosen
        self._all, self._bounds = lists.postings, np.concatenate(([0], lists.sizes.cumsum()))
        if chosen.counted is not None:
            kept = chosen.counted.take(self._all.numbers)
            self._all = _only(self._all, kept)
            self._bounds = kept.nonzero()[0].searchsorted(self._bounds)
        self.statistics = Statistics(
            chosen.file_count, chosen.chunk_count, chosen.length, np.diff(self._bounds)
        )
        self._present = np.flatnonzero(self.statistics.document_frequencies)

    def best_chunks(self) -> Places:
        """The positions of the `keyword_top_k` best by BM25."""
        totals, top = self.statistics, self._query.keyword_top_k
        if not len(self._present) or not top:
            return np.zeros(0, np.intp)
        weights = self._query.idf_weights(totals)
        mean_length = max(totals.length / totals.chunks, 1)
        is_whole = self._chosen.chunks is None and self._bounds[-1] <= _POSTINGS_SCORED
        if is_whole:
            positions, counts = self._all
            repeated = np.repeat(weights, totals.document_frequencies)
        else:
            lists = self._filtered_lists()
            sizes = np.array([len(postings.counts) for postings in lists])
            scanned = terms_to_scan(weights[self._present], sizes, top, _POSTINGS_SCORED)
            positions, counts = _joined([lists[place] for place in scanned])
            repeated = np.repeat(weights[self._present[scanned]], sizes[scanned])
            is_whole = len(scanned) == np.count_nonzero(sizes)
        lengths = self._catalogue.lengths.take(positions) / mean_length
        gains = saturated(counts, lengths) * repeated
        matches, places = np.unique(positions, return_inverse=True)
        scores = np.bincount(places, gains)
        if not is_whole:
            matches = np.sort(matches[best(scores, _RESCORED * top)])
            lengths = self._catalogue.lengths[matches, None] / mean_length
            scores = saturated(self.in_chunks(matches), lengths) @ weights
        return matches[best(scores, top)].astype(np.intp)

    def in_chunks(self, positions: NDArray[Any]) -> Float32s:
        places = self._places(positions)
        is_there = self._all.numbers.take(places, mode="clip") == positions
        is_there &= places < self._bounds[self._present + 1, None]
        return self._by_term(self._all.counts.take(places, mode="clip") * is_there)

    def in_files(self, files: NDArray[Any]) -> Float32s:
        places = self._places(self._catalogue.starts[np.concatenate((files, files + 1))])
        starts, ends = places[:, : len(files)].ravel(), places[:, len(files) :].ravel()
        cells = np.repeat(np.arange(len(starts)), ends - starts)
        sums = np.bincount(cells, self._all.counts.take(spans(starts, ends)), len(starts))
        return self._by_term(capped(sums).reshape(len(self._present), len(files)))

    def _filtered_lists(self) -> list[Postings]:
        """The postings of each term that is present, less what the filter rules out."""
        (numbers, counts), allowed = self._all, self._chosen.chunks
        bounds = pairwise(self._bounds.tolist())
        lists = [
            Postings(numbers[start:end], counts[start:end]) for start, end in bounds if end > start
        ]
        if allowed is None:
            return lists
        return [_only(postings, allowed.take(postings.numbers)) for postings in lists]

    def _places(self, positions: NDArray[Any]) -> Places:
        """A row for each term that is present: where each position is, or would be, in its list."""
        wanted, numbers = positions.astype(np.int32), self._all.numbers
        starts, ends = self._bounds[self._present], self._bounds[self._present + 1]
        rows = np.empty((len(starts), len(wanted)), np.intp)
        for row, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
            rows[row] = numbers[start:end].searchsorted(wanted)
        return rows + starts[:, None]

    def _by_term(self, rows: NDArray[Any]) -> Float32s:
        table = np.zeros((rows.shape[1], len(self._query.terms)), np.float32)
        table[:, self._present] = rows.T
        return table


def _joined(parts: list[Postings]) -> Postings:
    if not parts:
        return Postings(np.zeros(0, np.int32), np.zeros(0, np.uint8))
    return Postings(*map(np.concatenate, zip(*parts, strict=True)))


def _only(postings: Postings, kept: NDArray[np.bool_]) -> Postings:
    return Postings(postings.numbers[kept], postings.counts[kept])

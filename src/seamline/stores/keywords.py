"""What keyword search counts, and how BM25 weighs those counts."""

from __future__ import annotations

from collections.abc import Sequence
from struct import pack
from typing import Any, NamedTuple, Self

from seamline.deferred import NDArray, np

K1, B = 1.2, 0.75
_MOST_REPEATS = 255

Terms = NDArray["np.uint32"]


class TermCounts(NamedTuple):
    """Distinct terms in ascending order, how often each occurs, and the text's length in terms."""

    terms: Terms
    counts: NDArray[np.uint8]
    length: int

    def counts_of(self, wanted: Terms) -> NDArray[np.float32]:
        if not len(self.terms):
            return np.zeros(len(wanted), np.float32)
        places = np.minimum(self.terms.searchsorted(wanted), len(self.terms) - 1)
        return np.where(self.terms[places] == wanted, self.counts[places], 0).astype(np.float32)

    def __bytes__(self) -> bytes:
        terms = self.terms.astype("<u4").tobytes()
        return pack("<I", self.length) + terms + self.counts.tobytes()

    def __reduce__(self) -> tuple[Any, ...]:
        return TermCounts.from_bytes, (bytes(self),)  # far quicker than pickling two arrays

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        size = (len(data) - 4) // 5
        terms = np.frombuffer(data, "<u4", size, 4)
        counts = np.frombuffer(data, np.uint8, size, 4 + 4 * size)
        return cls(terms, counts, int.from_bytes(data[:4], "little"))

    @classmethod
    def total(cls, chunks: Sequence[Self]) -> Self:
        """The counts of a file, from those of its one or more chunks."""
        joined = np.concatenate([chunk.terms for chunk in chunks])
        terms, places = np.unique(joined, return_inverse=True)
        counts = np.bincount(places, np.concatenate([chunk.counts for chunk in chunks]))
        length = sum(chunk.length for chunk in chunks)
        return cls(terms, capped(counts), length)


def capped(counts: NDArray[Any]) -> NDArray[np.uint8]:
    """Counts as they are stored: a byte each."""
    return np.asarray(np.minimum(counts, _MOST_REPEATS), np.uint8)


def idf(frequencies: NDArray[Any], total: int) -> NDArray[Any]:
    """The inverse document frequency of terms that so many chunks out of `total` have."""
    return np.asarray(np.log1p((total - frequencies + 0.5) / (frequencies + 0.5)))


def terms_to_scan(weights: NDArray[Any], sizes: NDArray[Any], least: int, most: int) -> list[int]:
    """The places of the terms whose postings are worth scanning, the weightiest first.

    `sizes` counts each term's postings. Terms are taken until there are `least` postings, and
    after that only those that keep the total within `most`.
    """
    places, total = [], 0
    for place in np.argsort(-weights, kind="stable").tolist():
        if (size := int(sizes[place])) and (total < least or total + size <= most):
            places.append(place)
            total += size
    return places


def saturated(counts: NDArray[Any], relative_lengths: Any, k1: float = K1) -> NDArray[Any]:
    """From 0 towards 1 as a term repeats, more slowly in a text that is longer than the mean."""
    return np.asarray(counts / (counts + k1 * (1 - B + B * relative_lengths)))

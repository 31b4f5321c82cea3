"""How alike any two runs of sentences are, each answer in constant time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seamline.embedding import Vectors

Places = NDArray[np.intp] | int
Scores = NDArray[np.float64]

# Few sentences are weak evidence, so their similarity is drawn towards 1 by this much.
_DOUBT = 0.15


class Similarities:
    """Running sums of the cosines of all pairs of some sentences. Longer ones weigh more."""

    def __init__(self, vectors: Vectors, lengths: NDArray[Any]) -> None:
        self.count = len(vectors)
        weights = np.sqrt(np.minimum(lengths / lengths.mean(), 2)) * vectors.any(axis=1)
        weighted = vectors * weights[:, None].astype(np.float32)
        self._sums = np.zeros((self.count + 1, self.count + 1))
        self._sums[1:, 1:] = weighted @ weighted.T
        self._sums.cumsum(axis=0, out=self._sums).cumsum(axis=1, out=self._sums)
        self._weights = np.concatenate(([0], weights.cumsum()))
        self._squares = np.concatenate(([0], (weights**2).cumsum()))

    def between(self, start: Places, end: Places, other: Places, other_end: Places) -> Scores:
        """The mean cosine across two runs, over the mean cosine within them.

        It is near 1 for runs on one topic and near 0 for unrelated ones. A plain cosine of the two
        would mostly tell how long they are.
        """
        first = self._weights[end] - self._weights[start]
        second = self._weights[other_end] - self._weights[other]
        squares = self._squares
        own = squares[end] - squares[start] + squares[other_end] - squares[other]
        sums, diagonal = self._sums, self._sums.diagonal()
        inner = diagonal[start] + diagonal[end] + diagonal[other] + diagonal[other_end]
        inner -= 2 * (sums[start, end] + sums[other, other_end])
        pairs = first**2 + second**2 - own
        within = np.where(pairs > 1e-3, (inner - own) / np.maximum(pairs, 1e-3), 0.5)
        across = (
            sums[end, other_end] - sums[start, other_end] - sums[end, other] + sums[start, other]
        )
        across /= np.maximum(first * second, 1e-9)
        doubt = _DOUBT / np.maximum(np.minimum(first, second), 1e-9)
        return np.asarray(np.maximum(across + doubt, 0) / (np.maximum(within, 0) + doubt))

    def coherence(self, places: NDArray[np.intp], padding: float) -> Scores:
        """At `[i, j]`, how much the sentences between `places[i]` and `places[j]` share.

        Each run is padded with that many sentences that share nothing, which tells against short
        ones.
        """
        sums = self._sums.take(places, axis=0).take(places, axis=1)
        own, squares = sums.diagonal(), self._squares[places]
        shared = own[:, None] + own - 2 * sums
        return np.asarray(shared / (np.abs(squares - squares[:, None]) + padding + 1e-6))

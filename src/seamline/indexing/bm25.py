"""The two factors of BM25."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

K1, B = 1.2, 0.75


def rarity(holders: NDArray[Any], total: int) -> NDArray[Any]:
    """The weight of terms that `holders` chunks out of `total` have."""
    return np.asarray(np.log1p((total - holders + 0.5) / (holders + 0.5)))


def saturated(counts: NDArray[Any], relative_lengths: Any, k1: float = K1) -> NDArray[Any]:
    """From 0 towards 1 as a term repeats, more slowly in a text that is longer than the mean."""
    return np.asarray(counts / (counts + k1 * (1 - B + B * relative_lengths)))

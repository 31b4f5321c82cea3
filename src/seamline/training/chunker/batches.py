"""Draw batches of one fixed shape from examples of any length."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Examples:
    """Arrays with a row for each position. Each group is drawn as often as its share says."""

    def __init__(
        self, arrays: Sequence[NDArray[Any]], groups: Sequence[str], shares: Mapping[str, float]
    ) -> None:
        self.arrays = arrays
        self.positions = sum(map(len, arrays))
        sizes = Counter(groups)
        weights = np.cumsum([shares[group] / sizes[group] for group in groups])
        self._bounds = weights / weights[-1]

    def batch(
        self, random: np.random.Generator, rows: int, window: int, *, keep_heads: bool = False
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Rows filled with examples end to end, and which example each position belongs to.

        An example that does not fit is cut: anywhere, or else only at its tail.
        """
        values = np.empty((rows, window, *self.arrays[0].shape[1:]), np.int32)
        segments = np.empty((rows, window), np.int32)
        for row in range(rows):
            filled = 0
            while filled < window:
                example = self.arrays[int(np.searchsorted(self._bounds, random.random()))]
                size = min(len(example), window - filled)
                spare = len(example) - size
                # A quarter of the cuts keep each end, as the first and last windows of a file do.
                start = int((random.random() * 2 - 0.5) * spare)
                start = 0 if keep_heads else min(max(start, 0), spare)
                values[row, filled : filled + size] = example[start : start + size]
                segments[row, filled : filled + size] = filled
                filled += size
        return values, segments

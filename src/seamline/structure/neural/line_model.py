"""The model that labels lines, at every depth in one pass."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seamline.lines import split_lines
from seamline.records import Source
from seamline.structure.base import Structure
from seamline.structure.neural.folder import TOKENIZERS
from seamline.structure.neural.line_decoding import HEADS, decode
from seamline.structure.neural.line_features import Vocabulary, encode
from seamline.structure.neural.network import Network
from seamline.structure.neural.spans import Span, structure_of

_BATCH = 2


class LineModel:
    def __init__(self, folder: Path, window: int) -> None:
        self._vocabulary = Vocabulary.read(folder / TOKENIZERS["lines"])
        self._network = Network(folder, sum(HEADS))
        self._window = window

    def parse(self, source: Source) -> Structure:
        lines = split_lines(source.text)
        filled, rows = encode(lines, self._vocabulary)
        spans = decode(self._scores(rows)) if filled else []
        return structure_of(
            source, lines, [Span(filled[first], filled[last], name) for first, last, name in spans]
        )

    def _scores(self, rows: NDArray[np.uint16]) -> NDArray[np.float32]:
        """Windows overlap, and each line is scored by the one in which it is most central."""
        window = min(self._window, len(rows))
        stride = self._window * 5 // 8
        count = -(-(len(rows) - window) // stride) + 1
        starts = np.linspace(0, len(rows) - window, count).round().astype(int)
        borders = [0, *((starts[:-1] + starts[1:] + window) // 2), len(rows)]
        scores = np.empty((len(rows), sum(HEADS)), np.float32)
        for first in range(0, count, _BATCH):
            batch = np.stack([rows[start:][:window] for start in starts[first : first + _BATCH]])
            for index, scored in enumerate(self._network.scores(batch), first):
                low, high = borders[index], borders[index + 1]
                scores[low:high] = scored[low - starts[index] : high - starts[index]]
        return scores

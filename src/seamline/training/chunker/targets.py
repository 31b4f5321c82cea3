"""A labelled text as the arrays that each kind of model learns from: ids, then labels."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from seamline.structure.base import CODE_CATEGORIES
from seamline.structure.neural import line_decoding as by_line
from seamline.structure.neural import token_model as by_token
from seamline.structure.neural.line_features import Vocabulary, encode
from seamline.structure.neural.spans import may_open
from seamline.training.chunker.labelled import parents_of
from seamline.training.chunker.restyling import Draft

if TYPE_CHECKING:
    from tokenizers import Tokenizer

IGNORED = 255
_CATEGORY = {name: index for index, name in enumerate(CODE_CATEGORIES)}


def line_example(draft: Draft, vocabulary: Vocabulary) -> NDArray[np.uint16]:
    """A row for each non-blank line: its ids, then the five labels of `line_decoding`."""
    labels = np.zeros((len(draft.lines), len(by_line.HEADS)), np.uint16)
    place, opens, closes, category, holder = labels.T
    category[:], holder[:] = IGNORED, by_line.NO_HOLDER
    containers = set(parents_of(draft.spans))
    for index, (first, last, name) in enumerate(draft.spans):
        lines = slice(first, last + 1)
        if index in containers:
            opens[first] = min(opens[first] + 1, by_line.MOST_AT_ONCE)
            closes[last] = min(closes[last] + 1, by_line.MOST_AT_ONCE)
            holder[lines] = _CATEGORY[name]
        else:
            place[lines], category[lines] = by_line.INSIDE, _CATEGORY[name]
            place[first] = by_line.BEGIN
            place[last] = by_line.SINGLE if first == last else by_line.END
    filled, rows = encode(draft.lines, vocabulary)
    return np.hstack((rows, labels[filled]))


def token_examples(
    draft: Draft, tokenizer: "Tokenizer", window: int
) -> Iterator[NDArray[np.int32]]:
    """Rows of (id, label) for each window that a faultless model would be shown."""
    tokens = by_token.tokenize(draft.lines, tokenizer)
    markers = by_token.marker_ids(tokenizer)
    solid = np.flatnonzero(tokens.lines >= 0)
    starts = np.searchsorted(tokens.lines[solid], np.arange(len(draft.lines) + 1))
    children = defaultdict(list)
    for parent, span in zip(parents_of(draft.spans), draft.spans, strict=True):
        children[parent].append(span)
    labels = np.empty(len(tokens.ids), np.int32)
    levels = [(-1, 0, len(labels), "misc")] + [
        (index, solid[starts[span.first]], solid[starts[span.last + 1] - 1] + 1, span.category)
        for index, span in enumerate(draft.spans)
        if may_open(span, draft.lines)
    ]
    for index, start, end, frame in levels:
        # With no label for "outside", a frame is interior that no start and end enclose.
        labels[start:end] = by_token.INTERIOR + _CATEGORY[frame]
        for child in children[index]:
            first, last = solid[starts[child.first]], solid[starts[child.last + 1] - 1]
            labels[first:last] = by_token.INTERIOR + _CATEGORY[child.category]
            labels[first], labels[last] = by_token.START, by_token.END
        level = np.column_stack((tokens.ids[start:end], labels[start:end]))
        level[tokens.lines[start:end] < 0, 1] = IGNORED
        for marker, low, high in _windows(level[:, 1], window, at_head=index >= 0):
            opening = (markers[marker], IGNORED)
            yield np.vstack((opening, level[low:high])).astype(np.int32)


def _windows(labels: NDArray[np.int32], window: int, at_head: bool) -> list[tuple[int, int, int]]:
    windows = []

    def faultless(marker: int, start: int, end: int) -> NDArray[np.float32]:
        windows.append((marker, start, end))
        return np.equal.outer(labels[start:end], np.arange(by_token.LABELS)).astype(np.float32)

    borders = labels <= by_token.END
    for _ in by_token.chunks_of(
        faultless, borders, window, by_token.AT_HEAD if at_head else by_token.BETWEEN
    ):
        pass
    return windows

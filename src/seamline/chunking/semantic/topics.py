"""Finds the sentences that open a new topic."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from seamline.chunking.semantic.settings import SemanticSettings
from seamline.chunking.semantic.similarity import Scores, Similarities
from seamline.chunking.semantic.valleys import valleys
from seamline.embedding import Vectors

# The coherence that a cut must gain, and the sentences that pad a group, at a threshold of 0.
# Both fall to nothing at a threshold of 1.
_COST, _PADDING = 0.45, 18
_COST_SHARE_AT_PARAGRAPHS = 0.6
# Sentences are judged a block at a time, which keeps time linear and memory flat.
_MARGIN, _MARGINS_IN_A_BLOCK = 32, 8
_SHARE_OF_DIPS = 0.2


@dataclass
class Topics:
    """Sentences by index: those that open a topic, and lesser dips for a topic that is too long."""

    changes: list[int] = field(default_factory=list)
    dips: list[int] = field(default_factory=list)


def find_topics(
    lengths: Sequence[int],
    embed: Callable[[int, int], Vectors],
    paragraphs: Collection[int],
    settings: SemanticSettings,
) -> Topics:
    """`embed` gives the vectors of a range of sentences, and is asked for each only once."""
    topics, count, least = Topics(), len(lengths), settings.min_sentences_per_chunk
    if count < 2 * least:
        return topics
    margin = max(_MARGIN, 2 * least, settings.similarity_window, settings.filter_window)
    start = settled = 0
    vectors = embed(0, min(margin * _MARGINS_IN_A_BLOCK, count))
    while True:
        end = start + len(vectors)
        block = Similarities(vectors, np.array(lengths[start:end]))
        opens_paragraph = np.array([index in paragraphs for index in range(start, end + 1)])
        found = _in_block(block, opens_paragraph, settings)
        sure = count if end == count else end - margin
        last = topics.changes[-1] if topics.changes else 0
        # Two blocks may place one change a sentence apart, on either side of their border.
        first = max(settled - 1, last + (max(least, 3) if start else least))
        topics.changes += [start + i for i in found.changes if first <= start + i < sure]
        topics.dips += [start + i for i in found.dips if settled <= start + i < sure]
        if end == count:
            return topics
        settled, resume = sure, max([sure - margin, *topics.changes[-1:]])
        fresh = embed(end, min(resume + margin * _MARGINS_IN_A_BLOCK, count))
        start, vectors = resume, np.concatenate((vectors[resume - start :], fresh))


def _in_block(
    block: Similarities, opens_paragraph: NDArray[np.bool_], settings: SemanticSettings
) -> Topics:
    count, window, least = block.count, settings.similarity_window, settings.min_sentences_per_chunk
    places = np.arange(1, count)
    before, after = np.maximum(places - window, 0), np.minimum(places + window, count)
    curve = block.between(before, places, places, after)
    low = valleys(
        curve, settings.filter_window, settings.filter_polyorder, settings.filter_tolerance
    )
    eligible = (low | opens_paragraph[1:-1]) & (places >= least) & (places <= count - least)
    dips = places[eligible & (curve <= np.sort(curve)[int(len(curve) * _SHARE_OF_DIPS)])]

    candidates = np.concatenate(([0], places[eligible], [count]))
    shares = np.where(opens_paragraph[candidates], _COST_SHARE_AT_PARAGRAPHS, 1)
    strictness = 1 - settings.threshold
    gains = block.coherence(candidates, _PADDING * strictness)
    gains -= _COST * strictness * shares[:, None]
    edges = _most_coherent(candidates, gains, least)
    edges = _without_weak(block, edges, settings.threshold)
    if settings.skip_window:
        edges = _skipping_digressions(block, edges, settings)
    return Topics(edges[1:-1].tolist(), dips.tolist())


def _most_coherent(candidates: NDArray[np.intp], gains: Scores, least: int) -> NDArray[np.intp]:
    """The edges of the groups that gain most. One dip at a time, noise would pass for a change."""
    gains[np.abs(candidates - candidates[:, None]) < least] = -np.inf
    best, previous = np.zeros(len(candidates)), [0] * len(candidates)
    for end in range(1, len(candidates)):
        totals = best[:end] + gains[end, :end]
        previous[end] = start = int(totals.argmax())
        best[end] = totals[start]
    chosen = [len(candidates) - 1]
    while chosen[-1]:
        chosen.append(previous[chosen[-1]])
    return candidates[chosen[::-1]]


def _without_weak(
    block: Similarities, edges: NDArray[np.intp], threshold: float
) -> NDArray[np.intp]:
    """Join the most similar neighbours, until no two reach the threshold."""
    while len(edges) > 2:
        scores = block.between(edges[:-2], edges[1:-1], edges[1:-1], edges[2:])
        if scores.max() < threshold:
            break
        edges = np.delete(edges, scores.argmax() + 1)
    return edges


def _skipping_digressions(
    block: Similarities, edges: NDArray[np.intp], settings: SemanticSettings
) -> NDArray[np.intp]:
    """A group takes in the next few, up to the one that best returns to its topic."""
    kept, group = [0], 0
    while group < len(edges) - 1:
        later = edges[group + 1 : group + settings.skip_window + 3]
        scores = block.between(edges[group], edges[group + 1], later[:-1], later[1:])
        if len(scores) and scores.max() >= settings.threshold:
            group += int(scores.argmax()) + 1  # which may itself be returned to
        else:
            group += 1
            kept.append(group)
    return edges[kept]

"""Scores the candidates of any store, by evidence from the chunk, its names, its file and path."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seamline.indexing import bm25
from seamline.indexing.questions import Question
from seamline.indexing.stores.base import Candidates, Floats
from seamline.indexing.terms import DEFINES, NAME, PATH, TEXT

Scores = NDArray[Any]

WEIGHTS: Mapping[str, float] = {
    "words": 1.0,
    "meaning": 1.0,
    "names": 0.3,
    "definition": 0.5,
    "file_words": 0.7,
    "file_meaning": 0.7,
    "path": 0.5,
    "test": -0.8,
    "repeat": 0.85,
}
LIKENESS_WEIGHTS: Mapping[str, float] = dict.fromkeys(WEIGHTS, 0.0) | {
    "words": 1.0,
    "meaning": 1.0,
    "repeat": 1.0,
}
_NOMINATING = np.array([1.0, 0.5, 0.3, 1.0], np.float32)
_TEST = re.compile(r"(?:^|[/_.-])(?:tests?|specs?|testdata)(?:[/_.-])|Tests?\.")


def nominating_weights(question: Question) -> Floats:
    """The weight of each term in the store's first, rough ranking."""
    return np.asarray(question.shares * _NOMINATING[question.fields])


def score(question: Question, found: Candidates, weights: Mapping[str, float]) -> Scores:
    return sum(weights[name] * values for name, values in signals(question, found).items())


def signals(question: Question, found: Candidates) -> dict[str, Scores]:
    totals, chunks, files, owners = found.statistics, found.chunks, found.files, found.owners
    worth = question.shares * bm25.rarity(totals.holders, totals.chunks)
    text, name, path, defines = (
        worth * (question.fields == f) for f in (TEXT, NAME, PATH, DEFINES)
    )
    length = max(totals.length, 1)
    in_chunks = bm25.saturated(chunks.counts, chunks.lengths[:, None] * totals.chunks / length)
    in_files = bm25.saturated(files.counts, files.lengths[:, None] * totals.files / length)
    has = chunks.counts > 0
    return {
        "words": _of_best(in_chunks @ text),
        "meaning": _of_best(chunks.cosines),
        "names": _of_best(has @ name),
        "definition": _of_best(has @ defines),
        "file_words": _of_best(in_files @ text)[owners],
        "file_meaning": _of_best(files.cosines)[owners],
        "path": _of_best(has @ path),
        "test": np.array([bool(_TEST.search(path)) for _, path in found.paths])[owners],
    }


def order(
    found: Candidates, scores: Scores, per_file: int | None, weights: Mapping[str, float]
) -> list[tuple[int, float]]:
    """The candidates' places and final scores, best first. A file's later hits count for less."""
    file_ranks = np.argsort(sorted(range(len(found.paths)), key=found.paths.__getitem__))
    files, scores = file_ranks[found.owners], scores.round(5)
    by_file = np.lexsort((found.ordinals, -scores, files))
    repeats = np.empty(len(files), np.intp)
    repeats[by_file] = np.arange(len(files)) - files[by_file].searchsorted(files[by_file])
    scores = (scores * weights["repeat"] ** repeats).round(5)
    ranked = np.lexsort((found.ordinals, files, -scores))
    if per_file:
        ranked = ranked[repeats[ranked] < per_file]
    return list(zip(ranked.tolist(), scores[ranked].tolist(), strict=True))


def _of_best(values: Scores) -> Scores:
    return np.asarray(np.maximum(values, 0) / max(values.max(), 1e-9))

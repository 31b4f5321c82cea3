"""Scores the candidates of any store: a weighted sum of their signals, with learned weights.

Each kind of query has weights of its own for code, and documents have theirs. A score
is a logarithm of odds, so the evidence of a file's chunks can be added up.
"""

import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seamline.indexing.query import Query
from seamline.indexing.signals import Places, Scores, Signals
from seamline.indexing.terms import stem
from seamline.stores.base import Candidates

SHIPPED = Path(__file__).parent.parent / "models" / "ranker.json"

Weights = Mapping[str, float]

# What a file is, whatever the query. These hold for documents as they do for code.
PRIORS = ("test", "aside", "document", "data", "depth")

# A prior is lifted when a question has one of these words, and eased when it asks how to.
_ASKS_FOR = {
    name: frozenset(map(stem, words.split()))
    for name, words in {
        "test": "test spec benchmark",
        "aside": "example sample demo docs vendor",
        "document": "docs documentation readme guide tutorial changelog",
        "data": "yaml yml toml json xml css",
    }.items()
}
_HOW_TO = re.compile(r"how (?:to|(?:do|can|should) (?:i|we|you))\b", re.IGNORECASE)
# A file's second or third hit that is among the best few by its own score scores as this rank does.
_GOOD_RANK, _LOWEST_RANK = 4, 7
# A cosine below this share of the best is chance.
_UNRELATED = 0.2


class Ranker(NamedTuple):
    """What was learned. `first` and `second` have each stage's weights, by what they are for.

    That is a kind of query for code, and "prose" for documents. `commonness` has what is
    left of the weight of the words that reports on any subject use.
    """

    first: dict[str, dict[str, float]]
    second: dict[str, dict[str, float]]
    commonness: dict[str, float]


_ALIKE = {table: {"words": 0.5, "meaning": 0.5} for table in ("question", "prose")}
LIKENESS = Ranker(_ALIKE, _ALIKE, {})


@cache
def shipped_ranker() -> Ranker:
    return Ranker(**json.loads(SHIPPED.read_bytes()))


def weights_for(query: Query, stage: Mapping[str, Weights]) -> tuple[Weights, Weights]:
    """A stage's weights for this query: those for code, and those for documents."""
    code = dict(stage["question" if query.kind == "name" else query.kind])
    for name, words in _ASKS_FOR.items():
        if query.kind in ("name", "question") and not words.isdisjoint(query.title_stems):
            code[name] = 0.0
    if query.kind != "report" and _HOW_TO.match(query.text):
        code["document"] = code.get("document", 0.0) / 3
    return code, {**stage["prose"], **{name: code.get(name, 0.0) for name in PRIORS}}


def score(signals: Signals, code: Weights, prose: Weights) -> Scores:
    """Each candidate's weighted sum."""
    table = np.array(list(signals.values()), np.float64)
    sums = np.array([[each.get(name, 0.0) for name in signals] for each in (code, prose)]) @ table
    # The weights for prose lean on keywords. Where none matches, vectors count alike for all.
    is_prose = (signals["document"] > 0) & signals["words"].any()
    return np.asarray(np.where(is_prose, sums[1], sums[0]))


def order(
    found: Candidates,
    places: Places,
    scores: Scores,
    weights: Weights,
    per_file: int | None,
    signals: Signals | None = None,
) -> tuple[Places, Scores]:
    """Sort the candidates at `places`. Returns places in `places`, and their final scores.

    A file's first hit gains by the `support` of its others, which lose by `repeat`. Those that
    match nothing, by their `signals`, lend none, or else a long file would win by its length.
    """
    file_ranks = np.argsort(sorted(range(len(found.paths)), key=found.paths.__getitem__))
    files, ordinals = file_ranks[found.file_rows[places]], found.ordinals[places]
    scores = scores.round(4)
    by_file = np.lexsort((ordinals, -scores, files))
    firsts = files[by_file].searchsorted(files[by_file])
    repeats = np.empty(len(files), np.intp)
    repeats[by_file] = np.arange(len(files)) - firsts
    shares = np.exp(scores[by_file] - scores[by_file][firsts])
    if signals:
        lends = (signals["words"] > 0) | (signals["meaning"] > _UNRELATED) | (repeats == 0)
        shares *= lends[by_file]
    odds = np.bincount(files[by_file], shares)
    final: Any = scores + weights.get("repeat", 0.0) * np.sqrt(repeats)
    final += weights.get("support", 0.0) * np.log(odds[files]) * (repeats == 0)
    if len(final) > _LOWEST_RANK:
        good = np.lexsort((ordinals, files, -scores))[:_GOOD_RANK]
        good = good[repeats[good] <= 2]
        final[good] = np.maximum(final[good], np.sort(final)[-_LOWEST_RANK])
    final = final.round(4)
    ranked = np.lexsort((ordinals, files, -scores, -final))
    if per_file:
        ranked = ranked[repeats[ranked] < per_file]
    return ranked, final[ranked]

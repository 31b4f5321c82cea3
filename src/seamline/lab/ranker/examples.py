"""Turns labelled queries into examples: the signals of their candidates, and which are right."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seamline.embedding import Embedder
from seamline.indexing import ranking
from seamline.indexing.query import Query, parse_query
from seamline.indexing.search import Request, candidate_query, query_vector, shortlist
from seamline.indexing.signals import Places, Signals, counted_signals, read_signals
from seamline.lab.evaluation.fixes import Place
from seamline.lab.ranker.collection import Collection
from seamline.stores.base import Candidates, Features

# A word that fewer reports have than this keeps all its weight.
_RARE = 0.02
_FEWEST_REPOSITORIES = 4


@dataclass(frozen=True)
class Task:
    """A query on one revision. `answers` has the right lines of each right file, if known."""

    set: str
    repository: str
    revision: str
    query: str
    answers: Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Example:
    """A task's candidates. `second` and `places` describe those at `listed`, the others all."""

    task: Task
    query: Query
    found: Candidates
    first: Signals
    listed: Places
    second: Signals
    places: list[Place]
    in_file: NDArray[np.bool_]
    on_line: NDArray[np.bool_]


def make_example(
    task: Task, collection: Collection, embedder: Embedder, ranker: ranking.Ranker
) -> Example:
    """Search as an index does. The `ranker` at hand chooses what the second stage reads."""
    collection.check_out(task.revision)
    query, request = parse_query(task.query, ranker.commonness), Request(top=20)
    found = collection.candidates(candidate_query(query, query_vector(query, embedder), request))
    first = counted_signals(query, found)
    scores = ranking.score(first, *ranking.weights_for(query, ranker.first))
    listed = shortlist(query, found, scores, request)
    chunks = [collection.chunks[key] for key in found.keys]  # type: ignore[call-overload]
    read = [chunks[place] for place in listed]
    second = read_signals(query, found, listed, read, first)
    in_file = np.array([chunk.path in task.answers for chunk in chunks])
    on_line = np.array(
        [
            is_right and (not lines or any(c.start_line <= n <= c.end_line for n in lines))
            for c, is_right in zip(chunks, in_file, strict=True)
            for lines in [task.answers.get(c.path)]
        ]
    )
    nothing = Features(*np.zeros((3, 0), np.float32))  # the counts are large, and now used up
    found = found._replace(chunks=nothing, files=nothing, keys=(), categories=())
    places = [Place(c.path, c.start_line, c.end_line, c.tokens) for c in read]
    return Example(task, query, found, first, listed, second, places, in_file, on_line)


def commonness(reports: Iterable[Task]) -> dict[str, float]:
    """The inverse frequency of the words that reports share, whatever their repository."""
    by_repository = defaultdict(list)
    for task in reports:
        by_repository[task.repository].append(parse_query(task.query).stems)
    shares, spread = defaultdict[str, float](float), Counter[str]()
    for texts in by_repository.values():
        for word, count in Counter(word for words in texts for word in words).items():
            shares[word] += count / (len(texts) + 2)
            spread[word] += 1
    total = sum(len(texts) / (len(texts) + 2) for texts in by_repository.values())
    return {
        word: round(math.log(share / total) / math.log(_RARE), 2)
        for word, share in sorted(shares.items())
        if share / total > 1.5 * _RARE and spread[word] >= _FEWEST_REPOSITORIES
    }

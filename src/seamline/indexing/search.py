"""From a query to hits: read it, embed it, get candidates from the store, rank, fetch the best.

`search` is that story. Below it are the lookups that need no ranking.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from seamline import checks
from seamline.embedding import Embedder
from seamline.embedding.base import unit_rows
from seamline.errors import OptionError, SeamlineError
from seamline.indexing import ranking
from seamline.indexing.query import Query, parse_code, parse_query
from seamline.indexing.signals import Places, Scores, Signals, counted_signals, read_signals
from seamline.indexing.terms import is_partial
from seamline.indexing.verbatim import Literal, Match, may_match, only_in
from seamline.notices import OnNotice
from seamline.records import Chunk, Hit, Notice
from seamline.stores.base import (
    CandidateQuery,
    Candidates,
    FileKey,
    Filter,
    Float32s,
    Generation,
    Snapshot,
    StaleSnapshotError,
    Store,
)

if TYPE_CHECKING:
    from seamline.indexing.reranker import Reranker

LONGEST_QUERY = 2_000_000
KEYWORD_TOP_K, MID_LEVEL_TOP_K, LEAF_LEVEL_TOP_K = 100, 40, 60

# Tests and documents repeat a report's words, so the code to mend comes later in the list.
_KEYWORDS_OF_A_REPORT = 400
_READ = {"name": 30, "question": 30, "description": 30, "report": 60}
_SPREAD = {"repeat": -0.5}
_MOST_CHECKED = 100
_RERANKED, _RERANKED_CHARACTERS = 20, 4000
# More than any two scores differ.
_MATCH_STEP = 100.0
_LARGEST_COUNT = 10**9
_ATTEMPTS = 4
# What a term counts in the store's first, rough ranking, by its field.
_FIELD_WEIGHTS = np.array([1.0, 0.5, 0.3, 1.0], np.float32)


@dataclass(frozen=True)
class Request:
    """All that a search is asked, apart from the query. docs/search.md explains the fields.

    `exhaustive` forbids an approximate search of the vectors, so that it can be measured.
    """

    filter: Filter = field(default=Filter())
    top: int = 10
    per_file: int | None = None
    mid_level_top_k: int | None = None
    leaf_level_top_k: int | None = None
    flat: bool = False
    rerank: bool | str = False
    exhaustive: bool = False

    def __post_init__(self) -> None:
        for name in ("top", "per_file", "mid_level_top_k", "leaf_level_top_k"):
            value = getattr(self, name)
            if value is not None or name == "top":
                object.__setattr__(self, name, min(checks.whole(name, value, 1), _LARGEST_COUNT))
        if self.rerank:  # a model that cannot be had is an error before any indexing
            _reranker(self.rerank)


def search(
    store: Store,
    live: Generation,
    query: str | Chunk,
    request: Request,
    embedder_for: Callable[[Generation], Embedder],
    on_notice: OnNotice,
) -> list[Hit]:
    """The best hits for a text, or those most like a chunk.

    `live` is the generation believed to be live. If it was replaced, the search starts over.
    """
    text = query if isinstance(query, str) else query.text
    ranker = ranking.shipped_ranker() if isinstance(query, str) else ranking.LIKENESS
    wide = replace(request, top=max(request.top, _RERANKED)) if request.rerank else request
    parsed = parse_query(text, ranker.commonness) if isinstance(query, str) else parse_code(text)
    literal = Literal.of(parsed) if isinstance(query, str) else None
    for attempt in range(1, _ATTEMPTS + 1):
        # The embedder may be slow, so no snapshot is held while it runs.
        vector = _embed(parsed if isinstance(query, str) else query, live, embedder_for, on_notice)
        try:
            with store.snapshot() as snapshot:
                if snapshot is None:
                    return []
                if snapshot.generation.id != live.id:
                    live = snapshot.generation
                    continue
                searcher = _Searcher(snapshot, parsed, literal, vector, ranker)
                hits = searcher.hits(wide, on_notice)
            if request.rerank:
                verbatim = sum(bool(literal and literal.match(hit.chunk)) for hit in hits)
                gist = "\n".join(parsed.passages)[:_RERANKED_CHARACTERS]
                hits = _reranker(request.rerank).rerank(gist, hits, slice(verbatim, _RERANKED))
            return hits[: request.top]
        except StaleSnapshotError:
            if attempt == _ATTEMPTS:
                raise
    raise StaleSnapshotError("the index was replaced several times in one search: try again")


def _reranker(model: bool | str) -> "Reranker":
    from seamline.indexing.reranker import load_reranker

    return load_reranker(model)


def _embed(
    query: Query | Chunk,
    generation: Generation,
    embedder_for: Callable[[Generation], Embedder],
    on_notice: OnNotice,
) -> Float32s | None:
    """The query's vector, or None if the search has to do with keywords alone."""
    try:
        embedder = embedder_for(generation)
        if not embedder.is_comparable(generation.settings["identity"]):
            raise OptionError(f"the embedder {embedder.spec} has changed: index again")
        if isinstance(query, Chunk):
            vector: Float32s = embedder.embed_chunks([query])[0]
        else:
            vector = query_vector(query, embedder)
        if len(vector) != generation.dimensions:
            raise OptionError(f"the embedder {embedder.spec} has changed: give it another name")
    except Exception as error:  # a user's function may raise anything
        cause = error if isinstance(error, SeamlineError) else f"the embedder raised {error!r}"
        on_notice(Notice("", "fallback", f"searching by keywords alone: {cause}"))
        return None
    return vector if vector.any() else None


class _Searcher(NamedTuple):
    """One query, put to one snapshot."""

    snapshot: Snapshot
    query: Query
    literal: Literal | None
    vector: Float32s | None
    ranker: ranking.Ranker

    def hits(self, request: Request, on_notice: OnNotice) -> list[Hit]:
        """The ranked hits, after those in any files that have the literal and were passed over."""
        literal, wanted, ranked = self.literal, request.filter, self._ranked(request)
        if literal is None:
            return [hit for _, hit in ranked]
        files: list[FileKey] | None = literal.named_files(self.snapshot, wanted)
        if not files and all(match < Match.HOLDS for match, _ in ranked):
            files = literal.holding_files(self.snapshot, wanted)
            if files == [] and literal.is_meant:
                cause = f"{literal.text!r} is in none of the files searched"
                on_notice(
                    Notice("", "fallback", cause + "; these hits are the nearest" * bool(ranked))
                )
        if not files:
            return [hit for _, hit in ranked]
        narrowed = replace(request, filter=only_in(wanted, files))
        first = [
            hit
            for match, hit in self._ranked(narrowed)
            if match >= Match.HOLDS and (hit.project, hit.chunk.path) in files
        ]
        taken = {(hit.project, hit.chunk.path) for hit in first}
        rest = [hit for _, hit in ranked if (hit.project, hit.chunk.path) not in taken]
        return sorted([*first, *rest], key=lambda hit: -hit.score)

    def _ranked(self, request: Request) -> list[tuple[Match, Hit]]:
        """Rank the candidates by what the store counted, and the best of them by their text too."""
        query, literal = self.query, self.literal
        if not (candidates := self._shortlisted(request)):
            return []
        found, signals, places = candidates
        fetched = self.snapshot.fetch([found.keys[place] for place in places])
        matches = np.array([literal.match(chunk) if literal else 0 for chunk, _ in fetched])
        # Those past the shortlist were only fetched to look for the literal.
        size = _shortlist_size(query, request)
        kept = np.sort(np.argsort(-matches, kind="stable")[:size])
        places, matches, fetched = places[kept], matches[kept], [fetched[row] for row in kept]
        read = read_signals(query, found, places, [chunk for chunk, _ in fetched], signals)
        signals = {name: values[places] for name, values in signals.items()} | read
        code, prose = ranking.weights_for(query, self.ranker.second)
        scores = ranking.score(signals, code, prose) + _MATCH_STEP * matches
        rows, scores = ranking.order(found, places, scores, code, request.per_file, signals)
        rows = rows[: request.top]
        files = [found.paths[row] for row in found.file_rows[places[rows]]]
        metadata, hits = self.snapshot.metadata(files), []
        for row, score, file in zip(rows, scores.tolist(), files, strict=False):
            chunk, region = fetched[row]
            hit = Hit(chunk, score, file[0], region, metadata.get(file, {}), is_partial(chunk))
            hits.append((Match(matches[row]), hit))
        return hits

    def _shortlisted(self, request: Request) -> tuple[Candidates, Signals, Places] | None:
        """The store's candidates, their signals, and the places of those to fetch."""
        query, scale, seen, best = self.query, 1, 0, None
        # A few long files can fill the lists and leave too few hits under `per_file`. Widen them.
        while True:
            found = self.snapshot.candidates(candidate_query(query, self.vector, request, scale))
            if len(found.keys) <= seen:
                return best
            signals, scale, seen = counted_signals(query, found), 4 * scale, len(found.keys)
            scores = ranking.score(signals, *ranking.weights_for(query, self.ranker.first))
            places = shortlist(query, found, scores, request)
            if self.literal and query.kind != "report":
                matching = np.flatnonzero(may_match(query, found))
                others = np.setdiff1d(matching, places, assume_unique=True)
                more = ranking.order(found, others, scores[others], {}, None)[0][:_MOST_CHECKED]
                places = np.concatenate((places, others[more]))
            best = found, signals, places
            sizes = np.minimum(np.bincount(found.file_rows), request.per_file or request.top)
            if not request.per_file or sizes.sum() >= request.top:
                return best


def candidate_query(
    query: Query, vector: Float32s | None, request: Request, scale: int = 1
) -> CandidateQuery:
    """What to ask of the store. Lists that the caller has not sized grow with `top` and `scale`."""
    scale *= -(-request.top // 20)
    return CandidateQuery(
        query.terms,
        np.asarray(query.shares * _FIELD_WEIGHTS[query.fields]),
        vector,
        request.filter,
        (_KEYWORDS_OF_A_REPORT if query.kind == "report" else KEYWORD_TOP_K) * scale,
        request.mid_level_top_k or MID_LEVEL_TOP_K * scale,
        request.leaf_level_top_k or LEAF_LEVEL_TOP_K * scale,
        request.flat,
        request.exhaustive,
        widens=request.mid_level_top_k is None,
    )


def shortlist(query: Query, found: Candidates, scores: Scores, request: Request) -> Places:
    """The places of the candidates whose text is worth reading, the best first."""
    every, size = np.arange(len(scores)), _shortlist_size(query, request)
    return ranking.order(found, every, scores, _SPREAD, request.per_file)[0][:size]


def _shortlist_size(query: Query, request: Request) -> int:
    return max(_READ[query.kind], request.top + request.top // 2)


def query_vector(query: Query, embedder: Embedder) -> Float32s:
    """A report's title counts as much as all the rest of it."""
    vectors = embedder.embed_queries(query.passages or [query.text])
    return unit_rows(vectors.sum(axis=0, keepdims=True))[0]  # type: ignore[no-any-return]


def chunk_at(
    store: Store, live: Generation, projects: Iterable[str], spellings: Sequence[str], line: int
) -> tuple[str, Chunk]:
    """The project and the chunk that hold a line of a file, whose path is one of `spellings`."""
    for project in projects:
        for path in spellings:
            if not (text := store.read(live, project, path)):
                continue
            for chunk in text.chunks:
                if chunk.start_line <= line <= chunk.end_line:
                    return project, chunk
            raise OptionError(f"no indexed chunk of {path} has line {line}: name another")
    raise OptionError(f"{spellings[0]} is not in the index: give its path below the root")


def count_chunks(store: Store, project: str) -> int:
    """How many chunks a project has. A store counts them for any query, even one for nothing."""
    terms, weights = np.zeros(0, np.uint32), np.zeros(0, np.float32)
    nothing = CandidateQuery(terms, weights, None, Filter((project,)), 0, 0, 0)
    with store.snapshot() as snapshot:
        return snapshot.candidates(nothing).statistics.chunks if snapshot else 0


def check_query(query: object) -> None:
    if not isinstance(query, str) or not query.strip():
        raise OptionError("the query is empty: say what to look for, in words or as a name")
    if len(query) > LONGEST_QUERY:
        raise OptionError(f"the query is over {LONGEST_QUERY:,} characters: shorten it")

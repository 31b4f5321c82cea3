"""Query to file: NDCG@10 of `Index.search` on a query set."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from seamline.evaluation.retrieval import DEPTH, QuerySet, ndcg
from seamline.home import home
from seamline.indexing.index import Index
from seamline.indexing.projects import Place


@dataclass(frozen=True, slots=True)
class Result:
    set: str
    query: str
    kind: str
    ndcg: float


def index_for_evaluation(root: Path, options: Mapping[str, Any]) -> Index:
    """In a store for these options alone: the user's own index is neither read nor changed."""
    settings = {name: value for name, value in options.items() if name not in ("jobs", "on_notice")}
    digest = sha256(ascii(sorted(settings.items())).encode()).hexdigest()[:12]
    store = home() / "evaluation" / digest / Place.of(root).default_store().name
    return Index(root, **{"store": store, **options})


def evaluate(
    queries: QuerySet, corpus: Path, indexing: Mapping[str, Any], searching: Mapping[str, Any]
) -> list[Result]:
    """`indexing` are options of `Index`, and `searching` those of its `search`."""
    results = []
    with index_for_evaluation(queries.tree(corpus) / queries.root, indexing) as index:
        index.update()
        for query in queries.queries:
            hits = index.search(query.text, DEPTH, **searching)
            score = ndcg((queries.below_tree(hit.chunk.path) for hit in hits), query.targets)
            results.append(Result(queries.name, query.text, query.kind, score))
    return results

"""One search in OpenSearch, at one point in time."""

import json
from base64 import b64decode
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from seamline.sources.ignore import path_filter
from seamline.stores.base import (
    PARTLY_INDEXED,
    CandidateQuery,
    FileKey,
    FileText,
    Filter,
    Float32s,
    Generation,
    Statistics,
)
from seamline.stores.keywords import Terms
from seamline.stores.opensearch.client import PAGE, Client, Json
from seamline.stores.opensearch.documents import (
    TEXT_FIELDS,
    Version,
    key_of,
    region_key,
    split_evidence,
    text_of,
    tokens,
)
from seamline.stores.servers import (
    ChunkRow,
    FileRow,
    ServerSnapshot,
    path_expressions,
    unpack_state,
)
from seamline.stores.vectors import quantized

_MOST_CLAUSES = 900  # indices.query.bool.max_clause_count is 1,024, filters included
_TERMS_LOOKED_UP = 3  # of those that a file must hold: the rarest
# The query comes as a string, the one kind of parameter that Painless reads without boxing. Each
# character is a dimension's byte plus the offset. A score may not be negative, hence the 2.
_OFFSET = 0x180
_COSINE = f"""
BytesRef code = doc['code'].value;
byte[] bytes = code.bytes;
String query = params.query;
int at = code.offset, size = query.length(), sum = 0;
for (int i = 0; i < size; ++i) {{ sum += bytes[at + i] * (query.charAt(i) - {_OFFSET}); }}
int scale = (bytes[at + size] << 8) | (bytes[at + size + 1] & 255);
return Math.max(0, 2 + (double) params.scale * scale * sum);
"""


class OpenSearchSnapshot(ServerSnapshot):
    """The steps of a search, as search requests."""

    def __init__(self, client: Client, point: str, generation: Generation) -> None:
        self.generation, self._client, self._point = generation, client, point

    def files(
        self, wanted: Filter, terms: Sequence[int] = (), in_one_chunk: bool = False
    ) -> list[FileKey]:
        records = self._scan([{"term": {"kind": "project"}}], {"_source": ["body"]})
        names = wanted.projects or [json.loads(hit["_source"]["body"])[0] for hit in records]
        projects = {key_of(name): name for name in names}
        # A file's own document has no `path`, so patterns are matched here.
        conditions = _conditions(Filter(wanted.projects, (), wanted.languages, where=wanted.where))
        own, fields = [{"term": {"kind": "file"}}, *conditions], {"_source": ["project", "state"]}
        if not terms:
            hits = list(self._scan(own, fields))
        else:
            partly = self._scan([*own, {"term": {"tags": PARTLY_INDEXED}}], _columns())
            keys = self._holding(np.array(terms, np.uint32), in_one_chunk, conditions)
            keys |= {_field(hit, "key") for hit in partly}
            hits = self._by_keys(list(keys), fields, own)
        passes, files = path_filter(wanted.include, wanted.exclude), []
        for file in (hit["_source"] for hit in hits):
            path, state = unpack_state(file["state"], "")
            if not state.skipped and file["project"] in projects and passes(path):
                files.append((projects[file["project"]], path))
        return sorted(files)

    def _holding(self, terms: Terms, in_one_chunk: bool, conditions: list[Json]) -> set[str]:
        """The keys of the files whose chunks have the rarest terms between them, or all in one."""
        each: list[Json] = [{"term": {"terms": token}} for token in tokens(terms).split()]

        def files_with(wanted: list[Json]) -> set[str]:
            hits = self._scan([*wanted, *conditions], _columns())
            return {_field(hit, "key").partition(".")[0] for hit in hits}

        if in_one_chunk:
            return files_with(each[:_MOST_CLAUSES])
        answers = self._search(
            [{"query": one, "size": 0, "track_total_hits": True} for one in each]
        )
        order = np.argsort([answer["hits"]["total"]["value"] for answer in answers])
        return set.intersection(*(files_with([each[n]]) for n in order[:_TERMS_LOOKED_UP]))

    def _texts(self, files: Sequence[FileKey]) -> dict[FileKey, FileText]:
        found = self._of_files(files, *TEXT_FIELDS)
        keys = {
            name: [key for key, _ in Version(*file["version"]).chunk_places()]
            for name, file in found.items()
        }
        bodies = self._bodies_by_key([key for own in keys.values() for key in own])
        return {name: text_of(found[name], [bodies[key] for key in keys[name]]) for name in found}

    def _symbols(self, files: Sequence[FileKey]) -> dict[FileKey, bytes]:
        found = self._of_files(files, "symbols")
        return {name: b64decode(file.get("symbols", "")) for name, file in found.items()}

    def _metadata(self, files: Sequence[FileKey]) -> dict[FileKey, str | None]:
        found = self._of_files(files, "metadata")
        return {name: file.get("metadata") for name, file in found.items()}

    def _of_files(self, files: Sequence[FileKey], *fields: str) -> dict[FileKey, Json]:
        keyed = {key_of(*file): file for file in files}
        hits = self._by_keys(list(keyed), {"_source": fields})
        return {keyed[hit["_id"]]: hit["_source"] for hit in hits}

    def _statistics(self, query: CandidateQuery) -> Statistics:
        answers = self._search(_statistics_searches(query))
        files, *frequencies = (answer["hits"]["total"]["value"] for answer in answers)
        sums = answers[0]["aggregations"]
        chunks, length = int(sums["chunks"]["value"]), int(sums["length"]["value"])
        # For a moment during a write, two versions of a file hold its terms.
        return Statistics(
            files, chunks, length, np.minimum(np.array(frequencies, np.int64), chunks)
        )

    def _nearest_regions(self, query: CandidateQuery, vector: Float32s, count: int) -> list[Any]:
        nearest = _nearest(vector, "region", _conditions(query.filter))
        [answer] = self._search([_top(nearest, count)])
        return [_field(hit, "key") for hit in _hits(answer)]

    def _retrieve(
        self,
        query: CandidateQuery,
        statistics: Statistics,
        vector: Float32s | None,
        regions: list[Any] | None,
    ) -> tuple[list[ChunkRow], dict[Any, FileRow]]:
        wanted, searches = _conditions(query.filter), []
        if query.keyword_top_k and len(query.terms):
            searches.append(_top(_keywords(query, wanted), query.keyword_top_k, "evidence"))
        if vector is not None:
            if regions is not None:
                categories = _conditions(Filter(categories=query.filter.categories))
                wanted = [{"terms": {"region": regions}}, *categories]
            leaves = _nearest(vector, "chunk", wanted)
            searches.append(_top(leaves, query.leaf_level_top_k, "evidence"))
        found = {
            _field(hit, "key"): _field(hit, "evidence")
            for answer in self._search(searches)
            for hit in _hits(answer)
        }
        return self._committed(found)

    def _bodies(self, keys: Sequence[Any]) -> list[tuple[str, str]]:
        bodies = self._bodies_by_key(list({key for pair in keys for key in pair}))
        return [(bodies[chunk], bodies[region]) for chunk, region in keys]

    def _bodies_by_key(self, keys: list[str]) -> dict[str, str]:
        hits = self._by_keys(keys, {"_source": ["body"]})
        return {hit["_id"]: hit["_source"]["body"] for hit in hits}

    def _committed(self, found: dict[str, str]) -> tuple[list[ChunkRow], dict[Any, FileRow]]:
        """The chunks of the versions that their files name, and those files."""
        dimensions, files = self.generation.dimensions, {}
        keys = list({key.partition(".")[0] for key in found})
        for hit in self._by_keys(keys, _columns("file_evidence")):
            if "file_evidence" in hit["fields"]:
                heading, vector, counts = split_evidence(_field(hit, "file_evidence"), dimensions)
                version, _, title = heading.partition(" ")
                files[_field(hit, "key"), version] = FileRow(title, vector, counts)
        chunks = []
        for key, evidence in found.items():
            file, version, ordinal = key.split(".")
            if (file, version) in files:
                heading, vector, counts = split_evidence(evidence, dimensions)
                parent, _, category = heading.partition(" ")
                pair = key, region_key(file, version, parent)
                chunks.append(
                    ChunkRow(pair, (file, version), int(ordinal), category, vector, counts)
                )
        return chunks, {chunk.file: files[chunk.file] for chunk in chunks}

    def _by_keys(
        self, keys: list[str], wanted: Json, conditions: Sequence[Json] = ()
    ) -> list[Json]:
        pages = [keys[start : start + PAGE] for start in range(0, len(keys), PAGE)]
        searches = [
            {
                "query": {"bool": {"filter": [{"ids": {"values": page}}, *conditions]}},
                "size": len(page),
            }
            for page in pages
        ]
        answers = self._search([search | wanted for search in searches])
        return [hit for answer in answers for hit in _hits(answer)]

    def _scan(self, conditions: list[Json], wanted: Json) -> Iterator[Json]:
        """All hits that meet the conditions, a page at a time."""
        search = {
            "query": {"bool": {"filter": conditions}},
            "size": PAGE,
            "sort": ["key"],
            **wanted,
        }
        while True:
            yield from (hits := _hits(self._search([search])[0]))
            if len(hits) < PAGE:
                return
            search["search_after"] = hits[-1]["sort"]

    def _search(self, searches: Sequence[Json]) -> list[Json]:
        bodies = [search | {"pit": {"id": self._point}} for search in searches]
        return self._client.search_many(bodies) if bodies else []


def _conditions(wanted: Filter) -> list[Json]:
    def any_of(globs: Sequence[str]) -> list[Json]:
        return [
            {"regexp": {"path": {"value": each, "flags": "NONE"}}}
            for each in path_expressions(globs)
        ]

    listed = {
        "project": list(map(key_of, wanted.projects)),
        "language": wanted.languages,
        "category": wanted.categories,
    }
    conditions: list[Json] = [{"terms": {name: names}} for name, names in listed.items() if names]
    conditions += [{"terms": {"tags": tags}} for tags in wanted.where]
    if wanted.include:
        conditions.append({"bool": {"should": any_of(wanted.include)}})
    if wanted.exclude:
        conditions.append({"bool": {"must_not": any_of(wanted.exclude)}})
    return conditions


def _statistics_searches(query: CandidateQuery) -> list[Json]:
    """The totals, and then a count for each term."""
    counted = _conditions(Filter(query.filter.projects))

    def count(condition: Json) -> Json:
        matching = {"bool": {"filter": [condition, *counted]}} if counted else condition
        return {"query": matching, "size": 0, "track_total_hits": True}

    sums = {name: {"sum": {"field": name}} for name in ("chunks", "length")}
    totals = count({"exists": {"field": "chunks"}}) | {"aggs": sums}
    return [totals, *(count({"term": {"terms": token}}) for token in tokens(query.terms).split())]


def _keywords(query: CandidateQuery, conditions: list[Json]) -> Json:
    weighted = zip(query.weights.tolist(), tokens(query.terms).split(), strict=True)
    clauses = [
        {"term": {"terms": {"value": token, "boost": weight}}}
        for weight, token in sorted(weighted, reverse=True)[:_MOST_CLAUSES]
    ]
    return {"bool": {"should": clauses, "minimum_should_match": 1, "filter": conditions}}


def _nearest(vector: Float32s, kind: str, conditions: list[Json]) -> Json:
    numbers, largest = quantized(vector)
    query = "".join(map(chr, (numbers.astype(int) + _OFFSET).tolist()))
    scale = largest.item() / 127**2 / 32767
    script = {"source": _COSINE, "params": {"query": query, "scale": scale}}
    among = {"bool": {"filter": [{"term": {"kind": kind}}, *conditions]}}
    return {"script_score": {"query": among, "script": script}}


def _top(query: Json, size: int, *columns: str) -> Json:
    return {"query": query, "size": min(size, PAGE), **_columns(*columns)}


def _columns(*names: str) -> Json:
    """Columns are read without unpacking the block that a document's source lies in."""
    fields = ["key", *names]
    return {"docvalue_fields": fields, "stored_fields": "_none_", "track_total_hits": False}


def _hits(answer: Json) -> list[Json]:
    return list(answer["hits"]["hits"])


def _field(hit: Json, name: str) -> str:
    return str(hit["fields"][name][0])

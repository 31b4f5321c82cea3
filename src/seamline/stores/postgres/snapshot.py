"""One search in PostgreSQL, inside a read-only transaction."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from seamline.stores.base import (
    PARTLY_INDEXED,
    SCANNED_REGIONS,
    CandidateQuery,
    FileKey,
    FileText,
    Filter,
    Float32s,
    Generation,
    Statistics,
)
from seamline.stores.keywords import K1, B, TermCounts, terms_to_scan
from seamline.stores.postgres.arrays import HALFVEC_HEADER, from_integer_array, signed, unsigned
from seamline.stores.postgres.connections import Connection
from seamline.stores.postgres.schema import Schema, number_of
from seamline.stores.servers import (
    ChunkRow,
    FileRow,
    ServerSnapshot,
    key_of,
    path_expressions,
    unpack_state,
    unpack_text,
)

# The files with their extras, and the columns of those that `unpack_text` takes.
FILES = "{files} t LEFT JOIN {extras} e USING (file)"
TEXT = (
    "language, ARRAY(SELECT body FROM {chunks} c WHERE c.file = t.file ORDER BY ordinal), "
    "gaps, pages, metadata"
)

_Key = tuple[bytes, int]  # a file's key, and a chunk's ordinal

# PostgreSQL has no ranked index, so each match is scored. The weightiest terms choose the matches,
# as far as this many postings go, and then more terms score them.
_POSTINGS_SCORED, _MOST_SCORED, _SCORING_TERMS = 4_000, 50_000, 48
_LARGEST_BEAM = 1_000  # pgvector's limit on hnsw.ef_search
_GIVEN = (
    "unnest(%(files)s::bytea[], %(ordinals)s::integer[]) "
    "WITH ORDINALITY given (file, ordinal, position)"
)
_DISTANCE = "vector {distance} %(vector)s::{vectors}.halfvec"


class PostgresSnapshot(ServerSnapshot):
    """The steps of a search, as SQL."""

    def __init__(self, connection: Connection, schema: Schema, generation: Generation) -> None:
        self.generation, self._connection, self._schema = generation, connection, schema
        self._region_count = 0  # in the projects searched; it comes with the statistics

    def files(
        self, wanted: Filter, terms: Sequence[int] = (), in_one_chunk: bool = False
    ) -> list[FileKey]:
        conditions, values = _conditions(wanted, has_category="true")
        if terms:
            stored = signed(np.array(terms[:_SCORING_TERMS], np.uint32))
            each = [f"'{term}'::integer" for term in stored.tolist()]
            holders = " INTERSECT ".join(
                f"SELECT file FROM {{bags}} WHERE terms @> ARRAY[{listed}]"
                for listed in ([", ".join(each)] if in_one_chunk else each)
            )
            conditions += (
                f" AND file IN ({holders} UNION "
                f"SELECT file FROM {{extras}} e WHERE tags && ARRAY['{PARTLY_INDEXED}'])"
            )
        rows = self._rows(f"SELECT title, state FROM {{files}} t {conditions}", values)
        return sorted(
            tuple(json.loads(title))
            for title, state in rows
            if not unpack_state(state, "")[1].skipped
        )

    def _texts(self, files: Sequence[FileKey]) -> dict[FileKey, FileText]:
        return {key: unpack_text(*row) for key, *row in self._of_files(TEXT, files)}

    def _symbols(self, files: Sequence[FileKey]) -> dict[FileKey, bytes]:
        return dict(self._of_files("coalesce(symbols, '')", files))

    def _metadata(self, files: Sequence[FileKey]) -> dict[FileKey, str | None]:
        return dict(self._of_files("metadata", files))

    def _of_files(self, columns: str, files: Sequence[FileKey]) -> list[Any]:
        keyed = {key_of(*file): file for file in files}
        statement = f"SELECT file, {columns} FROM {FILES} WHERE file = ANY(%(files)s)"
        return [(keyed[key], *row) for key, *row in self._rows(statement, {"files": list(keyed)})]

    def _statistics(self, query: CandidateQuery) -> Statistics:
        counted, values = _conditions(Filter(query.filter.projects))
        sums = self._rows(
            "SELECT sum(files), sum(chunks), sum(length), sum(regions) FROM {totals} t " + counted,
            values,
        )
        files, chunks, length, self._region_count = (int(total or 0) for total in sums[0])
        terms = signed(query.terms).tolist()
        found = dict(
            self._rows(
                f"SELECT term, sum(holders) FROM {{terms}} t {counted} "
                "AND term = ANY(%(terms)s::integer[]) GROUP BY term",
                values | {"terms": terms},
            )
        )
        frequencies = np.array([found.get(term, 0) for term in terms], np.int64)
        return Statistics(files, chunks, length, frequencies)

    def _nearest_regions(self, query: CandidateQuery, vector: Float32s, count: int) -> list[Any]:
        """Each is its file, and the start and end of its leaves' ordinals."""
        conditions, values = _conditions(query.filter, "t.categories && %(categories)s")
        values |= {"vector": _vector_text(vector), "top": count}
        nearest = f"SELECT file, first, last + 1 FROM {{regions}} t {conditions} ORDER BY"
        if not query.exact and self._region_count > SCANNED_REGIONS and count <= _LARGEST_BEAM:
            # HNSW filters after it has searched. Have it go on until enough pass.
            self._rows(
                "SELECT set_config('hnsw.iterative_scan', 'relaxed_order', true), "
                "set_config('hnsw.ef_search', %(beam)s, true)",
                {"beam": str(min(max(4 * count, 200), _LARGEST_BEAM))},
            )
            if len(found := self._rows(f"{nearest} {_DISTANCE} LIMIT %(top)s", values)) == count:
                return found
        # The sum hides the order from the graph's index.
        return self._rows(f"{nearest} ({_DISTANCE}) + 0, 1, 2 LIMIT %(top)s", values)

    def _retrieve(
        self,
        query: CandidateQuery,
        statistics: Statistics,
        vector: Float32s | None,
        regions: list[Any] | None,
    ) -> tuple[list[ChunkRow], dict[Any, FileRow]]:
        near = [] if vector is None else self._nearest_leaves(query, vector, regions)
        keys = {*self._best_by_keywords(query, statistics), *near}
        rows = self._rows(
            "SELECT file, ordinal, category, {vectors}.halfvec_send(vector), length, "
            f"array_send(terms), counts FROM {_GIVEN} JOIN {{chunks}} USING (file, ordinal) "
            "JOIN {bags} USING (file, ordinal)",
            _given(sorted(keys)),
        )
        files = self._rows(
            "SELECT file, title, vector, bag FROM {files} WHERE file = ANY(%(files)s)",
            {"files": list({file for file, _ in keys})},
        )
        return list(map(_chunk_row, rows)), {
            file: FileRow(title, mean, TermCounts.from_bytes(counts))
            for file, title, mean, counts in files
        }

    def _bodies(self, keys: Sequence[Any]) -> list[tuple[str, str]]:
        return self._rows(
            f"SELECT c.body, r.body FROM {_GIVEN} JOIN {{chunks}} c USING (file, ordinal) "
            "JOIN {regions} r ON r.file = c.file AND r.place = c.parent ORDER BY given.position",
            _given(keys),
        )

    def _best_by_keywords(self, query: CandidateQuery, statistics: Statistics) -> list[_Key]:
        frequencies, top = statistics.document_frequencies, query.keyword_top_k
        if not top or not frequencies.any():
            return []
        terms, weights = signed(query.terms), query.idf_weights(statistics)
        order = [place for place in np.argsort(-weights, kind="stable") if frequencies[place]]
        score = " + ".join(_gain(terms[place], weights[place]) for place in order[:_SCORING_TERMS])
        choosing = terms_to_scan(weights, frequencies, 1, max(_POSTINGS_SCORED, 4 * top))
        conditions, values = _conditions(query.filter)
        statement = (
            "SELECT file, ordinal FROM (SELECT file, ordinal, terms, counts, "
            f"%(floor)s + %(slope)s * length AS damping FROM {{bags}} t {conditions} "
            "AND terms && %(terms)s::integer[] LIMIT %(most)s) matches "
            f"ORDER BY {score} DESC, file, ordinal LIMIT %(top)s"
        )
        values |= {
            "floor": K1 * (1 - B),
            "slope": K1 * B * statistics.chunks / max(statistics.length, 1),
            "most": max(_MOST_SCORED, top),
            "top": top,
        }
        found = self._rows(statement, values | {"terms": terms[choosing].tolist()})
        if len(found) < top and len(choosing) < len(order):  # the filter left few of those
            found = self._rows(statement, values | {"terms": terms[order].tolist()})
        return found

    def _nearest_leaves(
        self, query: CandidateQuery, vector: Float32s, regions: list[Any] | None
    ) -> list[_Key]:
        if regions is None:
            conditions, values = _conditions(query.filter)
            leaves = "{bags} t JOIN {chunks} c USING (file, ordinal)"
        else:
            conditions, values = _conditions(Filter(categories=query.filter.categories))
            values |= _given([(file, n) for file, *ends in regions for n in range(*ends)])
            leaves = f"{_GIVEN} JOIN {{chunks}} c USING (file, ordinal)"
            leaves += " JOIN {bags} t USING (file, ordinal)" if query.filter.categories else ""
        return self._rows(
            f"SELECT c.file, c.ordinal FROM {leaves} {conditions} "
            f"ORDER BY c.{_DISTANCE}, 1, 2 LIMIT %(top)s",
            values | {"vector": _vector_text(vector), "top": query.leaf_level_top_k},
        )

    def _rows(self, statement: str, values: dict[str, Any]) -> list[Any]:
        sql = self._schema.sql(statement, self.generation)
        return self._connection.execute(sql, values, binary=True).fetchall()


def _given(keys: Sequence[_Key]) -> dict[str, Any]:
    return {"files": [file for file, _ in keys], "ordinals": [ordinal for _, ordinal in keys]}


def _conditions(
    wanted: Filter, has_category: str = "t.category = ANY(%(categories)s)"
) -> tuple[str, dict[str, Any]]:
    """A WHERE clause on the table called `t`, and its values."""
    values = {
        "projects": list(map(number_of, wanted.projects)),
        "languages": list(wanted.languages),
        "categories": list(wanted.categories),
        "include": [f"^({expression})$" for expression in path_expressions(wanted.include)],
        "exclude": [f"^({expression})$" for expression in path_expressions(wanted.exclude)],
    }
    in_projects = "project = ANY(%(projects)s::bigint[])"
    files = "t.file IN (SELECT file FROM {files} WHERE "
    files += f"{in_projects} AND " if wanted.projects else ""
    clauses = {
        "projects": f"t.{in_projects}",
        "languages": "t.language = ANY(%(languages)s)",
        "categories": has_category,
        "include": files + "path ~ ANY(%(include)s))",
        "exclude": files + "path !~ ALL(%(exclude)s))",
    }
    conditions = ["WHERE true", *(clauses[name] for name in values if values[name])]
    for place, tags in enumerate(wanted.where):
        values[f"tags{place}"] = list(tags)
        conditions.append(
            f"t.file IN (SELECT file FROM {{extras}} e WHERE tags && %(tags{place})s::text[])"
        )
    return " AND ".join(conditions), values


def _gain(term: int, weight: float) -> str:
    """One term's part of BM25. `width_bucket` is a binary search of the sorted terms."""
    place = f"width_bucket('{term}'::integer, terms)"
    share = f"1 - damping / (damping + get_byte(counts, {place} - 1))"
    return f"CASE WHEN terms[{place}] = {term} THEN {weight:.6f}::float8 * ({share}) ELSE 0 END"


def _vector_text(vector: Float32s) -> str:
    return f"[{','.join(f'{value:.5g}' for value in vector.tolist())}]"


def _chunk_row(row: tuple[Any, ...]) -> ChunkRow:
    file, ordinal, category, vector, length, terms, counts = row
    counted = TermCounts(
        unsigned(from_integer_array(terms)), np.frombuffer(counts, np.uint8), length
    )
    return ChunkRow((file, ordinal), file, ordinal, category, vector[HALFVEC_HEADER:], counted)

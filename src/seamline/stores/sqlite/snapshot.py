"""One search's view of the file: a read transaction, and what is kept in memory between them."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from seamline.deferred import np
from seamline.records import Chunk, Region, Source
from seamline.sources.ignore import path_filter
from seamline.stores.base import (
    PARTLY_INDEXED,
    CandidateQuery,
    Candidates,
    Features,
    FileKey,
    Filter,
    Generation,
    JsonObject,
    Snapshot,
    joined_text,
)
from seamline.stores.sqlite.catalogue import Catalogue
from seamline.stores.sqlite.database import (
    SHIFT,
    THE_FILE,
    chunk_of,
    from_blob,
    keys_of,
    tagged,
    to_blob,
)
from seamline.stores.sqlite.keywords import CachedLists, KeywordSearch, read_lists
from seamline.stores.sqlite.postings import files_holding
from seamline.stores.sqlite.vectors import LoadedRegions, VectorSearch

# A collection of up to this many chunks is read into memory when it is asked a third time.
_KEPT_IN_MEMORY = 20_000


class SqliteSnapshot(Snapshot):
    """A generation as searches see it, good for any transaction in which it has this `version`.

    It takes over what an `earlier` one has loaded, so after a write it reads only the change.
    """

    def __init__(
        self,
        connection: sqlite3.Connection,
        generation: Generation,
        version: bytes,
        earlier: "SqliteSnapshot | None",
    ) -> None:
        self.generation, self._version = generation, version
        self._connection = connection
        self._lists: CachedLists | None = None
        self._searches = 0
        self._last_catalogue: Catalogue | None = None
        self._regions = LoadedRegions()
        if earlier and earlier._connection is connection and earlier.generation.id == generation.id:
            self._last_catalogue, self._regions = earlier._last_catalogue, earlier._regions

    def serves(self, connection: sqlite3.Connection, version: bytes) -> bool:
        return connection is self._connection and version == self._version

    @cached_property
    def _catalogue(self) -> Catalogue:
        self._last_catalogue = Catalogue(self._connection, self.generation.id, self._last_catalogue)
        return self._last_catalogue

    @cached_property
    def _vectors(self) -> VectorSearch:
        return VectorSearch(self._connection, self.generation, self._catalogue, self._regions)

    def candidates(self, query: CandidateQuery) -> Candidates:
        connection, catalogue, vectors = self._connection, self._catalogue, self._vectors
        chosen = catalogue.select(query.filter)
        self._searches += 1
        if self._searches == 3 and len(catalogue.file_of) <= _KEPT_IN_MEMORY:
            self._lists = CachedLists(connection, catalogue)
            vectors.keep_all()
        terms = query.terms
        lists = self._lists.of(terms) if self._lists else read_lists(connection, catalogue, terms)
        keywords = KeywordSearch(lists, catalogue, query, chosen)
        near, near_cosines = vectors.nearest_leaves(query, chosen)
        others = np.setdiff1d(keywords.best_chunks(), near, assume_unique=True)
        positions = np.concatenate((near, others))
        files, file_rows = np.unique(catalogue.file_of[positions], return_inverse=True)
        if query.vector is None:
            cosines, file_cosines = (np.zeros(len(rows), np.float32) for rows in (file_rows, files))
        else:
            other_cosines = vectors.of_chunks(others) @ query.vector
            cosines = np.concatenate((near_cosines, other_cosines))
            file_cosines = vectors.of_files(files) @ query.vector
        file_lengths = catalogue.file_lengths[files].astype(np.float32)
        return Candidates(
            positions.tolist(),
            file_rows,
            positions - catalogue.starts[files][file_rows],
            Features(keywords.in_chunks(positions), catalogue.lengths[positions], cosines),
            catalogue.paths(files),
            Features(keywords.in_files(files), file_lengths, file_cosines),
            keywords.statistics,
            catalogue.categories(positions),
        )

    def fetch(self, keys: Sequence[Any]) -> list[tuple[Chunk, Region]]:
        catalogue, found = self._catalogue, []
        for position in keys:
            file = catalogue.file_of[position]
            base = (file_id := int(catalogue.file_ids[file])) << SHIFT
            path, language, *row, start_line, end_line, summary = self._connection.execute(
                "SELECT path, language, chunks.id, fields, text, start_line, end_line, summary "
                "FROM files, chunks, regions "
                "WHERE files.id = ? AND chunks.key = ? AND regions.key = ?",
                (
                    file_id,
                    base + int(position - catalogue.starts[file]),
                    base + int(catalogue.parents[position] - catalogue.region_starts[file]),
                ),
            ).fetchone()
            chunk = chunk_of(from_blob(path), language, *row)
            found.append((chunk, Region(start_line, end_line, from_blob(summary), ())))
        return found

    def files(
        self, wanted: Filter, terms: Sequence[int] = (), in_one_chunk: bool = False
    ) -> list[FileKey]:
        groups = [tagged(self._connection, tags) for tags in wanted.where]
        if terms:
            holding = files_holding(self._connection, self.generation.id, terms, in_one_chunk)
            groups.append({*holding, *tagged(self._connection, [PARTLY_INDEXED])})
        listing = "SELECT project, path FROM files WHERE NOT length(skipped) AND "
        if wanted.languages:
            listing += f"language IN ({', '.join('?' * len(wanted.languages))}) AND "
        listing += f"+generation = {self.generation.id:d}"
        if groups:
            listing += f" AND id IN ({','.join(map(str, set.intersection(*groups)))})"
        projects = set(map(to_blob, wanted.projects))
        files = sorted(
            (from_blob(project), from_blob(path))
            for project, path in self._connection.execute(listing, wanted.languages)
            if not projects or project in projects
        )
        if not wanted.include and not wanted.exclude:
            return files
        passes = path_filter(wanted.include, wanted.exclude)
        return [file for file in files if passes(file[1])]

    def sources(self, files: Sequence[FileKey]) -> Iterator[tuple[FileKey, Source]]:
        # A chunk's fields open with its offset, and the cast reads no further.
        statement = (
            "SELECT CAST(substr(fields, 2, 20) AS INTEGER), text FROM chunks "
            "WHERE key BETWEEN ? AND ?"
        )
        columns = "id, language, pages, (SELECT gaps FROM file_details WHERE id = files.id)"
        for key, (file, language, pages, gaps) in self._of_files(columns, files):
            rows = self._connection.execute(statement, keys_of(file))
            pieces = [(start, from_blob(text)) for start, text in rows]
            text = joined_text([*pieces, *map(tuple, json.loads(gaps))])
            yield key, Source(key[1], text, language, tuple(json.loads(pages)) if pages else ())

    def symbols(self, files: Sequence[FileKey]) -> Iterator[tuple[FileKey, bytes]]:
        return ((key, symbols or b"") for key, (symbols,) in self._of_files("symbols", files))

    def metadata(self, files: Sequence[FileKey]) -> dict[FileKey, JsonObject]:
        return {key: json.loads(text) for key, (text,) in self._of_files("metadata", files) if text}

    def _of_files(self, columns: str, files: Sequence[FileKey]) -> Iterator[tuple[FileKey, Any]]:
        statement = f"SELECT {columns} FROM files LEFT JOIN extras USING (id) WHERE {THE_FILE}"
        for key in files:
            values = self.generation.id, *map(to_blob, key)
            if row := self._connection.execute(statement, values).fetchone():
                yield key, row

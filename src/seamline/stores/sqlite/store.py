"""`Store` in one SQLite file. Each method is one transaction."""

import contextlib
import json
import math
import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from seamline.deferred import np
from seamline.stores.base import (
    FileState,
    FileText,
    Float16s,
    Generation,
    IndexedFile,
    JsonObject,
    Snapshot,
    Store,
)
from seamline.stores.sqlite import graph, postings
from seamline.stores.sqlite.catalogue import columns_of
from seamline.stores.sqlite.database import (
    SHIFT,
    THE_FILE,
    Database,
    checksummed,
    chunk_of,
    chunk_row,
    from_blob,
    generation_of,
    keys_of,
    rows_for,
    to_blob,
    verified,
)
from seamline.stores.sqlite.snapshot import SqliteSnapshot

_GENERATIONS = "SELECT id, settings, dimensions, live, version FROM generations"
_SMALL_CHANGE = 2_000  # in rows written or deleted, or in a segment's chunks


class SqliteStore(Store):
    """A collection in one file. It keeps its last snapshot, so that later searches start warm."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._database = Database(path)
        self._snapshot: SqliteSnapshot | None = None
        self._unsurveyed: dict[int, int] = {}  # rows changed since `optimize` looked at every file

    def close(self) -> None:
        self._snapshot = None
        self._database.close()

    def lock(self, project: str | None, wait: float) -> contextlib.AbstractContextManager[None]:
        return self._database.lock(wait)

    def generations(self) -> list[Generation]:
        if not self._database.exists():
            return []
        with self._database.transaction() as connection:
            return [generation_of(row) for row in connection.execute(_GENERATIONS)]

    def version(self, generation: Generation) -> str:
        with self._database.transaction() as connection:
            statement = "SELECT hex(version) FROM generations WHERE id = ?"
            return "".join(text for (text,) in connection.execute(statement, (generation.id,)))

    def create(self, settings: JsonObject, dimensions: int) -> Generation:
        with self._database.transaction(write=True) as connection:
            made = connection.execute(
                "INSERT INTO generations(settings, dimensions, live, version) "
                "VALUES (?, ?, 0, randomblob(8))",
                (checksummed(json.dumps(settings).encode()), dimensions),
            ).lastrowid
            row = connection.execute(f"{_GENERATIONS} WHERE id = ?", (made,)).fetchone()
            return generation_of(row)

    def activate(self, generation: Generation) -> None:
        with self._database.transaction(write=True) as connection:
            connection.execute("UPDATE generations SET live = (id = ?)", (generation.id,))

    def drop(self, generation: Generation) -> None:
        with self._database.transaction(write=True) as connection:
            this = (generation.id,)
            files = connection.execute("SELECT id FROM files WHERE generation = ?", this)
            _delete_files(connection, [file for (file,) in files])
            segments = connection.execute("SELECT id FROM segments WHERE generation = ?", this)
            for (segment,) in segments.fetchall():
                postings.delete_segment(connection, segment)
            graph.delete(connection, generation)
            connection.execute("DELETE FROM projects WHERE generation = ?", this)
            connection.execute("DELETE FROM generations WHERE id = ?", this)
        self._database.shrink()

    def projects(self, generation: Generation) -> dict[str, JsonObject]:
        with self._database.transaction() as connection:
            statement = "SELECT name, record FROM projects WHERE generation = ?"
            rows = connection.execute(statement, (generation.id,))
            return {from_blob(name): json.loads(verified(record)) for name, record in rows}

    def put_project(self, generation: Generation, project: str, record: JsonObject | None) -> None:
        with self._database.transaction(write=True) as connection:
            key = generation.id, to_blob(project)
            connection.execute("DELETE FROM projects WHERE generation = ? AND name = ?", key)
            if record is not None:
                row = (*key, checksummed(json.dumps(record).encode()))
                connection.execute("INSERT INTO projects VALUES (?, ?, ?)", row)

    def files(
        self, generation: Generation, project: str, paths: Collection[str] | None = None
    ) -> dict[str, FileState]:
        listing = "SELECT path, stamp, digest, skipped FROM files WHERE"
        with self._database.transaction() as connection:
            if paths is None:
                key = generation.id, to_blob(project)
                rows = connection.execute(f"{listing} generation = ? AND project = ?", key)
            else:
                files = _file_ids(connection, generation, project, paths).values()
                rows = rows_for(connection, f"{listing} id IN ({{}})", files)
            return {
                from_blob(path): FileState(stamp, digest, from_blob(skipped))
                for path, stamp, digest, skipped in rows
            }

    def skipped(self, generation: Generation, project: str) -> dict[str, str]:
        statement = (
            "SELECT path, skipped FROM files "
            "WHERE +generation = ? AND project = ? AND length(skipped)"
        )
        with self._database.transaction() as connection:
            rows = connection.execute(statement, (generation.id, to_blob(project)))
            return {from_blob(path): from_blob(cause) for path, cause in rows}

    def chunk_ids(
        self, generation: Generation, project: str, paths: Collection[str]
    ) -> dict[str, list[str]]:
        statement = "SELECT id FROM chunks WHERE key BETWEEN ? AND ? ORDER BY key"
        with self._database.transaction() as connection:
            return {
                path: [chunk_id for (chunk_id,) in connection.execute(statement, keys_of(file))]
                for path, file in _file_ids(connection, generation, project, paths).items()
            }

    def read(self, generation: Generation, project: str, path: str) -> FileText | None:
        with self._database.transaction() as connection:
            found = connection.execute(
                "SELECT id, language, gaps, ifnull(pages, '[]'), ifnull(metadata, 'null') "
                "FROM files JOIN file_details USING (id) LEFT JOIN extras USING (id) "
                f"WHERE {THE_FILE}",
                (generation.id, to_blob(project), to_blob(path)),
            ).fetchone()
            if not found:
                return None
            file, language = found[:2]
            gaps, pages, metadata = map(json.loads, found[2:])
            statement = "SELECT id, fields, text FROM chunks WHERE key BETWEEN ? AND ? ORDER BY key"
            rows = connection.execute(statement, keys_of(file))
            chunks = [chunk_of(path, language, *row) for row in rows]
            return FileText(language, chunks, list(map(tuple, gaps)), tuple(pages), metadata)

    def vectors(self, generation: Generation, passages: Collection[int]) -> dict[int, Float16s]:
        statement = (
            f"SELECT passage, vector FROM vectors CROSS JOIN files ON id = key >> {SHIFT} "
            f"WHERE passage IN ({{}}) AND generation = {generation.id:d}"
        )
        with self._database.transaction() as connection:
            return {
                passage: np.frombuffer(vector, "<f2").reshape(generation.dimensions)
                for passage, vector in rows_for(connection, statement, passages)
            }

    def write(
        self,
        generation: Generation,
        project: str,
        files: Sequence[IndexedFile] = (),
        removed: Collection[str] = (),
        stamps: Mapping[str, str] | None = None,
    ) -> None:
        project_key = generation.id, to_blob(project)
        with self._database.transaction(write=True) as connection:
            rows = [(stamp, *project_key, to_blob(path)) for path, stamp in (stamps or {}).items()]
            connection.executemany(f"UPDATE files SET stamp = ? WHERE {THE_FILE}", rows)
            if not files and not removed:
                return
            changes = connection.total_changes
            going = [*removed, *(file.path for file in files)]
            _delete_files(connection, _file_ids(connection, generation, project, going).values())
            chunks = [counts for file in files for counts in file.term_counts]
            segment = postings.add_segment(connection, generation.id, chunks) if chunks else None
            first = 0
            for file in files:
                _insert_file(
                    connection, project_key, file, segment if file.term_counts else None, first
                )
                first += len(file.term_counts)
            if generation.id in self._unsurveyed:
                self._unsurveyed[generation.id] += connection.total_changes - changes
            _touch(connection, generation)

    def optimize(self, generation: Generation) -> str:
        # Surveying every file after each small write would make a stream of them quadratic.
        is_small = self._unsurveyed.get(generation.id, math.inf) < _SMALL_CHANGE
        largest, advice = _SMALL_CHANGE if is_small else math.inf, ""
        while True:
            with self._database.transaction(write=True) as connection:
                if not (segments := postings.next_merge(connection, generation.id, largest)):
                    break
                postings.merge(connection, generation.id, segments)
                _touch(connection, generation)
        if not is_small:
            with self._database.transaction(write=True) as connection:
                advice = graph.catch_up(connection, generation)
            self._unsurveyed = {generation.id: 0}
        self._database.shrink()
        return advice

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[Snapshot | None]:
        if not self._database.exists():
            yield None
            return
        with self._database.transaction() as connection:
            row = connection.execute(f"{_GENERATIONS} WHERE live").fetchone()
            if self._snapshot:
                self._database.enlarge_cache()
            if not row or not self._snapshot or not self._snapshot.serves(connection, row[-1]):
                self._snapshot = row and SqliteSnapshot(
                    connection, generation_of(row), row[-1], self._snapshot
                )
            yield self._snapshot


def _touch(connection: sqlite3.Connection, generation: Generation) -> None:
    """Tell every reader that what it keeps in memory is out of date."""
    statement = "UPDATE generations SET version = randomblob(8) WHERE id = ?"
    connection.execute(statement, (generation.id,))


def _file_ids(
    connection: sqlite3.Connection, generation: Generation, project: str, paths: Collection[str]
) -> dict[str, int]:
    statement = f"SELECT id FROM files WHERE {THE_FILE}"
    return {
        path: file
        for path in paths
        for (file,) in connection.execute(
            statement, (generation.id, to_blob(project), to_blob(path))
        )
    }


def _delete_files(connection: sqlite3.Connection, files: Collection[int]) -> None:
    for table in ("chunks", "vectors", "regions"):
        statement = f"DELETE FROM {table} WHERE key BETWEEN ? AND ?"
        connection.executemany(statement, map(keys_of, files))
    ids = [(file,) for file in files]
    connection.executemany("DELETE FROM tags WHERE file = ?", ids)
    for table in ("extras", "file_details", "files"):
        connection.executemany(f"DELETE FROM {table} WHERE id = ?", ids)


def _insert_file(
    connection: sqlite3.Connection,
    project_key: tuple[int, bytes],
    file: IndexedFile,
    segment: int | None,
    first: int,
) -> None:
    state, text = file.state, file.text
    about = to_blob(file.path), state.stamp, state.digest, to_blob(state.skipped), text.language
    sizes = segment, first, len(text.chunks), len(file.regions), columns_of(file)
    made = connection.execute(
        "INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (*project_key, *about, *sizes),
    ).lastrowid
    assert made
    base = made << SHIFT
    vector, of_regions = _vector_blob(file.file_vector), _vector_blob(file.region_vectors)
    details = made, b"" if vector == of_regions else vector, of_regions, json.dumps(text.gaps)
    connection.execute("INSERT INTO file_details VALUES (?, ?, ?, ?)", details)
    if text.pages or text.metadata is not None or file.symbols:
        metadata = None if text.metadata is None else json.dumps(text.metadata)
        extras = made, json.dumps(text.pages), metadata, file.symbols
        connection.execute("INSERT INTO extras VALUES (?, ?, ?, ?)", extras)
    connection.executemany("INSERT INTO tags VALUES (?, ?)", [(tag, made) for tag in file.tags])
    chunks = [chunk_row(key, chunk) for key, chunk in enumerate(text.chunks, base)]
    connection.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?)", chunks)
    keys = range(base, base + len(chunks))
    vectors = zip(keys, file.passages, map(_vector_blob, file.vectors), strict=True)
    connection.executemany("INSERT INTO vectors VALUES (?, ?, ?)", vectors)
    regions = [
        (key, region.start_line, region.end_line, to_blob(region.summary))
        for key, region in enumerate(file.regions, base)
    ]
    connection.executemany("INSERT INTO regions VALUES (?, ?, ?, ?)", regions)


def _vector_blob(vectors: Any) -> bytes:
    return bytes(vectors.astype("<f2", copy=False).tobytes())

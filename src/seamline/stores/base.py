"""The interface of a store, and the records that go in and out through it.

A store keeps one collection. Its chunks belong to a *generation*, which has one set of settings.
One generation is live; new settings are built into a draft, which then takes its place at once.

A store does not rank. It retrieves candidates for a query and returns what it counted in them, and
`indexing/ranking.py` does the rest, so all stores rank alike. Whatever goes wrong with a store
reaches the caller as a `StoreError`. Paths and names may hold lone surrogates, and texts NUL.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from math import isqrt
from typing import Any, NamedTuple

from seamline.deferred import NDArray, np
from seamline.errors import InputError
from seamline.records import Chunk, Region, Source
from seamline.stores.keywords import TermCounts, Terms, idf

JsonObject = Mapping[str, Any]  # which a store keeps without reading it
FileKey = tuple[str, str]  # a project, and a path in it
Float32s = NDArray["np.float32"]
Float16s = NDArray["np.float16"]

# Up to this many regions, comparing with all of them is as quick as a graph, and is exact.
SCANNED_REGIONS = 20_000

# The stamp of a document, which is kept as a file whose path is its id.
DOCUMENT = "document"
# The tag of a file whose chunks' terms may lack a word of its text.
PARTLY_INDEXED = "partly indexed"

_MOST_REGIONS_GROWN = 400


class StoreError(InputError):
    """The store is out of reach, full, damaged, too new, or not ours."""


class BusyError(StoreError):
    """Another writer holds the lock."""


class StaleSnapshotError(StoreError):
    """What a snapshot was reading has gone. The caller takes a new one and tries again."""


class Generation(NamedTuple):
    """The collection under one set of settings. One that is not `live` is a draft, or is retired.

    Its `id` is never used again in this store.
    """

    id: int
    settings: JsonObject
    dimensions: int
    live: bool


@dataclass(slots=True)  # not frozen, which is slow to make: each search makes one for every file
class FileState:
    """What tells whether a file has changed since it was indexed.

    `stamp` tells cheaply that it has not ("" cannot), and `digest` names its text. `skipped` is
    the cause if the file was passed over. It is then kept with no chunks.
    """

    stamp: str
    digest: str
    skipped: str = ""

    @property
    def is_document(self) -> bool:
        """Whether it was added as a `Document`, so that the store may hold the only copy."""
        return self.stamp == DOCUMENT


@dataclass(frozen=True, slots=True)
class FileText:
    """A file as it was cut. `gaps` are the offsets and texts of what no chunk holds.

    `pages` are those of its `Source`. Only a document has `metadata`.
    """

    language: str = ""
    chunks: Sequence[Chunk] = ()
    gaps: Sequence[tuple[int, str]] = ()
    pages: tuple[int, ...] = ()
    metadata: JsonObject | None = None

    def whole(self) -> str:
        """The text that was cut."""
        return joined_text([*self.gaps, *((chunk.start, chunk.text) for chunk in self.chunks)])


def joined_text(pieces: Iterable[tuple[int, str]]) -> str:
    """A text, from the offsets and texts of pieces that cover it. They may overlap."""
    parts, end = [], 0
    for start, piece in sorted(pieces):
        parts.append(piece[end - start :])
        end = max(end, start + len(piece))
    return "".join(parts)


def _no_vectors() -> Float16s:
    return np.zeros((0, 0), np.float16)


@dataclass(frozen=True, slots=True)
class IndexedFile:
    """All that is kept of a file. `term_counts` to `parents` have an item for each chunk.

    A passage is a signed 64-bit digest of the string that was embedded. A parent is a place in
    `regions`. Vectors have length one or zero, and `file_vector` is their mean, as one row.
    A store does not read `symbols`. `tags` are short, distinct ASCII strings to filter files by.
    """

    path: str
    state: FileState
    text: FileText = FileText()
    term_counts: Sequence[TermCounts] = ()
    passages: Sequence[int] = ()
    vectors: Float16s = field(default_factory=_no_vectors)
    parents: Sequence[int] = ()
    regions: Sequence[Region] = ()
    region_vectors: Float16s = field(default_factory=_no_vectors)
    file_vector: Float16s = field(default_factory=_no_vectors)
    symbols: bytes = b""
    tags: Sequence[str] = ()


class Filter(NamedTuple):
    """Which chunks may be found. An empty field allows all; patterns are `path_filter`'s.

    `where` holds groups of tags, and a chunk's file must have one of each group.
    """

    projects: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    where: tuple[tuple[str, ...], ...] = ()


class CandidateQuery(NamedTuple):
    """Which candidates to retrieve among the chunks that pass `filter`: the union of two lists.

    - the `keyword_top_k` best that have any of the distinct `terms`, by BM25 times `weights` or
      by an approximation of it;
    - the `leaf_level_top_k` nearest to `vector` among the leaves of the `regions_kept` nearest
      regions, or among all leaves if `flat`. With no `vector` this list is empty.

    `exact` forbids an approximate search of the vectors.
    """

    terms: Terms
    weights: Float32s
    vector: Float32s | None
    filter: Filter
    keyword_top_k: int
    mid_level_top_k: int
    leaf_level_top_k: int
    flat: bool = False
    exact: bool = False
    widens: bool = False

    def idf_weights(self, statistics: Statistics) -> NDArray[Any]:
        """The most that each term can add to a chunk's BM25 score."""
        return np.asarray(self.weights * idf(statistics.document_frequencies, statistics.chunks))

    def regions_kept(self, chunks: int) -> int:
        """`mid_level_top_k`, or if it `widens` more, where the projects searched have many chunks.

        The more regions there are, the more of them come before the one with the nearest leaf.
        """
        grown = min(isqrt(chunks) // 3, _MOST_REGIONS_GROWN) if self.widens else 0
        return max(self.mid_level_top_k, grown)


class Features(NamedTuple):
    """What ranking needs of some chunks or files, with a row for each.

    They are the counts of the query's terms, the length in terms, and the cosine with the query,
    or 0 if that has no vector. A file's counts are `TermCounts.total` of all its chunks'.
    """

    counts: Float32s
    lengths: Float32s
    cosines: Float32s


class Statistics(NamedTuple):
    """BM25's totals over the filter's projects, whatever else the filter says.

    Files with no chunks do not count. `length` is that of all chunks, in terms. A term's document
    frequency is the number of chunks that have it.
    """

    files: int
    chunks: int
    length: int
    document_frequencies: NDArray[Any]


class Candidates(NamedTuple):
    """The chunks that a `CandidateQuery` retrieved, each once, in any order, and their files.

    For each chunk, `keys` has what lets `Snapshot.fetch` find it, `file_rows` the row of its file
    in `files` and `paths`, and `ordinals` its place in that file.
    """

    keys: Sequence[Hashable]
    file_rows: NDArray[np.intp]
    ordinals: NDArray[Any]
    chunks: Features
    paths: Sequence[FileKey]
    files: Features
    statistics: Statistics
    categories: Sequence[str] = ()


class Snapshot(ABC):
    """A view of the generation that was live when it was taken."""

    generation: Generation

    @abstractmethod
    def candidates(self, query: CandidateQuery) -> Candidates:
        """Retrieve the chunks that are worth ranking, without their texts."""

    @abstractmethod
    def fetch(self, keys: Sequence[Any]) -> list[tuple[Chunk, Region]]:
        """The chunk for each key, and its parent."""

    @abstractmethod
    def files(
        self, wanted: Filter, terms: Sequence[int] = (), in_one_chunk: bool = False
    ) -> list[FileKey]:
        """The files that pass the filter, whatever their categories, in order. None was skipped.

        With `terms`, it has every one whose text holds them all, or holds them `in_one_chunk`, and
        may have some more.
        """

    @abstractmethod
    def sources(self, files: Sequence[FileKey]) -> Iterator[tuple[FileKey, Source]]:
        """The whole text of each of those files that exists, in their order, read as needed."""

    @abstractmethod
    def symbols(self, files: Sequence[FileKey]) -> Iterator[tuple[FileKey, bytes]]:
        """Likewise their symbols, which are empty for a file that was stored in format 1."""

    @abstractmethod
    def metadata(self, files: Sequence[FileKey]) -> dict[FileKey, JsonObject]:
        """The metadata of those that are documents."""


class Store(ABC):
    """The place where a collection is kept.

    Threads may share one. Reading never waits for a writer, and creates nothing.
    """

    name: str  # for messages, so without any password

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def lock(self, project: str | None, wait: float) -> AbstractContextManager[None]:
        """Keep out other writers of `project`, or of every project if it is None.

        A store may lock more than was asked. The lock dies with its holder. Raises `BusyError`
        after `wait` seconds. It only advises: a holder's helpers write without it.
        """

    @abstractmethod
    def generations(self) -> list[Generation]: ...

    def live(self) -> Generation | None:
        """The generation that searches see, if there is one yet."""
        return next((generation for generation in self.generations() if generation.live), None)

    def version(self, generation: Generation) -> str:
        """What changes whenever a file of it is written or removed, or "" if the store has none."""
        return ""

    @abstractmethod
    def create(self, settings: JsonObject, dimensions: int) -> Generation:
        """Add an empty draft."""

    @abstractmethod
    def activate(self, generation: Generation) -> None:
        """Make it the live one in a single step. The one before stays until it is dropped."""

    @abstractmethod
    def drop(self, generation: Generation) -> None:
        """Delete a generation that is not live. After an interruption it is whole or is gone."""

    @abstractmethod
    def projects(self, generation: Generation) -> dict[str, JsonObject]: ...

    @abstractmethod
    def put_project(self, generation: Generation, project: str, record: JsonObject | None) -> None:
        """Keep a project's record, or with None forget it. Its files are not touched."""

    @abstractmethod
    def files(
        self, generation: Generation, project: str, paths: Collection[str] | None = None
    ) -> dict[str, FileState]:
        """The state of each file of a project, or of those among `paths`."""

    def skipped(self, generation: Generation, project: str) -> dict[str, str]:
        """The cause for each file of a project that was passed over."""
        states = self.files(generation, project).items()
        return {path: state.skipped for path, state in states if state.skipped}

    @abstractmethod
    def chunk_ids(
        self, generation: Generation, project: str, paths: Collection[str]
    ) -> dict[str, list[str]]:
        """The ids of each of those files, in order. Files that have none may be left out."""

    @abstractmethod
    def read(self, generation: Generation, project: str, path: str) -> FileText | None: ...

    @abstractmethod
    def vectors(self, generation: Generation, passages: Collection[int]) -> dict[int, Float16s]:
        """The vectors that any project has for those passages."""

    @abstractmethod
    def write(
        self,
        generation: Generation,
        project: str,
        files: Sequence[IndexedFile] = (),
        removed: Collection[str] = (),
        stamps: Mapping[str, str] | None = None,
    ) -> None:
        """Replace or add `files`, delete `removed`, and give unchanged files new `stamps`.

        On return it is durable and searchable. Doing it twice is the same as once. If it is cut
        short, no file may have a state that its chunks do not match.
        """

    @abstractmethod
    def optimize(self, generation: Generation) -> str:
        """After a run of writes: merge, and build what speeds up search. Returns any advice."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Snapshot | None]:
        """A steady view for one search, or None if no generation is live."""

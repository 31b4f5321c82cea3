"""The public face of indexing: `Index`."""

import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path, PurePath
from typing import Any, Self

from seamline.embedding import EmbedderSpec, load_embedder
from seamline.errors import OptionError
from seamline.indexing.collection import Collection
from seamline.indexing.projects import Place
from seamline.indexing.searching import Request, Searcher, check_query, make_filter, without
from seamline.indexing.stores import open_store
from seamline.indexing.stores.base import Generation
from seamline.indexing.syncing import Change
from seamline.indexing.updating import live_generation
from seamline.records import Chunk, Hit, Notice
from seamline.sources import OnNotice, WalkOptions

PathName = str | os.PathLike[str]
Names = str | Iterable[str]


class Index:
    """The index of a folder, a file, a bare repository or a git URL. Threads may share one.

    `store` is an SQLite file or a server's URL; by default each path has a file of its own in the
    cache folder. With no `path`, it searches all that `store` holds. `options` are those of
    `Chunker` and of a walk. Whatever is left out keeps its stored value; docs/search.md has more.
    """

    def __init__(
        self,
        path: PathName | None = None,
        store: PathName | None = None,
        *,
        project: str | None = None,
        rev: str | None = None,
        embedder: EmbedderSpec = None,
        jobs: int | None = None,
        on_notice: OnNotice | None = None,
        **options: Any,
    ) -> None:
        place = None if path is None else Place.of(path)
        if store is None:
            if place is None:
                raise OptionError("an Index needs a path to index, or a store to search")
            store = place.default_store()
        if not isinstance(project, str | None):
            raise OptionError(f"project is {project!r}; give its name as a string")
        if jobs is not None:
            from seamline.chunking.workers import job_count

            job_count(jobs)
        chunking = {name: value for name, value in options.items() if value is not None}
        walk = {name: chunking.pop(name) for name in WalkOptions.__slots__ if name in chunking}
        self._collection = Collection(
            open_store(store),
            place,
            project,
            rev,
            None if embedder is None else load_embedder(embedder),
            chunking,
            {name: getattr(WalkOptions(**walk), name) for name in walk},
            jobs,
            on_notice or _log_notice,
        )
        self._is_fresh = place is None
        self._refreshing = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._collection.store.close()

    def update(self, *, dry_run: bool = False) -> list[Change]:
        """Bring the index level with the files. Returns the chunks that were added and deleted."""
        return list(chain.from_iterable(self.stream_update(dry_run=dry_run)))

    def stream_update(self, *, dry_run: bool = False) -> Iterator[list[Change]]:
        """`update`, which yields the changes of each commit as it is made."""
        yield from filter(None, self._collection.update(dry_run))
        self._is_fresh |= not dry_run

    def remove(self, *, dry_run: bool = False) -> list[Change]:
        """Take the project out of the store."""
        changes = list(chain.from_iterable(self._collection.remove(dry_run)))
        self._is_fresh = self._collection.place is None
        return changes

    def status(self) -> list[dict[str, Any]]:
        """A record for each project of the store, or for the one named. It changes nothing."""
        from seamline.indexing.status import status

        return status(self._collection)

    def search(
        self,
        query: str,
        top: int = 10,
        *,
        per_file: int | None = None,
        category: Names = (),
        language: Names = (),
        include: Names = (),
        exclude: Names = (),
        mid_level_top_k: int | None = None,
        leaf_level_top_k: int | None = None,
        flat: bool = False,
        rerank: bool | str = False,
    ) -> list[Hit]:
        """The best chunks for a question or a name. The first call updates, unless one has."""
        check_query(query)
        wanted = make_filter((), category, language, include, exclude)
        request = Request(wanted, top, per_file, mid_level_top_k, leaf_level_top_k, flat)
        if not rerank:
            return self._search(query, request)
        from seamline.indexing.reranking import RERANKED, load_reranker

        reranker = load_reranker(rerank)
        hits = self._search(query, replace(request, top=max(request.top, RERANKED)))
        return reranker.rerank(query, hits)[: request.top]

    def similar(
        self,
        path: PathName,
        line: int,
        top: int = 10,
        *,
        per_file: int | None = None,
        category: Names = (),
        language: Names = (),
        include: Names = (),
        exclude: Names = (),
        mid_level_top_k: int | None = None,
        leaf_level_top_k: int | None = None,
        flat: bool = False,
    ) -> list[Hit]:
        """The chunks most like the one at that line of an indexed file, which is left out."""
        from seamline.indexing.ranking import LIKENESS_WEIGHTS

        wanted = make_filter((), category, language, include, exclude)
        request = Request(wanted, top, per_file, mid_level_top_k, leaf_level_top_k, flat)
        project, chunk = self._chunk_at(path, line)
        wider = replace(request, top=request.top + 1, weights=LIKENESS_WEIGHTS)
        return without(self._search(chunk, wider), project, chunk)[: request.top]

    def _defining(self, names: Iterable[str]) -> list[Chunk]:
        """The chunks that define any of these bare names."""
        from seamline.indexing.definitions import defining

        _, projects = self._scope()
        return defining(self._collection.store, projects, names)

    def _search(self, query: str | Chunk, request: Request) -> list[Hit]:
        collection, (live, projects) = self._collection, self._scope()
        request = replace(request, filter=replace(request.filter, projects=projects))
        searcher = Searcher(collection.store, collection.embedder_for, collection.on_notice)
        return searcher.search(query, live, request)

    def _scope(self) -> tuple[Generation, tuple[str, ...]]:
        """The live generation, and the projects to search in it: none stands for all."""
        collection = self._collection
        with self._refreshing:
            if not self._is_fresh:
                collection.refresh()
                self._is_fresh = True
        while True:
            live = live_generation(collection.store)
            if live is None:
                raise OptionError(f"{collection.store.name} holds no index: index a path into it")
            if collection.place is None and collection.name is None:
                return live, ()
            try:
                return live, (collection.known_name(live),)
            except OptionError:
                if live_generation(collection.store) == live:  # else it was replaced just now
                    raise

    def _chunk_at(self, path: PathName, line: int) -> tuple[str, Chunk]:
        store, place = self._collection.store, self._collection.place
        live, projects = self._scope()
        spellings = [PurePath(path).as_posix()]
        if (
            place
            and not place.is_url
            and (full := Path(path).resolve()).is_relative_to(place.location)
        ):
            spellings.append(full.relative_to(place.location).as_posix())
        for project in projects or sorted(store.projects(live)):
            for spelling in spellings:
                if not (text := store.read(live, project, spelling)):
                    continue
                for chunk in text.chunks:
                    if chunk.start_line <= line <= chunk.end_line:
                        return project, chunk
                raise OptionError(f"no indexed chunk of {spelling} has line {line}: name another")
        raise OptionError(f"{spellings[0]} is not in the index: give its path below the root")


def _log_notice(notice: Notice) -> None:
    from seamline.chunking.files import log_notice

    log_notice(notice)

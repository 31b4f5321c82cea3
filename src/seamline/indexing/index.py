"""`Index`, the one way in to indexing and search. It checks a call and hands it on.

An edit goes on to `update.py`, and a query to `search.py`.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import chain, groupby, islice
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, Self

from seamline import checks
from seamline.chunking.options import check_categories
from seamline.embedding.specs import DEFAULT, EmbedderSpec
from seamline.errors import OptionError, SeamlineError
from seamline.indexing.cache import mark_used
from seamline.indexing.documents import Where, check_where, masked_metadata
from seamline.indexing.freshness import is_current
from seamline.indexing.projects import (
    Place,
    Target,
    is_pinned,
    live_projects,
    masked_hits,
)
from seamline.indexing.settings import IndexOptions, main_settings
from seamline.indexing.terms import word_terms
from seamline.notices import OnNotice, log_notice
from seamline.records import Chunk, Document, Hit, Notice, Pack
from seamline.sources.entries import WalkOptions
from seamline.sources.ignore import path_filter, rooted
from seamline.sources.languages import check_language
from seamline.sources.walk import PathName
from seamline.stores import open_store
from seamline.stores.base import BusyError, Filter, Generation, JsonObject

if TYPE_CHECKING:  # each call loads only the part that it goes on to
    from seamline.indexing.search import Request
    from seamline.indexing.update import Change, Run
    from seamline.navigation.codebase import Codebase
    from seamline.navigation.definitions import Definition
    from seamline.navigation.references import Reference
    from seamline.tokens import TokenizerSpec

Names = str | Iterable[str]


class Index:
    """The index of a folder, a file, a bare repository or a git URL. Threads may share one.

    `store` is an SQLite file or a server's URL; by default each path has a file of its own in the
    cache folder. With no `path`, it searches all that `store` holds. `options` are those of
    `Chunker` and of a walk. Whatever is left out keeps its stored value; docs/search.md has more.

    `settings` are options as a settings file has them, which the index follows but does not keep.
    `batch_size` is the number of chunks in a commit. `on_progress` hears how many changed files
    an update has read, and how many there are.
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
        redact: bool = True,
        settings: Mapping[str, Any] | None = None,
        batch_size: int | None = None,
        on_progress: Callable[[int, int], None] | None = None,
        **options: Any,
    ) -> None:
        place = None if path is None else Place.of(path)
        if store is None and (store := (settings or {}).get("store")) is None:
            if place is None:
                raise OptionError("an Index needs a path to index, or a store to search")
            store = place.default_store()
        if not isinstance(project, str | None):
            raise OptionError(f"project is {project!r}; give its name as a string")
        for name, value in (("jobs", jobs), ("batch_size", batch_size)):
            if value is not None:
                checks.whole(name, value, 1)
        self._store, self._on_notice = open_store(store), on_notice or log_notice
        self._target = Target(place, project, rev)
        given = options | {"embedder": embedder}
        self._options = IndexOptions(self._store, given, settings, redact, self._on_notice)
        self._jobs, self._batch_size, self._on_progress = jobs, batch_size, on_progress
        self._refreshing = threading.Lock()
        self._is_fresh = self._has_told_pins = False

    @classmethod
    def for_search(cls, path: PathName | None = None, **options: Any) -> Self:
        """The index as `seamline search` opens it, which never changes its embedder.

        With no path it is the current folder's. But a server, or a store or project that is named,
        gains no project that way: it is searched whole, after a refresh of the folder if it has it.
        """
        here = cls("." if path is None else path, **options)
        live, records = live_projects(here._store)
        try:
            here.refuse_if_huge()
            if live:
                here._options.check_same_embedder(live)
        except OptionError:
            here.close()
            raise
        if live is None or path is not None:
            return here
        location, project = Place.of(".").location, options.get("project")
        is_indexed = any(
            record["location"] == location and project in (None, name)
            for name, record in records.items()
        )
        usual = (options.get("settings") or {}).get("store", "")
        if "store" not in options and (is_indexed or not ("://" in usual or (usual and project))):
            return here
        with here:
            if is_indexed:
                here.refresh()
        return cls(None, **options)

    @classmethod
    def for_walk(cls, path: str, walk: WalkOptions, *, apart: bool = False, **options: Any) -> Self:
        """The index that `seamline search` uses, or one `apart` from it if the walk is another.

        An index keeps the options given to it, so giving these to the usual one would change it
        for good. That one may in turn have been given others, which `mirrors` tells.
        """
        names, files = WalkOptions.__slots__, options.get("settings") or {}
        if apart or walk != WalkOptions(**{name: files[name] for name in names if name in files}):
            options |= {name: getattr(walk, name) for name in names}
            options["store"] = Place.of(path).default_store(walk)
        return cls(path, **options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    # Writing

    def update(self, *, dry_run: bool = False) -> list[Change]:
        """Bring the index level with the files. Returns the chunks that were added and deleted."""
        return list(chain.from_iterable(self.stream_update(dry_run=dry_run)))

    def stream_update(self, *, dry_run: bool = False) -> Iterator[list[Change]]:
        """`update`, which yields the changes of each commit as it is made."""
        from seamline.indexing.update import update_path, update_stored

        run, target = self._run(dry_run), self._target
        self._mark_used()
        if target.place is None:
            yield from filter(None, update_stored(run, self._options, target))
        else:
            yield from filter(None, update_path(run, self._options, target, target.place))
            self._is_fresh |= not dry_run

    def add(
        self, documents: Document | Iterable[Document], *, dry_run: bool = False
    ) -> list[Change]:
        """Add texts that are not files, or replace those with the same ids. Returns what changed.

        Each is a `Document` or a dict of its fields. Only what has changed is embedded.
        """
        from seamline.indexing.update import add_documents

        run = self._run(dry_run)
        return list(chain.from_iterable(add_documents(run, self._options, self._target, documents)))

    def delete(self, ids: Names, *, dry_run: bool = False) -> list[Change]:
        """Delete the documents with these ids, if there are any. Returns their chunks."""
        from seamline.indexing.update import delete_documents

        return list(chain.from_iterable(delete_documents(self._run(dry_run), self._target, ids)))

    def refresh(self) -> None:
        """Update if need be, as the first search does. It costs little if nothing has changed.

        If there is a whole index to search, a failure or a busy store is only reported.
        """
        target, options = self._target, self._options
        place = target.place
        if place is None:
            self._refresh_vectors()
            return
        place.check()
        self._mark_used()
        _, records = live_projects(self._store)
        is_whole = bool(records.get(target.name_in(records), {}).get("complete"))
        try:
            plan = options.plan(target, place, is_search=True) if is_whole else None
            is_own = options.is_default_store
            if not plan or not is_current(self._store, plan, self._on_notice, is_own):
                from seamline.indexing.update import update_path

                for _ in update_path(self._run(), options, target, place, True, waits=not is_whole):
                    pass
                self._is_fresh = True
        except SeamlineError as error:
            is_wrong_call = isinstance(error, OptionError) and (options.chunking or target.rev)
            if not is_whole or is_wrong_call:
                raise
            kind = "fallback" if isinstance(error, BusyError) else "failed"
            self._on_notice(Notice("", kind, f"searching the index as it stands: {error}"))

    def refuse_if_huge(self) -> None:
        """Raise if a search would start on a default index of a huge folder in no repository."""
        place, options = self._target.place, self._options
        if place and options.is_default_store and not live_projects(self._store)[1]:
            place.check()
            place.refuse_if_huge(WalkOptions(**options.new_walk))

    def _refresh_vectors(self) -> None:
        """Embed a store's own text again if a release has retrained the shipped embedder.

        Any other embedder may differ only on this machine, so it is left to `update`.
        """
        live = self._store.live()
        if live is None or live.settings["embedder"] != DEFAULT:
            return
        try:
            if not self._options.embedder_for(live).is_comparable(live.settings["identity"]):
                from seamline.indexing.update import update_stored

                for _ in update_stored(self._run(), self._options, self._target, waits=False):
                    pass
        except SeamlineError as error:
            self._on_notice(Notice("", "fallback", f"searching the index as it stands: {error}"))

    def remove(self, *, dry_run: bool = False) -> list[Change]:
        """Take the project out of the store. Returns the chunks that were deleted."""
        return list(chain.from_iterable(self.stream_remove(dry_run=dry_run)))

    def stream_remove(self, *, dry_run: bool = False) -> Iterator[list[Change]]:
        """`remove`, which yields the changes of each commit as it is made."""
        from seamline.indexing.update import remove

        yield from filter(None, remove(self._run(dry_run), self._target))
        self._is_fresh &= dry_run

    def _run(self, dry_run: bool = False) -> Run:
        from seamline.indexing.update import Run

        pace = self._jobs, self._batch_size, self._on_progress
        return Run(self._store, self._on_notice, *pace, dry_run)

    # Reading

    def search(
        self,
        query: str,
        top: int | None = None,
        *,
        exact: bool = False,
        budget: int | None = None,
        per_file: int | None = None,
        category: Names = (),
        language: Names = (),
        include: Names = (),
        exclude: Names = (),
        where: Where | None = None,
        mid_level_top_k: int | None = None,
        leaf_level_top_k: int | None = None,
        flat: bool = False,
        rerank: bool | str = False,
    ) -> list[Hit]:
        """The `top` 10 chunks for a question or a name. The first call updates, unless one has.

        With `exact`, a hit is a line that holds the very text, and all come unless `top` is given.
        A `budget` bounds the tokens of all their texts: later hits then hold only their best line.
        Either answer is for a model, so its secrets are masked.
        """
        from seamline.indexing.budget import count_tokens, within_budget
        from seamline.indexing.search import Request, check_query

        check_query(query)
        if budget is not None:
            checks.whole("budget", budget, 1)
        wanted = make_filter(category, language, include, exclude, where)
        stages = per_file, mid_level_top_k, leaf_level_top_k, flat, rerank
        request = Request(wanted, 10 if top is None else top, *stages)
        if exact:
            from seamline.navigation.references import exact_hits

            with self._codebase(wanted, self._options.redact) as code:
                hits = _narrowed(exact_hits(code, query, count_tokens), request)[:top]
            hits = _with_masked_metadata(hits) if self._options.redact else hits
        else:
            hits = self._search(query, request)
            hits = self.masked(hits) if budget and self._options.redact else hits
        return hits if budget is None else within_budget(hits, query, budget)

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
        where: Where | None = None,
        mid_level_top_k: int | None = None,
        leaf_level_top_k: int | None = None,
        flat: bool = False,
    ) -> list[Hit]:
        """The chunks most like the one at that line of an indexed file, which is left out."""
        from seamline.indexing.search import Request, chunk_at

        wanted = make_filter(category, language, include, exclude, where)
        request = Request(wanted, top, per_file, mid_level_top_k, leaf_level_top_k, flat)
        live, projects = self._scope()
        place, spellings = self._target.place, [PurePath(path).as_posix()]
        full = Path(path).resolve()
        if place and not place.is_url and full.is_relative_to(place.location):
            spellings.append(full.relative_to(place.location).as_posix())
        names = projects or sorted(self._store.projects(live))
        project, chunk = chunk_at(self._store, live, names, spellings, line)
        hits = self._search(chunk, replace(request, top=request.top + 1))
        others = [hit for hit in hits if (hit.project, hit.chunk.id) != (project, chunk.id)]
        return others[: request.top]

    def definitions(self, name: str, **filters: Any) -> list[Definition]:
        """The definitions of a name, bare or qualified. `filters` are those of `codebase`."""
        from seamline.navigation.definitions import definitions

        with self.codebase(**filters) as code:
            return definitions(code, name)

    def references(self, name: str, *, literal: bool = False, **filters: Any) -> list[Reference]:
        """Every line that holds the name as a word or, if `literal`, anywhere."""
        from seamline.navigation.references import references

        with self.codebase(**filters) as code:
            return references(code, name, literal)

    def map(
        self,
        size: int = 2000,
        query: str | None = None,
        *,
        tokenizer: TokenizerSpec = "cl100k_base",
        **filters: Any,
    ) -> Pack:
        """The folders, files and most used signatures in `size` tokens, slanted to any `query`."""
        from seamline.navigation.map import HITS, repository_map

        checks.whole("size", size, 1)
        hits = [] if query is None else self.search(query, HITS, **filters)
        with self.codebase(**filters) as code:
            return repository_map(code, size, hits, tokenizer)

    def codebase(
        self,
        *,
        language: Names = (),
        include: Names = (),
        exclude: Names = (),
        where: Where | None = None,
        redact: bool | None = None,
        masked: bool = False,
    ) -> AbstractContextManager[Codebase]:
        """A steady view of the files that pass the filters. `Codebase` has the last two options."""
        redact = self._options.redact if redact is None else redact
        return self._codebase(make_filter((), language, include, exclude, where), redact, masked)

    def skipped(self) -> dict[str, str]:
        """The cause for each file that was looked at and is not in the index."""
        live, projects = self._scope()
        causes = (
            self._store.skipped(live, name) for name in projects or self._store.projects(live)
        )
        return {path: cause for own in causes for path, cause in own.items()}

    def paths(self) -> set[str]:
        """The path of every file that the index has looked at, whether or not it was skipped."""
        live, projects = self._scope()
        names = projects or self._store.projects(live)
        return {path for name in names for path in self._store.files(live, name)}

    def masked(self, hits: Sequence[Hit]) -> list[Hit]:
        """The hits without their secrets. A cut may divide a key, so each whole file is read."""
        live, _ = self._scope()
        return _with_masked_metadata(masked_hits(self._store, live, hits))

    def mirrors(self, walk: WalkOptions) -> bool:
        """Whether it holds just what this walk of its folder sees: no revision, no document."""
        live, (name,) = self._scope()
        record = self._store.projects(live)[name]
        if record["rev"] or WalkOptions(**record["walk"]) != walk:
            return False
        return not any(state.is_document for state in self._store.files(live, name).values())

    def status(self) -> list[dict[str, Any]]:
        """A record for each project of the store, or for the one named. It changes nothing."""
        from seamline.indexing.search import count_chunks

        store, target = self._store, self._target
        live, records = live_projects(store)
        if live is None:
            return []
        is_reindexing = any(generation.id > live.id for generation in store.generations())

        def status_of(name: str) -> dict[str, Any]:
            files = store.files(live, name)
            skipped = sum(bool(state.skipped) for state in files.values())
            return {
                "store": store.name,
                "project": name,
                **{key: records[name][key] for key in ("location", "rev", "commit", "complete")},
                "files": len(files) - skipped,
                "skipped": skipped,
                "chunks": count_chunks(store, name),
                **main_settings(live.settings),
                "reindexing": is_reindexing,
            }

        names = sorted(records) if target.name is None else [target.known_name(store, records)]
        return list(map(status_of, names))

    def _search(self, query: str | Chunk, request: Request) -> list[Hit]:
        from seamline.indexing.search import search

        live, projects = self._scope()
        asked = request.filter
        wanted = self._in_scope(asked, projects)
        request, embedder_for = replace(request, filter=wanted), self._options.embedder_for
        hits = search(self._store, live, query, request, embedder_for, self._on_notice)
        if (
            asked.include
            and not hits
            and not any(map(path_filter(wanted.include, ()), self.paths()))
        ):
            flags = " ".join(f"--include {glob!r}" for glob in asked.include)
            self._on_notice(Notice("", "fallback", f"{flags} matches nothing in the index"))
        return hits

    @contextmanager
    def _codebase(self, asked: Filter, redact: bool, masked: bool = False) -> Iterator[Codebase]:
        from seamline.navigation.codebase import Codebase

        (live, projects), place = self._scope(), self._target.place
        wanted = self._in_scope(asked, projects)
        is_revision = place and self._store.projects(live).get(projects[0], {}).get("rev")
        folder = place.location if place and not is_revision else ""
        with self._store.snapshot() as snapshot:
            if snapshot is None:
                raise OptionError(f"{self._store.name} holds no index: index a path into it")
            yield Codebase(
                snapshot,
                wanted,
                word_terms,
                redact=redact,
                masked=masked,
                folder=folder,
                on_notice=self._on_notice,
            )

    def _in_scope(self, asked: Filter, projects: tuple[str, ...]) -> Filter:
        """The filter for these projects, with its patterns taken from the root."""
        place = self._target.place
        root = place.reached if place and not place.is_url else None
        include, exclude = (tuple(rooted(globs, root)) for globs in (asked.include, asked.exclude))
        return asked._replace(projects=projects, include=include, exclude=exclude)

    def _scope(self) -> tuple[Generation, tuple[str, ...]]:
        """The live generation and the projects to read in it, where none stands for all.

        The first call refreshes the index, unless there has been an update.
        """
        store, target = self._store, self._target
        with self._refreshing:
            if not self._is_fresh:
                self.refresh()
                self._is_fresh = True
        is_all = target.place is None and target.name is None
        # A store may hold thousands of projects, so a search of all lists them only once.
        is_listed = not is_all or not self._has_told_pins
        live, records = live_projects(store) if is_listed else (store.live(), {})
        if live is None:
            raise OptionError(
                f"{store.name} holds no index: index a path into it, or add documents"
            )
        names = () if is_all else (target.known_name(store, records),)
        self._tell_pins({name: records[name] for name in names or sorted(records)})
        return live, names

    def _mark_used(self) -> None:
        if self._options.is_default_store:
            mark_used(Path(self._store.name))

    def _tell_pins(self, records: Mapping[str, JsonObject]) -> None:
        """Say, once, which of these projects stand at a revision that this call left out."""
        has_told, self._has_told_pins = self._has_told_pins, True
        if has_told or self._target.rev:
            return
        pins = [
            f"{name or record['location']} at {record['rev']} ({record['commit'][:12]})"
            for name, record in records.items()
            if is_pinned(record)
        ]
        if pins:
            more = f" and {len(pins) - 3:,} more" if len(pins) > 3 else ""
            cause = (
                f"searching a pinned revision, without later edits: {', '.join(pins[:3])}{more}; "
                "`seamline index` changes that"
            )
            self._on_notice(Notice("", "fallback", cause))


def make_filter(
    category: Names, language: Names, include: Names, exclude: Names, where: Where | None = None
) -> Filter:
    """The checked filter. Each argument but `where` is a string or a list of them."""
    categories = tuple(sorted(check_categories(category)))
    languages = [check_language(part) for name in _listed(language) for part in name.split(",")]
    patterns = _listed(include), _listed(exclude)
    return Filter((), categories, tuple(languages), *patterns, check_where(where))


def _listed(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def _with_masked_metadata(hits: Iterable[Hit]) -> list[Hit]:
    return [replace(h, metadata=masked_metadata(h.metadata)) if h.metadata else h for h in hits]


def _narrowed(lines: Iterable[Hit], request: Request) -> list[Hit]:
    """The exact hits of the categories asked for, and no more than `per_file` from a file."""
    if request.rerank:
        raise OptionError("an exact search is not ranked: leave out --rerank")
    categories = request.filter.categories
    kept = (hit for hit in lines if not categories or hit.chunk.category in categories)
    files = groupby(kept, lambda hit: (hit.project, hit.chunk.path))
    return [hit for _, own in files for hit in islice(own, request.per_file)]

"""One caller's dealings with a store: which project is meant, when to lock, and when to refresh."""

import contextlib
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from seamline.embedding import Embedder
from seamline.errors import OptionError, SeamlineError
from seamline.indexing import updating
from seamline.indexing.projects import Place, Project, name_for
from seamline.indexing.settings import Settings, embedder_of
from seamline.indexing.stores.base import BusyError, Document, Generation, Store
from seamline.indexing.syncing import is_level
from seamline.indexing.updating import Changes, Updater, live_generation, locked
from seamline.notices import OnNotice
from seamline.records import Notice


@dataclass(frozen=True)
class _Situation:
    live: Generation | None
    settings: Settings
    project: Project
    record: Document | None

    @property
    def needs_draft(self) -> bool:
        return self.live is None or self.live.settings != self.settings.document


@dataclass
class Collection:
    """Every field but `store` is as the caller gave it: None or empty keeps what is stored."""

    store: Store
    place: Place | None
    name: str | None
    rev: str | None
    embedder: Embedder | None
    chunking: Mapping[str, Any]
    walk: Mapping[str, Any]
    jobs: int | None
    on_notice: OnNotice
    on_progress: Callable[[int, int], None] = lambda done, total: None
    _embedders: dict[str, Embedder] = field(default_factory=dict)
    _is_fresh: bool = False
    _refreshing: threading.Lock = field(default_factory=threading.Lock)

    def update(self, dry_run: bool = False, keep_rev: bool = False, waits: bool = True) -> Changes:
        planned = self._situation(keep_rev)
        if dry_run:
            with planned.project.origin(self.store.name) as origin:
                yield from self._updater(planned).rehearse(planned.live, planned.project, origin)
            return
        while True:
            scope = None if planned.needs_draft or planned.record is None else planned.project.name
            with locked(self.store, scope, self.on_notice, waits):
                now = self._situation(keep_rev)  # another writer may have come first
                if scope is None or (not now.needs_draft and now.project.name == scope):
                    with now.project.origin(self.store.name) as origin:
                        if now.live and not now.needs_draft:
                            yield from self._updater(now).in_place(now.live, now.project, origin)
                        else:
                            yield from self._updater(now).anew(now.live, now.project, origin)
                    self._is_fresh = True
                    return
            planned = now

    def refresh(self) -> None:
        """Update if need be. If that fails and there is a whole index to search, only report it."""
        now = self._situation(keep_rev=True)
        is_whole = bool(now.record and now.record["complete"])
        try:
            if not is_whole or not self._is_current(now):
                for _ in self.update(keep_rev=True, waits=not is_whole):
                    pass
        except SeamlineError as error:
            if not is_whole or (isinstance(error, OptionError) and (self.chunking or self.rev)):
                raise
            kind = "fallback" if isinstance(error, BusyError) else "failed"
            self.on_notice(Notice("", kind, f"searching the index as it stands: {error}"))

    def remove(self, dry_run: bool = False) -> Changes:
        self.known_name(live_generation(self.store))
        with contextlib.nullcontext() if dry_run else locked(self.store, None, self.on_notice):
            name = self.known_name(live_generation(self.store))
            for generation in sorted(self.store.generations(), key=lambda each: each.live):
                for changes in updating.remove(self.store, generation, name, dry_run):
                    yield changes if generation.live else []
        if not dry_run:
            self._is_fresh = False

    def scope(self) -> tuple[Generation, tuple[str, ...]]:
        """The live generation, and the projects to search in it: none stands for all.

        The first call refreshes, unless there has been an update.
        """
        with self._refreshing:
            if self.place and not self._is_fresh:
                self.refresh()
                self._is_fresh = True
        while True:
            live = live_generation(self.store)
            if live is None:
                raise OptionError(f"{self.store.name} holds no index: index a path into it")
            if self.place is None and self.name is None:
                return live, ()
            try:
                return live, (self.known_name(live),)
            except OptionError:
                if live_generation(self.store) == live:  # else it was replaced just now
                    raise

    def known_name(self, live: Generation | None) -> str:
        """The name of the project that is meant, which must be in the store."""
        projects = self.store.projects(live) if live else {}
        name = self.name
        if name is None:
            name = name_for(self.place, projects) if self.place else ""
        if name not in projects:
            names = ", ".join(map(repr, sorted(projects)[:20]))
            meant = f"for {self.place.location}" if self.place and not self.name else repr(name)
            fix = f"choose from {names}" if projects else "it is empty"
            raise OptionError(f"{self.store.name} has no project {meant}: {fix}")
        return name

    def embedder_for(self, generation: Generation) -> Embedder:
        """The embedder that this generation was made with, loaded once."""
        spec = generation.settings["embedder"]
        if self.embedder and self.embedder.spec == spec:
            return self.embedder
        if spec not in self._embedders:
            self._embedders[spec] = embedder_of(generation.settings)
        return self._embedders[spec]

    def _situation(self, keep_rev: bool) -> _Situation:
        if self.place is None:
            raise OptionError("this Index has no path to update from: give it a folder or git URL")
        self.place.check()
        live = live_generation(self.store)
        projects = self.store.projects(live) if live else {}
        name = name_for(self.place, projects) if self.name is None else self.name
        embedder = self.embedder or (self.embedder_for(live) if live else None)
        settings = Settings(live.settings if live else None, self.chunking, embedder)
        record = projects.get(name)
        project = Project.of(name, self.place, record, self.rev, self.walk, keep_rev)
        return _Situation(live, settings, project, record)

    def _is_current(self, now: _Situation) -> bool:
        if now.live is None or now.needs_draft:
            return False
        with now.project.origin(self.store.name) as origin:
            if now.project.record(origin.commit, complete=True) != now.record:
                return False
            return is_level(origin, self.store.files(now.live, now.project.name))

    def _updater(self, now: _Situation) -> Updater:
        return Updater(self.store, now.settings, self.on_notice, self.on_progress, self.jobs)

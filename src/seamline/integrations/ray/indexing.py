"""`seamline index` on Ray. The driver holds the collection's lock, and the workers write."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from seamline.embedding import Embedder
from seamline.errors import InputError
from seamline.indexing.projects import Project, name_for
from seamline.indexing.settings import Settings
from seamline.indexing.stores.base import BusyError, Document, Generation, Store
from seamline.indexing.syncing import Change, changes_between, in_batches
from seamline.indexing.updating import Updater, live_generation, remove
from seamline.integrations.ray.index_tasks import IndexJob, Recut, Rows, Whole
from seamline.integrations.ray.inputs import Repository, TablePart, named
from seamline.integrations.ray.running import Task, run_all
from seamline.records import Notice
from seamline.sources import OnNotice


@dataclass(frozen=True)
class RayUpdate:
    """The fields are as the caller gave them: None or empty keeps what is stored."""

    store: Store
    url: str
    inputs: Sequence[Repository] | Sequence[TablePart]
    project: str | None
    is_single: bool  # one path, which is then named as it would be without Ray
    rev: str | None
    embedder: Embedder | None
    chunking: Mapping[str, Any]
    walk: Mapping[str, Any]
    on_notice: OnNotice
    on_changes: Callable[[list[Change]], None]
    on_done: Callable[[], None]

    def check(self) -> None:
        """What can be found wrong before a cluster is started."""
        self._settings(live_generation(self.store)).cutter  # noqa: B018

    def run(self) -> None:
        try:
            with self.store.lock(None, 0):
                pass
        except BusyError:
            self.on_notice(Notice("", "fallback", "waiting for another writer to finish"))
        with self.store.lock(None, math.inf):
            live = live_generation(self.store)
            settings = self._settings(live)
            records = self.store.projects(live) if live else {}
            if live and live.settings == settings.document:
                self._in_place(live, records)
                return
            draft = Updater(self.store, settings, self.on_notice, lambda *_: None, 1).draft()
            if live and records:
                self._anew(live, draft, records)
            else:
                self.store.activate(draft)
                self._in_place(draft, records)

    def _in_place(self, generation: Generation, records: Mapping[str, Document]) -> None:
        job = IndexJob(self.url, generation, None, frozenset(records))
        self._run(job, self._tasks(records))
        self._tidy(generation)
        for retired in self.store.generations():
            if retired.id < generation.id:
                self.store.drop(retired)

    def _anew(self, live: Generation, draft: Generation, records: Mapping[str, Document]) -> None:
        """Every stored project is first cut from its stored text, unless its source is given."""
        store = self.store
        self.on_notice(Notice("", "fallback", "indexing anew, as the settings have changed"))
        tasks = self._tasks(records)
        given = {task.project.name for task in tasks if isinstance(task, Whole)}
        for gone in store.projects(draft).keys() - records.keys() - given:
            for _ in remove(store, draft, gone):
                pass
        others = [Recut(name, record) for name, record in records.items() if name not in given]
        job = IndexJob(self.url, draft, live, frozenset(records))
        if not (self._run(job, others) and self._run(job, tasks)):
            raise InputError(
                "the new index is unfinished, so the old one stays: mend it, and rerun"
            )
        self._tidy(draft)
        store.activate(draft)
        for name in sorted(store.projects(draft)):
            for paths in in_batches({*store.files(live, name), *store.files(draft, name)}):
                before, after = (store.chunk_ids(each, name, paths) for each in (live, draft))
                self.on_changes(changes_between(name, before, after))
        store.drop(live)

    def _tasks(self, records: Mapping[str, Document]) -> list[Task]:
        repositories = [each for each in self.inputs if isinstance(each, Repository)]
        if self.is_single and repositories:
            place = repositories[0].place
            name = name_for(place, records) if self.project is None else self.project
            repositories = [Repository(place, name)]
        tasks: list[Task] = []
        for each in named(repositories, {name: r["location"] for name, r in records.items()}):
            name = each.project or ""
            project = Project.of(name, each.place, records.get(name), self.rev, self.walk, False)
            tasks.append(Whole(project, records.get(name)))
        parts = (each for each in self.inputs if isinstance(each, TablePart))
        return tasks + [Rows(part, self.project, self.walk) for part in parts]

    def _run(self, job: IndexJob, tasks: Sequence[Task]) -> bool:
        """Whether all succeeded."""
        successes = []

        def finish(place: int, succeeded: bool) -> None:
            successes.append(succeeded)
            self.on_done()

        run_all(job, tasks, self.on_notice, lambda _, changes: self.on_changes(changes), finish)
        return all(successes)

    def _tidy(self, generation: Generation) -> None:
        if advice := self.store.tidy(generation):
            self.on_notice(Notice("", "fallback", advice))

    def _settings(self, live: Generation | None) -> Settings:
        return Settings(live.settings if live else None, self.chunking, self.embedder)

"""`seamline index` on Ray. The driver holds the collection's lock, and the workers write."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from seamline.embedding import Embedder
from seamline.errors import InputError
from seamline.indexing.projects import Project, name_for
from seamline.indexing.settings import Settings
from seamline.indexing.stores.base import Document, Generation, Store
from seamline.indexing.syncing import Change
from seamline.indexing.updating import Updater, live_generation, locked
from seamline.integrations.ray.index_tasks import IndexJob, Recut, Rows, Whole
from seamline.integrations.ray.inputs import Repository, TablePart, named
from seamline.integrations.ray.running import Task, run_all
from seamline.notices import OnNotice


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
        with locked(self.store, None, self.on_notice):
            live = live_generation(self.store)
            settings = self._settings(live)
            updater = Updater(self.store, settings, self.on_notice, lambda *_: None, 1)
            records = self.store.projects(live) if live else {}
            if not live or live.settings != settings.document:
                draft = updater.draft()
                if live and records:
                    self._anew(updater, live, draft, records)
                    return
                self.store.activate(live := draft)
            self._run(IndexJob(self.url, live, None, frozenset(records)), self._tasks(records))
            updater.finish(live)

    def _anew(
        self, updater: Updater, live: Generation, draft: Generation, records: Mapping[str, Document]
    ) -> None:
        """Every stored project is first cut from its stored text, unless its source is given."""
        tasks = self._tasks(records)
        given = {task.project.name for task in tasks if isinstance(task, Whole)}
        updater.begin_anew(live, draft, records.keys() | given)
        others = [Recut(name, record) for name, record in records.items() if name not in given]
        job = IndexJob(self.url, draft, live, frozenset(records))
        if not (self._run(job, others) and self._run(job, tasks)):
            raise InputError(
                "the new index is unfinished, so the old one stays: mend it, and rerun"
            )
        for changes in updater.switch(live, draft):
            self.on_changes(changes)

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

    def _settings(self, live: Generation | None) -> Settings:
        return Settings(live.settings if live else None, self.chunking, self.embedder)

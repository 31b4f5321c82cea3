"""Updates a collection: in place, or, under new settings, in a draft that then replaces it.

The caller holds the lock: the project's for `in_place` and `remove`, else the whole collection's.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from seamline.indexing.origins import Origin, Stored
from seamline.indexing.projects import Project
from seamline.indexing.settings import Settings
from seamline.indexing.stores.base import Generation, Store
from seamline.indexing.syncing import Change, Sync, changes_between, in_batches
from seamline.records import Notice
from seamline.sources import OnNotice

Changes = Iterator[list[Change]]


def live_generation(store: Store) -> Generation | None:
    return next((generation for generation in store.generations() if generation.live), None)


@dataclass(frozen=True)
class Updater:
    store: Store
    settings: Settings
    on_notice: OnNotice
    on_progress: Callable[[int, int], None]
    jobs: int | None

    def in_place(self, generation: Generation, project: Project, origin: Origin) -> Changes:
        store = self.store
        before = store.projects(generation).get(project.name)
        if before is None:
            store.put_project(generation, project.name, project.record("", complete=False))
        yield from self._sync(generation, project.name).run(origin)
        if (record := project.record(origin.commit, complete=True)) != before:
            store.put_project(generation, project.name, record)
        self._tidy(generation)
        for retired in store.generations():  # left by a run that was killed just after a switch
            if retired.id < generation.id and not retired.live:
                store.drop(retired)

    def anew(self, live: Generation | None, project: Project, origin: Origin) -> Changes:
        """Build with new settings. Other projects are cut from the text that `live` has."""
        store, draft = self.store, self.draft()
        records = store.projects(live) if live else {}
        if not live or not records:
            store.activate(draft)
            yield from self.in_place(draft, project, origin)
            return
        self.on_notice(Notice("", "fallback", f"indexing anew, {self._reason(live)}"))
        records[project.name] = project.record(origin.commit, complete=True)
        for gone in store.projects(draft).keys() - records.keys():
            _drain(remove(store, draft, gone))
        for name, record in sorted(records.items()):
            store.put_project(draft, name, record)
            sync = self._sync(draft, name)
            sync.donor = live if live.settings["identity"] == draft.settings["identity"] else None
            _drain(sync.run(origin if name == project.name else Stored(store, live, name)))
        self._tidy(draft)
        store.activate(draft)
        for name in sorted(records):
            for paths in in_batches({*store.files(live, name), *store.files(draft, name)}):
                before, after = (store.chunk_ids(each, name, paths) for each in (live, draft))
                yield changes_between(name, before, after)
        store.drop(live)

    def rehearse(self, live: Generation | None, project: Project, origin: Origin) -> Changes:
        """The changes that an update would make. Nothing is embedded or written."""
        recut = live is None or live.settings != self.settings.document
        others = self.store.projects(live) if live and recut else {}
        for name in sorted({*others, project.name}):
            sync = self._sync(live, name)
            sync.dry_run, sync.recut = True, recut
            is_stored = live and name != project.name
            yield from sync.run(Stored(self.store, live, name) if live and is_stored else origin)

    def draft(self) -> Generation:
        """The draft that an interrupted run left with these settings, or else a new one."""
        from seamline.indexing.preparing import width_of

        self.settings.cutter  # noqa: B018 (settings that cannot work must never be stored)
        width, document = width_of(self.settings.embedder), self.settings.document
        generations = self.store.generations()
        newest = max(generations, key=lambda generation: generation.id, default=None)
        for other in generations:
            if not other.live and (other is not newest or other.settings != document):
                self.store.drop(other)
        if newest and not newest.live and newest.settings == document:
            return newest
        return self.store.create(document, width)

    def _sync(self, generation: Generation | None, name: str) -> Sync:
        sync = Sync(self.store, generation, name, self.settings, self.on_notice, self.jobs)
        sync.on_progress = self.on_progress
        return sync

    def _tidy(self, generation: Generation) -> None:
        if advice := self.store.tidy(generation):
            self.on_notice(Notice("", "fallback", advice))

    def _reason(self, live: Generation) -> str:
        before, now = live.settings, self.settings.document
        if before["chunking"] != now["chunking"]:
            return "as the chunking options have changed"
        if before["versions"] != now["versions"]:
            return "as another release of Seamline made this index"
        return "as the embedder has changed"


def remove(store: Store, generation: Generation, name: str, dry_run: bool = False) -> Changes:
    for paths in in_batches(store.files(generation, name)):
        before = store.chunk_ids(generation, name, paths)
        if not dry_run:
            store.write(generation, name, removed=paths)
        yield changes_between(name, before, {})
    if not dry_run:
        store.put_project(generation, name, None)
        store.tidy(generation)


def _drain(changes: Changes) -> None:
    """A draft's changes are nobody's concern before it is live."""
    for _ in changes:
        pass

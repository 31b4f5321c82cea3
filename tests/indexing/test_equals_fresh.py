"""After any edits, commits and changes of settings, the index equals one that is built fresh."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule
from indexes import WordCounts, commit, contents, functions, git, ids, update, write_tree

from seamline.indexing.index import Index

PATHS = st.sampled_from(["a.py", "b.py", "lib/a.py", "lib/notes.md", "c.c"])
TOPICS = st.sampled_from(["parse", "expire", "render"])
TEXTS = st.one_of(
    st.builds(functions, TOPICS, st.integers(0, 6)),
    st.builds(functions, TOPICS, st.integers(1, 3)).map(lambda text: text * 2),
    st.sampled_from([b"\0\1binary", "a=1;" * 2000, " \n"]),
)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "size": st.sampled_from([24, 60]),
        "strategy": st.sampled_from(["auto", "units", "fixed"]),
        "overlap": st.sampled_from([0, 4]),
        "exclude": st.sampled_from([(), ("lib",)]),
        "embedder": st.sampled_from(["default", WordCounts(16)]),
    },
)


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.root, self.store = self.folder / "tree", self.folder / "kept.sqlite"
        write_tree(self.root, {"a.py": functions("parse", 3), "b.py": functions("render", 5)})
        git(self.root, "init", "-q", "-b", "main")
        commit(self.root)
        self.options, self.told, self.builds = {}, set(), 0
        self.reader = Index(None, self.store)  # it lives through all changes, with its caches

    def teardown(self):
        self.index({}, None)
        self.reader.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    @rule(path=PATHS, text=TEXTS)
    def write(self, path, text):
        write_tree(self.root, {path: text})

    @rule(path=PATHS, to=st.none() | PATHS)
    def delete_or_rename(self, path, to):
        if (file := self.root / path).exists():
            content = file.read_bytes()
            file.unlink()
            write_tree(self.root, {to: content} if to else {})

    @rule(branch=st.sampled_from(["main", "side"]), rewind=st.booleans())
    def commit_and_switch(self, branch, rewind):
        commit(self.root)
        git(self.root, "checkout", "-q", "-B", branch, "HEAD~1" if rewind else "HEAD")

    @rule(given=st.just({}) | OPTIONS, rev=st.sampled_from([None, None, "HEAD", "main"]))
    def index(self, given, rev):
        self.options |= given
        embedder = self.options.get("embedder")
        function = {"embedder": embedder} if callable(embedder) else {}
        for change in update(self.root, self.store, rev=rev, **given | function):
            (self.told.add if change.action == "add" else self.told.remove)(("", change.id))
        self.builds += 1
        fresh = self.folder / f"{self.builds}.sqlite"
        update(self.root, fresh, rev=rev, **self.options)
        assert contents(self.store) == contents(fresh)
        assert self.told == ids(fresh)
        with Index(None, fresh, **function) as expected, Index(None, self.store, **function) as new:
            for index in [new] if function else [new, self.reader]:
                assert ranking(index) == pytest.approx(ranking(expected), abs=1e-4)


def ranking(index):
    return {hit.chunk.id: hit.score for hit in index.search("expire step 2 parse_1", 500)}


TestHistory = History.TestCase
TestHistory.settings = settings(
    max_examples=20, stateful_step_count=20, suppress_health_check=list(HealthCheck)
)

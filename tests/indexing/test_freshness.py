"""A search of an unchanged tree skips the walk, and no change gets past it for that."""

import os
import shutil
import time
from pathlib import Path

import pytest
from indexes import commit, git, write_tree

from seamline.indexing.index import Index

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows walks every time")

SETTINGS = {"repo_settings": True}


@pytest.fixture
def top(tmp_path, monkeypatch):
    """A repository whose folder `app` is indexed, and a user with no git settings."""
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    top = write_tree(
        tmp_path / "top",
        {
            ".gitignore": "*.log\n",
            "app/a.py": "apple = 1\n",
            "app/deep/b.py": "berry = 1\n",
            "app/deep/.gitignore": "nothing\n",
            "app/small/seamline.toml": "max_file_size = 100\n",
            "app/small/large.py": "large = 1\n" * 20,
            "app/run.log": "started\n",
        },
    )
    (top / "app/empty").mkdir()
    git(top, "init", "-q")
    commit(top)
    return top


def texts(root, store=None, notices=None, **options):
    on_notice = ([] if notices is None else notices).append
    with (
        Index(root, store, settings=SETTINGS, on_notice=on_notice, **options) as index,
        index.codebase() as code,
    ):
        return {file.path: file.source.text for file in code.read(code.keys())}


def folders_listed(root, monkeypatch):
    listed, scandir = [], os.scandir
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
        texts(root)
    return [path for path in listed if Path(path).is_relative_to(root)]


def settled(root, monkeypatch):
    """The indexed texts, once a search no longer walks."""
    time.sleep(0.1)  # until the times can be trusted
    texts(root)
    assert folders_listed(root, monkeypatch)
    assert not folders_listed(root, monkeypatch)
    return texts(root)


def edit_keeping_size_and_time(top):
    status = (file := top / "app/a.py").stat()
    file.write_text("apple = 2\n")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def add_keeping_time(top):
    status = (folder := top / "app/empty").stat()
    (folder / "c.py").write_text("cherry = 1\n")
    os.utime(folder, ns=(status.st_atime_ns, status.st_mtime_ns))


def replace_by_link(top):
    (top / "app/a.py").rename(top / "a.py")
    (top / "app/a.py").symlink_to(top / "a.py")


def name_excludes_file(top):
    write_tree(top.parent, {"mine": "own.py\n"})
    git(top, "config", "core.excludesFile", str(top.parent / "mine"))


def writing(name, text):
    return lambda top: write_tree(top, {name: text})


CHANGES = {
    "edit": edit_keeping_size_and_time,
    "new file": add_keeping_time,
    "deleted file": lambda top: (top / "app/deep/b.py").unlink(),
    "deleted folder": lambda top: shutil.rmtree(top / "app/deep"),
    "renamed folder": lambda top: (top / "app/deep").rename(top / "app/deeper"),
    "link": replace_by_link,
    "now small enough": writing("app/small/large.py", "small = 1\n"),
    "settings": writing("app/small/seamline.toml", "max_file_size = 900\n"),
    "rules inside": writing("app/deep/.gitignore", "own.py\n"),
    "rules above": writing(".gitignore", "\n"),
    "new rules above": writing(".seamlineignore", "a.py\n"),
    "repository's excludes": writing(".git/info/exclude", "own.py\n"),
    "user's excludes": writing("../user/.config/git/ignore", "own.py\n"),
    "git's settings": name_excludes_file,
    "now tracked": lambda top: git(top, "add", "-f", "app/run.log"),
    "a repository of its own": lambda top: git(top / "app", "init", "-q"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_the_walk_was_spared_is_seen(top, change, monkeypatch):
    root = write_tree(top / "app", {"deep/own.py": "untracked = 1\n"})
    before = settled(root, monkeypatch)
    CHANGES[change](top)
    assert texts(root) == texts(root, top.parent / "fresh.sqlite") != before


def test_other_options_are_followed(top, monkeypatch):
    assert "a.py" in settled(top / "app", monkeypatch)
    assert "a.py" not in texts(top / "app", exclude="a.py")


def test_an_update_that_was_cut_short_is_undone(top, monkeypatch):
    before = settled(top / "app", monkeypatch)
    with Index(top / "app", settings=SETTINGS, exclude="a.py") as index:
        changes = index.stream_update()
        assert {change.path for change in next(changes)} == {"a.py"}
        changes.close()
    assert texts(top / "app") == before


def test_a_link_that_is_not_followed_is_still_told(top, monkeypatch):
    (top / "app/out").symlink_to(write_tree(top.parent / "elsewhere", {"c.py": "cherry = 1\n"}))
    settled(top / "app", monkeypatch)
    texts(top / "app", notices=(notices := []))
    assert [(Path(notice.path).name, notice.kind) for notice in notices] == [("out", "skipped")]


def test_a_link_that_is_followed_is_looked_at_every_time(top):
    (top / "app/out").symlink_to(top.parent / "elsewhere")
    time.sleep(0.1)
    for _ in range(3):
        texts(top / "app", follow=True)
    write_tree(top.parent / "elsewhere", {"c.py": "cherry = 1\n"})
    assert "out/c.py" in texts(top / "app", follow=True)


@pytest.mark.parametrize("damage", [b"", b"\xff", b"[]", b'{"key": 1}'])
def test_a_damaged_trace_is_made_again(top, damage, monkeypatch):
    before = settled(top / "app", monkeypatch)
    [trace] = Path(os.environ["SEAMLINE_HOME"]).rglob("*-trace")
    assert trace.stat().st_mode & 0o777 == 0o600
    trace.write_bytes(damage)
    assert texts(top / "app") == before
    assert not folders_listed(top / "app", monkeypatch)


def test_a_folder_too_fresh_for_its_time_to_tell_is_listed_again(top, monkeypatch):
    settled(top / "app", monkeypatch)
    soon = time.time_ns() + 15 * 10**8
    os.utime(top / "app/empty", ns=(soon, soon))
    texts(top / "app")
    assert folders_listed(top / "app", monkeypatch)

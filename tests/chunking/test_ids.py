"""No two chunks of a run share an id, however its paths are given."""

import io
import json
import shutil
import sys
from itertools import permutations
from pathlib import Path

import pytest
from indexes import contents, write_tree

import seamline
from seamline.cli.main import main

TEXT = "def weigh(sack):\n    return sack.kilos\n"
FILES = ["acme/a.py", "acme/src/a.py", "globex/a.py", "globex/src/a.py", "old/acme/a.py", "a.py"]


@pytest.fixture(autouse=True)
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tree(tmp_path / "work", dict.fromkeys(FILES, TEXT)))


@pytest.fixture
def printed(capsys, monkeypatch):
    def command(*arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
        assert main([*arguments, "--format", "jsonl"]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return command


def ids(*paths, **options):
    return sorted(chunk.id for chunk in seamline.Chunker(**options).chunk_paths(paths, jobs=1))


@pytest.mark.parametrize(
    ("paths", "count"),
    [
        ("acme globex", 4),
        ("acme/a.py globex/a.py a.py", 3),
        ("acme/src globex/src", 2),
        ("acme old/acme", 3),
        ("acme/src acme globex", 4),
        ("acme/src/a.py acme a.py", 3),
        ("acme/src globex/src old/acme old/../acme/a.py", 4),
        ("acme ./acme/", 2),
    ],
)
def test_ids_are_unique_in_any_order_and_at_any_place(paths, count, tmp_path):
    expected = ids(*paths.split())
    assert len(set(expected)) == len(expected) == count
    assert all(ids(*order) == expected for order in permutations(paths.split()))
    moved = shutil.copytree(Path.cwd(), tmp_path / "moved")
    assert ids(*(moved / path for path in paths.split())) == expected


def test_a_name_that_starts_another_is_lengthened():
    write_tree(Path(), {"other/acme/b.py": TEXT, "other/acme/src/a.py": TEXT})
    found = ids("acme/src", "globex/src", "other/acme")
    assert len(set(found)) == len(found) == 4


def test_one_path_keeps_its_released_ids():
    assert (
        ids("acme/src") == ids("acme/a.py") == ids("a.py") == ["bc924f802a069af456bd63ec91ea3a51"]
    )


def test_another_path_leaves_the_ids_of_the_rest():
    assert set(ids("acme", "globex")) < set(ids("acme", "globex", "old")) < set(ids("."))


def test_commands_agree_with_python_and_read_nothing_twice(printed):
    chunks = printed("chunk", "acme", "-", "globex", "-", "./acme/src")
    assert [chunk["path"] for chunk in chunks].count("-") == 1
    assert sorted(c["id"] for c in chunks if c["path"] != "-") == ids("acme", "globex")
    assert len({chunk["id"] for chunk in chunks}) == 5
    trees = printed("hierarchy", "acme", "globex")
    leaves = [leaf["id"] for t in trees for region in t["regions"] for leaf in region["leaves"]]
    assert len(set(leaves)) == len(leaves) == 4


def test_a_project_gives_the_ids_of_its_index(printed, tmp_path):
    printed("index", "acme", "--project", "shop", "--store", str(tmp_path / "all.db"))
    stored = sorted(c.id for chunks in contents(tmp_path / "all.db").values() for c in chunks)
    assert sorted(chunk["id"] for chunk in printed("chunk", "acme", "--project", "shop")) == stored
    assert ids("acme", project="shop") == stored != ids("acme")
    assert seamline.chunk(TEXT, "src/a.py", project="shop")[0].id in stored


def test_packs_hold_no_id_twice():
    found = [chunk.id for pack in seamline.pack(["acme", "globex"]) for chunk in pack.chunks]
    assert len(set(found)) == len(found) == 4


@pytest.mark.parametrize("spelling", ["./src/a.py", "src//a.py", "src/./a.py", "src/a.py/."])
def test_an_id_does_not_depend_on_how_the_path_is_spelled(spelling):
    (plain,), (spelled,) = (seamline.chunk("a = 1\n", path) for path in ("src/a.py", spelling))
    assert spelled.id == plain.id

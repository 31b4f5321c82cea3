"""The embedded store under strain: kills, a full disk, damage, and growth."""

import itertools
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from indexes import contents, functions, paths, update, write_tree
from store_inputs import fill, found, made_file

from seamline.errors import InputError
from seamline.indexing.index import Index
from seamline.stores import open_store
from seamline.stores.base import SCANNED_REGIONS, Filter
from seamline.stores.sqlite import database

# Starts an update for each N in turn, and sends it SIGKILL before its Nth writing statement.
KILLER = """
import itertools, os, shutil, signal, sqlite3, sys
from seamline.indexing.index import Index

root, store, folder, size = sys.argv[1:]
Index(root, f"{folder}/warm-up", size=int(size)).update()
connect = sqlite3.connect
for point in itertools.count():
    if os.path.exists(store):
        shutil.copy(store, f"{folder}/{point}.db")
    if not os.fork():
        steps = itertools.count()
        def trace(statement):
            if statement.startswith(("BEGIN IMMEDIATE", "COMMIT", "PRAGMA", "INSERT INTO files")):
                if not statement.startswith("COMMIT") or trace.writing:
                    if next(steps) == point:
                        os.kill(os.getpid(), signal.SIGKILL)
            if statement.startswith("BEGIN"):
                trace.writing = "IMMEDIATE" in statement
        def traced(*arguments, **options):
            connection = connect(*arguments, **options)
            connection.set_trace_callback(trace)
            return connection
        sqlite3.connect = traced
        Index(root, f"{folder}/{point}.db", size=int(size), batch_size=4).update()
        os._exit(0)
    if not os.WIFSIGNALED(status := os.wait()[1]):
        sys.exit(status)
"""


def query(place, statement):
    with closing(sqlite3.connect(place)) as connection, connection:
        return connection.execute(statement).fetchall()


def scores(index, question="step 3 of topic7"):
    return {hit.chunk.id: hit.score for hit in index.search(question, 20)}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks, to start quickly")
@pytest.mark.parametrize("work", ["first build", "update", "reindex"])
def test_a_kill_at_any_point_loses_nothing(shop, tmp_path, work):
    store, killed = tmp_path / "store.db", tmp_path / "killed"
    if work != "first build":
        update(shop, store, size=40)
    old, size = contents(store), 25 if work == "reindex" else 40
    write_tree(shop, {"shop/cart.py": functions("cart", 6), "steps.py": functions("step", 2)})
    (shop / "native/hash.c").unlink()
    arguments = [sys.executable, "-c", KILLER, shop, store, killed, str(size)]
    subprocess.run(arguments, check=True, env={**os.environ, "OPENBLAS_NUM_THREADS": "1"})
    new, stores = contents(killed / "warm-up"), list(killed.glob("*.db"))
    assert len(stores) > 10
    for place in stores:
        left = contents(place)
        if work == "reindex":
            assert left in (old, new)
        assert all(left.get(file) in (old.get(file), new.get(file)) for file in {*left, *old})
        if old:
            with Index(None, place) as index:
                assert paths(index.search("courier", 1)) == ["README.md"]
        update(shop, place, size=size)
        assert contents(place) == new
        assert query(place, "SELECT count(*) FROM generations") == [(1,)]


@pytest.mark.parametrize("options", [(), ("--size", 100)])
def test_a_full_disk_leaves_the_last_good_index(shop, sqlite_place, tmp_path, run, options):
    resource = pytest.importorskip("resource")
    update(shop, sqlite_place)
    before, limit = contents(sqlite_place), 300_000
    write_tree(shop, {"steps.py": functions("step", 4000)})

    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    failed = run("index", shop, "--store", sqlite_place, *options, preexec_fn=fill_up)
    assert failed.returncode == 1 and "free some disk space" in failed.stderr
    assert contents(sqlite_place) == before
    if not options:
        found = run("search", "courier", shop, "--store", sqlite_place, preexec_fn=fill_up)
        assert "README.md:" in found.stdout.partition("\n")[0] and "as it stands" in found.stderr
    assert run("index", shop, "--store", sqlite_place, *options).returncode == 0
    assert ("", "steps.py") in contents(sqlite_place)


@pytest.mark.parametrize("content", [b"x", b"My thesis.\n" * 100, "a database"])
def test_a_file_that_is_not_ours_is_left_alone(shop, sqlite_place, content):
    file = Path(sqlite_place)
    if isinstance(content, bytes):
        file.write_bytes(content)
    else:
        query(file, "CREATE TABLE customers(name)")
    before = file.read_bytes()
    with pytest.raises(InputError, match="is not a Seamline index"):
        update(shop, file)
    assert file.read_bytes() == before
    assert list(file.parent.glob("store.sqlite*")) == [file]


def test_a_folder_is_no_store_and_an_empty_file_is_one(shop, sqlite_place):
    with pytest.raises(InputError, match="is not a file"):
        update(shop, shop)
    Path(sqlite_place).touch()
    assert update(shop, sqlite_place)


def test_a_newer_format_is_refused(shop, sqlite_place):
    update(shop, sqlite_place)
    query(sqlite_place, f"PRAGMA user_version = {database.FORMAT + 1}")
    before = Path(sqlite_place).read_bytes()
    with pytest.raises(InputError, match=r"newer format.*upgrade Seamline"):
        update(shop, sqlite_place)
    assert Path(sqlite_place).read_bytes() == before


@pytest.mark.parametrize(
    "statement",
    [
        "DROP TABLE regions",
        "DELETE FROM vectors",
        "UPDATE chunks SET fields = '[1,'",
        "UPDATE postings SET block = x'ffffffffff'",
        "UPDATE files SET columns = x'00'",
        "UPDATE generations SET settings = '{}'",
        "UPDATE projects SET record = '{\"location\": 1}'",
    ],
)
def test_damaged_values_get_a_clear_message(shop, sqlite_place, statement):
    update(shop, sqlite_place)
    query(sqlite_place, statement)
    with pytest.raises(InputError, match=r"damaged.*delete it"), Index(shop, sqlite_place) as index:
        index.search("courier")


def test_damaged_bytes_never_give_a_traceback(shop, sqlite_place, tmp_path):
    update(shop, sqlite_place)
    whole, chance, errors = Path(sqlite_place).read_bytes(), random.Random(0), []
    for trial in range(150):
        data = bytearray(whole[: chance.randrange(2, len(whole))] if trial < 10 else whole)
        used = [place for place in chance.sample(range(len(data)), 400) if data[place]]
        for place in used[: chance.choice([1, 8])]:
            data[place] ^= 1 << chance.randrange(8)
        (copy := tmp_path / f"{trial}.db").write_bytes(data)
        try:
            with Index(shop, copy, on_notice=lambda notice: None) as index:
                index.search("total price by courier")
        except InputError as error:
            errors.append(str(error))
    assert len(errors) >= 10 and all("damaged" in error or "newer" in error for error in errors)


def test_merging_keeps_segments_few_and_scores_the_same(tmp_path, sqlite_place):
    root = tmp_path / "tree"
    for turn in range(40):
        write_tree(root, {f"{turn % 25}.py": functions(f"topic{turn}", 1 + turn % 4)})
        update(root, sqlite_place, size=30)
    assert query(sqlite_place, "SELECT count(*) FROM segments")[0][0] < 6
    with Index(root, sqlite_place) as kept, Index(root, tmp_path / "new", size=30) as fresh:
        assert scores(kept, "topic37 3") == pytest.approx(scores(fresh, "topic37 3"), abs=1e-4)
        shutil.rmtree(root)
        root.mkdir()
        kept.update()
        assert kept.search("step") == []
    for table in ("segments", "postings", "chunks", "vectors", "regions", "file_details"):
        assert query(sqlite_place, f"SELECT count(*) FROM {table}") == [(0,)]


@pytest.fixture
def topics(tmp_path):
    words = ["parse", "render", "expire", "socket", "thread", "cache"]
    words += ["shader", "route", "token", "cookie", "zlib", "audio"]
    chance = random.Random(1)
    files = {f"{n % 3}/{n}.txt": " ".join(chance.choices(words, k=5)) for n in range(300)}
    return write_tree(tmp_path / "topics", files)


def test_terms_too_common_to_scan_still_count(sqlite_place):
    rare, common = [0], list(range(1, 41))
    files = [
        made_file("common", [[1, 0]] * 2_000, [*common, *range(200, 500)]),  # long, so it ranks low
        # Only the first 29 common terms are scanned, and by those the worse would win.
        made_file("worse", terms=[*rare, *common[:18], *range(100, 104)]),
        made_file("better", terms=[*rare, *common[18:]]),
    ]
    with closing(open_store(sqlite_place)) as store:
        fill(store, files)
        assert found(store, terms=rare + common, top=1) == {"better 0"}
        others = found(store, Filter(include=("common",)), rare + common, top=2)
        assert [name.split()[0] for name in others] == ["common"] * 2


def test_the_graph_agrees_with_an_exact_scan_as_files_change(sqlite_place, monkeypatch):
    pytest.importorskip("usearch")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # several threads link another graph each time
    chance, count = np.random.default_rng(0), SCANNED_REGIONS // 100 + 3
    questions = chance.normal(size=(3, 4)).astype(np.float32)
    questions /= np.linalg.norm(questions, axis=1, keepdims=True)
    filters = Filter(), Filter(exclude=("*/1",))  # which leaves too many regions to scan

    def folder(name):
        return [made_file(f"{name}/{n}", chance.normal(size=(100, 4))) for n in range(count)]

    def nearest(question, wanted=None, exact=False):
        return found(store, wanted, (), question, 10, exact=exact)

    def check(files, removed, graph_size):
        store.write(generation, "", files, removed)
        assert store.optimize(generation) == ""
        assert query(sqlite_place, "SELECT graph_size FROM generations") == [(graph_size,)]
        for question, wanted in itertools.product(questions, filters):
            assert nearest(question, wanted) == nearest(question, wanted, exact=True)

    with closing(open_store(sqlite_place)) as store:
        generation = fill(store, first := folder("a"))
        check([], [], 100 * count)
        # The new file is scanned, and the old one passed over.
        gone = min(nearest(questions[0])).split()[0]
        check([made_file("new", questions[:1])], [gone], 100 * count)
        assert "new 0" in nearest(questions[0])
        check(folder("b"), [], 200 * count + 1)  # extended
        check([], [file.path for file in first], 100 * count + 1)  # rebuilt
    query(sqlite_place, "UPDATE graphs SET part = x'00000000ff'")
    with closing(open_store(sqlite_place)) as store:
        for wanted in filters:  # so these searches do use the graph
            assert len(nearest(questions[0], wanted, exact=True)) == 10
            with pytest.raises(InputError, match="damaged"):
                nearest(questions[0], wanted)


def test_short_files_are_scanned_where_long_ones_get_a_graph(sqlite_place):
    vectors = np.random.default_rng(0).normal(size=(SCANNED_REGIONS // 3 + 1, 3, 4))
    with closing(open_store(sqlite_place)) as store:
        store.optimize(fill(store, [made_file(str(n), each) for n, each in enumerate(vectors)]))
    assert query(sqlite_place, "SELECT graph_size FROM generations") == [(0,)]


def test_a_reader_that_follows_writes_answers_as_a_new_one(sqlite_place):
    chance = np.random.default_rng(0)
    filters = None, Filter(include=("1*",)), Filter(exclude=("2",))

    def some_files(count):
        names = chance.choice(40, count, replace=False)
        return [made_file(str(n), chance.normal(size=(chance.integers(1, 5), 4))) for n in names]

    with closing(open_store(sqlite_place)) as writer, closing(open_store(sqlite_place)) as reader:
        generation = fill(writer, some_files(30))
        for step in range(40):
            question, wanted = chance.normal(size=4).astype(np.float32), filters[step // 5 % 3]
            with closing(open_store(sqlite_place)) as new:
                expected = found(new, wanted, (), question, 5)
            assert found(reader, wanted, (), question, 5) == expected != set()
            writer.write(generation, "", some_files(2), [str(chance.integers(40))])
            writer.optimize(generation)  # which merges segments, and so moves files


def test_what_is_kept_in_memory_answers_as_the_file_does(topics, shop, sqlite_place):
    update(shop, sqlite_place, project="shop")
    with Index(topics, sqlite_place) as index:
        index.update()
        write_tree(topics, {"0/0.txt": "render a zebra", "1/1.txt": "cache"})
        index.update()
        answers = [index.search("zebra render cache") for _ in range(4)]
    assert len(answers[0]) == 10 and answers[-1] == answers[0]

"""`seamline index` and `seamline search`, as a user runs them."""

import json
import subprocess
import sys
import time

import pytest
from indexes import SHOP, paths, update, write_tree

from seamline.cli.main import main
from seamline.indexing.index import Index
from seamline.records import Chunk, Hit
from seamline.stores import open_store


@pytest.fixture
def shop(tmp_path):
    return write_tree(tmp_path / "shop", SHOP)


@pytest.fixture
def call(capsys):
    """The command in this process, which is quicker. Gives the status, output and reports."""

    def call(*arguments):
        status = main(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return call


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def test_search_builds_and_refreshes_without_writing_to_the_tree(shop, run):
    before = sorted(shop.rglob("*"))
    (hit,) = records(run("search", "courier", shop, "--top", 1, "--format", "jsonl").stdout)
    assert set(hit) == {*Chunk.__dataclass_fields__, *Hit.__dataclass_fields__} - {"chunk"}
    assert hit["path"] == "README.md" and hit["region"]["leaves"] == []
    write_tree(shop, {"README.md": "By \x1b[31m pigeon."})
    shown = run("search", "pigeon", "--top", 1, cwd=shop)
    assert shown.stdout.startswith("── README.md:1-1") and "\x1b" not in shown.stdout
    assert (shown.returncode, shown.stderr, sorted(shop.rglob("*"))) == (0, "", before)


@pytest.mark.parametrize("command", ["search", "defs", "refs"])
def test_a_lookup_in_an_unchanged_tree_imports_nothing_heavy(shop, command):
    time.sleep(0.1)  # a file that has only just been written is read again
    update(shop, None)
    script = (
        "import sys; from seamline.cli.main import main; main(sys.argv[1:]);"
        "print(*sys.modules, file=sys.stderr)"
    )
    call = [sys.executable, "-c", script, command, "Cart", shop]
    subprocess.run(call, capture_output=True, check=True)  # the command's settings are recorded
    done = subprocess.run(call, capture_output=True, check=True)
    heavy = {"tree_sitter", "tiktoken", "quicktok", "httpx", "usearch", "seamline.indexing.update"}
    heavy |= {"seamline.parallel", "seamline.chunking.chunker", "seamline.chunking.fitter"}
    heavy |= set() if command == "search" else {"numpy", "seamline.indexing.search"}
    assert b"cart.py" in done.stdout and not heavy & set(done.stderr.decode().split())


def test_changes_as_json_lines_and_as_gitlab_sections(shop, call):
    write_tree(shop, {"app.min.js": "a=1"})
    status, output, reports = call("index", shop, "--project", "shop", "--format", "jsonl")
    added = {change["path"]: change for change in records(output)}
    assert status == 0 and set(added) == set(SHOP) and "app.min.js: minified" in reports
    old = added["README.md"]
    assert old == {"id": old["id"], "project": "shop", "path": "README.md", "action": "add"}

    write_tree(shop, {"README.md": "By pigeon."})
    assert call("index", shop, "--dry-run")[1] == "[shop] README.md  +1 -1\n"
    _, output, reports = call("index", shop, "--format", "gitlab")
    _, version, adds, deletes = (part.splitlines() for part in output.split("--section-start--\n"))
    assert version[0] == "version,build_time" and version[1].endswith(" UTC")
    assert adds[0] == "id" and len(adds) == 2 and deletes == ["deleted_id", old["id"]]
    assert "app.min.js: minified" in reports


def test_several_projects_status_and_removal(shop, tmp_path, call, monkeypatch):
    blog = write_tree(tmp_path / "blog", {"post.md": "Parcels by owl."})
    store = ("--store", tmp_path / "all.db", "--format", "jsonl")
    assert call("index", shop, *store, "--status")[1] == "" and not store[1].exists()
    call("index", shop, *store, "--project", "shop", "--size", 64)
    call("index", blog, *store, "--project", "blog")

    def found(*arguments):
        return {hit["project"] for hit in records(call("search", "parcels", *arguments, *store)[1])}

    monkeypatch.chdir(tmp_path)
    assert found() == {"shop", "blog"}
    assert found("--project", "blog") == found(blog) == {"blog"}
    listed = records(call("index", *store, "--status")[1])
    assert [(s["project"], s["files"], s["size"]) for s in listed] == [
        ("blog", 1, 64),
        ("shop", 5, 64),
    ]
    monkeypatch.chdir(blog)
    (blog / "post.md").rename(blog / "news.md")
    assert "news.md" in call("search", "owl", *store)[1]
    (gone,) = records(call("index", *store, "--project", "blog", "--remove")[1])
    assert (gone["path"], gone["action"], found()) == ("news.md", "delete", {"shop"})


def test_a_settings_file_never_makes_a_search_index_again(shop, call):
    write_tree(shop, {"seamline.toml": "size = 30\n"})

    def size_after(*arguments):
        call(*arguments)
        return records(call("index", shop, "--status", "--format", "jsonl")[1])[0]["size"]

    assert size_after("search", "cart", shop) == 30
    assert size_after("index", shop, "--size", 50) == size_after("search", "cart", shop) == 50
    assert size_after("index", shop) == 30


def test_a_search_does_not_wait_for_a_long_writer(shop, tmp_path):
    store, notices = tmp_path / "store.db", []
    update(shop, store)
    write_tree(shop, {"new.md": "Parcels by owl."})
    with open_store(store).lock(None, 0), Index(shop, store, on_notice=notices.append) as index:
        assert paths(index.search("parcels", 1)) == ["README.md"]
    assert [notice.kind for notice in notices] == ["fallback"]


def test_similar(shop, call):
    found = call("search", "--similar", "shop/checkout.py:5", shop)[1]
    assert found.startswith(f"── {shop.as_posix()}/shop/cart.py")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["search", ""], "the query is empty"),
        (["search", "x", "absent"], "no such folder"),
        (["search", "x", "--top", "0"], "top cannot be 0"),
        (["search", "x", "--similar"], "FILE:LINE"),
        (["search", "x", "--store", "mysql://user:secret@localhost/db"], "unknown kind of store"),
        (["index", "--rev=--output=x"], "is not a revision"),
        (["index", "--rev", "main"], "has no revisions"),
        (["index", "--", "--upload-pack=x"], "cannot start with '-'"),
        (["index", "--embedder", "nonesuch"], "unknown embedder"),
        (["index", "--jobs", "0"], "jobs cannot be 0"),
        (["index", "--remove"], "has no project"),
    ],
)
def test_wrong_calls(shop, call, monkeypatch, arguments, message):
    monkeypatch.chdir(shop)
    status, output, reports = call(*arguments)
    assert (status, output, reports.count("\n")) == (2, "", 1)
    assert message in reports and "secret" not in reports

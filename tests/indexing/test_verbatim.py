"""What stands in the index verbatim comes first, and a function's parts stay together."""

import pytest
from indexes import paths, write_tree

from seamline import Index

LONG_BODY = "".join(f"    count += weigh(rows[{n}], {n});\n" for n in range(120))
TREE = {
    "src/prune.ts": "export function pruneRows(ledger) {\n  // prune stale ledger rows\n}\n",
    "src/jobs/nightly.ts": "export const run = (db) => db.pruneStaleLedgerRows(30);\n",
    "src/samples.c": "int maxmemory_samples(int samples, int maxmemory) {\n  return samples;\n}\n",
    "src/config.c": 'void load() { set("maxmemory-samples", "it is not a row", "no row"); }\n',
    "src/rows.c": "int row(int not_row) {\n  return not_row; /* a row, or not */\n}\n",
    "src/db.h": "int expireIfNeeded(int key);\n",
    "src/db.c": f"/* Drop a key. */\nint expireIfNeeded(int key) {{\n{LONG_BODY}}}\n",
    "src/use.c": "void get(void) {\n  expireIfNeeded(1);\n  expireIfNeeded(2);\n}\n",
    "forms.py": "class Form:\n    def save(self):\n        '''Save it as Model.save would.'''\n",
    "a/b/base.py": "class Model:\n    def save(self):\n        pass\n",
    "Cart.java": "class Cart {\n  Cart() {\n    items = 0;\n  }\n}\n",
    "README.md": "# Setup\n\nEdit compose.yaml, then read docs/upgrade.md on how to upgrade.\n",
    "compose.yaml": "services:\n  web: {}\n",
    "docs/upgrade.md": "# Newer versions\n\nStop the service first.\n",
    "app/[id]/page view.tsx": "export const Page = () => null;\n",
    "app/[id]/route.ts": "export const GET = () => null;\n",
    "notes/1.md": "Işık açık kaldı.\n",
    "notes/2.md": "IŞIK KAPALI.\n",
    "notes/3.md": "Kaşık masada.\n",
}


@pytest.fixture
def notices():
    return []


@pytest.fixture
def index(tmp_path, notices):
    with Index(write_tree(tmp_path, TREE), on_notice=notices.append) as opened:
        yield opened


@pytest.mark.parametrize(
    ("query", "path"),
    [
        ("pruneStaleLedgerRows", "src/jobs/nightly.ts"),
        ("maxmemory-samples", "src/config.c"),
        ("it is not a row", "src/config.c"),
        ('"not a"', "src/config.c"),
        ("no row", "src/config.c"),
        ("Model.save", "a/b/base.py"),
        ("Form#save()", "forms.py"),
        ("compose.yaml", "compose.yaml"),
        ("docs\\upgrade.md", "docs/upgrade.md"),
        ("/home/me/shop/src/use.c:2", "src/use.c"),
        ("[id]/route.ts", "app/[id]/route.ts"),
    ],
)
def test_the_first_hit(index, notices, query, path):
    assert paths(index.search(query, 1)) == [path] and not notices


def test_a_message_of_common_words_is_found_beyond_the_candidates(tmp_path):
    rivals = {f"{n}.py": "def open_file():\n    return 'file open not'\n" for n in range(150)}
    # It has the words too, but far apart, so it must not use up the 3 MB that may be read.
    rivals["large.md"] = ("lorem ipsum\n\n" * 130_000).join(("file ", "not ", "open"))
    holder = f'void run(void) {{\n{LONG_BODY[:900]}\ndie("file not open");\n}}\n'
    with Index(write_tree(tmp_path, rivals | {"tests/z.c": holder})) as index:
        assert paths(index.search("file not open", 1)) == ["tests/z.c"]
        assert "tests/z.c" not in paths(index.search("file not open", exclude="tests"))


def test_a_name_that_is_nowhere_is_said_to_be(index, notices):
    index.search("zeppelins")
    index.search("how are zeppelins counted")
    assert not notices
    index.search("count_zeppelins_v9")
    index.search("pruneStaleLedgerRows", language="c")
    said = [notice.cause.partition(" is in none")[0] for notice in notices]
    assert said == ["'count_zeppelins_v9'", "'pruneStaleLedgerRows'"]


def test_the_parts_of_a_function_come_together_and_are_marked(index):
    hits = index.search("expireIfNeeded")
    parts = [hit for hit in hits if hit.partial]
    assert hits[: len(parts)] == parts and len(parts) > 2 and hits[0].chunk.start_line == 1
    lines = {n for hit in parts for n in range(hit.chunk.start_line, hit.chunk.end_line + 1)}
    assert set(paths(parts)) == {"src/db.c"} and len(lines) == TREE["src/db.c"].count("\n")
    assert paths(hits[len(parts) :])[:2] == ["src/db.h", "src/use.c"]


def test_a_whole_constructor_is_not_partial(tmp_path):
    members = "".join(f"  int size{n}() {{\n    return {n};\n  }}\n" for n in range(9))
    write_tree(tmp_path, {"Cart.java": f"class Cart {{\n{members}  Cart() {{\n  }}\n{members}}}\n"})
    with Index(tmp_path, strategy="units") as index:
        assert not any(hit.partial for hit in index.search("Cart", 30))


def test_turkish_i(index):
    assert sorted(paths(index.search("ışık", 2))) == ["notes/1.md", "notes/2.md"]


def test_every_store_answers_alike(place, tmp_path):
    tree, answers = write_tree(tmp_path / "tree", TREE), []
    report = 'Rows never expire\n\nIt says "it is not a row".\n    at get (src/use.c:2:1)'
    queries = ("[id]/route.ts", "compose.yaml", "Model.save", "count_zeppelins_v9", report)
    for store in (place, tmp_path / "peer.sqlite"):
        said = []
        with Index(tree, store, on_notice=said.append) as index:
            answers.append([*(paths(index.search(query, 3)) for query in queries), said])
    assert answers[0] == answers[1]


def test_a_later_name_of_a_group_is_a_definition(tmp_path):
    files = {
        "settings.py": "MAIL_HOST = 'localhost'\nMAIL_PORT = 25\nMAIL_USER = ''\n",
        "mail.py": 'def mail_port():\n    """MAIL_PORT, MAIL_PORT."""\n    return MAIL_PORT\n',
    }
    with Index(write_tree(tmp_path, files)) as index:
        assert paths(index.search("MAIL_PORT")) == ["settings.py", "mail.py"]


def test_a_logged_notice_about_no_file_names_none(tmp_path, caplog):
    with Index(write_tree(tmp_path / "tree", TREE), tmp_path / "index") as index:
        index.update()
        index.search("weighSacks")
    assert caplog.messages[-1].startswith("fallback: 'weighSacks' is in none")

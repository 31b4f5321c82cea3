"""What every store must do, at its own interface. `stores/base.py` says it in words."""

import random
from contextlib import closing
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from indexes import SHOP, WordCounts, functions

from seamline.chunking.options import ChunkOptions
from seamline.embedding import load_embedder
from seamline.indexing.prepare import Pending, prepare
from seamline.indexing.query import parse_query
from seamline.indexing.terms import TEXT, stem, term
from seamline.records import Source
from seamline.sources.languages import detect_language
from seamline.stores import open_store
from seamline.stores.base import BusyError, CandidateQuery, FileState, Filter, IndexedFile
from seamline.stores.keywords import TermCounts

EMBEDDER = load_embedder(WordCounts())
TREE = SHOP | {"steps.py": functions("step", 12) + functions("price", 12)}


@pytest.fixture(params=["sqlite", "postgres", "opensearch"])
def kind(request):
    return request.param


def prepared(path, text, project="p"):
    source = Source(path, text, detect_language(path, text))
    pending = Pending(source, path, FileState("stamp", f"digest of {len(text)}"))
    return prepare(ChunkOptions.of(size=40), project, EMBEDDER, [pending])[0].file


FILES = {path: prepared(path, text) for path, text in TREE.items()}


def query_for(query, wanted=None, keywords=1000, regions=1000, leaves=1000, flat=False):
    question = parse_query(query)
    vector = EMBEDDER.embed([query])[0] if leaves else None
    lists = keywords, regions, leaves
    return CandidateQuery(question.terms, question.shares, vector, wanted or Filter(), *lists, flat)


def retrieve(store, asked):
    with store.snapshot() as snapshot:
        found = snapshot.candidates(asked)
        return found, snapshot.fetch(found.keys)


def retrieved_paths(store, asked):
    return {chunk.path for chunk, _ in retrieve(store, asked)[1]}


@pytest.fixture
def empty(store):
    with store.lock(None, 0):
        generation = store.create({"name": "first"}, 32)
        store.activate(generation)
        store.put_project(generation, "p", {})
    return generation._replace(live=True)


@pytest.fixture
def filled(store, empty):
    store.write(empty, "p", list(FILES.values()))
    store.optimize(empty)
    return empty


def test_a_new_store_is_empty(store):
    assert store.generations() == [] and store.live() is None
    with store.snapshot() as snapshot:
        assert snapshot is None


def test_files_come_back_as_written(store, filled):
    assert store.generations() == [filled]
    assert store.files(filled, "p") == {path: file.state for path, file in FILES.items()}
    for path, file in FILES.items():
        assert store.read(filled, "p", path) == file.text
    listed = store.chunk_ids(filled, "p", ["steps.py", "absent"])
    assert listed["steps.py"] == [chunk.id for chunk in FILES["steps.py"].text.chunks]
    assert not listed.get("absent")
    assert store.read(filled, "p", "absent") is None
    assert store.files(filled, "other") == {}


def test_odd_names_and_texts_stay_as_they_are(store, empty):
    project, path = 'it\'s "a"; DROP TABLE files -- */%_\udcff', "caf\udce9/a'b\\c\n*.txt"
    file = prepared(path, "A NUL \0 and an emoji 🧵 in the text.\r\n", project)
    store.put_project(empty, project, {"location": path})
    store.write(empty, project, [file, IndexedFile("blob", FileState("s", "", f"named {path}"))])
    assert store.projects(empty)[project] == {"location": path}
    assert store.files(empty, project)["blob"].skipped == f"named {path}"
    assert store.read(empty, project, path) == file.text
    found, fetched = retrieve(store, query_for("emoji", Filter((project,))))
    assert list(found.paths) == [(project, path)]
    assert [chunk for chunk, _ in fetched] == file.text.chunks


def test_gaps_are_kept(store, empty):
    file = FILES["README.md"]
    store.write(empty, "p", [replace(file, text=replace(file.text, gaps=[(900, " \0\n")]))])
    assert list(store.read(empty, "p", "README.md").gaps) == [(900, " \0\n")]


def test_writing_twice_is_as_once(store, filled):
    before = retrieve(store, query_for("price"))[0].statistics
    store.write(filled, "p", list(FILES.values()), removed=["never there"])
    found, fetched = retrieve(store, query_for("price"))
    assert len(fetched) == len({chunk.id for chunk, _ in fetched}) == before.chunks
    assert found.statistics.document_frequencies.tolist() == before.document_frequencies.tolist()


def test_replacing_removing_and_restamping(store, filled):
    shorter = prepared("steps.py", "def zebra():\n    pass\n")
    store.write(filled, "p", [shorter], ["shop/cart.py"], {"README.md": "new"})
    assert store.read(filled, "p", "steps.py") == shorter.text
    assert store.files(filled, "p")["README.md"] == replace(FILES["README.md"].state, stamp="new")
    assert retrieved_paths(store, query_for("step customer", leaves=0)) == {
        "steps.py"
    }  # by its path
    assert retrieved_paths(store, query_for("zebra")) == set(FILES) - {"shop/cart.py"}


def test_vectors_are_found_by_passage(store, filled):
    file = FILES["steps.py"]
    found = store.vectors(filled, [*file.passages, 12345])
    assert set(found) == set(file.passages)
    np.testing.assert_array_equal([found[digest] for digest in file.passages], file.vectors)
    assert store.vectors(store.create({}, 32), file.passages) == {}


def test_features_and_statistics_are_exact(store, filled):
    asked = query_for("total price of the cart")
    found, fetched = retrieve(store, asked)
    term_counts = [counts for file in FILES.values() for counts in file.term_counts]
    totals = found.statistics
    assert (totals.files, totals.chunks) == (len(FILES), len(term_counts))
    assert totals.length == sum(counts.length for counts in term_counts)
    assert (
        totals.document_frequencies.tolist()
        == sum(counts.counts_of(asked.terms) > 0 for counts in term_counts).tolist()
    )
    assert len(fetched) == len(term_counts)
    for row, (chunk, region) in enumerate(fetched):
        file, ordinal = FILES[chunk.path], found.ordinals[row]
        assert chunk == file.text.chunks[ordinal]
        assert region == file.regions[file.parents[ordinal]]
        assert found.paths[found.file_rows[row]] == ("p", chunk.path)
        assert found.categories[row] == chunk.category
        for features, place, counts, vector in (
            (found.chunks, row, file.term_counts[ordinal], file.vectors[ordinal]),
            (
                found.files,
                found.file_rows[row],
                TermCounts.total(file.term_counts),
                file.file_vector[0],
            ),
        ):
            assert features.counts[place].tolist() == counts.counts_of(asked.terms).tolist()
            assert features.lengths[place] == counts.length
            assert features.cosines[place] == pytest.approx(vector @ asked.vector, abs=5e-3)


def test_keywords_find_the_best(store, filled):
    assert retrieved_paths(store, query_for("courier", leaves=0)) == {"README.md"}
    asked = query_for("value deadline", keywords=1, leaves=0)
    assert retrieved_paths(store, asked) == {"shop/sessions.py"}
    assert retrieved_paths(store, query_for("xylophone", leaves=0)) == set()


def test_leaves_come_from_the_nearest_region_unless_flat(store, filled):
    asked = query_for("Parcels leave by courier.", keywords=0, regions=1)
    regions = [
        (vector @ asked.vector, file, place)
        for file in FILES.values()
        for place, vector in enumerate(file.region_vectors)
    ]
    _, file, place = max(regions, key=lambda region: region[0])
    leaves = zip(file.text.chunks, file.parents, strict=True)
    expected = {chunk for chunk, parent in leaves if parent == place}
    assert {chunk for chunk, _ in retrieve(store, asked)[1]} == expected

    cosines = sorted(vector @ asked.vector for file in FILES.values() for vector in file.vectors)
    found, _ = retrieve(store, asked._replace(flat=True, leaf_level_top_k=5))
    assert sorted(found.chunks.cosines) == pytest.approx(cosines[-5:], abs=5e-3)


def test_more_regions_are_kept_where_there_are_many_chunks(store, empty):
    with store.lock("p", 0):
        store.write(empty, "p", [prepared(f"{n}.txt", f"Parcel {n}.") for n in range(150)])
    asked = query_for("parcel", keywords=0, regions=2)
    assert len(retrieved_paths(store, asked)) == 2
    assert len(retrieved_paths(store, asked._replace(widens=True))) == 4


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (Filter(languages=("c",)), "native/hash.c"),
        (Filter(categories=("section",)), "README.md"),
        (Filter(include=("native",)), "native/hash.c"),
        (Filter(include=("*.py",), exclude=("/steps.py", "**/c*.py")), "shop/sessions.py"),
    ],
)
def test_filters_come_before_the_cut(store, filled, wanted, expected, flat):
    query = "Step 3 of price. return value"
    assert retrieved_paths(store, query_for(query, wanted, 0, 1, 1, flat)) == {expected}
    keywords = query_for(f"{query} key courier deadline", wanted, keywords=1, leaves=0)
    assert retrieved_paths(store, keywords) == {expected}


def test_projects_are_kept_apart_and_searched_together(store, filled):
    store.put_project(filled, "q", {"rev": "main"})
    store.write(filled, "q", [prepared("README.md", "Parcels go by pigeon.", "q")])
    assert store.projects(filled) == {"p": {}, "q": {"rev": "main"}}
    together, _ = retrieve(store, query_for("parcels", leaves=0))
    assert set(together.paths) == {("p", "README.md"), ("q", "README.md")}
    alone, _ = retrieve(store, query_for("parcels", Filter(("q",))))
    assert list(alone.paths) == [("q", "README.md")]
    assert (alone.statistics.chunks, alone.statistics.document_frequencies.max()) == (1, 1)
    store.put_project(filled, "q", None)
    assert store.projects(filled) == {"p": {}}


def test_a_draft_is_unseen_until_it_is_activated(store, filled):
    draft = store.create({"name": "second"}, 32)
    store.put_project(draft, "p", {})
    store.write(draft, "p", [prepared("new.txt", "Parcels go by pigeon.")])
    assert retrieved_paths(store, query_for("pigeon")) == set(FILES)
    assert store.live() == filled
    store.activate(draft)
    assert retrieved_paths(store, query_for("pigeon")) == {"new.txt"}
    assert set(store.files(filled, "p")) == set(FILES)
    store.drop(filled)
    assert store.generations() == [draft._replace(live=True)]
    newest = store.create({}, 32)
    store.drop(newest)
    assert filled.id < draft.id < newest.id < store.create({}, 32).id


def test_a_reader_sees_what_another_wrote(store, place, filled):
    assert retrieved_paths(store, query_for("pigeon", leaves=0)) == set()
    with closing(open_store(place)) as other:
        other.write(filled, "p", [prepared("new.txt", "Parcels go by pigeon.")])
    assert retrieved_paths(store, query_for("pigeon", leaves=0)) == {"new.txt"}


@pytest.mark.parametrize(("held", "asked"), [("p", "p"), ("p", None), (None, "p"), (None, None)])
def test_the_lock_keeps_out_writers_but_not_readers(store, place, filled, held, asked):
    with closing(open_store(place)) as other:
        with store.lock(held, 0):
            with pytest.raises(BusyError), other.lock(asked, 0):
                pass
            assert retrieved_paths(other, query_for("courier", leaves=0)) == {"README.md"}
        with other.lock(asked, 0):
            pass


def holding(store, words, wanted=None, **options):
    terms = [term(TEXT, stem(word)) for word in words.split()]
    with store.snapshot() as snapshot:
        return [path for _, path in snapshot.files(wanted or Filter(), terms, **options)]


def test_files_are_read_in_bulk(store, filled):
    store.write(filled, "p", [IndexedFile("blob", FileState("s", "", "binary"))])
    with store.snapshot() as snapshot:
        keys = snapshot.files(Filter())
        assert keys == [("p", path) for path in sorted(TREE)]
        asked = [*keys[::-1], ("p", "absent")]
        assert [(s.path, s.text) for _, s in snapshot.sources(asked)] == sorted(TREE.items())[::-1]
        assert list(snapshot.symbols(asked)) == [(key, FILES[key[1]].symbols) for key in asked[:-1]]
        assert snapshot.metadata(asked) == {}
        assert snapshot.files(Filter(("q",))) == []
        assert snapshot.files(Filter(("p",), languages=("c",))) == [("p", "native/hash.c")]
    assert all(file.symbols for file in FILES.values())
    assert store.skipped(filled, "p") == {"blob": "binary"} and not store.skipped(filled, "q")


def test_files_are_found_by_all_their_terms(store, filled):
    assert holding(store, "step price") == ["steps.py"]  # no one chunk need have both
    assert holding(store, "step price", Filter(exclude=("steps.py",))) == []
    assert holding(store, "step zeppelin") == []


def test_files_are_found_by_the_terms_of_one_chunk(store, filled):
    apart = "# zeppelin\n" + functions("step", 12) + "# hangar\n"
    store.write(filled, "p", [prepared("apart.py", apart), prepared("one.py", "hangar = zeppelin")])
    assert holding(store, "zeppelin hangar") == ["apart.py", "one.py"]
    assert holding(store, "zeppelin hangar", in_one_chunk=True) == ["one.py"]
    assert holding(store, "unheard", in_one_chunk=True) == []


def test_files_are_found_by_their_terms_after_any_edits(store, empty):
    chance, words, files = random.Random(0), ["ant", "bee", "cow", "dog", "eel", "fox"], {}

    def some_file(path):
        bodies = (" + ".join(chance.sample(words, 2) * 8) for _ in range(chance.randint(1, 3)))
        return prepared(path, "".join(f"def f():\n    return {body}\n\n" for body in bodies))

    for _ in range(4):
        gone, *written = chance.sample([f"{number}.py" for number in range(12)], 7)
        files = {path: file for path, file in files.items() if path != gone}
        files |= {path: some_file(path) for path in written}
        store.write(empty, "p", [files[path] for path in written], [gone])
        for first, second in combinations(words, 2):
            texts = {path: [c.text for c in files[path].text.chunks] for path in sorted(files)}
            in_one = [p for p in texts if any(first in t and second in t for t in texts[p])]
            in_all = [p for p in texts if first in str(texts[p]) and second in str(texts[p])]
            assert holding(store, f"{first} {second}") == in_all
            assert holding(store, f"{first} {second}", in_one_chunk=True) == in_one


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("import zeppelin\n\ndef f():\n    return 1\n", {"category": "function"}),
        ("zeppelin\n", {"category": "function"}),
        ("zeppelin", {"size": 5, "tokenizer": "chars"}),
    ],
)
def test_a_word_that_no_chunk_holds_is_not_missed(store, filled, text, options):
    pending = Pending(Source("odd.py", text, "python"), "", FileState("", ""))
    file = prepare(ChunkOptions.of(**options), "p", EMBEDDER, [pending])[0].file
    assert not any("zeppelin" in chunk.text for chunk in file.text.chunks)
    store.write(filled, "p", [file])
    assert holding(store, "zeppelin") == ["odd.py"]
    with store.snapshot() as snapshot:
        assert [source.text for _, source in snapshot.sources([("p", "odd.py")])] == [text]


def test_pages_and_metadata_are_kept(store, empty):
    file, metadata = FILES["README.md"], {"who": "caf\udce9 \0", "n": [1, {"a": None}]}
    chunks = [replace(chunk, page=1, end_page=2) for chunk in file.text.chunks]
    text = replace(file.text, chunks=chunks, pages=(0, 9), metadata=metadata)
    store.write(empty, "p", [replace(file, text=text), FILES["steps.py"]])
    assert store.read(empty, "p", "README.md") == text
    assert store.files(empty, "p", ["README.md", "absent"]) == {"README.md": file.state}
    fetched = retrieve(store, query_for("shop", Filter(languages=("markdown",))))[1]
    assert {(chunk.page, chunk.end_page) for chunk, _ in fetched} == {(1, 2)}
    with store.snapshot() as snapshot:
        keys = snapshot.files(Filter())
        assert [source.pages for _, source in snapshot.sources(keys)] == [(0, 9), ()]
        assert snapshot.metadata(keys) == {("p", "README.md"): metadata}

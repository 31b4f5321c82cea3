import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seamline.indexing.terms import (
    TEXT,
    count_terms,
    parts,
    stems,
    term,
    text_terms,
    word_terms,
)
from seamline.records import Chunk, Source
from seamline.runs import runs
from seamline.sources.generated import generated_cause
from seamline.sources.languages import detect_language
from seamline.stores.keywords import TermCounts


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("parseHTTPHeader_v2", "parse http header v 2"),
        ("getURLs", "get urls"),
        ("__init__", "init"),
        ("получитьИмя", "получить имя"),
        ("键过期", "键 过 期 键过 过期"),
    ],
)
def test_parts(run, expected):
    assert parts(run.encode()) == expected.split()


@given(st.text("aAsSbB_ 1.éЖ键", max_size=120) | st.text(max_size=40) | st.just("aB" * 300))
def test_the_quick_bag_is_the_obvious_one(text):
    [counted] = count_terms([Chunk("", "", "text", text, 0, 0, 1, 1, 0, "text", (), (), "")])
    obvious = Counter(term(TEXT, word) for run in runs(text) for word in stems(run))
    assert counted.length == obvious.total()
    assert counted.terms.tolist() == sorted(obvious)
    assert counted.counts.tolist() == [min(obvious[key], 255) for key in sorted(obvious)]
    again = TermCounts.from_bytes(bytes(counted))
    assert np.array_equal(again.terms, counted.terms) and np.array_equal(
        again.counts, counted.counts
    )


def test_any_letter_gives_the_terms_of_the_stems_wherever_it_stands_in_a_word():
    for letter in map(chr, [*range(0x80, 0xE80), 0x1E9E, 0xFB01, 0x1D400]):
        for word in (letter, f"{letter}ings", f"é{letter}", f"да{letter}a"):
            obvious = [term(TEXT, stem) for stem in stems(word.encode())]
            assert text_terms(word).tolist() == obvious


@given(st.text("aAsSbB_ 1.é“—键\u0301", max_size=30))
def test_a_whole_word_always_gives_its_terms(text):
    for word in re.findall(r"\w+", text):
        assert set(word_terms(word)) <= set(text_terms(text).tolist())
        assert bool(word_terms(word)) == (word.isascii() and bool(word.strip("_")))


TABLE = "0x1f, 0x2e, 0x3d, 0x4c,\n" * 4000
CODE = "int add(int a, int b) {\n    return a + b;\n}\n"


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        ("app.min.js", "a=1", "minified"),
        ("bundle.js", "function a(b){return b+1};" * 400, "minified"),
        ("web/package-lock.json", "{}", "lock file"),
        ("app.js.map", "{}", "source map"),
        ("points.csv", "12,34,north\n" * 30_000, "KiB of csv"),
        ("font.h", TABLE, "table of numbers"),
        ("curves.c", TABLE + CODE * 400, None),
        ("add.c", CODE * 4000, None),
        ("essay.md", ("A long paragraph on a single line. " * 60 + "\n\n") * 9, None),
        ("essay.txt", "缓存中的键会在午夜过期。" * 900, None),
        ("manual.xml", "<p>The pump must be primed before it is used.</p>\n" * 9000, None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_generated_files(path, text, cause):
    found = generated_cause(Source(path, text, detect_language(path, text)))
    assert cause in found if cause else found is None

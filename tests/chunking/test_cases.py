"""Small inputs on which other chunkers fail."""

import base64
import json
from itertools import pairwise
from pathlib import Path

import pytest
from guarantees import check_guarantees

import seamline

CASES = {
    case["id"]: case
    for case in json.loads(Path(__file__).with_name("cases.json").read_text(encoding="utf-8"))
}


@pytest.fixture
def chunk_case(tmp_path):
    def chunk_case(name, **options):
        case = CASES[name]
        if "base64" in case:
            data = base64.b64decode(case["base64"])
            text = data.decode("shift_jis")
        else:
            text = case.get("text") or "".join(part * count for part, count in case["repeat"])
            data = text.encode()
        file = tmp_path / case["filename"]
        file.write_bytes(data)
        size, overlap = case["size"], case.get("overlap", 0)
        chunks = list(seamline.Chunker(size=size, overlap=overlap, **options).chunk_paths([file]))
        check_guarantees(text, chunks, size, overlap)
        for wanted in case.get("together", ()):
            assert any(wanted in chunk.text for chunk in chunks), wanted
        return chunks

    return chunk_case


@pytest.mark.parametrize("name", CASES)
def test_guarantees_hold_and_what_belongs_together_stays_so(chunk_case, name):
    chunks = chunk_case(name)
    if CASES[name].get("overlap"):
        assert all(
            before.text[after.start - before.start :].strip() for before, after in pairwise(chunks)
        )


def test_a_giant_comment_is_cut_at_line_ends(chunk_case):
    assert all(chunk.text.endswith("\n") for chunk in chunk_case("giant-block-comment"))


@pytest.mark.parametrize("strategy", ["auto", "semantic"])
def test_chinese_is_cut_after_sentence_marks(chunk_case, strategy):
    chunks = chunk_case("cjk-sentences", strategy=strategy)
    assert len(chunks) > 1
    assert all(chunk.text.rstrip()[-1] in "。！？" for chunk in chunks)


def test_a_large_file_still_holds_whole_functions(chunk_case):
    for chunk in chunk_case("source-over-32kb"):
        assert chunk.text.startswith("export function") and chunk.text.rstrip().endswith("}")


def test_a_signature_stays_with_its_body_and_no_brace_is_alone(chunk_case):
    chunks = chunk_case("signature-left-alone")
    assert len(chunks) > 1
    assert all(chunk.text.strip() != "}" and chunk.scope == ("stocktake",) for chunk in chunks)


def test_methods_are_scoped_by_their_class_and_not_by_its_macro(chunk_case):
    with_methods = [chunk for chunk in chunk_case("cpp-export-macro") if "int Take" in chunk.text]
    assert len(with_methods) > 1
    assert all(chunk.scope == ("Silo",) for chunk in with_methods)

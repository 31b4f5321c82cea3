"""Input that is no program, or is nested beyond any stack."""

import pytest
from cfamily_trees import FILENAMES, TOKENS, check_tree
from guarantees import check_guarantees
from hypothesis import given, settings
from hypothesis import strategies as st

import seamline
from seamline.structure.units import descend

FOUND_BY_FUZZING = [
    "\n#if A\n@implementation A",
    "#if A\nf(\n#endif\n" * 50,
    "a throw.b {}",
]


def check(text, path, size):
    units = seamline.outline(text, path=path)
    check_tree(text, units)
    chunks = seamline.chunk(text, path=path, size=size, tokenizer="chars")
    check_guarantees(text, chunks, size, count=len, units=units)


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(TOKENS), max_size=40), st.sampled_from(FILENAMES), st.integers(8, 99)
)
def test_any_sequence_of_tokens(tokens, path, size):
    check("".join(tokens), path, size)


@pytest.mark.parametrize("path", FILENAMES)
@pytest.mark.parametrize("text", FOUND_BY_FUZZING, ids=range(len(FOUND_BY_FUZZING)))
def test_what_fuzzing_found(text, path):
    check(text, path, 24)


@pytest.mark.parametrize(
    ("opener", "closer"),
    [("namespace a {\n", "}\n"), ("#if A\n", "#endif\n"), ("class A {\n", "};\n")],
)
def test_containers_open_to_any_depth(opener, closer):
    depth = 5000
    units = seamline.outline(f"{opener * depth}void f();\n{closer * depth}", path="a.cpp")
    *_, (innermost, level) = descend(units)
    assert (innermost.name, level) == ("f", depth)


@pytest.mark.parametrize("piece", ["{", "}", "(", "/*", '"\n', "'", 'R"(', "#if 0\n", "f(){\n"])
def test_thousands_left_open(piece):
    text = f"int first;\n{piece * 3000}"
    check_tree(text, seamline.outline(text, path="a.cpp"))

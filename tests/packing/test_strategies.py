"""The study's strategies and presets, and the traps in its code."""

from itertools import pairwise
from pathlib import Path

import pytest
from pack_reading import c_functions, read_pack

import seamline


def names(packs):
    return [[Path(chunk.path).name for chunk in pack.chunks] for pack in packs]


def spans(packs):
    return [(chunk.start_line, chunk.end_line) for pack in packs for chunk in pack.chunks]


@pytest.fixture
def mixed(tree):
    small = {name: f"int {name[0]};\n" for name in ("a.c", "b.c", "d.c", "e.c")}
    return tree({**small, "c.c": c_functions("c", 16)})


@pytest.mark.parametrize("strategy", ["packed_fixed", "packed_syntactic"])
def test_packs_keep_path_order_and_parts_go_alone(mixed, strategy):
    packs = seamline.pack(mixed, strategy=strategy, size=400)
    assert names(packs) == [["a.c", "b.c"], ["c.c"], ["c.c"], ["d.c", "e.c"]]


@pytest.mark.parametrize("strategy", ["fixed_token", "syntactic_token", "file", "original"])
def test_unpacked_strategies_give_each_file_its_own_pack(mixed, strategy):
    assert names(seamline.pack(mixed, strategy=strategy)) == [[f"{name}.c"] for name in "abcde"]


def test_syntactic_cuts_between_functions_and_at_the_size_given(tree):
    root = tree({"a.c": c_functions("f", 600)})
    packs = list(seamline.pack(root, strategy="syntactic_token", size=5000, overlap=0))
    assert all(pack.chunks[0].text.startswith("int f_") for pack in packs)
    assert all(pack.tokens > 4900 for pack in packs[:-2])


def test_overlap_is_a_tenth_by_default_and_zero_means_zero(tree):
    root = tree({"a.c": c_functions("f", 100)})
    for overlap, shared in ((None, True), (0, False)):
        chunks = [pack.chunks[0] for pack in seamline.pack(root, size=500, overlap=overlap)]
        assert {after.start < before.end for before, after in pairwise(chunks)} == {shared}


@pytest.mark.parametrize("strategy", ["file", "project"])
def test_file_and_project_take_a_fraction_of_the_context_window(tree, strategy):
    root = tree({"a.txt": "word\n" * 2000})
    for fraction, size in ((None, 700), (0.5, 500)):
        packs = seamline.pack(root, strategy=strategy, context_window=1000, fraction=fraction)
        assert size - 10 < max(pack.tokens for pack in packs) <= size


def test_project_packs_files_together(mixed):
    assert names(seamline.pack(mixed, strategy="project")) == [["a.c", "b.c", "c.c", "d.c", "e.c"]]


def test_original_widens_windows_and_shows_the_files_own_numbers(tree):
    lines = [f"call({number});\n" for number in range(1, 251)]
    lines[84] = lines[94] = "\n"  # the earliest of the 20 lines before 101 is taken
    lines[104] = "if (x) {\n"
    lines[199:202] = ["#define A \\\n", "  b \\\n", "  c\n"]
    packs = list(seamline.pack(tree({"a.c": "".join(lines)}), strategy="original", lines=100))
    assert spans(packs) == [(1, 105), (85, 205), (201, 250)]
    assert '">\n 85: \n 86: call(86);\n' in packs[1].text


def test_original_numbers_a_file_that_fits(tree):
    [pack] = seamline.pack(tree({"a.c": "int a;\nint b;"}), strategy="original")
    assert "  1: int a;\n  2: int b;\n" in pack.text


def test_original_repeats_no_endless_continuation(tree):
    packs = seamline.pack(tree({"a.c": "x \\\n" * 5000}), strategy="original", lines=50)
    assert sum(last - first + 1 for first, last in spans(packs)) < 5200


@pytest.mark.parametrize(
    ("preset", "strategy", "size"),
    [
        ("balanced", "packed_syntactic", 5500),
        ("precision", "packed_syntactic", 20000),
        ("recall", "packed_fixed", 2500),
        ("fast", "packed_syntactic", 6500),
        ("fewest", "packed_syntactic", 11000),
    ],
)
def test_presets(tree, preset, strategy, size):
    root = tree({"a.c": c_functions("f", 900)})
    packs = list(seamline.pack(root, preset=preset))
    assert len(packs) > 1
    assert packs == list(seamline.pack(root, strategy=strategy, size=size, overlap="10%"))


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "best"}, {"strategy": "syntax"}, {"style": "html"}, {"size": 0}, {"size": 20},
        {"size": "big"}, {"overlap": "90%"}, {"lines": 0}, {"query": " "}, {"jobs": 0},
        {"strategy": "file", "fraction": 1.5}, {"strategy": "file", "fraction": float("nan")},
        {"strategy": "project", "context_window": -1}, {"tokenizer": "nonsense"},
    ],
)  # fmt: skip
def test_wrong_options_raise_at_the_call(mixed, options):
    with pytest.raises(seamline.OptionError):
        seamline.pack(mixed, **options)


def test_an_option_that_does_nothing_is_reported(mixed):
    notices = []
    seamline.pack(mixed, lines=10, on_notice=notices.append)
    assert [notice.cause for notice in notices] == [
        "strategy packed_syntactic has no use for --lines"
    ]


def test_a_name_too_long_for_the_size_fails_alone(tree):
    notices = []
    root = tree({"a.c": "int a;\n", "x1" * 100 + ".c": "int x;\n"})
    [pack] = seamline.pack(root, size=120, on_notice=notices.append)
    assert [piece.text for piece in read_pack(pack.text)] == ["int a;\n"]
    assert [notice.kind for notice in notices] == ["failed"]

import random
from collections import Counter
from struct import pack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seamline.runs import Runs, runs, tally


def packed(run):
    """No number, one or several for a run, and the largest that there is among them."""
    numbers = [2**32 - 1 - byte for byte in run if byte != ord("_")]
    return pack(f"{len(numbers)}I", *numbers)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text("ab_é .\n", max_size=20), min_size=1, max_size=5))
def test_counting_many_texts_at_once_is_counting_each(texts):
    values, counts, starts = tally(Runs(texts).numbers(packed))
    for text, start, end in zip(texts, starts[:-1], starts[1:], strict=True):
        alone = Counter(memoryview(b"".join(map(packed, runs(text)))).cast("I"))
        assert list(zip(values[start:end], counts[start:end], strict=True)) == sorted(alone.items())


@pytest.mark.parametrize("seed", range(5))
def test_runs_that_differ_in_one_byte_are_told_apart_at_any_length(seed):
    words = ["x" * size + end for size in range(20) for end in ("a", "b", "é", "a_", "\ud800")]
    choose = random.Random(seed).choices
    texts = ["\0".join(choose(words, k=size)) for size in (0, 1, 300, 0, 40, 1)]
    values, sizes = Runs(texts).numbers(packed)
    alone = [b"".join(map(packed, runs(text))) for text in texts]
    assert values.tobytes() == b"".join(alone)
    assert sizes.tolist() == [len(numbers) // 4 for numbers in alone]


def test_no_texts_have_no_numbers():
    assert [len(column) for column in Runs([]).numbers(packed)] == [0, 0]

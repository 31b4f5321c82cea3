import numpy as np
import pytest

from seamline.embedding import load_embedder, passage
from seamline.errors import InputError, OptionError


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("", "unknown embedder"),
        ("nonsense", "unknown embedder"),
        ("./no/such/folder", "unknown embedder"),
        ("x" * 5000, "unknown embedder"),
        ("onnx:", "unknown embedder"),
        ("openai:", "names no model"),
        ("http://127.0.0.1/v1", "names no model"),
        ("a/b#colour=red", "unknown embedder setting"),
        ("a/b#model=c", "only with a URL"),
        (7, "string or a callable"),
    ],
)
def test_a_wrong_name_is_an_error(spec, cause):
    with pytest.raises(OptionError, match=cause):
        load_embedder(spec)


@pytest.mark.parametrize(
    "spec", ["default", "a/b", "onnx:a/b#query_prefix=q:%20", "openai:m", "http://h/v1#model=m"]
)
def test_loading_is_lazy_and_keeps_the_spec(spec):
    embedder = load_embedder(spec)
    assert embedder.spec == spec
    assert load_embedder(embedder) is embedder


def test_a_callable_is_batched_and_its_rows_are_scaled():
    sizes = []

    def lengths(texts):
        sizes.append(len(texts))
        return [[3 * len(text), 4 * len(text)] for text in texts]

    vectors = load_embedder(lengths).embed(["", *["ab"] * 299])
    np.testing.assert_allclose(vectors[:2], [[0, 0], [0.6, 0.8]])
    assert sizes == [256, 44]


def test_callables_of_one_name_differ_by_what_they_return():
    def constant(row):
        return load_embedder(lambda texts: [row] * len(texts))

    assert constant([1, 2]).identity == constant([1, 2]).identity != constant([2, 1]).identity


@pytest.mark.parametrize(
    "result", [None, [[1.0]], [[1], [1, 2]], [1, 2], [["a"], ["b"]], [[], []], [[np.nan], [1]]]
)
def test_a_callable_that_returns_no_vectors_is_an_error(result):
    with pytest.raises(InputError):
        load_embedder(lambda texts: result).embed(["a", "b"])


def test_a_bare_string_is_not_taken_for_its_letters():
    with pytest.raises(OptionError, match="list of texts"):
        load_embedder().embed("text")


def test_a_passage_says_where_it_stands():
    assert passage("db.c", ("Db", "open"), "x") == "db.c\nDb > open\nx"
    assert passage("", (), "x") == "x"

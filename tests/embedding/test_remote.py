import pickle

import numpy as np
import pytest
from llm_servers import ScriptedServer, failure

from seamline.embedding import load_embedder
from seamline.errors import InputError, SeamlineError


def by_length(request):
    rows = [{"index": n, "embedding": [len(t), 1]} for n, t in enumerate(request.body["input"])]
    return {"data": rows[::-1]}


def test_texts_go_in_batches_and_come_back_in_order():
    texts = ["x" * length for length in range(1, 150)]
    with ScriptedServer(failure(429), by_length) as server:
        embedder = load_embedder(f"{server.url}#model=m")
        vectors = embedder.embed([*texts, " ", "x"])
        assert pickle.loads(pickle.dumps(embedder)).identity == embedder.identity
    np.testing.assert_allclose(vectors[:-2, 0] / vectors[:-2, 1], range(1, 150), rtol=1e-5)
    assert not vectors[-2].any()
    assert np.array_equal(vectors[-1], vectors[0])
    assert sorted(len(request.body["input"]) for request in server.requests[1:]) == [21, 64, 64]
    assert {(r.path, r.body["model"]) for r in server.requests} == {("/v1/embeddings", "m")}


def test_prefixes_are_sent_and_change_the_identity():
    with ScriptedServer(by_length) as server:
        embedder = load_embedder(f"{server.url}#model=m&query_prefix=q:%20&document_prefix=d: ")
        embedder.embed_queries(["a"])
        embedder.embed(["b"])
        assert embedder.identity != load_embedder(f"{server.url}#model=m").identity
    assert [request.body["input"] for request in server.requests] == [["q: a"], ["d: b"]]


@pytest.mark.parametrize("reply", [{}, {"data": []}, {"data": [7]}, {"data": [{"embedding": "a"}]}])
def test_a_reply_without_vectors_is_an_error(reply):
    with ScriptedServer(reply) as server, pytest.raises(InputError, match="vector for each text"):
        load_embedder(f"{server.url}#model=m").embed(["a"])


def test_a_refusal_is_passed_on():
    with (
        ScriptedServer(failure(404, "no such model")) as server,
        pytest.raises(SeamlineError, match="no such model"),
    ):
        load_embedder(f"{server.url}#model=m").embed(["a"])

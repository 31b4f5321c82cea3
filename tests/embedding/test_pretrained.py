"""Other people's models, against the libraries that they were made for."""

import json
import os
import pickle
import shutil

import numpy as np
import pytest

from seamline.embedding import load_embedder
from seamline.errors import OptionError

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MINILM_ONNX = "Xenova/all-MiniLM-L6-v2"
TEXTS = ["Where do keys expire?", "", "the cat sat " * 100 + "on a quantum field " * 50, "缓存"]


def download(name, *patterns):
    hub = pytest.importorskip("huggingface_hub")
    try:
        return hub.snapshot_download(name, allow_patterns=["*.json", "*.txt", *patterns])
    except OSError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"{name} cannot be downloaded: {error}")


@pytest.fixture(scope="module")
def minilm(tmp_path_factory):
    """A folder with the model in both forms."""
    pytest.importorskip("onnxruntime")
    pytest.importorskip("sentence_transformers")
    folder = tmp_path_factory.mktemp("minilm")
    shutil.copytree(download(MINILM, "model.safetensors"), folder, dirs_exist_ok=True)
    shutil.copy(f"{download(MINILM_ONNX, 'onnx/model.onnx')}/onnx/model.onnx", folder)
    return folder


def reference(folder):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(folder), device="cpu")


@pytest.mark.parametrize("runtime", ["", "onnx:", "sentence-transformers:"])
def test_each_runtime_matches_the_library(minilm, runtime):
    embedder = pickle.loads(pickle.dumps(load_embedder(f"{runtime}{minilm}")))
    np.testing.assert_allclose(embedder.embed(TEXTS), reference(minilm).encode(TEXTS), atol=1e-3)
    assert embedder.embed(["lone \ud800"]).any()


@pytest.mark.parametrize("mode", ["cls_token", "max_tokens", "weightedmean_tokens", "lasttoken"])
def test_onnx_follows_the_models_pooling_prompts_and_limit(minilm, tmp_path, mode):
    folder = shutil.copytree(minilm, tmp_path / "model")
    before = load_embedder(folder).identity
    pooling = {"word_embedding_dimension": 384, "pooling_mode_mean_tokens": False}
    for name, content in {
        "1_Pooling/config.json": pooling | {f"pooling_mode_{mode}": True},
        "sentence_bert_config.json": {"max_seq_length": 20},
        "config_sentence_transformers.json": {"prompts": {"query": "ask: ", "document": "say: "}},
    }.items():
        (folder / name).write_text(json.dumps(content))
    ours, theirs = load_embedder(f"onnx:{folder}"), reference(folder)
    np.testing.assert_allclose(ours.embed_queries(TEXTS), theirs.encode_query(TEXTS), atol=1e-3)
    np.testing.assert_allclose(ours.embed(TEXTS), theirs.encode_document(TEXTS), atol=1e-3)
    assert ours.identity != before


@pytest.mark.parametrize("name", [MINILM, MINILM_ONNX])
def test_a_model_loads_by_its_hub_name(minilm, name):
    expected = reference(minilm).encode(TEXTS[:1])
    np.testing.assert_allclose(load_embedder(name).embed(TEXTS[:1]), expected, atol=1e-3)


def test_a_model2vec_model_with_another_tokenizer(tmp_path):
    model2vec, tokenizers = pytest.importorskip("model2vec"), pytest.importorskip("tokenizers")
    tokenizer = tokenizers.Tokenizer.from_file(f"{download(MINILM)}/tokenizer.json")
    tokenizer.no_padding()
    tokenizer.no_truncation()
    table = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 16)).astype("f4")
    model = model2vec.StaticModel(table, tokenizer, normalize=True)
    model.save_pretrained(tmp_path)
    texts = [*TEXTS, "an unknown 🙂 sign", "one " * 512 + "two " * 100]
    np.testing.assert_allclose(load_embedder(tmp_path).embed(texts), model.encode(texts), atol=1e-4)


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"config.json": "{"},
        {"config.json": '{"model_type": "model2vec"}'},
        {"config.json": '{"model_type": "bert"}', "model.onnx": "not a graph"},
    ],
)
def test_a_model_that_cannot_be_loaded_is_a_one_line_error(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    with pytest.raises(OptionError, match=r"\A.*embedder.*\Z"):
        load_embedder(tmp_path).embed(["a"])

import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

from seamline.embedding import load_embedder
from seamline.embedding.specs import SHIPPED
from seamline.errors import OptionError
from seamline.records import Chunk

TEXTS = ["def readConfigFile(path): ...", "缓存 Привет café", "", "?!", "many words here " * 3000]


def chunk(path, text, scope=()):
    return Chunk("", path, "c", text, 0, len(text), 1, 1, 1, "function", scope, (), "")


def best(query, texts):
    embedder = load_embedder()
    return int((embedder.embed(texts) @ embedder.embed_queries([query])[0]).argmax())


def test_rows_are_unit_or_zero():
    vectors = load_embedder().embed([*TEXTS, "lone \ud800 surrogate"])
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [1, 1, 0, 0, 1, 1], atol=1e-5)
    assert load_embedder().embed([]).shape == (0, vectors.shape[1])
    assert load_embedder().embed_chunks([]).shape == (0, vectors.shape[1])
    assert not load_embedder().embed_chunks([chunk("", "{}")]).any()


def test_questions_find_code_that_shares_no_word_with_them():
    code = ["rmdir(dir); unlink(f);", "mutex.lock(); mutex.unlock();", "gzip.deflate(buf)"]
    questions = ["delete a folder", "keep other threads out", "compress the data"]
    assert [best(question, code) for question in questions] == [0, 1, 2]


@pytest.mark.parametrize(
    ("query", "texts"),
    [
        ("数据库连接", ["今天天气很好", "打开数据库的连接", "图像的颜色"]),
        ("база данных", ["сегодня хорошая погода", "открыть базу данных", "цвет картинки"]),
        ("데이터 연결", ["오늘 날씨가 좋다", "데이터베이스 연결을 연다", "그림의 색"]),
    ],
)
def test_other_scripts_match_by_their_letters(query, texts):
    assert best(query, texts) == 1


def test_a_chunk_is_found_by_its_file_name_and_despite_a_repeated_word():
    embedder = load_embedder()
    body = "verify(password); " + "matrix = matrix * matrix; " * 10
    query = embedder.embed_queries(["check the password"])[0]
    plain, named = embedder.embed_chunks([chunk("a.c", body), chunk("password.c", body)]) @ query
    assert embedder.embed([body])[0] @ query < plain < named


def test_a_file_name_that_is_a_number_gets_no_share_of_its_own():
    text = "Vaccines train the immune system to recognize a virus before an infection begins."
    embedder = load_embedder()
    numbered = embedder.embed_chunks([chunk("404.txt", text)])
    np.testing.assert_allclose(numbered, embedder.embed_queries([f"404.txt {text}"]), atol=1e-5)


def test_a_word_that_a_query_repeats_counts_by_the_root_of_its_frequency():
    embedder = load_embedder()
    asked = embedder.embed_queries(["socket " * 9 + "password"])
    np.testing.assert_allclose(asked, embedder.embed(["socket " * 3 + "password"]), atol=1e-5)


def test_a_chunks_vector_does_not_depend_on_its_batch():
    chunks = [chunk("a/b.c", "one"), chunk("c.py", "two", ("Three",)), chunk("a/b.c", "four")]
    alone = [load_embedder().embed_chunks([each])[0] for each in chunks]
    np.testing.assert_allclose(load_embedder().embed_chunks(chunks), alone, atol=1e-6)


def test_model2vec_gives_the_same_vectors():
    model = pytest.importorskip("model2vec").StaticModel.from_pretrained(str(SHIPPED))
    texts = [*TEXTS[:-1], "many words here " * 100]
    np.testing.assert_allclose(model.encode(texts), load_embedder().embed(texts), atol=1e-4)


def test_the_general_reader_gives_the_same_vectors():
    pytest.importorskip("tokenizers")
    general = load_embedder(f"model2vec:{SHIPPED}")
    np.testing.assert_allclose(general.embed(TEXTS), load_embedder().embed(TEXTS), atol=1e-5)


def test_the_model_is_at_most_12_megabytes():
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) <= 12_000_000


def test_it_needs_no_extra():
    code = (
        "import sys; from seamline.embedding import load_embedder; load_embedder().embed(['a']);"
        "print({'tokenizers', 'torch', 'huggingface_hub', 'onnxruntime'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_pickle_leaves_the_model_behind():
    embedder = load_embedder()
    vectors = embedder.embed(TEXTS)
    assert len(pickle.dumps(embedder)) < 1000
    assert np.array_equal(pickle.loads(pickle.dumps(embedder)).embed(TEXTS), vectors)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "model")


def test_a_folder_is_known_by_its_content_and_its_full_path(copy, monkeypatch):
    monkeypatch.chdir(copy.parent)
    embedder = load_embedder("model")
    assert embedder.spec == str(copy.resolve())
    assert embedder.identity == load_embedder().identity


@pytest.mark.parametrize("name", ["model.safetensors", "vocab.txt"])
@pytest.mark.parametrize("kept", [0, 5, 5000])
def test_a_cut_file_is_an_error(copy, name, kept):
    (copy / name).write_bytes((copy / name).read_bytes()[:kept])
    with pytest.raises(OptionError, match=name):
        load_embedder(copy).embed(["a"])


def test_a_later_format_is_refused(copy):
    config = json.loads((copy / "config.json").read_text())
    config["seamline"]["format"] += 1
    (copy / "config.json").write_text(json.dumps(config))
    with pytest.raises(OptionError, match="upgrade"):
        load_embedder(copy).embed(["a"])


def test_a_word_list_with_other_line_ends_gives_the_same_vectors(copy):
    listed = (copy / "vocab.txt").read_bytes()
    (copy / "vocab.txt").write_bytes(listed.replace(b"\n", b"\r\n").rstrip())
    shipped, other = load_embedder(), load_embedder(copy)
    assert other.vocabulary == shipped.vocabulary == listed.decode().splitlines()
    texts = ["0 parse the header", shipped.vocabulary[-1], "缓存 получить"]
    assert np.array_equal(other.embed(texts), shipped.embed(texts))

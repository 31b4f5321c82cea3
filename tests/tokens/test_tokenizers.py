import hashlib
import pickle
from pathlib import Path

import pytest
import tiktoken
from guarantees import COUNTERS, check_guarantees, count_cl100k
from hypothesis import given, settings
from hypothesis import strategies as st
from tiktoken.load import load_tiktoken_bpe
from tiktoken_ext import offline_encodings, openai_public

import seamline
from seamline.tokens import load_tokenizer
from seamline.tokens.openai import Tiktoken

awkward = st.sampled_from(
    [*"ab1 \t\n\n\r.'s\x0b\x1c\x85\xa0é鱻🦋\ud83d\ude00\u088f", "<|endoftext|>"]
)
texts = st.lists(awkward | st.characters(), max_size=40).map("".join)
SOURCE = Path(seamline.__file__).with_name("chunking").joinpath("fitter.py").read_text("utf-8")


@pytest.mark.parametrize("name", COUNTERS)
@settings(max_examples=200)
@given(text=texts, data=st.data())
def test_counts_and_spans_agree_with_a_recount(name, text, data):
    tokenizer = load_tokenizer(name)
    assert tokenizer.count(text) == COUNTERS[name](text)
    line_starts = st.sampled_from([0, *(n + 1 for n, c in enumerate(text) if c == "\n")])
    offsets = line_starts | st.integers(0, len(text))
    start, end = sorted((data.draw(offsets), data.draw(offsets)))
    assert tokenizer.ruler(text).size(start, end) == COUNTERS[name](text[start:end])


def test_quicktok_gives_the_very_tokens_of_tiktoken():
    quicktok = pytest.importorskip("quicktok", reason="quicktok has no wheel for this Python")
    reference = tiktoken.get_encoding("cl100k_base_offline")
    for path in Path(seamline.__file__).parent.rglob("*.py"):
        text = path.read_text(encoding="utf-8")
        ours = quicktok.get_encoding("cl100k_base").encode_ordinary(text)
        assert ours == reference.encode_ordinary(text)


def test_letters_that_the_libraries_class_differently_count_as_in_tiktoken():
    text = "a\u088f's 1\U00010940.b\n" * 3
    assert seamline.chunk(text)[0].tokens == count_cl100k(text)


def test_the_bundled_vocabulary_is_the_one_that_tiktoken_would_download(monkeypatch):
    bundled = Path(offline_encodings.__file__).with_name("data") / "cl100k_base.tiktoken"

    def load(url, expected_hash):
        assert hashlib.sha256(bundled.read_bytes()).hexdigest() == expected_hash
        return load_tiktoken_bpe(str(bundled))

    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", load)
    ours = offline_encodings.cl100k_base_offline()
    assert ours | {"name": "cl100k_base"} == openai_public.cl100k_base()


def test_the_fallback_gives_the_same_chunks(monkeypatch):
    expected = seamline.chunk(SOURCE, "a.py", size=100)
    monkeypatch.setattr("seamline.chunking.options.load_tokenizer", Tiktoken)
    assert seamline.chunk(SOURCE, "a.py", size=100) == expected


def test_a_model_name_stands_for_its_encoding():
    assert load_tokenizer("gpt-4") is load_tokenizer("text-embedding-3-small")
    assert load_tokenizer("gpt-4") is load_tokenizer("cl100k_base")


def test_o200k_is_recounted():
    quicktok = pytest.importorskip("quicktok", reason="without it the vocabulary is a download")
    text = "}\n// a\n/b\n" * 90 + SOURCE
    chunks = seamline.chunk(text, "a.js", size=30, tokenizer="gpt-4o")
    check_guarantees(text, chunks, 30, 0, quicktok.get_encoding("o200k_base").count)


@pytest.fixture
def word_pieces():
    tokenizers = pytest.importorskip("tokenizers")
    tokenizer = tokenizers.implementations.BertWordPieceTokenizer()
    tokenizer.train_from_iterator([SOURCE], vocab_size=300, show_progress=False)
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 3))
    return tokenizers.Tokenizer.from_str(tokenizer.to_str())


def test_saved_padding_and_truncation_do_not_bend_the_count(word_pieces, tmp_path):
    word_pieces.enable_padding(length=16)
    word_pieces.enable_truncation(16)
    word_pieces.save(str(tmp_path / "tokenizer.json"))
    word_pieces.no_padding()
    word_pieces.no_truncation()
    for spec in (tmp_path, str(tmp_path / "tokenizer.json")):
        chunks = seamline.chunk(SOURCE, "a.py", size=60, overlap=10, tokenizer=spec, context=True)
        check_guarantees(SOURCE, chunks, 60, 10, lambda text: len(word_pieces.encode(text)))
    assert seamline.chunk("s", tokenizer=tmp_path)[0].tokens == 3
    assert seamline.chunk("[SEP]", tokenizer=tmp_path)[0].tokens > 3
    with pytest.raises(seamline.OptionError, match="size of 3 or more"):
        seamline.Chunker(size=2, tokenizer=tmp_path)


def test_a_file_that_is_no_tokenizer(tmp_path):
    pytest.importorskip("tokenizers")
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(seamline.OptionError, match=r"is not a tokenizer\.json"):
        seamline.Chunker(tokenizer=tmp_path)


def test_pre_bert_splits_as_bert_does():
    tokenizers = pytest.importorskip("tokenizers")
    text = SOURCE + "«déjà» — 渡船。a_b$c\xa0d"
    expected = tokenizers.pre_tokenizers.BertPreTokenizer().pre_tokenize_str(text)
    assert load_tokenizer("pre_bert").count(text) == len(expected)


def test_a_tokenizer_of_transformers_is_counted_with_and_not_called():
    tokenizers, transformers = map(pytest.importorskip, ("tokenizers", "transformers"))
    inner = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, unk_token="?"))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    loaded = transformers.PreTrainedTokenizerFast(tokenizer_object=inner, pad_token="?")
    loaded("one two three", truncation=True, padding="max_length", max_length=2)  # these stick
    chunker = pickle.loads(pickle.dumps(seamline.Chunker(tokenizer=loaded, size=5)))
    chunks = chunker.chunk("one two three " * 4)
    assert all(chunk.tokens == len(chunk.text.split()) <= 5 for chunk in chunks)
    assert sum(chunk.tokens for chunk in chunks) == 12


def test_a_loaded_tokenizer_counts_whole_and_is_left_as_it_was():
    tokenizers = pytest.importorskip("tokenizers")
    loaded = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, unk_token="?"))
    loaded.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    loaded.enable_truncation(2)
    chunks = seamline.chunk("one two three " * 4, tokenizer=loaded, size=5)
    assert all(chunk.tokens == len(chunk.text.split()) <= 5 for chunk in chunks)
    assert sum(chunk.tokens for chunk in chunks) == 12 and loaded.truncation["max_length"] == 2

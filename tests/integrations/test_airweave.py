import asyncio
import os
import subprocess
import sys
import threading

import pytest
from guarantees import count_cl100k
from topics import BREAD, COURTS, PLANETS, about, by_keywords

from seamline.integrations import airweave
from seamline.integrations.airweave import CodeChunker, SemanticChunker, SyncFailureError

ODD = [
    "x" * 70_000,
    "🧵" * 9000,
    "天地玄黄" * 3000,
    "<|endoftext|> " * 3000,
    "a\r\n" * 9000,
    "One.",
]


def chunked(kind, *texts):
    results = asyncio.run(kind().chunk_batch(list(texts)))
    for text, records in zip(texts, results, strict=True):
        for record in records:
            assert list(record) == ["text", "start_index", "end_index", "token_count"]
            assert record["text"] == text[record["start_index"] : record["end_index"]]
            assert record["text"].strip()
            assert record["token_count"] == count_cl100k(record["text"]) <= 8192
    return [[record["text"] for record in records] for records in results]


def variant(base=SemanticChunker, **constants):
    return type("Variant", (base,), constants)


def keyed(**constants):
    return variant(EMBEDDING_MODEL=staticmethod(by_keywords), **constants)


@pytest.mark.parametrize("kind", [SemanticChunker, CodeChunker])
def test_any_text_is_kept_whole_within_the_limit(kind):
    assert kind() is kind() is not variant(kind)()
    assert chunked(kind) == []
    assert chunked(kind, "", " \n\t") == [[], []]
    assert list(map("".join, chunked(kind, *ODD))) == ODD


def test_topics_part_and_a_uniform_text_does_not():
    results = chunked(SemanticChunker, BREAD + PLANETS + COURTS, BREAD * 10)
    assert results == [[BREAD, PLANETS, COURTS], [BREAD * 10]]


def test_a_higher_threshold_gives_smaller_chunks():
    text = about("apple") + about("apple and the river")
    assert len(chunked(keyed(), text)[0]) == 1
    assert len(chunked(keyed(SIMILARITY_THRESHOLD=0.8), text)[0]) == 2


def test_the_hard_limit_wins_over_the_size():
    assert len(chunked(keyed(SEMANTIC_CHUNK_SIZE=50_000), about("apple", 1500))[0]) == 2


def test_delimiters_go_next_or_are_dropped():
    apple, river = about("apple"), about("river")
    assert chunked(keyed(INCLUDE_DELIMITER="none"), apple + river) == [[apple[:-2], river[:-2]]]
    assert chunked(keyed(INCLUDE_DELIMITER="next"), apple + river) == [[apple[:-2], ". " + river]]


def test_the_work_is_lazy_and_off_the_event_loop():
    threads = set()

    def embed(texts):
        threads.add(threading.current_thread())
        return by_keywords(texts)

    kind = variant(EMBEDDING_MODEL=staticmethod(embed))
    kind()
    assert not threads
    chunked(kind, about("apple"))
    assert threads and threading.main_thread() not in threads


def test_failures_are_sync_failures(tmp_path):
    for kind in (variant(EMBEDDING_MODEL=str(tmp_path)), variant(FILTER_WINDOW=4)):
        with pytest.raises(SyncFailureError):
            chunked(kind, BREAD)
    with pytest.raises(SyncFailureError, match="list of strings"):
        asyncio.run(CodeChunker().chunk_batch("one text"))


def test_inside_airweave_its_own_error_catches_ours(tmp_path):
    folder = tmp_path / "airweave" / "platform" / "sync"
    folder.mkdir(parents=True)
    (folder / "exceptions.py").write_text("class SyncFailureError(Exception): pass")
    script = (
        "from airweave.platform.sync.exceptions import SyncFailureError as Theirs\n"
        "from seamline.integrations.airweave import SyncFailureError as Ours\n"
        "assert issubclass(Ours, Theirs)"
    )
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


@pytest.mark.parametrize("has_magika", [True, False])
def test_functions_stay_whole_with_their_comments(has_magika, monkeypatch, caplog):
    if has_magika:
        pytest.importorskip("magika")
    else:
        monkeypatch.setattr(airweave, "find_spec", lambda name: None)
    body = "".join(f"    total += weigh(item, {step});\n\n" for step in range(9))
    parts = [f"/* Sums {n}. */\nint sum{n}(int item) {{\n{body}}}\n\n" for n in range(8)]
    assert chunked(variant(CodeChunker, CHUNK_SIZE=150), "".join(parts)) == [parts]
    assert ("magika" in caplog.text) != has_magika


def test_an_unsupported_language_is_cut_by_tokens(caplog):
    pytest.importorskip("magika")
    text = "".join(
        f"{n}\n00:00:{n:02},000 --> 00:00:{n:02},900\nHello there.\n\n" for n in range(50)
    )
    assert "".join(chunked(variant(CodeChunker, CHUNK_SIZE=100), text)[0]) == text
    assert "by tokens" in caplog.text

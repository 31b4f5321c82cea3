"""Embeds texts with a model made by `seamline train embedder`, such as the shipped one.

A model is a word list and a table of vectors, and needs only NumPy. A text's vector is the mean of
its words' rows.

`tokenizer_json` states the rules for the `tokenizers` package. `WordTokenizer` follows the same
rules without it, and does the work once for each distinct word. Tests keep the two equal.
"""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from seamline.deferred import NDArray, np
from seamline.embedding.base import Embedder, Vectors, unit_rows
from seamline.errors import OptionError
from seamline.records import Chunk
from seamline.runs import (
    Numbers,
    RunCache,
    Runs,
    in_groups,
    packed_number,
    runs,
    shared_runs,
    tally,
)

UNKNOWN = "[UNK]"
_LONGEST_WORD = 40

# Ranges rather than Unicode classes, which differ between versions of Python and of Rust.
ALPHABETS = "\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u1fff\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7a3"
IDEOGRAPHS = "\u3400-\u9fff"
_HUMP = "(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-rt-z]|[A-Z]s[a-z])"  # but not within "URLs"
_WORD = f"[a-z]+|[0-9]+|[{ALPHABETS}]{{1,{_LONGEST_WORD}}}|[{IDEOGRAPHS}]"
_ASCII_WORDS = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?:s(?![a-z])|(?![a-z]))|[0-9]+")  # the same

Ids = NDArray["np.int32"]

_TENSOR_TYPES = {
    **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
}
_TOKENS_AT_ONCE = 4096

FORMAT = 1
SETTINGS_KEY = "seamline"
VOCABULARY_FILE = "vocab.txt"


class NativeEmbedder(Embedder):
    """Embeds with one of our own models: the mean of the token vectors, as in Model2Vec."""

    def __init__(self, spec: str, folder: Path) -> None:
        super().__init__(spec)
        self._folder = folder

    def embed_chunks(self, chunks: Iterable[Chunk]) -> Vectors:
        """Weighs the parts of each chunk, which a plain mean cannot do.

        In a mean, a variable used thirty times drowns the rest, and a long text drowns the
        file's name. Here a token counts by the root of its frequency, and the name has a fixed
        share.
        """
        chunks = list(chunks)
        if not chunks:
            return self.embed([])
        bodies = np.concatenate([self._bodies(group) for group in in_groups(chunks)])
        stems = {path: stem_of(path) for path in {chunk.path for chunk in chunks}}
        places = {stem: place for place, stem in enumerate(set(stems.values()))}
        names = self.embed(places)[[places[stems[chunk.path]] for chunk in chunks]]
        return unit_rows(unit_rows(bodies) + self._settings["name_share"] * names)

    def _bodies(self, chunks: Sequence[Chunk]) -> Vectors:
        packed = self._tokenizer.packed
        places = Runs([" ".join((chunk.path, *chunk.scope)) for chunk in chunks])
        texts = shared_runs(tuple(chunk.text for chunk in chunks))
        return self._damped(places.numbers(packed), texts.numbers(packed))

    def _damped(self, *tokens: Numbers) -> Vectors:
        ids, counts, starts = tally(*tokens)
        return self.table.totals(ids, np.sqrt(counts, dtype=np.float32), starts)

    def _encode(self, texts: list[str], query: bool) -> Any:
        if query:
            return self._damped(Runs(texts).numbers(self._tokenizer.packed))
        ids, total = self._tokenizer.ids, self.table.total
        return [total(ids(text)) for text in texts]

    def _fingerprint(self) -> str:
        return f"seamline-{FORMAT}:{self._settings['digest']}:{self._settings['name_share']}"

    def _width(self) -> int:
        return int(self.table.rows.shape[1])

    @cached_property
    def _settings(self) -> dict[str, Any]:
        try:
            settings: dict[str, Any] = json.loads(self._read("config.json"))[SETTINGS_KEY]
            if settings["format"] != FORMAT:
                raise OptionError(
                    f"{self._folder} holds an embedder of format {settings['format']}, "
                    f"and this Seamline reads {FORMAT}: upgrade it, or train the model again"
                )
            return {"digest": settings["digest"], "name_share": float(settings["name_share"])}
        except OptionError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise self._damaged("config.json") from error

    @cached_property
    def table(self) -> Table:
        self._settings  # noqa: B018  # refuses a format from the future
        return read_table(self._folder / "model.safetensors")

    @cached_property
    def vocabulary(self) -> list[str]:
        return list(self._listing)

    @cached_property
    def _listing(self) -> _Listing:
        tokens = _Listing(self._read(VOCABULARY_FILE))
        if len(tokens) != len(self.table.mapping):
            raise self._damaged(VOCABULARY_FILE)
        return tokens

    @cached_property
    def _tokenizer(self) -> WordTokenizer:
        return WordTokenizer(self._listing)

    def _read(self, name: str) -> bytes:
        try:
            return (self._folder / name).read_bytes()
        except OSError as error:
            raise self._damaged(name) from error

    def _damaged(self, name: str) -> OptionError:
        return OptionError(
            f"{self._folder / name} is missing or damaged: install or train the model again"
        )


def is_native(folder: Path) -> bool:
    """Whether `folder` holds a model with our tokenizer."""
    try:
        return SETTINGS_KEY in json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError, TypeError):
        return False


def stem_of(path: str) -> str:
    """A file's name without its folders and extension. Empty if it is only a number."""
    name = path.replace("\\", "/").rpartition("/")[2]
    stem = name.rpartition(".")[0] or name
    return stem if any(map(str.isalpha, stem)) else ""


class _Listing(Sequence[str]):
    """The tokens of a vocab.txt, decoded only when asked for, since a query needs few of them."""

    def __init__(self, data: bytes) -> None:
        self._data = b"\n" + (data if data.endswith(b"\n") else data + b"\n")
        self._ends = np.flatnonzero(np.frombuffer(self._data, np.uint8) == ord("\n")).data

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return self._lines(*place.indices(len(self))[:2]).splitlines()
        return self._lines(place, place + 1).rstrip()

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines(0, len(self)).splitlines())

    def _lines(self, first: int, end: int) -> str:
        return self._data[self._ends[first] + 1 : self._ends[end] + 1].decode(errors="replace")


class WordTokenizer:
    """Cuts a text into the pieces of a sorted `vocabulary`. A token's id is its place there."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        self._vocabulary = vocabulary
        self._token = cache(vocabulary.__getitem__)  # searches by halves mostly read the same
        self._starting_with = cache(self._ids_starting_with)
        self.packed = RunCache(self._pack_run).__getitem__

    def ids(self, text: str) -> Ids:
        """The tokens of `text` in order, unknown words left out."""
        return np.frombuffer(b"".join(map(self.packed, runs(text))), np.int32)

    def _pack_run(self, run: bytes) -> bytes:
        if not run.isascii():
            return b"".join(map(self._pieces, words_of(run)))
        if (run.isalpha() and run.islower()) or run.isdigit():
            return self._pieces(run.decode())
        if run.islower() and run.replace(b"_", b"").isalpha():
            return b"".join(map(self.packed, run.split(b"_")))
        # The words of a name are mostly known already.
        return b"".join(map(self.packed, map(bytes.lower, _ASCII_WORDS.findall(run))))

    def _pieces(self, word: str) -> bytes:
        """WordPiece: take the longest known start, again and again. The ids come packed."""
        if len(word) > _LONGEST_WORD:
            return b""
        pieces = b""
        while word:
            known, start = self._starting_with(word[0]), word
            while start not in known:
                if not (start := start[:-1]):
                    return b""
            pieces += packed_number(known[start])
            word = word[len(start) :]
        return pieces

    def _ids_starting_with(self, letter: str) -> dict[str, int]:
        """A letter at a time, since a query needs few and all would take longer than its search."""
        ids = range(len(self._vocabulary))
        first = bisect_left(ids, letter, key=self._token)
        end = bisect_left(ids, chr(ord(letter) + 1), key=self._token)
        return dict(zip(self._vocabulary[first:end], ids[first:end], strict=True))


def words_of(run: bytes) -> list[str]:
    """The lower-case words in one of `runs`."""
    if run.isascii():
        return [word.lower().decode() for word in _ASCII_WORDS.findall(run)]
    text = run.decode()
    if text[1:] != text[1:].lower():
        text = _compiled(_HUMP).sub(" ", text)
    # `str.lower` would write a final sigma differently.
    return _compiled(_WORD).findall(text.replace("\u03a3", "\u03c3").lower())


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Compiled on first need: the wide ranges take longer than loading the model."""
    return re.compile(pattern)


def tokenizer_json(vocabulary: Sequence[str]) -> dict[str, Any]:
    """The content of tokenizer.json for `vocabulary`."""
    humps = {"type": "Replace", "pattern": {"Regex": _HUMP}, "content": " "}
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [],
        "normalizer": {"type": "Sequence", "normalizers": [humps, {"type": "Lowercase"}]},
        "pre_tokenizer": {
            "type": "Split",
            "pattern": {"Regex": _WORD},
            "behavior": "Removed",
            "invert": True,
        },
        "post_processor": None,
        "decoder": None,
        "model": {
            "type": "WordPiece",
            "unk_token": UNKNOWN,
            "continuing_subword_prefix": "",
            "max_input_chars_per_word": _LONGEST_WORD,
            "vocab": {token: place for place, token in enumerate(vocabulary)},
        },
    }


def listing(tokens: Iterable[str]) -> bytes:
    """The content of vocab.txt."""
    return "".join(f"{token}\n" for token in tokens).encode()


class Table(NamedTuple):
    """A static model's vectors. Token `t` has `weights[t] * rows[mapping[t]]`."""

    rows: NDArray[Any]
    mapping: NDArray[Any]
    weights: NDArray[np.float32]

    def total(self, ids: NDArray[Any], shares: NDArray[Any] | None = None) -> Vectors:
        """The sum of the tokens' vectors, each times its share."""
        if len(ids) > _TOKENS_AT_ONCE and shares is None:
            ids, counts = np.unique(ids, return_counts=True)
            shares = counts.astype(np.float32)
        weights = self.weights.take(ids)
        if shares is not None:
            weights *= shares
        rows = self.rows.take(self.mapping.take(ids), axis=0)
        return np.dot(weights, rows.astype(np.float32, copy=False))  # type: ignore[no-any-return]

    def totals(self, ids: NDArray[Any], shares: NDArray[Any], starts: Sequence[int]) -> Vectors:
        """A `total` for the tokens from each start to the next."""
        weights, rows = self.weights.take(ids) * shares, self.mapping.take(ids)
        totals = np.empty((len(starts) - 1, self.rows.shape[1]), np.float32)
        for total, (start, end) in zip(totals, pairwise(starts), strict=True):
            vectors = self.rows.take(rows[start:end], axis=0).astype(np.float32, copy=False)
            np.dot(weights[start:end], vectors, out=total)
        return totals


def read_table(path: Path) -> Table:
    """Map a model.safetensors into memory, so that only the rows in use are ever read."""
    try:
        tensors = _map_tensors(path)
        rows = tensors["embeddings" if "embeddings" in tensors else "embedding.weight"]
        mapping = tensors["mapping"] if "mapping" in tensors else np.arange(len(rows))
        weights = tensors["weights"] if "weights" in tensors else np.ones(len(mapping))
        if rows.ndim != 2 or mapping.shape != weights.shape or mapping.max() >= len(rows):
            raise ValueError("its tensors do not fit together")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise OptionError(
            f"{path} is not a static model's table ({error}): fetch or train the model again"
        ) from error
    return Table(rows, mapping.astype(np.intp), weights.astype(np.float32))


def _map_tensors(path: Path) -> dict[str, NDArray[Any]]:
    # The safetensors package would copy the whole table, which is most of a short search's time.
    import mmap

    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    body = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8 : min(body, 1 << 20)])
    header.pop("__metadata__", None)
    whole = np.frombuffer(data, np.uint8)[body:]
    return {
        name: whole[slice(*entry["data_offsets"])]
        .view(_TENSOR_TYPES[entry["dtype"]])
        .reshape(entry["shape"])
        for name, entry in header.items()
    }

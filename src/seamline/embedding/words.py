"""Our tokenizer: identifiers split into lower-case words, and those into known pieces.

`tokenizer_json` states the rules for the `tokenizers` package. `WordTokenizer` follows the same
rules without it, and does the work once for each distinct word. Tests keep the two equal.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from struct import pack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seamline.embedding.wordlist import WordList

UNKNOWN = "[UNK]"
LONGEST_WORD = 40
_CACHED_WORDS = 500_000

# Ranges rather than Unicode classes, which differ between versions of Python and of Rust.
ALPHABETS = "\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u1fff\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7a3"
IDEOGRAPHS = "\u3400-\u9fff"
_HUMP = "(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-rt-z]|[A-Z]s[a-z])"  # but not within "URLs"
_WORD = f"[a-z]+|[0-9]+|[{ALPHABETS}]{{1,{LONGEST_WORD}}}|[{IDEOGRAPHS}]"
_ASCII_WORD = "[a-z]+|[0-9]+"
_BLANK_PUNCTUATION = bytes(b if b > 127 or chr(b).isalnum() else 32 for b in range(256))

Ids = NDArray[np.int32]


def runs(text: str) -> list[bytes]:
    """The stretches of `text` between ASCII spaces and punctuation, as UTF-8."""
    return text.encode("utf-8", "replace").translate(_BLANK_PUNCTUATION).split()


def words_of(run: bytes) -> list[str]:
    """The lower-case words in one of `runs`."""
    text = run.decode()
    if run.isalpha() and (run.islower() or run.istitle() or run.isupper()):
        return [text.lower()]
    spaced = _compiled(_HUMP).sub(" ", text)
    if run.isascii():
        return _compiled(_ASCII_WORD).findall(spaced.lower())
    # Letter by letter, since `str.lower` alone writes a final sigma differently.
    return _compiled(_WORD).findall("".join(map(str.lower, spaced)))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Compiled on first need: the wide ranges take longer than loading the model."""
    return re.compile(pattern)


class _Memo(dict[bytes, bytes]):
    """A cache whose hits never leave C."""

    def __init__(self, compute: Callable[[bytes], bytes]) -> None:
        self._compute = compute

    def __missing__(self, key: bytes) -> bytes:
        value = self._compute(key)
        if len(self) >= _CACHED_WORDS:
            self.clear()
        if len(key) <= 4 * LONGEST_WORD:
            self[key] = value
        return value


class WordTokenizer:
    """A token's id is its place in `vocabulary`."""

    def __init__(self, vocabulary: WordList) -> None:
        self._vocabulary = vocabulary
        self._packed_run = _Memo(self._pack_run).__getitem__

    def ids(self, text: str) -> Ids:
        """The tokens of `text` in order, unknown words left out."""
        return np.frombuffer(b"".join(map(self._packed_run, runs(text))), np.int32)

    def _pack_run(self, run: bytes) -> bytes:
        ids = [piece for word in words_of(run) for piece in self._pieces(word)]
        return pack(f"{len(ids)}i", *ids)

    def _pieces(self, word: str) -> list[int]:
        """WordPiece: take the longest known start, again and again."""
        if len(word) > LONGEST_WORD:
            return []
        pieces = []
        while word:
            start = word
            while True:
                place, token = self._vocabulary.at_or_before(start)
                if place < 0:
                    return []
                if start.startswith(token):
                    break
                # Every known start of the word is also a start of its neighbour in the order.
                shared = 0
                while shared < len(start) and token[shared] == start[shared]:
                    shared += 1
                if not shared:
                    return []
                start = start[:shared]
            pieces.append(place)
            word = word[len(token) :]
        return pieces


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
            "max_input_chars_per_word": LONGEST_WORD,
            "vocab": {token: place for place, token in enumerate(vocabulary)},
        },
    }

"""OpenAI's encodings: by quicktok where it is installed and agrees, or else by tiktoken."""

import re
import unicodedata
from array import array
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seamline.errors import InputError, OptionError
from seamline.tokens.ruler import MarkedRuler, Ruler
from seamline.tokens.tokenizer import Tokenizer, blocks

_IN_QUICKTOK = ("cl100k_base", "o200k_base", "o200k_harmony")
_NOT_BLANK = re.compile(r"[ \t]*+\S")
_SURROGATE = re.compile("[\ud800-\udfff]")
_BEYOND_COMMON_SCRIPTS = re.compile("[\u0800-\U0010ffff]+")


def load_encoding(name: str) -> Tokenizer:
    return Quicktok(name) if name in _IN_QUICKTOK and find_spec("quicktok") else Tiktoken(name)


class Tiktoken(Tokenizer):
    def __init__(self, name: str) -> None:
        import tiktoken

        try:
            # The copy that installs with us; tiktoken downloads every other vocabulary once.
            self._encoding = tiktoken.get_encoding(
                "cl100k_base_offline" if name == "cl100k_base" else name
            )
        except OSError as error:
            raise OptionError(
                f"the vocabulary of {name} could not be downloaded ({type(error).__name__}); "
                "connect once, or choose cl100k_base, which works offline"
            ) from None

    def _encode(self, text: str) -> list[int]:
        try:
            return self._encoding.encode(text, disallowed_special=())
        except ValueError as error:  # its regex gives up on a run of about a million blanks
            raise InputError(f"tiktoken failed ({error}); choose another tokenizer") from None

    def count(self, text: str) -> int:
        return len(self._encode(text))

    def ruler(self, text: str) -> Ruler:
        starts = array("q")
        for offset, block in blocks(text):
            tokens = self._encoding.decode_tokens_bytes(self._encode(block))
            starts.extend((_starts(_characters_in(tokens)) + offset).tolist())
        return MarkedRuler(text, self.count, starts)


class Quicktok(Tokenizer):
    def __init__(self, name: str) -> None:
        import quicktok

        self._name = name
        self._encoding: Any = quicktok.get_encoding(name)

    @cached_property
    def _characters(self) -> NDArray[np.int32]:
        return _characters_in(self._encoding.token_byte_values())

    @cached_property
    def _reference(self) -> Tokenizer:
        return Tiktoken(self._name)

    def _may_disagree(self, text: str) -> bool:
        """The two libraries class the newest letters differently, so tiktoken decides those."""
        if text.isascii() or self._name != "cl100k_base":
            return False
        rare = set("".join(_BEYOND_COMMON_SCRIPTS.findall(text)))
        return any(unicodedata.category(character) == "Cn" for character in rare)

    def count(self, text: str) -> int:
        if not text.isascii() and _SURROGATE.search(text):  # mended as tiktoken mends them
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return self._reference.count(text) if self._may_disagree(text) else self._count(text)

    def _count(self, text: str) -> int:
        return int(self._encoding.count(text))

    def ruler(self, text: str) -> Ruler:
        plain, doubtful = text, False
        if not text.isascii():
            plain, mended = _SURROGATE.subn("\ufffd", text)
            doubtful = bool(mended) or self._may_disagree(text)
        tokens, _ = self._encoding.encode_batch([plain], 1)
        starts = _starts(self._characters.take(tokens)).data
        if doubtful or self._name != "cl100k_base":
            return MarkedRuler(text, self.count, starts)

        def adds_up(offset: int) -> bool:
            # No match of this encoding's pattern crosses the start of a line that is not blank.
            if offset == 0 or offset == len(text):
                return True
            return text[offset - 1] == "\n" and _NOT_BLANK.match(text, offset) is not None

        return MarkedRuler(text, self._count, starts, adds_up)


def _characters_in(tokens: list[bytes]) -> NDArray[np.int32]:
    """How many characters begin in each token."""
    begins = np.frombuffer(b"".join(tokens), np.uint8) & 0xC0 != 0x80
    lengths = np.fromiter(map(len, tokens), np.int32, len(tokens))
    return np.add.reduceat(begins, _starts(lengths), dtype=np.int32)


def _starts(lengths: NDArray[np.int32]) -> NDArray[np.int32]:
    return np.cumsum(lengths, dtype=np.int32) - lengths

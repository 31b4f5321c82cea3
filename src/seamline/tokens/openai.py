"""OpenAI's encodings: by quicktok where it is installed and agrees, or else by tiktoken."""

import re
import unicodedata
from array import array
from collections.abc import Sequence
from functools import cache, cached_property
from importlib.util import find_spec
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from seamline.errors import InputError, OptionError
from seamline.tokens.base import MarkedRuler, Ruler, Tokenizer, blocks, without_surrogates

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

_SHORT = (
    2048  # characters. Up to here NumPy gains little, and importing it costs a tenth of a second
)
_IN_QUICKTOK = ("cl100k_base", "o200k_base", "o200k_harmony")
_TRAILING = bytes(range(0x80, 0xC0))  # the bytes of UTF-8 that begin no character
_FILLED_LINE = re.compile(r"\n[ \t]*+\S")
_ASCII = bytes(range(0x80))


def load_encoding(name: str) -> Tokenizer:
    return Quicktok(name) if name in _IN_QUICKTOK and find_spec("quicktok") else Tiktoken(name)


class Tiktoken(Tokenizer):
    """Counts with OpenAI's own library, which has every encoding."""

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
        self._starts = _Starts(self._encoding)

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
            starts.extend(
                map(offset.__add__, self._starts.of_many(self._encode(block), len(block)))
            )
        return MarkedRuler(text, self.count, starts)


class Quicktok(Tokenizer):
    """Counts with quicktok, which gives tiktoken's tokens faster."""

    def __init__(self, name: str) -> None:
        import quicktok

        self._name = name
        self._encoding: Any = quicktok.get_encoding(name)
        self._starts = _Starts(self._encoding)

    @cached_property
    def _reference(self) -> Tokenizer:
        return Tiktoken(self._name)

    def _may_disagree(self, text: str) -> bool:
        """The two libraries class the newest letters differently, so tiktoken decides those."""
        if text.isascii() or self._name != "cl100k_base":
            return False
        rare = set(text.encode().translate(None, _ASCII).decode())
        return any(unicodedata.category(character) == "Cn" for character in rare)

    def count(self, text: str) -> int:
        if without_surrogates(text) is not text:  # tiktoken joins those that make a pair
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return self._reference.count(text) if self._may_disagree(text) else self._count(text)

    def _count(self, text: str) -> int:
        return int(self._encoding.count(text))

    def ruler(self, text: str) -> Ruler:
        plain = without_surrogates(text)
        if len(text) <= _SHORT:
            starts = self._starts.of_few(self._encoding.encode_ordinary(plain), len(text))
        else:
            starts = self._starts.of_many(self._encoding.encode_batch([plain], 1)[0], len(text))
        if self._name != "cl100k_base" or plain is not text or self._may_disagree(text):
            return MarkedRuler(text, self.count, starts)

        def adds_up(offset: int) -> bool:
            # No match of this encoding's pattern crosses the start of a line that is not blank.
            if offset == 0 or offset == len(text):
                return True
            return _FILLED_LINE.match(text, offset - 1) is not None

        return MarkedRuler(text, self._count, starts, adds_up)


class _Starts:
    """Finds where tokens start, learning the width of each in characters when it first appears.

    A token inside a character counts with the next one, but the last of a text has no next.
    """

    def __init__(self, encoding: Any) -> None:
        decode = encoding.decode_single_token_bytes
        self._width = cache(lambda id: len(decode(id).translate(None, _TRAILING)))
        self._count: int = encoding.n_vocab

    @cached_property
    def _widths(self) -> "NDArray[np.int32]":
        import numpy as np

        return np.zeros(self._count, np.int32)

    def of_few(self, tokens: list[int], length: int) -> Sequence[int]:
        starts = list(accumulate(map(self._width, tokens), initial=0))
        starts.pop()
        return starts if length not in starts[-1:] else [min(start, length - 1) for start in starts]

    def of_many(self, tokens: "ArrayLike", length: int) -> Sequence[int]:
        import numpy as np

        ids = np.asarray(tokens)
        edges = self._edges(ids)
        if edges[-1] < length:  # a token that has not been seen yet has no width
            new = list(set(ids[self._widths.take(ids) == 0].tolist()))
            self._widths[new] = list(map(self._width, new))
            edges = self._edges(ids)
        starts = edges[:-1]
        if starts[-1] == length:
            np.minimum(starts, length - 1, out=starts)
        return starts.data

    def _edges(self, ids: "NDArray[Any]") -> "NDArray[np.int32]":
        import numpy as np

        edges = np.zeros(len(ids) + 1, np.int32)
        self._widths.take(ids, out=edges[1:], mode="clip")  # the default mode makes a copy
        return np.add.accumulate(edges, dtype=np.int32, out=edges)

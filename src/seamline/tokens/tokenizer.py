"""What a tokenizer is to Seamline, and the ones that need no vocabulary."""

import operator
import re
import unicodedata
from array import array
from collections.abc import Callable, Iterator
from functools import cache

from seamline.errors import OptionError
from seamline.lines import with_newlines
from seamline.tokens.ruler import MarkedRuler, Ruler

_BLOCK = 1 << 16


class Tokenizer:
    """Counts texts. Special-token strings are plain text; tokens that a model adds count."""

    def count(self, text: str) -> int:
        raise NotImplementedError

    def ruler(self, text: str) -> Ruler:
        return Ruler(text, self.count)


def blocks(text: str) -> Iterator[tuple[int, str]]:
    """The text in parts with their offsets, for libraries that need much memory per token."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _BLOCK, start + 2 * _BLOCK) + 1 or start + 2 * _BLOCK
        yield start, text[start:end]
        start = end


def without_surrogates(text: str) -> str:
    """`text` itself, or a copy with U+FFFD for each surrogate, which native code refuses."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        return re.sub("[\ud800-\udfff]", "\ufffd", text)
    return text


class Custom(Tokenizer):
    """A user's `str -> int`."""

    def __init__(self, function: Callable[[str], int]) -> None:
        self._function = function

    def count(self, text: str) -> int:
        size = self._function(text)
        try:
            return operator.index(size)
        except TypeError:
            raise OptionError(
                f"the tokenizer returned a {type(size).__name__}; it must return the count, "
                "as in lambda text: len(encode(text))"
            ) from None


class Chars(Tokenizer):
    def count(self, text: str) -> int:
        return len(text)

    def ruler(self, text: str) -> Ruler:
        return MarkedRuler(text, self.count, range(len(text)), lambda offset: True)


class Bytes(Tokenizer):
    """Bytes of UTF-8."""

    def count(self, text: str) -> int:
        return len(text.encode("utf-8", "surrogatepass"))

    def ruler(self, text: str) -> Ruler:
        if text.isascii():
            return Chars().ruler(text)
        import numpy as np

        data = np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)
        characters = np.cumsum(data & 0xC0 != 0x80, dtype=np.int32) - 1
        return MarkedRuler(text, self.count, characters.data, lambda offset: True)


class Lines(Tokenizer):
    """Lines, a last one without its end included."""

    def count(self, text: str) -> int:
        text = with_newlines(text)
        return text.count("\n") + (text[-1:] not in ("", "\n"))

    def ruler(self, text: str) -> Ruler:
        starts = [match.start() for match in re.finditer("(?m)^", with_newlines(text))]
        return MarkedRuler(text, self.count, starts[:-1] if starts[-1] == len(text) else starts)


class PreBert(Tokenizer):
    """BERT's pre-tokens: split at whitespace, with each punctuation mark alone."""

    def count(self, text: str) -> int:
        return len(_pre_token(text.isascii()).findall(text))

    def ruler(self, text: str) -> Ruler:
        starts = array("q", map(re.Match.start, _pre_token(text.isascii()).finditer(text)))

        def adds_up(offset: int) -> bool:
            return offset in (0, len(text)) or text[offset - 1] in " \n"

        return MarkedRuler(text, self.count, starts, adds_up)


@cache
def _pre_token(only_ascii: bool) -> re.Pattern[str]:
    marks = r"!-/:-@\[-`{-~"
    if not only_ascii:
        characters = map(chr, range(0x80, 0x1F000))
        marks += "".join(c for c in characters if unicodedata.category(c)[0] == "P")
    # Python alone takes \x1c to \x1f for whitespace.
    return re.compile(rf"[{marks}]|(?:[^\s{marks}]++|[\x1c-\x1f])++")

"""Tokenizers count a text, and rulers size any span of one without counting it again."""

from __future__ import annotations

import operator
import re
import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial

from seamline.errors import OptionError
from seamline.lines import with_newlines

# Cutting a text changes its tokens only near the cut. Beyond this margin an estimate is trusted.
_MARGIN = 16

_BLOCK = 1 << 16
_MANY_TOKENS, _RECENT_OFFSETS = 2000, 16


class Tokenizer:
    """Counts texts. Special-token strings are plain text; tokens that a model adds count."""

    def count(self, text: str) -> int:
        raise NotImplementedError

    def ruler(self, text: str) -> Ruler:
        return Ruler(text, self.count)


class Ruler:
    """Sizes spans by counting them. Only `size` is exact; the fitter checks each chunk with it."""

    def __init__(self, text: str, count: Callable[[str], int]) -> None:
        self.text = text
        self.count = count

    def size(self, start: int, end: int) -> int:
        """The true count of `text[start:end]`."""
        return self.count(self.text[start:end])

    def fits(self, start: int, end: int, budget: int) -> bool:
        """Whether the span is within `budget`, at a cost that does not grow with the span."""
        prefix = 8 * (budget + _MARGIN)
        while start + prefix < end:
            if self.size(start, start + prefix) > budget + _MARGIN:
                return False
            prefix *= 2
        return self.size(start, end) <= budget

    def reach(self, start: int, budget: int) -> int:
        """About where `budget` tokens from `start` end."""
        low, high = start, len(self.text) + 1
        low_size, guess = 0, start + 4 * budget
        # Steps at the rate seen so far bracket the answer closely; halving does the rest.
        while high - low > 1 + (low - start) // 64 or (low < len(self.text) < high):
            guess = max(low + 1, min(guess, high - 1))
            size = self.size(start, guess)
            if size <= budget:
                low, low_size = guess, size
            else:
                high = guess
            if high > len(self.text):
                guess = start + int((low - start) * 1.1 * (budget + 1) / max(low_size, 1))
            elif low == start:
                guess = start + int((high - start) * 0.9 * budget / size)
            else:
                guess = (low + high) // 2
        return low


class MarkedRuler(Ruler):
    """Sizes spans from where the tokens of the whole text start, found in one pass.

    `adds_up` says of an offset that a cut there provably changes no token. A span between two
    such offsets is never counted again.
    """

    def __init__(
        self,
        text: str,
        count: Callable[[str], int],
        starts: Sequence[int],
        adds_up: Callable[[int], bool] = lambda offset: False,
        overhead: int = 0,
    ) -> None:
        super().__init__(text, count)
        self._starts = starts
        self._before: Callable[[int], int] = partial(bisect_left, starts)
        if len(starts) > _MANY_TOKENS:  # the fitter asks about each cut several times
            self._before = lru_cache(_RECENT_OFFSETS)(self._before)
        self._adds_up = adds_up
        self._overhead = overhead

    def size(self, start: int, end: int) -> int:
        if self._adds_up(start) and self._adds_up(end):
            return self._before(end) - self._before(start) + self._overhead
        return self.count(self.text[start:end])

    def fits(self, start: int, end: int, budget: int) -> bool:
        starts = self._starts
        # Where two tokens start tells whether the span is clearly over or under.
        last = self._before(start) + budget - self._overhead
        over, under = last + _MARGIN, last - _MARGIN - 1
        if under >= len(starts) or (under >= 0 and starts[under] >= end):
            return True
        if over < 0 or (over < len(starts) and starts[over] < end):
            return False
        return self.size(start, end) <= budget

    def reach(self, start: int, budget: int) -> int:
        index = self._before(start) + max(budget - self._overhead, 0)
        return self._starts[index] if index < len(self._starts) else len(self.text)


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
    """Characters, as Python counts them."""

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

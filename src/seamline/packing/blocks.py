"""Blocks: chunks in their frames, with their true cost. And packs, made of blocks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from seamline.errors import OptionError
from seamline.packing.frames import Frame
from seamline.records import Chunk, Pack
from seamline.tokens import Tokenizer, TokenizerSpec, load_tokenizer

# Their counts provably add up over texts that are cut at the start of lines that are not blank.
_ADDITIVE = ("cl100k_base", "chars", "bytes")
_FILLED_LINE = re.compile(r"\n[ \t]*+[!-~]")
_SMALLEST = Chunk("", "a", "c", "a", 0, 1, 1, 1, 1, "misc", (), (), "")


@dataclass(frozen=True, slots=True)
class Block:
    """`alone` is the count of a pack of only this block, and `cost` what it adds to a pack."""

    chunk: Chunk
    text: str
    alone: int
    cost: int
    whole: bool  # the chunk is all of its file


@dataclass(frozen=True)
class Binder:
    """Frames chunks and binds them into packs of at most `size` tokens, frame included."""

    frame: Frame
    tokenizer: TokenizerSpec
    size: int

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def counter(self) -> Tokenizer:
        return load_tokenizer(self.tokenizer)

    @cached_property
    def room(self) -> int:
        """What the blocks of one pack may cost together."""
        return self.size - self.counter.count(self.frame.pack(()))

    def check_size(self) -> None:
        least = self.frame.pack([self.frame.block(_SMALLEST)])
        # Where workers do the counting, loading the vocabulary here would only delay them.
        if self.tokenizer in _ADDITIVE and len(least) <= self.size:
            return
        if (needed := self.counter.count(least)) > self.size:
            raise OptionError(
                f"size {self.size} is too small for a pack's frame; choose one well over {needed}"
            )

    def block(self, chunk: Chunk, whole: bool = False) -> Block:
        """The chunk's `tokens` must be true: where counts add up, only its ends are recounted."""
        text, count = self.frame.block(chunk), self.counter.count
        start, end = _inner_lines(chunk.text)
        # The text is not there as it is if the frame has numbered or escaped it.
        if start < end and self.tokenizer in _ADDITIVE and (at := text.find(f"\n{chunk.text}") + 1):
            inner = chunk.tokens - count(chunk.context + chunk.text[:start] + chunk.text[end:])
            alone = inner + count(self.frame.pack([text[: at + start], text[at + end :]]))
        else:
            alone = count(self.frame.pack([text]))
        return Block(chunk, text, alone, alone - self.size + self.room, whole)

    def bind(self, blocks: Sequence[Block], notes: str = "") -> Pack:
        """One pack of all the blocks, with its true count, whatever that is."""
        text = self.frame.pack([*(block.text for block in blocks), notes])
        if self.tokenizer in _ADDITIVE and blocks and not notes:
            tokens = _sum(blocks)
        else:
            tokens = self.counter.count(text)
        return Pack(text, tokens, tuple(block.chunk for block in blocks))

    def in_order(self, blocks: Iterable[Block]) -> Iterator[Pack]:
        """Fill each pack until the next block does not fit. Part of a file goes alone."""
        waiting: list[Block] = []
        used = 0
        for block in blocks:
            while waiting and not (
                block.whole and waiting[0].whole and used + block.cost <= self.size
            ):
                yield self._take(waiting)
                used = _sum(waiting)
            used += block.cost if waiting else block.alone
            waiting.append(block)
        yield from self.bind_all(waiting)

    def bind_all(self, blocks: Iterable[Block]) -> Iterator[Pack]:
        """One pack of blocks whose costs fit, or more if together they count for more."""
        waiting = list(blocks)
        while waiting:
            yield self._take(waiting)

    def _take(self, waiting: list[Block]) -> Pack:
        count = len(waiting)
        while (pack := self.bind(waiting[:count])).tokens > self.size and count > 1:
            count = max(1, min(count - 1, count * self.size // pack.tokens))
        del waiting[:count]
        return pack


def _sum(blocks: Sequence[Block]) -> int:
    return blocks[0].alone + sum(block.cost for block in blocks[1:]) if blocks else 0


def _inner_lines(text: str) -> tuple[int, int]:
    """The starts of the second and the last line that are not blank."""
    second = _FILLED_LINE.search(text)
    last = text.rfind("\n", 0, len(text.rstrip()))
    if second and last >= 0 and _FILLED_LINE.match(text, last):
        return second.start() + 1, last + 1
    return 0, 0

"""Blocks: chunks in their frames, with their true cost. And packs, made of blocks."""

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
_SMALLEST = Chunk("", "a", "c", "a", 0, 1, 1, 1, 1, "misc", (), (), "")


@dataclass(frozen=True, slots=True)
class Block:
    """`cost` is what it adds to a pack. `whole` says that the chunk is all of its file."""

    chunk: Chunk
    text: str
    cost: int
    whole: bool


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
        if (spare := self.room - self.block(_SMALLEST).cost) < 0:
            raise OptionError(
                f"size {self.size} is too small for a pack's frame; "
                f"choose a size well over {self.size - spare}"
            )

    def cost(self, text: str) -> int:
        """What a block adds to a pack. It is exact for a pack that holds nothing else."""
        return self.counter.count(self.frame.pack([text])) - self.size + self.room

    def block(self, chunk: Chunk, whole: bool = False) -> Block:
        text = self.frame.block(chunk)
        return Block(chunk, text, self.cost(text), whole)

    def bind(self, blocks: Sequence[Block], notes: str = "") -> Pack:
        """One pack of all the blocks, with its true count, whatever that is."""
        text = self.frame.pack([*(block.text for block in blocks), notes])
        if self.tokenizer in _ADDITIVE and not notes:
            tokens = self.size - self.room + sum(block.cost for block in blocks)
        else:
            tokens = self.counter.count(text)
        return Pack(text, tokens, tuple(block.chunk for block in blocks))

    def in_order(self, blocks: Iterable[Block]) -> Iterator[Pack]:
        """Fill each pack until the next block does not fit. Part of a file goes alone."""
        waiting: list[Block] = []
        used = 0
        for block in blocks:
            while waiting and not (
                block.whole and waiting[0].whole and used + block.cost <= self.room
            ):
                yield self._take(waiting)
                used = sum(left.cost for left in waiting)
            waiting.append(block)
            used += block.cost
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

"""How chunks are framed for a model, what a framed block costs, and how blocks become a pack.

A body is the chunk's text and one more `\n`. So the text can always be recovered exactly.
"""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import merge
from itertools import accumulate
from typing import Any, ClassVar

from seamline.deferred import lazy
from seamline.errors import OptionError
from seamline.lines import split_lines
from seamline.records import Chunk, Pack
from seamline.tokens import Ruler, Tokenizer, TokenizerSpec, load_tokenizer

_OUR_TAG = r"\s*+/?\s*+code_(?:chunk|context)"
# Code stays as it is but for what would read as a tag of ours, or as the escape of one.
_TAG_START = lazy(rf"<(?={_OUR_TAG})|&(?=(?:amp;)*+lt;{_OUR_TAG})", re.IGNORECASE)
# Every such tag holds this. The search can skip ahead to each `_`, and so is far quicker.
_IN_OUR_TAGS = lazy("_(?<=[cC][oO][dD][eE]_)[cC]")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", '"': "&quot;"}
_UNSAFE_IN_NAMES = lazy(
    '[<>&"`\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]'
)
_BACKTICKS = lazy("```+")

# Their counts provably add up over texts that are cut at the start of lines that are not blank.
_ADDITIVE = ("cl100k_base", "chars", "bytes")
_FILLED_LINE = lazy(r"\n[ \t]*+[!-~]")
_SMALLEST = Chunk("", "a", "c", "a", 0, 1, 1, 1, 1, "misc", (), (), "")


@dataclass(frozen=True)
class Frame:
    """How a pack and its blocks are written out: the base of the styles.

    Each block, and the closing, starts a line with a character that is not blank.
    """

    line_numbers: bool = False

    extension: ClassVar[str]
    opening: ClassVar[str]
    closing: ClassVar[str]

    def pack(self, blocks: Iterable[str]) -> str:
        return "".join([self.opening, *blocks, self.closing])

    def block(self, chunk: Chunk) -> str:
        """The chunk in its frame, after its context if it has one."""
        body = self.body(chunk.text, chunk.start_line)
        return self._framed(chunk, escape_name(chunk.path), chunk.context.splitlines(), body)

    def marked(self, chunk: Chunk, context: list[str], body: str) -> str:
        """The frame of the chunk, around lines that have their marks and numbers already."""
        return self._framed(chunk, escape_name(chunk.path), context, self._escape(body))

    def notes(self, lines: list[str]) -> str:
        """Lines about the code that are not themselves a stretch of any file."""
        raise NotImplementedError

    def body(self, text: str, first_line: int) -> str:
        text = self._escape(text)
        return numbered(text, first_line) if self.line_numbers else text

    def escapes(self, text: str) -> Iterator[tuple[int, int]]:
        """The offset of each character that is escaped, and how much longer that makes it."""
        return iter(())

    def _escape(self, text: str) -> str:
        return text

    def _framed(self, chunk: Chunk, path: str, context: list[str], body: str) -> str:
        raise NotImplementedError


class Xml(Frame):
    """The style of the study's tags. They are for a model: the code inside is not made into XML."""

    extension = "xml"
    opening = "<code_chunks>\n"
    closing = "</code_chunks>\n"

    def notes(self, lines: list[str]) -> str:
        text = escape_tags("\n".join(lines))
        return f"<code_context>\n{text}\n</code_context>\n" if lines else ""

    def escapes(self, text: str) -> Iterator[tuple[int, int]]:
        return ((tag.start(), len(_ENTITIES[tag[0]]) - 1) for tag in _TAG_START.finditer(text))

    def _escape(self, text: str) -> str:
        return escape_tags(text)

    def _framed(self, chunk: Chunk, path: str, context: list[str], body: str) -> str:
        pages = f' pages="{chunk.page}-{chunk.end_page}"' if chunk.page else ""
        return (
            f'{self.notes(context)}<code_chunk file_path="{path}" '
            f'line_number_start_inclusive="{chunk.start_line}" '
            f'line_number_end_inclusive="{chunk.end_line}"{pages}>\n{body}\n</code_chunk>\n'
        )


class Markdown(Frame):
    """The style of headings and fenced code.

    Nothing in a body is escaped: its fence is longer than any run of backticks inside.
    """

    extension = "md"
    opening = "# Code chunks\n\n"
    closing = ""

    def notes(self, lines: list[str]) -> str:
        return self._fenced("context", "\n".join(lines)) if lines else ""

    def _framed(self, chunk: Chunk, path: str, context: list[str], body: str) -> str:
        pages = f", pages {chunk.page}-{chunk.end_page}" if chunk.page else ""
        heading = f"## `{path}` lines {chunk.start_line}-{chunk.end_line}{pages}\n\n"
        return heading + self.notes(context) + self._fenced(chunk.language, body)

    @staticmethod
    def _fenced(label: str, text: str) -> str:
        fence = "`" * (max(map(len, _BACKTICKS.findall(text)), default=2) + 1)
        return f"{fence}{label}\n{text}\n{fence}\n\n"


STYLES: dict[str, type[Frame]] = {"xml": Xml, "markdown": Markdown}


@dataclass(frozen=True, slots=True)
class Block:
    """A chunk in its frame, with its size.

    `alone` is the count of a pack of only this block, and `cost` what it adds to a pack.
    """

    chunk: Chunk
    text: str
    alone: int
    cost: int
    whole: bool  # the chunk is all of its file

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker sends the chunk's text once, and not again inside its frame."""
        parts: tuple[str, ...] = (self.text,)
        if at := _place_in_frame(self.chunk, self.text):
            parts = self.text[:at], self.chunk.text, self.text[at + len(self.chunk.text) :]
        return _joined_block, (self.chunk, parts, self.alone, self.cost, self.whole)


def _joined_block(chunk: Chunk, parts: Iterable[str], alone: int, cost: int, whole: bool) -> Block:
    return Block(chunk, "".join(parts), alone, cost, whole)


def _place_in_frame(chunk: Chunk, framed: str) -> int:
    """Where the chunk's text starts, or 0 if the frame has numbered or escaped it."""
    at = framed.rfind("\n", 0, -2) - len(chunk.text)  # it ends above the frame's last line
    return at if at > 0 and framed[at - 1] == "\n" and framed.startswith(chunk.text, at) else 0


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
        if start < end and self.tokenizer in _ADDITIVE and (at := _place_in_frame(chunk, text)):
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


def shown_ruler(text: str, frame: Frame, counter: Tokenizer) -> Ruler:
    """A ruler that takes offsets in `text`, and measures what the frame makes of the span."""
    shown = frame.body(text, 1)
    ruler = counter.ruler(shown)
    if len(shown) == len(text):
        return ruler
    lines = split_lines(text) if frame.line_numbers else []
    starts = zip(accumulate(map(len, lines), initial=0), range(1, len(lines) + 1), strict=False)
    prefixes = ((start, len(line_prefix(number))) for start, number in starts)
    places, shifts = array("q"), array("q", [0])
    for place, added in merge(prefixes, frame.escapes(text)):
        places.append(place)
        shifts.append(shifts[-1] + added)
    return ShiftedRuler(text, ruler, places, shifts)


class ShiftedRuler(Ruler):
    """Measures spans of a text as they are shown, with line numbers and escapes put in.

    `shifts[n]` characters were put in at the first `n` of `places`.
    """

    def __init__(self, text: str, shown: Ruler, places: "array[int]", shifts: "array[int]") -> None:
        super().__init__(text, shown.count)
        self._shown, self._places, self._shifts = shown, places, shifts

    def _shift(self, offset: int) -> int:
        return offset + self._shifts[bisect_left(self._places, offset)]

    def size(self, start: int, end: int) -> int:
        return self._shown.size(self._shift(start), self._shift(end))

    def fits(self, start: int, end: int, budget: int) -> bool:
        return self._shown.fits(self._shift(start), self._shift(end), budget)

    def reach(self, start: int, budget: int) -> int:
        reached = self._shown.reach(self._shift(start), budget)
        beyond = bisect_left(range(len(self.text) + 1), reached + 1, start, key=self._shift)
        return max(beyond - 1, start)


def escape_name(name: str) -> str:
    return _UNSAFE_IN_NAMES.sub(lambda found: _ENTITIES.get(found[0], f"&#{ord(found[0])};"), name)


def escape_tags(text: str) -> str:
    if not _IN_OUR_TAGS.search(text):
        return text
    return _TAG_START.sub(lambda found: _ENTITIES[found[0]], text)


def line_prefix(number: int) -> str:
    return f"{number:>3}: "


def numbered(text: str, first_line: int) -> str:
    lines = enumerate(split_lines(text), first_line)
    return "".join([line_prefix(number) + line for number, line in lines])

"""From one file to blocks that each fit a pack. A file that fits stays whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import accumulate

from seamline.chunking.chunker import cut
from seamline.chunking.labels import label_excerpt
from seamline.chunking.options import ChunkOptions
from seamline.errors import InputError, OptionError
from seamline.lines import split_lines
from seamline.notices import OnNotice
from seamline.packing.frames import Binder, Block, ShiftedRuler, shown_ruler
from seamline.packing.settings import Settings
from seamline.records import Chunk, Source
from seamline.sources.secrets import for_model
from seamline.structure.engines import Engine
from seamline.structure.units import Structure
from seamline.tokens import Ruler

# In lines: how far a window looks for a boundary, and what it takes after a continued line.
_REACH, _AFTER_CONTINUATION = 20, 3
_CHARACTERS_A_TOKEN = 4


@dataclass(frozen=True)
class Splitter:
    """Turns a file into blocks, as a task for `map_files`.

    With `relative`, chunks carry their path below the root given.
    """

    settings: Settings
    binder: Binder
    relative: bool = False

    def __call__(self, source: Source, id_path: str, on_notice: OnNotice) -> list[Block]:
        shown = self.shown(source, on_notice)
        return self.split(shown, id_path, on_notice) if shown else []

    def shown(self, source: Source, on_notice: OnNotice) -> Source | None:
        """What a pack may hold of a file. It is masked before it is measured or cut."""
        return for_model(source, on_notice) if self.settings.redact else source

    def split(
        self,
        source: Source,
        id_path: str,
        on_notice: OnNotice,
        structure: Structure | None = None,
        reserve: int = 0,
        windows: Sequence[tuple[int, int]] = (),
    ) -> list[Block]:
        """The blocks of a `shown` source, or of its `windows` alone.

        Parts leave `reserve` tokens free. Without a `structure`, only a file that must be cut is
        parsed.
        """
        text, binder = source.text, self.binder
        if not text or text.isspace():
            return []
        source = replace(source, path=id_path) if self.relative else source
        may_be_whole = not windows
        if self.settings.strategy.sized_by == "lines":
            windows = [
                (first + start, first + end)
                for first, last in windows or [(0, len(text))]
                for start, end in _line_windows(text[first:last], self.settings.lines)
            ]
        # A short file is just counted, which takes less than half the time of making a ruler.
        is_short = len(text) <= _CHARACTERS_A_TOKEN * binder.room
        ruler = None if is_short else shown_ruler(text, binder.frame, binder.counter)
        if (
            may_be_whole
            and len(windows) <= 1
            and (not ruler or ruler.fits(0, len(text), binder.room))
        ):
            if ruler is None or isinstance(ruler, ShiftedRuler):
                tokens = binder.counter.count(text)
            else:
                tokens = ruler.size(0, len(text))
            units = structure.units if structure else ()
            block = binder.block(
                label_excerpt(source, id_path, 0, len(text), tokens, units), whole=True
            )
            if block.cost <= binder.room:
                return [block]
        ruler = ruler or shown_ruler(text, binder.frame, binder.counter)
        parse = cache(lambda: structure or Engine().parse(source, on_notice))
        cut_with = partial(
            cut,
            source=source,
            id_path=id_path,
            on_notice=on_notice,
            ruler=ruler,
            parse=parse,
            windows=windows,
        )
        return self._parts(source, ruler, cut_with, reserve)

    def _parts(
        self,
        source: Source,
        ruler: Ruler,
        cut_with: Callable[[ChunkOptions], list[Chunk]],
        reserve: int,
    ) -> list[Block]:
        """Cut at smaller and smaller sizes, until every part fits a pack inside its frame."""
        binder = self.binder
        last = source.text.count("\n") + 1
        empty = Chunk("", source.path, source.language, " ", 0, 1, last, last, 1, "", (), (), "")
        room = binder.room - binder.block(empty).cost
        size = room - min(reserve, room // 4)
        while size > 0:
            overlap = min(self.settings.overlap, size // 2)
            try:
                chunks = cut_with(ChunkOptions(self.settings.strategy.seams, size, overlap))
            except OptionError:  # not even one character fits
                break
            if isinstance(ruler, ShiftedRuler):  # it measured their numbers and escapes too
                chunks = [replace(chunk, tokens=ruler.count(chunk.text)) for chunk in chunks]
            blocks = list(map(binder.block, chunks))
            # A fence may have had to grow, and tokens may merge or part at a body's ends.
            excess = max(block.cost for block in blocks) - binder.room
            if excess <= 0:
                return blocks
            size -= max(1, min(excess, size // 2), size // 64)
        raise InputError(
            f"size {binder.size} leaves no room for its text inside the frame that names it; "
            "choose a larger size"
        )


def _line_windows(text: str, size: int) -> Iterator[tuple[int, int]]:
    """The offsets of each `size` lines, widened to a blank line or brace, so they may overlap."""
    lines = split_lines(text)
    offsets = list(accumulate(map(len, lines), initial=0))

    def boundary(start: int, end: int) -> int | None:
        numbers = range(max(start, 0), min(end, len(lines)))
        return next((n for n in numbers if lines[n].rstrip()[-1:] in ("", "{", "}")), None)

    def continues(number: int) -> bool:
        return number < len(lines) and lines[number].rstrip().endswith("\\")

    covered = 0
    for first in range(0, len(lines), size):
        end = min(first + size, len(lines))
        # A very long continuation would otherwise be repeated by every window that it passes.
        if covered > first + size + _REACH:
            continue
        start = boundary(first - _REACH, first)
        if (last := boundary(end, end + _REACH)) is not None:
            end = last + 1
        if continues(end - 1):
            while continues(end - 1):
                end += 1
            end += _AFTER_CONTINUATION
        covered = end
        yield offsets[first if start is None else start], offsets[min(end, len(lines))]

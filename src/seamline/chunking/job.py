"""One source on its way to chunks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from seamline.chunking import faults
from seamline.chunking.pieces import FREE, Piece
from seamline.chunking.selection import CategoryFilter, select
from seamline.lines import with_newlines
from seamline.notices import OnNotice
from seamline.records import Source
from seamline.sources import DOCUMENT_LANGUAGES, kind_of
from seamline.structure.base import Structure
from seamline.structure.engines import Engine
from seamline.tokens import Ruler

if TYPE_CHECKING:
    from seamline.chunking.semantic import SemanticSettings
    from seamline.embedding import Embedder


@dataclass
class Job:
    """One source, and all that a strategy may draw on to find its seams."""

    source: Source
    ruler: Ruler
    size: int
    overlap: int
    engine: Engine
    categories: CategoryFilter
    on_notice: OnNotice
    embedder: "Embedder | None" = None
    semantic: "SemanticSettings | None" = None

    @cached_property
    def text(self) -> str:
        return with_newlines(self.source.text)

    @cached_property
    def structure(self) -> Structure:
        return self.engine.parse(self.source, self.on_notice)

    @property
    def is_document(self) -> bool:
        return (
            self.source.language in DOCUMENT_LANGUAGES or kind_of(self.source.language) == "prose"
        )

    def fault(self) -> Callable[[int], int]:
        return partial(faults.in_document if self.is_document else faults.in_code, self.text)

    def plain_runs(self) -> list[list[Piece]]:
        """The text with no regard to units, less what the category filter drops."""
        if not self.categories:
            return [[Piece(0, len(self.text), 0, FREE, None)]]
        runs = select(self.text, self.structure.units, self.categories, one_each=False)
        return [[Piece(run[0].start, run[-1].end, 0, FREE, None)] for run in runs]

"""The strategies. Each only proposes seams; the fitter makes the chunks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from seamline.chunking import faults, ladders
from seamline.chunking.fitter import SOUND, Seams
from seamline.chunking.pieces import FREE, Piece
from seamline.chunking.selection import CategoryFilter, select
from seamline.errors import OptionError
from seamline.lines import with_newlines
from seamline.records import Notice, Source
from seamline.sources import kind_of
from seamline.structure import prose
from seamline.structure.base import Structure
from seamline.structure.engines import Engine
from seamline.tokens import Ruler

if TYPE_CHECKING:
    from seamline.chunking.semantic import SemanticSettings
    from seamline.embedding import Embedder

DEFAULT_TOKENIZER = "cl100k_base"
_DOCUMENTS = ("markdown", "rst", "text")


@dataclass
class Job:
    """One source, and all that a strategy may draw on to find its seams."""

    source: Source
    ruler: Ruler
    size: int
    overlap: int
    engine: Engine
    categories: CategoryFilter
    on_notice: Callable[[Notice], None]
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
        return self.source.language in _DOCUMENTS or kind_of(self.source.language) == "prose"

    def fault(self) -> Callable[[int], int]:
        return partial(faults.in_document if self.is_document else faults.in_code, self.text)

    def plain_runs(self) -> list[list[Piece]]:
        """The text with no regard to units, less what the category filter drops."""
        if not self.categories:
            return [[Piece(0, len(self.text), 0, FREE, None)]]
        runs = select(self.text, self.structure.units, self.categories, one_each=False)
        return [[Piece(run[0].start, run[-1].end, 0, FREE, None)] for run in runs]


def _by_units(job: Job, one_each: bool) -> Seams:
    text, room = job.text, job.size - job.overlap
    fits = partial(job.ruler.fits, budget=room)
    return Seams(
        text,
        select(text, job.structure.units, job.categories, one_each),
        ladders.for_structure(text, job.structure, fits, job.is_document),
        ladders.steps(text, prose.lines, prose.words),
        job.fault(),
        least=job.size // 8,
    )


def by_prose(job: Job) -> Seams:
    text = job.text
    return Seams(
        text,
        job.plain_runs(),
        ladders.for_prose(text),
        ladders.steps(text, _sentences_and_paragraphs, prose.lines, prose.words),
        job.fault(),
        least=job.size // 8,
    )


def _sentences_and_paragraphs(text: str, start: int, end: int) -> list[int]:
    return sorted({*prose.sentences(text, start, end), *prose.paragraphs(text, start, end)})


def _by_lines(job: Job) -> Seams:
    text = job.text
    return Seams(
        text,
        job.plain_runs(),
        ladders.for_lines(text),
        ladders.steps(text, prose.lines, prose.words),
        job.fault() if job.is_document else lambda offset: SOUND,
        least=0,
    )


def _by_meaning(job: Job) -> Seams:
    from seamline.chunking.semantic import propose

    return propose(job)


def _by_kind(job: Job) -> Seams:
    return by_prose(job) if kind_of(job.source.language) == "prose" else _by_units(job, False)


@dataclass(frozen=True)
class Strategy:
    propose: Callable[[Job], Seams]
    size: int = 512
    tokenizer: str = DEFAULT_TOKENIZER


STRATEGIES = {
    "auto": Strategy(_by_kind),
    "syntax": Strategy(partial(_by_units, one_each=False)),
    "units": Strategy(partial(_by_units, one_each=True)),
    "prose": Strategy(by_prose),
    "semantic": Strategy(_by_meaning),
    "fixed": Strategy(_by_lines),
    "code_bytes": Strategy(_by_lines, 1000, "bytes"),
    "code_pre_bert": Strategy(partial(_by_units, one_each=False), 256, "pre_bert"),
}


def find_strategy(name: str) -> Strategy:
    if not isinstance(name, str) or name not in STRATEGIES:
        raise OptionError(f"unknown strategy {name!r}; choose from {', '.join(STRATEGIES)}")
    return STRATEGIES[name]

"""Cuts many files into chunks and symbols, each from one parse.

All files take one step before any takes the next. So the vocabulary, a grammar or the fitter stays
in the processor's cache, which most files are too small to fill.
"""

from collections.abc import Callable, Sequence

from seamline.chunking.chunker import cut
from seamline.chunking.files import attempt
from seamline.chunking.options import ChunkOptions
from seamline.notices import unheard
from seamline.records import Chunk, Notice, Source
from seamline.sources.languages import kind_of
from seamline.structure import engines
from seamline.structure.stored import encode_units
from seamline.structure.units import Structure
from seamline.tokens import Ruler


class CutFile:
    """A file's chunks, symbols and notices. If it `has_failed`, the last notice says why."""

    def __init__(self, options: ChunkOptions, project: str, source: Source) -> None:
        self.source = source
        self.chunks: list[Chunk] = []
        self.symbols = b""
        self.notices: list[Notice] = []
        self.has_failed = False
        self._options, self._project = options, project
        self._is_prose = kind_of(source.language) == "prose"
        self._ruler: Ruler | None = None
        self._structure: Structure | None = None
        self._of_parse: list[Notice] = []  # told only if the cuts depend on the units

    def take(self, step: "Callable[[CutFile], None]") -> None:
        """Take a step, unless an earlier one has failed."""

        def task(*_: object) -> bool:
            step(self)
            return True

        if not self.has_failed:
            self.has_failed = not attempt(task, self.source, self.source.path, self.notices.append)

    def count(self) -> None:
        if self.source.text.strip():
            self._ruler = self._options.counter.ruler(self.source.text)

    def parse(self) -> None:
        """Find the units now, if that takes no model and the symbols need them anyway."""
        if self._options.engine.name == "syntax" and not self._is_prose:
            self._structure = engines.parse(self.source, self._of_parse.append)

    def fit(self) -> None:
        ruler, self._ruler, source = self._ruler, None, self.source
        self.chunks = cut(
            self._options, source, source.path, self.notices.append, self._project,
            ruler=ruler, parse=self._structure_to_cut_by,
        )  # fmt: skip

    def encode(self) -> None:
        structure, self._structure = self._structure, None
        if structure is None and not self._is_prose:  # no model is paid for the symbols alone
            structure = engines.parse(self.source, unheard)
        self.symbols = encode_units(structure.units if structure else ())

    def _structure_to_cut_by(self) -> Structure:
        self.notices += self._of_parse
        if self._structure is None:
            self._structure = self._options.engine.parse(self.source, self.notices.append)
        return self._structure


def cut_files(options: ChunkOptions, project: str, sources: Sequence[Source]) -> list[CutFile]:
    """What each source was cut into, in their order."""
    files = [CutFile(options, project, source) for source in sources]
    by_language = sorted(files, key=lambda file: file.source.language)
    for step in (CutFile.count, CutFile.parse, CutFile.fit, CutFile.encode):
        for file in by_language:
            file.take(step)
    return files

"""The engines that find units, by name."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from seamline.errors import OptionError
from seamline.records import Notice, Source
from seamline.structure.base import Structure

ENGINES = ("syntax",)


@dataclass(frozen=True)
class Engine:
    """A choice of engine. It holds names only, so it pickles; models load on first use."""

    name: str = "syntax"
    model: str | None = None

    def __post_init__(self) -> None:
        if self.name not in ENGINES:
            raise OptionError(f"unknown engine {self.name!r}; choose from {', '.join(ENGINES)}")

    def parse(self, source: Source, on_notice: Callable[[Notice], None]) -> Structure:
        from seamline.structure import syntax

        return syntax.parse(source, on_notice)


def make_engine(
    engine: str = "syntax", engine_model: str | os.PathLike[str] | None = None
) -> Engine:
    """The engine for the options that `Chunker` and the commands take."""
    return Engine(engine, None if engine_model is None else os.fspath(engine_model))

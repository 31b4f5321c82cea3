"""The default engine: it picks the reader that suits a source's language."""

from collections.abc import Callable

from seamline.records import Notice, Source
from seamline.structure import indentation, markdown
from seamline.structure.base import Structure


def parse(source: Source, on_notice: Callable[[Notice], None]) -> Structure:
    """The units and seams of `source`."""
    if source.language == "markdown":
        return markdown.parse(source)
    return indentation.parse(source)

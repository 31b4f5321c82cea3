"""Damage C-family code as a half-finished edit does, to measure how an engine recovers."""

import random
from collections.abc import Sequence
from dataclasses import replace

from seamline.records import Source, Unit
from seamline.structure.base import descend
from seamline.structure.cfamily.lexing import Lexed


def remove_inner_brace(source: Source, units: Sequence[Unit], seed: int) -> Source:
    """Blank one `}` inside one of the functions among `units`, never the function's own.

    Offsets and lines stay as they were, so the labels still hold. A source whose functions have
    no inner brace comes back unchanged.
    """
    lexed = Lexed(source.text, source.language)
    starts = lexed.line_starts
    inner: list[int] = []
    for unit, _ in descend(units):
        if unit.category == "function" and unit.end_line < len(starts):
            span = range(starts[unit.start_line - 1], starts[unit.end_line])
            inner += [offset for offset in span if lexed.code[offset] == "}"][:-1]
    if not inner:
        return source
    offset = random.Random(f"{seed} {source.path}").choice(inner)
    return replace(source, text=f"{source.text[:offset]} {source.text[offset + 1 :]}")

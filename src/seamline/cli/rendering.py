"""Chunks and outlines as the commands print them. Workers do this, so the parent only writes."""

from collections.abc import Sequence
from typing import Any

from seamline.cli.terminal import harmless, json_line, one_line
from seamline.records import Chunk, Source, Unit
from seamline.structure.base import descend

_DEEPEST_INDENT = 40


def fields(record: Any) -> dict[str, Any]:
    """A record's fields by name. Unlike `dataclasses.asdict`, it copies nothing."""
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def chunk_heading(chunk: Chunk) -> str:
    place = f"{chunk.path}:{chunk.start_line}-{chunk.end_line}"
    own = [name for name in chunk.names if name not in chunk.scope]
    names = ", ".join(own[:4]) + (", …" if len(own) > 4 else "")
    title = " > ".join(filter(None, (*chunk.scope, names)))
    return one_line("  ".join(filter(None, (place, chunk.category, title))))


def chunk_as_text(chunk: Chunk) -> str:
    context = "".join(f"┆ {line}\n" for line in harmless(chunk.context).splitlines())
    body = harmless(chunk.text).rstrip("\n")
    return f"── {chunk_heading(chunk)}  ({chunk.tokens} tokens)\n{context}{body}\n\n"


def outline_as_text(source: Source, units: Sequence[Unit]) -> str:
    lines = [one_line(f"{source.path}  ({source.language})")]
    for unit, depth in descend(units):
        span = f"{unit.start_line}-{unit.end_line}"
        indent = "  " * min(depth, _DEEPEST_INDENT)
        lines.append(one_line(f"{span:>13}  {indent}{unit.category} {unit.name}").rstrip())
    return "\n".join(lines) + "\n\n"


def outline_as_json(source: Source, units: Sequence[Unit]) -> str:
    """Written by hand, since `json` recurses and a tree may be of any depth."""

    def opened(record: dict[str, Any]) -> str:
        return json_line(record).removesuffix("]}\n")

    parts = [opened({"path": source.path, "language": source.language, "units": []})]
    open_depth = -1
    for unit, depth in descend(units):
        if depth <= open_depth:
            parts.append("]}" * (open_depth - depth + 1) + ", ")
        parts.append(opened({**fields(unit), "children": []}))
        open_depth = depth
    return "".join(parts) + "]}" * (open_depth + 2) + "\n"

"""What the adapters to document frameworks share: the path that comes in, the metadata out."""

import os
from collections.abc import Mapping
from typing import Any

from seamline.records import Chunk, Hit


def source_path(metadata: Mapping[str, Any]) -> str | None:
    """The path that a loader recorded, which names the document's language."""
    for key in ("source", "file_path", "file_name", "path"):
        if isinstance(value := metadata.get(key), str | os.PathLike) and value:
            return str(os.fspath(value))
    return None


def chunk_metadata(chunk: Chunk) -> dict[str, Any]:
    return {
        "start_line": chunk.start_line,
        "end_line": chunk.end_line,
        "scope": list(chunk.scope),
        "category": chunk.category,
    }


def hit_metadata(hit: Hit) -> dict[str, Any]:
    return {"source": hit.chunk.path, "project": hit.project, **chunk_metadata(hit.chunk)}

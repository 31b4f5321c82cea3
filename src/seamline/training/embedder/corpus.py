"""Mined projects on disk: one compressed file of JSON lines each."""

import json
import lzma
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from seamline.errors import InputError
from seamline.training.embedder.mining import Section, sections

FORMAT = 1
SUFFIX = ".jsonl.xz"
_SECTIONS_PER_FILE = 300


class Document(NamedTuple):
    path: str
    sections: list[Section]


def write_project(target: Path, files: Iterable[tuple[str, str]], limit: int | None = None) -> int:
    """Mine `(path, text)` files until there are `limit` sections. Returns how many there are."""
    seen: set[str] = set()
    documents = []
    for path, text in files:
        fresh: list[Section] = []
        for section in sections(path, text):
            # A sentence that is pasted all over a project describes no one place in it.
            if section.summary not in seen and len(fresh) < _SECTIONS_PER_FILE:
                seen.add(section.summary)
                fresh.append(section)
        if fresh:
            documents.append(Document(path, fresh))
        if limit is not None and len(seen) >= limit:
            break
    partial = target.with_name(target.name + ".partial")
    with lzma.open(partial, "wt", preset=2, encoding="utf-8") as file:
        file.write(json.dumps({"format": FORMAT}) + "\n")
        file.writelines(json.dumps(document) + "\n" for document in sorted(documents))
    partial.replace(target)
    return len(seen)


def read_project(source: Path) -> Iterator[Document]:
    """A project's documents in path order, so that neighbours share a folder."""
    with lzma.open(source, "rt", encoding="utf-8") as file:
        if json.loads(next(file)) != {"format": FORMAT}:
            raise InputError(f"{source} was mined by another version of Seamline: delete it")
        for line in file:
            path, parts = json.loads(line)
            yield Document(path, [Section(*part) for part in parts])

"""Labelled files, and the JSON Lines file that holds them with their text."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from seamline.errors import InputError
from seamline.lines import split_lines
from seamline.structure.base import CODE_CATEGORIES
from seamline.structure.neural.spans import Span

FORMAT = 1
FILE_TYPES = ("c", "cpp", "cs", "h", "m")
_BY_LANGUAGE = {"c": "c", "cpp": "cpp", "csharp": "cs", "objc": "m"}


@dataclass(frozen=True)
class Labelled:
    """`spans` are the units at every depth, parents first, in lines counted from 0."""

    path: str
    project: str
    language: str
    teacher: str
    text: str
    spans: list[Span]

    @property
    def file_type(self) -> str:
        """One of the paper's five."""
        is_header = PurePath(self.path).suffix.lower() in (".h", ".hh", ".hpp", ".hxx")
        return "h" if is_header else _BY_LANGUAGE[self.language]


def to_line(file: Labelled) -> bytes:
    record = {"format": FORMAT, **vars(file)}
    record["spans"] = [(first + 1, last + 1, category) for first, last, category in file.spans]
    return json.dumps(record).encode() + b"\n"


def read_labelled(paths: Iterable[Path]) -> Iterator[Labelled]:
    for path in paths:
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if line.strip():
                        yield _from_line(line)
                except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                    raise InputError(
                        f"{path}:{number}: not a labelled file of format {FORMAT}: "
                        "make one with `seamline train label`"
                    ) from None


def _from_line(line: bytes) -> Labelled:
    record = json.loads(line)
    spans = [Span(first - 1, last - 1, category) for first, last, category in record.pop("spans")]
    version = record.pop("format")
    file = Labelled(**record, spans=spans)
    known = file.language in _BY_LANGUAGE and all(isinstance(v, str) for v in record.values())
    if version != FORMAT or not known or flaw(spans, split_lines(file.text)):
        raise ValueError
    return file


def flaw(spans: list[Span], lines: list[str]) -> str:
    """Why `spans` are no tree of whole lines in order, or "" if they are one."""
    around = [Span(0, len(lines) - 1, "")]
    for span in spans:
        if span.category not in CODE_CATEGORIES:
            return f"{span.category!r} is not a category"
        if not 0 <= span.first <= span.last < len(lines):
            return f"lines {span.first + 1} to {span.last + 1} are not in the file"
        if lines[span.first].isspace() or lines[span.last].isspace():
            return f"the unit at line {span.first + 1} starts or ends on a blank line"
        while around[-1].last < span.first:
            around.pop()
        if span.first < around[-1].first or span.last > around[-1].last:
            return f"the unit at line {span.first + 1} overlaps another"
        around.append(span)
    return ""


def parents_of(spans: list[Span]) -> list[int]:
    """The index of each span's container, or -1."""
    parents, around = [], [-1]
    for index, span in enumerate(spans):
        while around[-1] >= 0 and spans[around[-1]].last < span.first:
            around.pop()
        parents.append(around[-1])
        around.append(index)
    return parents

"""Queries with the places that answer them, and the user's file of those."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import Any
from unicodedata import normalize

from seamline.errors import InputError, OptionError
from seamline.evaluation.prose import Span
from seamline.lines import split_lines
from seamline.notices import OnNotice
from seamline.records import Notice
from seamline.sources import WalkOptions, from_stream

MOST_QUERIES = 5000
_SHAPE = '{"query": "...", "path": "src/db.c", "lines": [10, 42]}'


@dataclass(frozen=True, slots=True)
class Target:
    """`lines` are the first and the last, from 1. Without them, any part of the file will do."""

    path: str
    lines: tuple[int, int] | None = None

    def span(self, text: str) -> Span:
        """It is empty if the file ends before the lines."""
        if self.lines is None:
            return Span(self.path, 0, len(text))
        starts, (first, last) = _line_starts(text), self.lines
        start, end = (starts[min(line, len(starts) - 1)] for line in (first - 1, last))
        return Span(self.path, start, end)


@lru_cache(maxsize=16)
def _line_starts(text: str) -> list[int]:
    return list(accumulate(map(len, split_lines(text)), initial=0))


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    targets: tuple[Target, ...]


def read_text(file: Path, on_notice: OnNotice, limit: int = 1 << 28) -> str:
    """A file of labels, in whatever encoding it was saved."""
    if not file.exists() or file.is_dir():
        raise OptionError(f"{file} is not a file; check its name")
    with file.open("rb") as stream:
        options = WalkOptions(max_file_size=limit)
        notices: list[Notice] = []
        source = from_stream(stream, str(file), options, notices.append, language="text")
    if source is None:
        raise InputError(f"{file} is over {limit >> 20} MiB; split it")
    for notice in notices:
        on_notice(notice)
    return source.text


def json_records(text: str, file: Path) -> Iterator[Any]:
    """The items of JSON Lines, of a JSON list, or of an object's list of "queries"."""
    decoder, offset, text = json.JSONDecoder(), 0, text.rstrip()
    while offset < len(text):
        if text[offset].isspace():
            offset += 1
            continue
        try:
            value, offset = decoder.raw_decode(text, offset)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file} is neither JSON nor JSON Lines ({error}); mend it") from None
        inner = value.get("queries", value) if isinstance(value, dict) else value
        yield from inner if isinstance(inner, list) else [value]


def below_root(written: str, root: Path, known: Collection[str]) -> str | None:
    """The known path that is meant. It may be written from a folder above `root`."""
    parts = PurePosixPath(written.strip().replace("\\", "/")).parts
    above = (root.parent if root.is_file() else root).resolve().parts
    for skipped in range(min(len(parts), len(above) + 1)):
        rest = "/".join(parts[skipped:])
        if parts[:skipped] == above[len(above) - skipped :]:
            # macOS may spell an accent as a letter and a mark.
            for spelling in (rest, normalize("NFC", rest), normalize("NFD", rest)):
                if spelling in known:
                    return spelling
    return None


def read_questions(
    file: Path, root: Path, known: Collection[str], on_notice: OnNotice
) -> list[Question]:
    """`known` are the paths below `root`. A target in no such file is left out, with a notice."""
    questions = []
    missing: dict[str, None] = {}
    for number, record in enumerate(json_records(read_text(file, on_notice), file), 1):
        if number > MOST_QUERIES:
            raise InputError(f"{file} has over {MOST_QUERIES:,} queries; give a sample of them")
        try:
            text, written = _parsed(record)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
            cause = f"no {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{file}: query {number} cannot be read ({cause}); write each as {_SHAPE}"
            ) from None
        targets = []
        for target in written:
            if path := below_root(target.path, root, known):
                targets.append(Target(path, target.lines))
            else:
                missing[target.path] = None
        if targets:
            questions.append(Question(text, tuple(dict.fromkeys(targets))))
    if not questions:
        example = f", such as {next(iter(missing))}," if missing else ""
        raise InputError(
            f"no query in {file} has a path{example} that is among the files of {root}; "
            f"write each as {_SHAPE}, with its path below that folder"
        )
    for path in missing:
        on_notice(Notice(path, "skipped", "a query's target, but not among the files compared"))
    return questions


def checked_lines(first: Any, last: Any) -> tuple[int, int]:
    lines = int(first), int(last)
    if not 1 <= lines[0] <= lines[1] or (float(first), float(last)) != lines:
        raise ValueError(f"lines {first} to {last} are no range of whole numbers from 1")
    return lines


def _parsed(record: Any) -> tuple[str, list[Target]]:
    if not isinstance(record, dict):
        raise TypeError("it is no JSON object")
    text = record["query"].strip()
    if not text:
        raise ValueError("its text is empty")
    if "path" not in record and "relevant" in record:
        lists = record["relevant"], record.get("secondary") or []
        paths = [path for item in lists for path in ([item] if isinstance(item, str) else item)]
        return text, [Target(path.strip()) for path in paths]
    lines = record.get("lines")
    if lines is None and ("start_line" in record or "end_line" in record):
        lines = [record["start_line"], record["end_line"]]
    if lines is not None and not (isinstance(lines, list) and len(lines) == 2):
        raise ValueError("its lines are not a first and a last")
    return text, [Target(record["path"].strip(), checked_lines(*lines) if lines else None)]

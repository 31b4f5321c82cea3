"""What the line model sees: each non-blank line as a fixed row of ids.

A row holds the line's first and last words, those of its comment, and some counts. Lines are read
one at a time, with no notion of being inside a comment, string or body: that is left to the model,
so that a cut or a lost brace misleads no rule.
"""

import re
from array import array
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FIRST, LAST, COMMENT_FIRST, COMMENT_LAST = 12, 6, 6, 2
COUNTS, COUNT_VALUES = 16, 16
WORD_SLOTS = FIRST + LAST + COMMENT_FIRST + COMMENT_LAST
SLOTS = WORD_SLOTS + COUNTS
FIRST_WORD_ID = 1 + COUNTS * COUNT_VALUES  # 0 is an empty slot, then each count has its own ids

_WORD = re.compile(
    r"""[@#]?\w+|//.*|/\*.*?(?:\*/|$)|"(?:[^"\\]|\\.)*+"?|'(?:\\.[^']{0,8}|[^'\\])'"""
    r"|\*/|::|->|=>|[-=*#~+]{3,}|==|\S"
)
_COMMENT_WORD = re.compile(r"/[/*][/*!]?<?|\*/|[@\\]?\w+|[-=*#~+/]{3,}|\S")
_DIRECTIVE_GAP = re.compile(r"#[ \t]+")
_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_INDENTS = (1, 2, 3, 4, 5, 7, 9, 11, 13, 17, 21, 25, 33)
_STEPS = (-8, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 9)
_SIZES = (2, 3, 4, 6, 9, 13, 19, 30, 50, 100, 200)
_PADDING = [0] * FIRST


def spellings(word: str) -> Iterator[str]:
    """The entries that may stand for `word` in a vocabulary, the most telling first."""
    first = word[0]
    if first in "\"'" and len(word) > 1:
        yield '"C"' if word == '"C"' else f"{first}…{first if word[-1] == first else ''}"
    elif first.isdigit():
        yield word if word in "01" else "0…"
    elif not (word[-1].isalnum() or word[-1] == "_"):
        yield word[:4]
        yield "?…"
    else:
        yield word
        if first in "@#\\":
            shape = first
        else:
            shape = "AA" if word.isupper() else "Aa" if first.isupper() else "aa"
            shape = f"_{shape}" if first == "_" else shape
        if len(pieces := _PIECE.findall(word[:80])) > 1:
            yield f"{shape}…{pieces[-1]}"
            yield f"{shape}:{pieces[0]}…"
        yield f"{shape}…"


def words_of(line: str) -> tuple[list[str], list[str]]:
    """The words of a stripped line's code, and those of its comment."""
    if line[0] == "#" and (gap := _DIRECTIVE_GAP.match(line)):
        line = "#" + line[gap.end() :]
    words = _WORD.findall(line)
    if "//" not in line and "/*" not in line:
        return words, []
    code = [word for word in words if word[:2] not in ("//", "/*")]
    comment = " ".join(word for word in words if word[:2] in ("//", "/*"))
    return code, _COMMENT_WORD.findall(comment)


class Vocabulary:
    """Common words stand for themselves. Others go by their case, and their last or first part."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.entries = list(entries)
        self._ids = {entry: id for id, entry in enumerate(self.entries, FIRST_WORD_ID + 1)}

    def __len__(self) -> int:
        return FIRST_WORD_ID + 1 + len(self.entries)

    @classmethod
    def read(cls, path: Path) -> "Vocabulary":
        return cls(path.read_text("utf-8", "replace").split("\n")[:-1])

    def write(self, path: Path) -> None:
        path.write_text("".join(f"{entry}\n" for entry in self.entries), "utf-8", newline="\n")

    def id_of(self, word: str) -> int:
        return next((self._ids[s] for s in spellings(word) if s in self._ids), FIRST_WORD_ID)


class _Ids(dict[str, int]):
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def __missing__(self, word: str) -> int:
        self[word] = id = self._vocabulary.id_of(word)
        return id


def encode(lines: Sequence[str], vocabulary: Vocabulary) -> tuple[list[int], NDArray[np.uint16]]:
    """The indexes of the non-blank lines, and a row of `SLOTS` ids for each."""
    id_of = _Ids(vocabulary).__getitem__
    filled = [index for index, line in enumerate(lines) if line and not line.isspace()]
    words, counts = array("H"), array("i")
    last_use: dict[str, int] = {}
    introduced: list[tuple[int, str]] = []
    before: list[str] = []
    balance = 0
    for row, index in enumerate(filled):
        line = lines[index]
        body = line.lstrip()
        code, comment = words_of(body.rstrip())
        for part, first, last in ((code, FIRST, LAST), (comment, COMMENT_FIRST, COMMENT_LAST)):
            words.extend([*map(id_of, part[:first]), *_PADDING][:first])
            words.extend([*map(id_of, part[: -last - 1 : -1]), *_PADDING][:last])
        # A variable joins the function below if only that uses it, so say how far a name reaches.
        if (name := _assigned(code)) and name not in last_use:
            introduced.append((row, name))
        last_use.update(dict.fromkeys(code, row))
        opened, closed = code.count("{"), code.count("}")
        balance = max(0, balance + opened - closed)
        counts.extend(
            (
                len(line[: len(line) - len(body)].expandtabs(8)),
                len(code),
                len(comment),
                opened,
                closed,
                balance,
                8 + code.count("(") - code.count(")"),
                code.count("("),
                code.count(";"),
                code.count("="),
                len(code) > 1 and code[1] in before,  # as in an include guard
            )
        )
        before = code
    rows = np.empty((len(filled), SLOTS), np.uint16)
    if filled:
        reach = np.zeros(len(filled), np.int64)
        for row, name in introduced:
            reach[row] = 1 + bisect(_SIZES, last_use[name] - row + 1)
        rows[:, :WORD_SLOTS] = np.asarray(words).reshape(-1, WORD_SLOTS)
        rows[:, WORD_SLOTS:] = _count_ids(
            np.asarray(counts).reshape(len(filled), -1), filled, reach
        )
    return filled, rows


def _assigned(code: list[str]) -> str:
    """The word before the first `[`, `=` or `;`."""
    for index, word in enumerate(code[1:FIRST]):
        if word in ("[", "=", ";"):
            return code[index]
    return ""


def _count_ids(
    counts: NDArray[np.int32], filled: list[int], reach: NDArray[np.int64]
) -> NDArray[np.int64]:
    indent = counts[:, 0]
    gaps = np.minimum(np.diff(filled), 4)  # 1 between touching lines; 0 marks the file's two ends
    columns = np.column_stack(
        (
            np.digitize(indent, _INDENTS),
            np.digitize(np.diff(indent, prepend=0), _STEPS),
            np.digitize(np.diff(indent, append=0), _STEPS),
            np.digitize(counts[:, 1:3], _SIZES),
            counts[:, 3:],
            np.append(0, gaps),
            np.append(gaps, 0),
            reach,
        )
    )
    return np.asarray(np.clip(columns, 0, COUNT_VALUES - 1) + 1 + COUNT_VALUES * np.arange(COUNTS))

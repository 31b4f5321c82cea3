"""The evidence that a chunk answers a query, as named signals with a value for each candidate.

`counted_signals` needs only what a store counts, so it is run on every candidate. `read_signals`
needs the text, so it is run on the best few. Most values are from 0 to 1.
"""

import math
import re
from collections import defaultdict
from collections.abc import Container, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seamline.deferred import lazy
from seamline.indexing.query import QUALIFIER, Query
from seamline.indexing.terms import (
    DEFINES,
    NAME,
    PATH,
    TEXT,
    is_partial,
    joined,
    parts,
    stem,
    text_terms,
    without_extension,
)
from seamline.navigation.codebase import is_test
from seamline.records import Chunk
from seamline.runs import runs
from seamline.sources.languages import detect_language, kind_of
from seamline.stores.base import Candidates
from seamline.stores.keywords import idf, saturated
from seamline.structure.symbols import bare_name

Scores = NDArray[Any]
Places = NDArray[np.intp]
Signals = dict[str, Scores]

_ASIDE = lazy(
    r"(?:^|/)(?:_?examples?|samples?|demos?|docs?|vendor|deps|third_?party|contrib|compat|legacy|"
    r"dist|fixtures?|benches|website)/|\.pb\.|(?<![a-z])generated(?![a-z])",
    re.IGNORECASE,
)
_DECLARES = lazy(r"\.(?:h|hpp|hh|pyi|d\.[cm]?ts|rbs|rbi)$")
_TEST_AFFIX = lazy(r"^tests?|(?:tests?|spec)$")
# Files that stand for their folder.
_FOLDERS_OWN = frozenset(("__init__", "index", "mod", "lib", "main"))
_COMMENT_LINE = lazy(r"\n[ \t]*+(?:#|//|/?\*|--|>>>|$)", re.MULTILINE)
_BRANCH = lazy(r"\n[ \t}]*+(?:if|elif|else|elsif|unless|for|while|case|when|match|switch)\b")
# BM25's k1 for whole files: to ask whether a word occurs, and to ask how often.
_FILE_K1 = 0.3, 1.6
# Where even the best cosine is below this, the embedder knows little, and has less of a say.
_WEAK_COSINE = 0.28
# The cosine of the words of two texts on one subject.
_ALIKE = 0.1


class _File(NamedTuple):
    """What a path says. `steps` are its folders and its name, as `joined` spells them."""

    steps: tuple[str, ...]
    words: tuple[str, ...]
    subject: str
    test: bool
    aside: bool
    document: float  # 1, 0, or NaN if its name does not tell
    data: bool
    declares: bool
    depth: float


def counted_signals(query: Query, found: Candidates) -> Signals:
    """The signals that come from counts, cosines and paths."""
    totals, chunks, files, rows = found.statistics, found.chunks, found.files, found.file_rows
    rarity, length = _rarity(found), max(totals.length, 1)
    text, name, path, defines = (rarity * (query.fields == f) for f in (TEXT, NAME, PATH, DEFINES))
    shares, title, has = query.shares, query.in_title, (chunks.counts > 0).astype(np.float32)
    in_chunks = saturated(chunks.counts, chunks.lengths[:, None] * (totals.chunks / length))
    file_lengths = files.lengths[:, None] * (totals.files / length)
    in_files, often_in_files = (saturated(files.counts, file_lengths, k1) for k1 in _FILE_K1)
    # A word that all the candidates' files have tells none apart, however rare it is elsewhere.
    telling = np.log((len(in_files) + 1) / (np.count_nonzero(in_files, axis=0) + 0.5)) * (text > 0)
    described = [_describe(path) for _, path in found.paths]
    test, aside, document, data, declares, depth = np.array([f[3:] for f in described])[rows].T
    categories = np.array(found.categories or [""] * len(rows))
    # Where a name does not tell, as with a script or a document's id, the chunk's category does.
    document = np.where(np.isnan(document), np.isin(categories, ("section", "text")), document)

    def best_in_file(values: Scores) -> Scores:
        best = np.zeros(len(found.paths), np.float32)
        np.maximum.at(best, rows, values)
        return best

    words, meaning = _of_best(in_chunks @ (text * shares)), _of_best(chunks.cosines, _WEAK_COSINE)
    has_all = has[:, (query.fields == TEXT) & (title >= 1)].all(axis=1)
    best_words, (mentioned, framed) = best_in_file(words), _mentions(query, described)
    is_main = test + document + data == 0
    if query.kind != "report":  # a document gives way to code only as far as any code matches
        document = document * np.maximum(words, meaning)[is_main].max(initial=0.1) ** 2
    return {
        "words": words,
        "telling_words": _of_best(in_chunks @ (telling**2 * shares)),
        "prose_words": _of_best(in_chunks @ (text * query.in_prose)),
        "all_words": has_all / max(has_all.sum(), 1),
        "meaning": meaning,
        "close_meaning": meaning**3,
        "names": _of_best(has @ (name * shares)),
        "title_names": _of_best(has @ ((name + path) * title)),
        "definition": np.tanh(has @ (defines * shares) / math.log1p(totals.chunks)),
        "file_words": _of_best(often_in_files @ (text * shares))[rows],
        "file_telling_words": _of_best(in_files @ (telling * shares))[rows],
        "file_title": _of_best(often_in_files @ (telling * title))[rows],
        "file_meaning": _of_best(files.cosines, _WEAK_COSINE)[rows],
        "best_words": best_words[rows],
        "best_meaning": best_in_file(meaning)[rows],
        "file_name": np.array([query.title_names.get(f.steps[-1], 0.0) for f in described])[rows],
        "file_name_words": np.array([_share(f.words, query.title_stems) for f in described])[rows],
        "mentioned": mentioned[rows],
        "frame": framed[rows],
        "tested": _tested(described, best_words)[rows] * is_main,
        "function": categories == "function",
        "length": np.log1p(chunks.lengths) / 5,
        "test": test,
        "aside": aside,
        "document": document,
        "data": data,
        "declarations": declares,
        "depth": depth - depth.min(),
    }


def read_signals(
    query: Query, found: Candidates, places: Places, chunks: Sequence[Chunk], counted: Signals
) -> Signals:
    """The signals that come from the text and names of the `chunks` at `places`, the best first."""
    rows = [_own_signals(query, chunk) for chunk in chunks]
    signals = {name: np.array([row[name] for row in rows], np.float32) for name in rows[0]}
    sequences, files = [text_terms(chunk.text) for chunk in chunks], found.file_rows[places]
    worth = dict(zip(query.terms.tolist(), _rarity(found).tolist(), strict=True))
    title = text_terms(query.report.title)
    body = text_terms("\n".join((*query.report.prose, *query.report.code)))
    units = [
        (file, chunk.scope) if is_partial(chunk) else row
        for row, (file, chunk) in enumerate(zip(files.tolist(), chunks, strict=True))
    ]
    best: dict[Any, float] = defaultdict(float)
    for unit, score in zip(units, (counted["words"] + counted["meaning"])[places], strict=True):
        best[unit] = max(best[unit], score / 2)
    has_prose = counted["document"][places].any()
    return signals | {
        "title_phrases": _phrases(title, sequences, 2, worth),
        "phrases": _phrases(body, sequences, 2, worth),
        "quotes": _phrases(np.concatenate((title, body)), sequences, 4, worth),
        "whole_unit": np.array([best[unit] for unit in units]),
        "file_hits": np.log(np.bincount(files)[files]) / 2,
        "neighbours": _neighbours(sequences, files) if has_prose else np.zeros(len(chunks)),
    }


def _own_signals(query: Query, chunk: Chunk) -> dict[str, float]:
    """Those that a chunk has whatever the others are."""
    text, file_name = "\n" + chunk.text, chunk.path.rpartition("/")[2]
    own = [_spelling(bare_name(name)) for name in defined_in(chunk)]
    around = {
        _spelling(step)[0]
        for name in (*chunk.scope, *chunk.names)
        for step in QUALIFIER.split(name)
    }
    lines = (frame.line for frame in query.frames if frame.path.rpartition("/")[2] == file_name)
    return {
        "name_words": max((_share(words, query.stems) for _, words in own), default=0),
        "scope": max((query.names.get(_spelling(name)[0], 0) for name in chunk.scope), default=0),
        "qualified": any((owner, name) in query.qualified for name, _ in own for owner in around),
        "frame_line": any(chunk.start_line <= line <= chunk.end_line for line in lines),
        "comments": len(_COMMENT_LINE.findall(text)) / text.count("\n"),
        "branches": math.log1p(len(_BRANCH.findall(text))) / 2,
        "many_names": math.log1p(len(chunk.names)) / 2,
    }


def is_prose(language: str) -> bool:
    """Whether a language is written for people to read, with markup or without."""
    return language in ("markdown", "rst", "html") or kind_of(language) == "prose"


def defined_in(chunk: Chunk) -> tuple[str, ...]:
    """The names that the chunk defines, or continues to."""
    return (*chunk.names, chunk.scope[-1]) if is_partial(chunk) else chunk.names


def _of_best(values: Scores, least: float = 1e-9) -> Scores:
    return np.asarray(np.maximum(values, 0) / max(values.max(), least), np.float32)


def _rarity(found: Candidates) -> Scores:
    frequencies = found.statistics.document_frequencies
    return np.asarray(idf(frequencies, found.statistics.chunks) * (frequencies > 0), np.float32)


def _phrases(wanted: Scores, sequences: list[Scores], size: int, worth: dict[int, float]) -> Scores:
    """How much each sequence has of the runs of `size` terms in `wanted`. Rare runs count more."""
    every = np.concatenate(sequences)
    if len(wanted) < size or len(every) < size:
        return np.zeros(len(sequences), np.float32)

    def hashed(terms: Scores) -> Scores:
        total = np.zeros(len(terms) - size + 1, np.uint64)
        for shift in range(size):
            total = total * np.uint64(0x9E3779B97F4A7C15) + terms[shift : shift + len(total)]
        return total

    phrases, firsts = np.unique(hashed(wanted), return_index=True)
    rarity = np.array([worth.get(one, 0.0) for one in wanted.tolist()])
    weights = np.convolve(rarity, np.ones(size) / size, "valid")[firsts]
    held = hashed(every)
    columns = np.minimum(phrases.searchsorted(held), len(phrases) - 1)
    at = np.flatnonzero(phrases[columns] == held)
    has = np.zeros((len(sequences), len(phrases)), np.float32)
    has[np.cumsum(list(map(len, sequences))).searchsorted(at, "right"), columns[at]] = 1
    total = has @ (weights / np.sqrt(np.maximum(has.sum(axis=0), 1)))
    return np.asarray(total / max(total.max(), 4.0), np.float32)


def _neighbours(sequences: list[Scores], files: Scores) -> Scores:
    """How like each sequence is to those of other files that come early in the list."""
    count = len(sequences)
    owners = np.repeat(np.arange(count), list(map(len, sequences)))
    # With counts NumPy sorts, which is quicker here than its hash table.
    cells, _ = np.unique(np.concatenate(sequences) * np.int64(count) + owners, return_counts=True)
    _, columns, holders = np.unique(cells // count, return_inverse=True, return_counts=True)
    rows, values = cells % count, np.log((count + 1) / holders)[columns]
    values /= np.sqrt(np.bincount(rows, values**2))[rows]
    # A mean of cosines, taken word by word so that it stays linear in the length of the list.
    votes = 1 / np.arange(1, count + 1)
    given = values * votes[rows]
    _, in_file = np.unique(columns * (files.max() + 1) + files[rows], return_inverse=True)
    others = np.bincount(columns, given)[columns] - np.bincount(in_file, given)[in_file]
    whole = votes.sum() - np.bincount(files, votes)[files]
    return np.asarray(np.tanh(np.bincount(rows, values * others, count) / (whole + 1e-6) / _ALIKE))


def _mentions(query: Query, files: Sequence[_File]) -> Scores:
    """Which files the query gives as a path or a module, and how deep their frames are."""
    mentioned, framed = values = np.zeros((2, len(files)), np.float32)
    by_name = defaultdict(list)
    for row, file in enumerate(files):
        by_name[file.steps[-1]].append(row)

    def meant(steps: tuple[str, ...], least: int) -> list[int]:
        """The files whose paths end most like `steps`, in at least that many of them."""
        shared = {row: _shared_end(steps, files[row].steps) for row in by_name.get(steps[-1], ())}
        most = max(shared.values(), default=0)
        return [r for r, n in shared.items() if n == most >= min(least, len(files[r].steps))]

    for written in query.paths:
        if "/" in written or detect_language(written, "") != "text":
            steps = _describe(written.replace("\\", "/")).steps
            choices = [meant(steps, min(2, len(steps)))]
        else:  # a module, and perhaps names in it
            steps = tuple(map(joined, written.split(".")))[:12]
            choices = [meant(steps[:end], 2) for end in range(len(steps), 1, -1)]
        if rows := next(filter(None, choices), None):
            mentioned[rows] = np.maximum(mentioned[rows], 1 / len(rows))
    depth = 0
    for frame in query.frames:
        steps = _describe(frame.path).steps
        if rows := [r for r in meant(steps, min(2, len(steps))) if not framed[r]]:
            depth += not files[rows[0]].test
            framed[rows] = 1 / max(depth, 1)
    return values


def _shared_end(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = enumerate(zip(reversed(first), reversed(second), strict=False))
    return next((count for count, (a, b) in pairs if a != b), min(len(first), len(second)))


def _tested(files: Sequence[_File], scores: Scores) -> Scores:
    """The best score of the tests and documents that are named after each file."""
    best: dict[str, float] = defaultdict(float)
    for file, score in zip(files, scores.tolist(), strict=True):
        if file.test or file.document == 1:
            best[file.subject] = max(best[file.subject], score)
    return np.array([best[file.subject] for file in files], np.float32)


def _share(words: Sequence[str], among: Container[str]) -> float:
    """How many of a name's words are among those. All of a long name say more than of a short."""
    return sum(word in among for word in words) / (len(words) + 1)


@lru_cache(maxsize=1 << 14)
def _spelling(name: str) -> tuple[str, tuple[str, ...]]:
    return joined(name), tuple(stem(word) for run in runs(name) for word in parts(run))


@lru_cache(maxsize=1 << 14)
def _describe(path: str) -> _File:
    steps = without_extension(path).split("/")
    if len(steps) > 1 and steps[-1] in _FOLDERS_OWN:
        del steps[-2 if steps[-2] == "src" and len(steps) > 2 else -1 :]
    name, words = _spelling(steps[-1])
    language = detect_language(path, "")
    is_unknown = language == "text" and detect_language(path, "a = f(b);\n" * 3) == "code"
    return _File(
        (*(_spelling(step)[0] for step in steps[:-1]), name),
        words,
        _TEST_AFFIX.sub("", name),
        is_test(path),
        bool(_ASIDE.search(path)),
        math.nan if is_unknown else is_prose(language),
        not is_prose(language) and kind_of(language) != "code",
        bool(_DECLARES.search(path)),
        math.log1p(path.count("/")),
    )

"""Reads a query: what kind it is, which terms it has and what each counts, and what it names.

There is no query language: everything in it is plain text.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from heapq import nlargest
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seamline.deferred import lazy
from seamline.indexing.reports import Frame, Report, read_report
from seamline.indexing.terms import DEFINES, NAME, PATH, TEXT, joined, stem, stems, term
from seamline.runs import runs
from seamline.stores.base import Float32s
from seamline.stores.keywords import Terms
from seamline.structure.symbols import bare_name

Kind = Literal["name", "question", "description", "report"]
QUALIFIER = lazy(r"\.|::|#|->|\\")

_FUNCTION_WORDS = frozenset(
    runs(
        "a an the and or but if then than so as of to in on at by for from with into onto is are "
        "was were be been being do does did it its this that these those there their they them how "
        "what when where which who why can could should would will i we you my our your s t "
        "has have had any such"
    )
)
_WORDS_OF_A_QUESTION, _WORDS_OF_A_DESCRIPTION = 13, 150
# Each term costs a read, so only the weightiest of each field are kept.
_MOST_TERMS = {TEXT: 150, NAME: 70, PATH: 70, DEFINES: 70}
_MOST_PAIRS = 30
_EMBEDDED_CHARACTERS = 4000
# How much a term counts: two neighbours run together, and an ordinary word taken as a name.
_PAIR, _PLAIN_NAME = 0.5, 0.3
_TITLE, _CODE = 2.0, 0.5

_QUALIFIED = lazy(r"(?<![\w$])[A-Za-z_$][\w$]*+(?:(?:\.|::|#|->|\\)[A-Za-z_$][\w$]*+)++")
_PATH = lazy(r"(?<![\w./\\-])[\w.-]*+(?:[/\\][\w.-]++)++|(?<![\w./\\-])[\w-]++(?:\.\w++)++")
_MARKED = lazy(r"`([^`\n]{1,80})`|(?<!\w)(\w{1,80})\(|(?<=\w\.)(\w{1,80})")
_HYPHENATED = lazy(r"(?<![\w])[A-Za-z]++(?:-[A-Za-z]++)++")
_NUMBER = lazy(rb"0x\w+|[0-9a-f]*[0-9][0-9a-f]*")


class Query(NamedTuple):
    """A query as it was read. `fields`, `shares`, `in_title` and `in_prose` have an item a term.

    A short query is all title. `names` has the weight of each name that it may mean, as `joined`
    spells it, and `qualified` the pairs of those that stand as in `Model.save`. `paths` are what
    may be files or modules. The query's vector is the sum of those of its `passages`.
    """

    text: str
    kind: Kind
    report: Report
    terms: Terms
    fields: NDArray[Any]
    shares: Float32s
    in_title: Float32s
    in_prose: Float32s
    stems: frozenset[str]
    title_stems: frozenset[str]
    names: Mapping[str, float]
    title_names: Mapping[str, float]
    qualified: frozenset[tuple[str, str]]
    paths: tuple[str, ...]
    passages: tuple[str, ...]

    @property
    def frames(self) -> list[Frame]:
        return self.report.frames


def parse_query(text: str, commonness: Mapping[str, float] | None = None) -> Query:
    """Read `text`. `commonness` says what is left of the weight of words that most reports have.

    One word is a name, a few are a question, and a paragraph is a description. What has a title
    or a traceback, or is longer still, is a report.
    """
    text = text.strip()
    report, count = read_report(text), len(text.split(None, _WORDS_OF_A_DESCRIPTION))
    kind: Kind = "name" if count == 1 else "report"
    if 1 < count <= _WORDS_OF_A_DESCRIPTION and not report.frames and not _has_a_title(text):
        kind = "question" if count <= _WORDS_OF_A_QUESTION else "description"
        report = Report(text, [], [], [], [])
    return _query(text, kind, report, commonness if commonness and kind == "report" else {})


def parse_code(text: str) -> Query:
    """A query for what is like `text`, all of which counts."""
    return _query(text, "question", Report("", text.splitlines(), [], [], []), {})


def _has_a_title(text: str) -> bool:
    """Whether its first line stands alone, and is not just where a sentence was wrapped."""
    first, _, rest = text.partition("\n")
    return bool(rest) and (not rest[0].islower() or first.endswith("."))


def _query(text: str, kind: Kind, report: Report, commonness: Mapping[str, float]) -> Query:
    title, prose, code = report.title, "\n".join(report.prose), "\n".join(report.code)
    title_runs = _telling(runs(title)) or runs(title)
    title_words = dict.fromkeys(_counted(title_runs), 1.0)
    prose_words, code_words = (
        _counted(run for run in _telling(runs(part)) if not _NUMBER.fullmatch(run))
        for part in (prose, code)
    )
    words = {
        word: commonness.get(word, 1.0)
        * math.log2(1 + prose_words[word] + _CODE * code_words[word] + (word in title_words))
        * (_TITLE if word in title_words and kind == "report" else 1)
        for word in {**title_words, **prose_words, **code_words}
    }
    title_names = _names(title, 1.0, commonness)
    if kind == "name":  # its very spelling counts on top of its words
        name = bare_name(text.removesuffix("()"))
        title_names = dict.fromkeys(title_names, _PLAIN_NAME) | {joined(name): 1.0, name: 1.0}
    for first, second in list(pairwise(title_runs))[:_MOST_PAIRS]:
        pair = joined((first + second).decode())
        words.setdefault(stem(pair), _PAIR)
        title_words.setdefault(stem(pair), _PAIR)
        title_names.setdefault(pair, _PAIR)
    names = dict(title_names)
    for part, weight in ((prose, 0.7), (code, 0.4)):
        for name, share in _names(part, weight, commonness).items():
            names[name] = max(names.get(name, 0.0), share)

    def weightiest(field: int) -> list[str]:
        shares = names if field == DEFINES else words
        return nlargest(_MOST_TERMS[field], shares, key=shares.__getitem__)

    chosen = {
        term(field, word): (field, word) for field in _MOST_TERMS for word in weightiest(field)
    }

    def column(of_words: Mapping[str, float], of_names: Mapping[str, float]) -> Float32s:
        values = [(of_names if f == DEFINES else of_words).get(w, 0) for f, w in chosen.values()]
        return np.array(values, np.float32)

    whole = "\n".join((title, prose, code))
    qualified = [QUALIFIER.split(found) for found in _QUALIFIED.findall(whole)]
    body = "\n".join((prose, code)).strip()[:_EMBEDDED_CHARACTERS]
    return Query(
        text,
        kind,
        report,
        np.array(list(chosen), np.uint32),
        np.array([field for field, _ in chosen.values()], np.intp),
        column(words, names),
        column({w: s * commonness.get(w, 1.0) ** 0.5 for w, s in title_words.items()}, title_names),
        column({w: commonness.get(w, 1.0) * math.log2(1 + n) for w, n in prose_words.items()}, {}),
        frozenset(words),
        frozenset(title_words),
        names,
        title_names,
        frozenset(pair for parts in qualified for pair in pairwise(map(joined, parts))),
        tuple(dict.fromkeys(_PATH.findall("\n".join((whole, *report.links))))),
        tuple(filter(None, (title, body))),
    )


def _telling(found: list[bytes]) -> list[bytes]:
    return [run for run in found if run.lower() not in _FUNCTION_WORDS]


def _counted(found: Iterable[bytes]) -> Counter[str]:
    counts = Counter[str]()
    for run, count in Counter(found).items():
        for word in stems(run):
            counts[word] += count
    return counts


def _names(text: str, weight: float, commonness: Mapping[str, float]) -> dict[str, float]:
    """What `text` may name. A word counts in full if it is compound, called or in backticks."""
    marked = {run for found in _MARKED.findall(text) for run in runs("".join(found))}
    names = {joined(key): weight for key in _HYPHENATED.findall(text)}
    for run in dict.fromkeys(_telling(runs(text))):
        if not _NUMBER.fullmatch(run) and (words := stems(run)):
            is_name = len(words) > 1 or run in marked
            share = weight * (1 if is_name else _PLAIN_NAME) * commonness.get(words[-1], 1.0)
            name = joined(run.decode())
            names[name] = max(names.get(name, 0.0), share)
    return names

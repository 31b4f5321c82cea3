"""Puts first what stands in the index exactly as the query has it: a name, a message or a file.

No weight decides this. Each chunk gets a `Match`, and scores only order those of the same one.
"""

import math
import re
from collections.abc import Iterable
from contextlib import closing
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seamline.deferred import lazy
from seamline.indexing.query import QUALIFIER, Query
from seamline.indexing.signals import defined_in
from seamline.indexing.terms import (
    DEFINES,
    TEXT,
    is_partial,
    joined,
    path_terms,
    without_extension,
    word_terms,
)
from seamline.navigation.codebase import is_test
from seamline.records import Chunk
from seamline.stores.base import Candidates, FileKey, Filter, Snapshot
from seamline.structure.declarators import declared_names
from seamline.structure.symbols import GROUPED, bare_name

_LONGEST, _MOST_WORDS, _MOST_FILES = 400, 8, 20
# Plain words are seldom a message, so only this much is read to find out.
_CHARACTERS_READ = 3_000_000
_QUOTED = lazy(r"""(["'`])((?:(?!\1).)+)\1|“([^”]+)”""", re.DOTALL)
_PLAIN_WORDS = lazy(r"[^\W\d_A-Z]+(?: [^\W\d_A-Z]+)*")
_QUESTION = lazy(r"(?:how|where|what|which|why|when|who)\b|.*\?$", re.IGNORECASE)
_FILE_NAME = lazy(r"(?:\./)?([^\s:]*[./][^\s:]+|[A-Z]\w+file|[A-Z]{4,})(?::\d+){0,2}")
_WILDCARD = lazy(r"[*?\[\]{},\\\s]")


class Match(IntEnum):
    """How a chunk has the query's very text, from the least to the most."""

    NONE = 0
    RESPELLED = 1  # it defines the name in another spelling, or under another qualifier
    HOLDS = 2
    DECLARES = 3
    CONTINUES = 4  # it is another part of the definition than the one with the name
    DEFINES = 5
    FILE = 6


class Literal(NamedTuple):
    """A query taken letter for letter, but for the amount of space between its words.

    One that `is_meant` is a name or is quoted, so it cannot be a description. Two plain words
    stand anywhere by chance: that `is_common`, and counts only as a whole string outside tests.
    """

    text: str
    pattern: re.Pattern[str]
    is_name: bool
    is_meant: bool
    is_common: bool = False

    @classmethod
    def of(cls, query: Query) -> "Literal | None":
        """None for what is too long to be a message."""
        quoted = _QUOTED.fullmatch(query.text)
        text = ((quoted[2] or quoted[3]).strip() if quoted else "") or query.text
        words = text.split()
        is_plain = not quoted and bool(_PLAIN_WORDS.fullmatch(text[:1].lower() + text[1:]))
        if len(text) > _LONGEST:
            return None
        if is_plain and len(words) == 2:
            whole_string = rf"""["']{re.escape(text)}[.:!]?(?:\\n)?["']"""
            return cls(text, re.compile(whole_string), False, False, is_common=True)
        if is_name := len(words) == 1:
            words = [text := text.removesuffix("()") or text]
        # A literal start lets the regex engine skip ahead, so the edge is tested behind it.
        first = re.escape(words[0])
        start = rf"{first}(?<![0-9A-Za-z_]{first})" if _is_word(text[0]) else first
        pattern = r"\s+".join([start, *map(re.escape, words[1:])])
        pattern += r"(?![0-9A-Za-z_])" * _is_word(text[-1])
        return cls(text, re.compile(pattern), is_name, bool(quoted) or (is_name and not is_plain))

    def match(self, chunk: Chunk) -> Match:
        if self.is_common and is_test(chunk.path):
            return Match.NONE
        if not self.is_name:
            return Match.HOLDS if self.pattern.search(chunk.text) else Match.NONE
        if self.names_file(chunk.path):
            return Match.FILE
        *qualifiers, name = QUALIFIER.split(self.text)
        name = bare_name(name or self.text)
        own = list(map(bare_name, defined_in(chunk)))
        if chunk.category in GROUPED and name in chunk.text:  # only a group's first name is listed
            own += declared_names(chunk.text, chunk.language, chunk.category)
        if name in own and (not qualifiers or _is_owner(qualifiers[-1], chunk, name)):
            return _definition(chunk, name)
        is_respelled = joined(name) in map(joined, own)
        if self.pattern.search(chunk.text) or (is_respelled and not self.is_meant):
            return Match.HOLDS
        return Match.RESPELLED if is_respelled else Match.NONE

    def names_file(self, path: str) -> bool:
        """Whether it is the end of that path, or that path is the end of it."""
        if not (written := self._file_name()):
            return False
        is_longer = "/" in path and written.endswith("/" + path)
        return is_longer or f"/{path}".endswith("/" + written.lstrip("/"))

    def named_files(self, snapshot: Snapshot, wanted: Filter) -> list[FileKey]:
        """The files that it names, those nearest the root first."""
        if not (terms := path_terms(self._file_name().rpartition("/")[2])):
            return []
        files = snapshot.files(wanted, sorted(set(terms)))
        named = (file for file in files if self.names_file(file[1]))
        return sorted(named, key=lambda file: file[1].count("/"))[:_MOST_FILES]

    def holding_files(self, snapshot: Snapshot, wanted: Filter) -> list[FileKey] | None:
        """Some of the files that hold it, or None if it is not worth reading them to know."""
        longest = sorted(re.findall(r"\w+", self.text), key=len, reverse=True)[:_MOST_WORDS]
        terms = [one for word in longest for one in word_terms(word)]
        if not terms or self.is_common or (not self.is_meant and _QUESTION.match(self.text)):
            return None
        # A hit is one chunk, but the notice that a text is nowhere must look across cuts.
        files = snapshot.files(wanted, sorted(set(terms)), in_one_chunk=not self.is_meant)
        holding, room = list[FileKey](), math.inf if self.is_meant else _CHARACTERS_READ
        with closing(snapshot.sources(files)) as sources:  # type: ignore[type-var]
            for file, source in sources:
                holding += [file] if self.pattern.search(source.text) else []
                if (room := room - len(source.text)) < 0 or len(holding) == _MOST_FILES:
                    break
        return holding

    def _file_name(self) -> str:
        found = self.is_name and _FILE_NAME.fullmatch(self.text.replace("\\", "/"))
        return found[1] if found else ""


def may_match(query: Query, found: Candidates) -> NDArray[np.bool_]:
    """Which candidates have all the query's words, or define its name."""
    has, is_whole = found.chunks.counts > 0, query.in_title >= 1
    has_all = has[:, is_whole & (query.fields == TEXT)].all(axis=1)
    return np.asarray(has_all | has[:, is_whole & (query.fields == DEFINES)].any(axis=1))


def only_in(wanted: Filter, files: Iterable[FileKey]) -> Filter:
    """The filter, narrowed to the paths of files that pass it."""
    return wanted._replace(include=tuple("/" + _WILDCARD.sub("?", path) for _, path in files))


def _is_word(letter: str) -> bool:
    return letter.isascii() and (letter.isalnum() or letter == "_")


def _definition(chunk: Chunk, name: str) -> Match:
    """Which part of the name's definition the chunk has."""
    word = rf"(?<!\w){re.escape(name)}(?!\w)"
    if not re.search(word, chunk.text):
        return Match.CONTINUES
    if chunk.language in ("c", "cpp", "objc") and not is_partial(chunk):
        endings = set(re.findall(word + r"\s*+\([^{};]*+([{;])", chunk.text))
        if endings == {";"} and not re.search(rf"(?:class|struct|define)\s+{word}", chunk.text):
            return Match.DECLARES
    return Match.DEFINES


def _is_owner(qualifier: str, chunk: Chunk, name: str) -> bool:
    """Whether it may qualify a name that the chunk defines: as a class, a module or a package."""
    around = [step for one in chunk.scope for step in QUALIFIER.split(one)]
    if not any(bare_name(one) != name for one in chunk.scope):  # it is in no class
        around += without_extension(chunk.path).split("/")[-2:]
    # A neighbour counts only as it is spelled, or a field `model` would pass for a class `Model`.
    is_named = any(qualifier in QUALIFIER.split(one) for one in chunk.names)
    return is_named or joined(qualifier) in map(joined, around)

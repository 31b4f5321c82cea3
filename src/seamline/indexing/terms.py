"""Keywords: text to split, stemmed words in any script, and those to numbers.

A term is the CRC-32 of a stem, plus the number of the field that it stands in. So stores need no
analyser of their own, and nothing in a query can be taken for an operator.
"""

import re
import threading
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby, pairwise
from typing import Any
from zlib import crc32

from Stemmer import Stemmer  # type: ignore[import-not-found,unused-ignore]

from seamline.deferred import np
from seamline.records import Chunk
from seamline.runs import (
    Numbers,
    RunCache,
    Runs,
    in_groups,
    packed_number,
    runs,
    shared_runs,
    tally,
)
from seamline.stores.keywords import TermCounts, Terms, capped
from seamline.structure.symbols import bare_name

# The fields: the words of the text, of the names in and around it, of its path, and whole names.
TEXT, NAME, PATH, DEFINES = range(4)

_LONGEST_WORD = 80
_ASCII_PARTS = re.compile(rb"[A-Z]{2,80}s?(?![a-z])|[A-Z]?[a-z]+|[A-Z]|[0-9]+")
_ASCII_WORD = re.compile(r"(?<!\w)[0-9A-Za-z_]++(?!\w)")
_ACCENTS = re.compile("[\u0300-\u036f]")
_NAMES_CONSTRUCTORS = ("cpp", "csharp", "java", "dart", "groovy")
# Scripts that put no space between words: Thai, Lao, Myanmar, Khmer, kana, Han. And Hangul, which
# joins its particles on.
_UNSPACED = (
    (0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3005, 0x30FF), (0x3400, 0x9FFF),
    (0xAC00, 0xD7AF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF),
)  # fmt: skip
_STEMMED_SCRIPTS = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic"}


def count_terms(chunks: Sequence[Chunk]) -> Iterator[TermCounts]:
    """The terms of each chunk, whose path is below the project's root."""
    for group in in_groups(chunks):
        text = shared_runs(tuple(chunk.text for chunk in group)).numbers(_packed_run)
        named = [" ".join((*chunk.scope[-2:], *chunk.names)) for chunk in group]
        names = Runs(named).numbers(_packed_run)
        paths = Numbers.of([_packed_path(chunk.path) for chunk in group])
        defined = Numbers.of(list(map(_packed_definitions, group)))
        terms, counts, starts = tally(text, names.plus(NAME), paths.plus(PATH), defined)
        stored = capped(counts)
        for (start, end), length in zip(pairwise(starts), text.sizes.tolist(), strict=True):
            yield TermCounts(terms[start:end], stored[start:end], length)


def _packed_definitions(chunk: Chunk) -> bytes:
    """The terms of the names that a chunk defines."""
    spellings = set(map(bare_name, chunk.names))
    spellings.update(list(map(joined, spellings)))
    if is_partial(chunk):  # every part of a function answers to its name
        spellings.add(joined(bare_name(chunk.scope[-1])))
    return b"".join([packed_number(term(DEFINES, name)) for name in spellings])


def is_partial(chunk: Chunk) -> bool:
    """Whether the chunk is one part of a function that was cut, which then ends its scope."""
    if chunk.category != "function" or not chunk.scope:
        return False
    if chunk.names[-1:] != chunk.scope[-1:]:  # names there are of whole functions, as in a class
        return not chunk.names
    # A whole constructor has the name of the class around it, too.
    is_member = chunk.language in _NAMES_CONSTRUCTORS and chunk.scope[-2:-1] != chunk.scope[-1:]
    return not is_member or chunk.text.count("{") > chunk.text.count("}") or "{" not in chunk.text


def text_terms(text: str) -> Terms:
    """The text terms of `text`, in its order."""
    return np.frombuffer(b"".join(map(_packed_run, runs(text))), np.uint32)


def path_terms(path: str) -> list[int]:
    terms: list[int] = (text_terms(without_extension(path)) + PATH).tolist()
    return terms


def word_terms(word: str) -> list[int]:
    """Terms that every chunk has in which `word` stands whole, or none if that is not certain."""
    return [term(TEXT, whole) for whole in _whole(word)] if _ASCII_WORD.fullmatch(word) else []


def term(field: int, word: str) -> int:
    return (crc32(word.encode("utf-8", "replace")) + field) & 0xFFFFFFFF


def parts(run: bytes) -> list[str]:
    """The lower-case words in one of `runs`: `parseHTTPHeader_v2` gives parse http header v 2."""
    if run.isascii():
        return [part.lower().decode() for part in _ASCII_PARTS.findall(run)]
    words: list[str] = []
    for kind, letters in groupby(unicodedata.normalize("NFKC", run.decode()), _kind):
        word = "".join(letters)
        if kind == "unspaced":
            words += [*word, *map("".join, pairwise(word))]
        elif kind == "spaced" and not any(map(str.isupper, word[1:])):  # so it has no hump
            words.append(_folded(word))
        elif kind == "spaced":
            humps = [n for n, (a, b) in enumerate(pairwise(word), 1) if a.islower() and b.isupper()]
            words += [_folded(word[start:end]) for start, end in pairwise((0, *humps, len(word)))]
    return words


def stems(run: bytes) -> list[str]:
    """The stems of a run's parts, and last that of the whole if it has several."""
    words = parts(run)
    if len(words) > 1 and len(run) <= _LONGEST_WORD:
        words.append("".join(words))
    found = [stem(word) for word in words if len(word) <= _LONGEST_WORD]
    # A name in curly quotes, or beside a dash, is still that name.
    if not run.isascii() and (names := _ASCII_WORD.findall(run.decode())):
        beside = (whole for name in names for whole in _whole(name))
        found += [whole for whole in dict.fromkeys(beside) if whole not in found]
    return found


def stem(word: str) -> str:
    language = _language(word[:1])
    if language == "english" and not word[-1:].isascii():  # so it has none of the endings
        return word
    return str(_STEMMERS.of(language)(word))


def joined(name: str) -> str:
    """A name in the one spelling that `get_client`, `GetClient` and `getclient` share."""
    letters = name if name.isidentifier() else b"".join(runs(name)).decode()
    return letters.replace("_", "").casefold()


def without_extension(path: str) -> str:
    folder, slash, name = path.rpartition("/")
    return folder + slash + (name.rpartition(".")[0] or name)


def _whole(word: str) -> list[str]:
    return stems(word.encode())[-1:] if len(word) <= _LONGEST_WORD else []


@cache
def _language(letter: str) -> str:
    """That of the stemmer for the words that start with this letter."""
    script = "" if letter.isascii() else unicodedata.name(letter, "").partition(" ")[0]
    return _STEMMED_SCRIPTS.get(script, "english")


@cache
def _kind(letter: str) -> str:
    if unicodedata.category(letter)[0] not in "LMN":
        return "gap"
    point = ord(letter)
    return "unspaced" if any(low <= point <= high for low, high in _UNSPACED) else "spaced"


def _folded(word: str) -> str:
    """Lower case, and without the accents that people leave out when they type."""
    # Turkish writes the small form of I without a dot, which case folding does not know.
    letters = unicodedata.normalize("NFD", word.casefold().replace("\u0131", "i"))
    return _ACCENTS.sub("", letters)


class _Stemmers(threading.local):
    """One thread's Snowball stemmers, which hold state. They take str or bytes."""

    def __init__(self) -> None:
        self._loaded: dict[str, Callable[[Any], Any]] = {}
        self.english = self.of("english")

    def of(self, language: str) -> Callable[[Any], Any]:
        if language not in self._loaded:
            self._loaded[language] = Stemmer(language, 0).stemWord
        return self._loaded[language]


def _pack_run(run: bytes) -> bytes:
    """The text terms of a run's `stems`, with half the work for the common kinds of run."""
    if len(run) <= _LONGEST_WORD and run.isascii():
        if not (words := _ASCII_PARTS.findall(run)):
            return b""
        whole = packed_number(crc32(_STEMMERS.english(run.lower().replace(b"_", b""))))
        return b"".join(map(_packed_run, words)) + whole if len(words) > 1 else whole
    if len(run) <= _LONGEST_WORD and _is_plain_word(word := run.decode()):
        return packed_number(crc32(stem(_folded(word)).encode()))
    return b"".join([packed_number(term(TEXT, word)) for word in stems(run)])


def _is_plain_word(text: str) -> bool:
    """Whether it is one word, in a script that comes before all the unspaced, and has no hump."""
    return (
        text.isalpha()
        and ord(max(text)) < _UNSPACED[0][0]
        and text[1:] == text[1:].lower()
        and unicodedata.is_normalized("NFKC", text)
    )


_STEMMERS = _Stemmers()
_packed_run = RunCache(_pack_run).__getitem__


@lru_cache(maxsize=1)
def _packed_path(path: str) -> bytes:
    """The text terms of a path's words."""
    return b"".join(map(_packed_run, runs(without_extension(path))))

"""The indexed files as navigation reads them: their texts and units, found by the words in them."""

import posixpath
import re
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from seamline.deferred import lazy
from seamline.errors import OptionError
from seamline.notices import BINARY, OnNotice, unheard
from seamline.records import Chunk, Notice, Source, Unit
from seamline.sources.entries import Entry, WalkOptions
from seamline.sources.ignore import path_filter
from seamline.sources.languages import CODE
from seamline.sources.read import read
from seamline.stores.base import FileKey, Filter, JsonObject, Snapshot
from seamline.structure.stored import decode_units
from seamline.structure.symbols import callables, defines
from seamline.structure.units import descend

if TYPE_CHECKING:  # a ranked search imports this module for `is_test` alone
    from seamline.structure.occurrences import Occurrences

LONGEST_TEXT = 20_000

_TEST = lazy(
    r"(?i:(?:^|[/_.-])(?:(?:unit)?tests?|specs?|testdata|testing|conftest|benchmarks?)[/_.-])"
    r"|[a-z0-9](?:Tests?|Spec)[./]"
)
# Documents that are text as they are saved. Mail may hold its body in base64.
_PAGES, _MAIL = (".html", ".htm", ".xhtml"), (".eml", ".mbox", ".mht", ".mhtml")
SAVED_AS_TEXT = (*_PAGES, *_MAIL, ".ipynb", ".rtf")
_SKIPPED_BYTES = 2**23  # how much of the skipped files is read to tell if they matter
_MOST_TERMS = 16
_LONGEST_LINE = 500


@lru_cache(maxsize=2**16)
def is_test(path: str) -> bool:
    """Whether the path is that of a test or a benchmark, to judge by its name."""
    return bool(_TEST.search(path))


def check_text(text: object, what: str) -> str:
    """A name or a literal text to look for."""
    if not isinstance(text, str) or not text.strip():
        raise OptionError(f"the {what} is empty: say what to look for")
    if len(text) > LONGEST_TEXT:
        raise OptionError(f"the {what} is over {LONGEST_TEXT:,} characters: shorten it")
    return text


def scope_of(around: Sequence[Unit]) -> tuple[str, ...]:
    """The names of the units around a place, outermost first."""
    return tuple(unit.name for unit in around if defines(unit))


class File:
    """A text with its units. Without `units`, it is parsed when they are first needed.

    `searched` is the text in which names are looked for. It may have secrets that `source` masks.
    """

    def __init__(self, source: Source, units: Sequence[Unit] | None = None, project: str = ""):
        self.source, self.path, self.project = source, source.path, project
        self.searched, self._units = source.text, units

    @cached_property
    def units(self) -> Sequence[Unit]:
        if self._units is not None:
            return self._units
        from seamline.structure.engines import parse

        return parse(self.source, unheard).units  # indexing has reported

    @cached_property
    def names(self) -> "Occurrences":
        from seamline.structure.occurrences import Occurrences

        return Occurrences(self.source.text, self.units, self.source.language)

    @cached_property
    def callables(self) -> dict[str, list[tuple[Unit, str]]]:
        return callables(self.units)

    def around(self, offset: int) -> list[Unit]:
        """The units that hold the offset, outermost first."""
        return self.names.around(offset)

    def line_around(self, start: int, end: int) -> tuple[int, int]:
        """The lines that hold a span, without the last line end. Of a long one, what is near."""
        text = self.names.text
        low, high = max(start - _LONGEST_LINE, 0), min(end + _LONGEST_LINE, len(text))
        first = text.rfind("\n", low, start) + 1 or low
        last = (text.find("\n", max(end - 1, start), high) + 1 or high + 1) - 1
        if last - first > max(_LONGEST_LINE, end - start) and "\n" not in text[start:end]:
            first = max(first, start - _LONGEST_LINE // 2)
            last = min(last, max(end, first + _LONGEST_LINE))
        return first, last - text.endswith("\r", first, last)

    def excerpt(self, start: int, end: int, line: int, count: Callable[[str], int]) -> Chunk:
        """A span that starts on `line` as a chunk, though not as one that the index holds."""
        source, around = self.source, self.around(start)
        text = source.text[start:end]
        key = f"{self.project}\0{self.path}\0{start}\0{text}".encode("utf-8", "surrogatepass")
        lines = line, line + self.names.text.count("\n", start, end)
        labels = around[-1].category if around else "text", scope_of(around), (), ""
        pages = (
            bisect_right(source.pages, offset) or None for offset in (start, max(end - 1, start))
        )
        place = self.path, source.language, text, start, end, *lines
        return Chunk(sha256(key).hexdigest()[:32], *place, count(text), *labels, *pages)


class Codebase:
    """The files of a snapshot that pass a filter.

    `word_terms` gives terms that every file with a word has. With `redact`, texts come without
    their secrets. If `masked`, they are searched that way too, so a search cannot confirm a guess
    at one. `folder` is where the files are, if the index is of a working tree.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        wanted: Filter,
        word_terms: Callable[[str], Iterable[int]],
        *,
        redact: bool = False,
        masked: bool = False,
        folder: str = "",
        on_notice: OnNotice = unheard,
    ) -> None:
        self._snapshot, self._wanted, self._word_terms = snapshot, wanted, word_terms
        self._redact, self._masked = redact or masked, masked
        self._folder, self._on_notice = folder, on_notice
        self._files: dict[FileKey, File | None] = {}
        self._units: dict[FileKey, Sequence[Unit]] = {}
        self._metadata: dict[FileKey, JsonObject] = {}
        if (wanted.include or wanted.languages) and not self.keys():
            on_notice(Notice("", "fallback", "no indexed file has that path and language"))

    def keys(self, words: Iterable[str] = (), languages: Iterable[str] = ()) -> list[FileKey]:
        """The files in these languages that may hold all these words, in path order."""
        wanted = self._wanted
        if languages := tuple(languages):
            allowed = tuple(name for name in languages if name in (wanted.languages or languages))
            if not allowed:
                return []
            wanted = wanted._replace(languages=allowed)
        longest = sorted(set(words), key=len, reverse=True)[:_MOST_TERMS]
        terms = sorted({term for word in longest for term in self._word_terms(word)})
        return self._snapshot.files(wanted, terms)

    def holding(self, text: str, *, as_word: bool, code_only: bool = False) -> Iterator[File]:
        """The files that hold the text. None of them is kept, so memory does not grow."""
        from seamline.structure.occurrences import EMBEDDED

        words = re.split(r"\W+", text)
        # A literal may start and end inside a word.
        keys = self.keys(words if as_word else words[1:-1], (*CODE, *EMBEDDED) if code_only else ())
        first_line = re.split("[\r\n]", text)[0]
        saved = _PAGES if code_only else SAVED_AS_TEXT
        return self.where(lambda source: first_line in source.text, keys, saved)

    def where(
        self,
        keep: Callable[[Source], bool],
        keys: Sequence[FileKey] | None = None,
        saved: tuple[str, ...] = SAVED_AS_TEXT,
    ) -> Iterator[File]:
        """The files, of all or of those, whose text passes a test.

        The index has only the extracted text of a page or a notebook, with lines of its own. So
        those with an extension in `saved` are read from the folder, where there is one.
        """
        extracted = self.keys(languages=["markdown"]) if self._folder else []
        done = set()
        for key in (key for key in extracted if key[1].lower().endswith(saved)):
            if source := self._as_saved(key[1]):
                is_kept = keep(source)
                if is_kept or not key[1].lower().endswith(_MAIL):
                    done.add(key)
                if is_kept and (file := self._shown(File(source, None, key[0]))):
                    yield file
        rest = [key for key in (self.keys() if keys is None else keys) if key not in done]
        yield from filter(None, map(self._shown, self.read(rest, keep)))

    def left_out(self, skipped: Mapping[str, str], keep: Callable[[Source], bool]) -> list[str]:
        """Of the files that the index skipped, those whose text passes a test or cannot be tried.

        `skipped` has the cause for each. Binaries and credentials are never searched, nor named.
        """
        passes = path_filter(self._wanted.include, self._wanted.exclude)
        found, spare = [], _SKIPPED_BYTES
        for path, cause in sorted(skipped.items()):
            if cause.startswith(BINARY) or "credentials" in cause or not passes(path):
                continue
            source = self._as_saved(path, spare, is_named=True)  # even if it looks binary
            if source is None:
                found.append(path)
                continue
            spare -= len(source.text)
            # Masking is slow on minified text, so only a file that passes as it is gets masked.
            file = self._shown(File(source, ()), unheard) if keep(source) else None
            if file and keep(replace(file.source, text=file.searched)):
                found.append(path)
        return found

    def _as_saved(
        self, path: str, limit: int = sys.maxsize, is_named: bool = False
    ) -> Source | None:
        folder = Path(self._folder)
        place = folder / path if folder.is_dir() else folder
        # A document's id may be any text, and must not lead to a file outside.
        if not self._folder or ".." in path.split("/") or not place.is_relative_to(folder):
            return None
        if not place.is_file() or (size := place.stat().st_size) > limit:
            return None
        options = WalkOptions(extract=False, max_file_size=size + 1)
        source = read(Entry(str(place), path, size, 0, named=is_named), options, unheard)
        return source and replace(source, path=path)

    def metadata(self, file: File) -> JsonObject:
        """That of a document. A file has none."""
        if (key := (file.project, file.path)) not in self._metadata:
            self._metadata[key] = self._snapshot.metadata([key]).get(key, {})
        return self._metadata[key]

    def read(
        self, keys: Sequence[FileKey], keep: Callable[[Source], bool] = lambda _: True
    ) -> Iterator[File]:
        """These files as they are stored, with any secrets."""
        symbols = dict(self._snapshot.symbols(keys))
        for key, source in self._snapshot.sources(keys):
            if keep(source):
                yield File(source, decode_units(symbols.get(key, b"")), key[0])

    def units(self, keys: Sequence[FileKey]) -> Iterator[tuple[FileKey, Sequence[Unit]]]:
        """The units of these files, for which no text needs reading."""
        for key, stored in list(self._snapshot.symbols([k for k in keys if k not in self._units])):
            if (units := decode_units(stored)) is None:
                units = [unit for file in self.read([key]) for unit in file.units]
            self._units[key] = units
        return ((key, self._units.get(key, ())) for key in keys)

    def file(self, path: str, project: str | None = None) -> File | None:
        """The file at a path, in any project unless one is named. The same object each time."""
        for name in self._projects if project is None else [project]:
            if (key := (name, path)) not in self._files:
                found = next(self.read([key]), None) if key in self._all else None
                self._files[key] = found and self._shown(found)
            if file := self._files[key]:
                return file
        return None

    @cached_property
    def _all(self) -> set[FileKey]:
        return set(self.keys())

    @cached_property
    def _projects(self) -> list[str]:
        return sorted({project for project, _ in self._all})

    def _shown(self, file: File, on_notice: OnNotice | None = None) -> File | None:
        if not self._redact:
            return file
        from seamline.sources.secrets import for_model

        source = for_model(file.source, on_notice or self._on_notice)
        if source is None or source is file.source:
            return file if source else None
        # A unit's name may hold a secret too, and then the masked text is parsed.
        is_clean = all(unit.name in source.text for unit, _ in descend(file.units))
        shown = File(source, file.units if is_clean else None, file.project)
        shown.searched = source.text if self._masked else file.searched
        return shown


class Joined:
    """Several codebases as one for following calls, each under a folder of its own."""

    def __init__(self, parts: Sequence[tuple[str, Codebase]]) -> None:
        self._parts = parts
        self._origins: dict[FileKey, tuple[Codebase, FileKey]] = {}
        self._files: dict[str, File | None] = {}

    def keys(self, words: Iterable[str] = (), languages: Iterable[str] = ()) -> list[FileKey]:
        words, languages = list(words), list(languages)
        found = {
            ("", posixpath.join(folder, key[1])): (code, key)
            for folder, code in self._parts
            for key in code.keys(words, languages)
        }
        self._origins |= found
        return sorted(found)

    def units(self, keys: Sequence[FileKey]) -> Iterator[tuple[FileKey, Sequence[Unit]]]:
        for _, code in self._parts:
            own = {self._origins[key][1]: key for key in keys if self._origins[key][0] is code}
            yield from ((own[key], units) for key, units in code.units(list(own)))

    def file(self, path: str, project: str | None = None) -> File | None:
        if path not in self._files:
            self._files[path] = None
            for folder, code in self._parts:
                below = path.removeprefix(f"{folder}/")
                if (below != path or not folder) and (found := code.file(below)):
                    self._files[path] = File(replace(found.source, path=path), found.units)
        return self._files[path]

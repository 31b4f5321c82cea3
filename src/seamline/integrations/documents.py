"""What the adapters to document frameworks share: options, ids, metadata and filtered search."""

import inspect
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from hashlib import sha256
from typing import Any

from seamline import checks
from seamline.chunking.chunker import Chunker
from seamline.chunking.options import ChunkOptions
from seamline.errors import OptionError
from seamline.indexing.documents import check_where, narrowed
from seamline.indexing.index import Index, make_filter
from seamline.records import Chunk, Hit
from seamline.sources.ignore import path_filter

Metadata = Mapping[str, Any]

_PATH_KEYS = ("source", "file_path", "file_name", "path")
# What loaders record of a file's state. An edit changes these, and must not change the ids.
_CHANGING_KEYS = (
    "file_size", "creation_date", "last_modified_date", "last_accessed_date", "last_modified",
    "moddate", "total_pages",
)  # fmt: skip
# To git, `acme/` also matches `globex/acme/`, which would be another tenant's.
_TOP_FOLDER = re.compile(r"\A(?!\./)[^/\\*?\[{,!]+/\Z")
_FILTERS = ("category", "language", "include", "exclude")


def chunker_options(given: Mapping[str, Any], **synonyms: str) -> dict[str, Any]:
    """Options for `Chunker`. `synonyms` map a framework's names to ours."""
    options = dict(given)
    for theirs, ours in synonyms.items():
        if (value := options.pop(theirs, None)) is not None:
            if options.get(ours) is not None:
                raise OptionError(f"{theirs} and {ours} are the same option: give one of them")
            options[ours] = value
    _check_names(options, inspect.signature(Chunker).parameters)
    return options


def sizing(options: Mapping[str, Any]) -> ChunkOptions:
    """The size, overlap and tokenizer of `Chunker(**options)`, with their defaults filled in."""
    names = ("strategy", "size", "overlap", "tokenizer")
    return ChunkOptions.with_defaults(**{name: options[name] for name in names if name in options})


def _check_names(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise OptionError(f"unknown argument {name!r}; choose from {', '.join(known)}")


def source_path(metadata: Metadata) -> str | None:
    """The path that a loader recorded, which names the document's language."""
    key = _path_key(metadata)
    return str(os.fspath(metadata[key])) if key else None


def _path_key(metadata: Metadata) -> str | None:
    paths = (key for key in _PATH_KEYS if isinstance(metadata.get(key), str | os.PathLike))
    return next((key for key in paths if metadata[key]), None)


class Ids:
    """Gives the chunks of a batch of documents ids that are stable, and that no two share."""

    def __init__(self) -> None:
        self._given: Counter[str] = Counter()

    def of(
        self, chunks: Sequence[Chunk], text: str, metadata: Metadata, document_id: str | None
    ) -> Iterator[str]:
        """Each chunk's own id, mixed with whatever tells its document from others of its path."""
        path_key = _path_key(metadata)
        left_out = (path_key, *_CHANGING_KEYS)
        marks = sorted(ascii(item) for item in metadata.items() if item[0] not in left_out)
        if document_id:
            marks.append(document_id)
        elif not path_key:
            marks.append(text)  # nothing else names the document
        document = _digest(marks) if marks else ""
        for chunk in chunks:
            name = _digest([chunk.id, document]) if document else chunk.id
            self._given[name] += 1
            yield name if self._given[name] == 1 else _digest([name, self._given[name]])


def _digest(parts: Sequence[object]) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:32]


def chunk_metadata(chunk: Chunk, chunk_id: str) -> dict[str, Any]:
    """Strings and numbers only, since many vector stores take nothing else."""
    pages = {} if chunk.page is None else {"page": chunk.page, "end_page": chunk.end_page}
    return {
        "chunk_id": chunk_id,
        "start_line": chunk.start_line,
        "end_line": chunk.end_line,
        "scope": " > ".join(chunk.scope),
        "category": chunk.category,
        **pages,
    }


def hit_metadata(hit: Hit) -> dict[str, Any]:
    """Where a hit is from, beside the metadata of its document."""
    return beside(hit.metadata, {"source": hit.chunk.path, "project": hit.project})


def beside(theirs: Metadata, ours: Metadata) -> dict[str, Any]:
    """A copy of the user's metadata, and ours under keys that it leaves free."""
    return deepcopy(dict(theirs)) | {free_key(key, theirs): value for key, value in ours.items()}


def free_key(key: str, metadata: Metadata) -> str:
    """The key for a value of ours, beside the user's `metadata`."""
    while key in metadata:
        key = f"seamline_{key}"
    return key


def search_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Checked options of `Index.search`, without those that are None."""
    _check_names(given, list(inspect.signature(Index.search).parameters)[2:])
    options = {name: value for name, value in given.items() if value is not None}
    for name in options.keys() & _FILTERS:
        if not isinstance(options[name], str):
            try:
                options[name] = tuple(options[name])  # an iterator would filter only once
                is_valid = all(isinstance(item, str) for item in options[name])
            except TypeError:
                is_valid = False
            if not is_valid:
                raise OptionError(f"{name} is {given[name]!r}; give a string or a list of them")
    if "where" in options:
        check_where(options["where"])
        options["where"] = deepcopy(dict(options["where"]))
    if include := options.get("include"):
        globs = [include] if isinstance(include, str) else include
        options["include"] = tuple(_TOP_FOLDER.sub(r"/\g<0>", glob) for glob in globs)
    return options


def search(index: Index, query: str, own: Mapping[str, Any], call: Mapping[str, Any]) -> list[Hit]:
    """The hits that pass both a retriever's `own` filters and those of one `call`.

    The call's other options replace the retriever's.
    """
    call = search_options(call)
    doubled = {name: call.pop(name) for name in _FILTERS if own.get(name) and name in call}
    options = {**own, **call}
    if "where" in own and "where" in call:
        options["where"] = narrowed(own["where"], call["where"])
    if not doubled:
        return index.search(query, **options)
    # A search takes one filter of each kind. The retriever's goes there, and the call's sifts.
    wanted = make_filter(*(doubled.get(name, ()) for name in _FILTERS))
    has_wanted_path = path_filter(wanted.include, wanted.exclude)

    def is_wanted(chunk: Chunk) -> bool:
        return (
            (not wanted.categories or chunk.category in wanted.categories)
            and (not wanted.languages or chunk.language in wanted.languages)
            and has_wanted_path(chunk.path)
        )

    asked = top = checks.whole("top", options.pop("top", 10), 1)
    per_file = options.pop("per_file", None)
    room = top if per_file is None else checks.whole("per_file", per_file, 1)
    while True:
        asked *= 8
        hits, kept, taken = index.search(query, asked, **options), [], Counter[tuple[str, str]]()
        for hit in hits:
            if is_wanted(hit.chunk) and taken[hit.project, hit.chunk.path] < room:
                taken[hit.project, hit.chunk.path] += 1
                kept.append(hit)
        if len(kept) >= top or len(hits) < asked:
            return kept[:top]

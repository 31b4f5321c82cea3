"""Makes files into what a store keeps: chunks, symbols, terms, vectors and regions.

It works on many files at once, a step at a time, so that NumPy is called in bulk. No result depends
on which files came together. Every search imports this, so chunking code is imported only on need.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import accumulate, chain, islice, pairwise
from typing import TYPE_CHECKING

import numpy as np

from seamline.embedding import Embedder, Vectors, passage
from seamline.embedding.base import unit_rows
from seamline.errors import InputError, SeamlineError
from seamline.indexing.documents import tags_of
from seamline.indexing.projects import masked_chunks
from seamline.indexing.terms import count_terms
from seamline.records import Chunk, Notice, Region, Source
from seamline.sources.documents import DocumentSource
from seamline.stores.base import PARTLY_INDEXED, FileState, FileText, Float16s, IndexedFile
from seamline.stores.vectors import widened

if TYPE_CHECKING:
    from seamline.chunking.options import ChunkOptions
    from seamline.indexing.cutting import CutFile

BATCH_BYTES = 1 << 20  # of text to `prepare` at once
_SUMMARY_CHARACTERS = 600
_IN_WORD = re.compile(r"[^\x00-\x7f]|\w")


@dataclass(frozen=True, slots=True)
class Pending:
    """A file to be cut. `source.path` is below the root; `shown` names the file in notices."""

    source: Source
    shown: str
    state: FileState


@dataclass(slots=True)
class Prepared:
    """A file as a store keeps it, with the notices that it gave. `file` is None if it failed."""

    path: str
    file: IndexedFile | None = None
    notices: list[Notice] = field(default_factory=list)


def prepare(
    options: "ChunkOptions",
    project: str,
    embedder: Embedder | None,
    batch: Sequence[Pending],
    prefix: str = "",
) -> list[Prepared]:
    """Cut files and count their terms. With no `embedder`, the vectors are left to the commit."""
    from seamline.indexing.cutting import cut_files

    cut = cut_files(options, project, [pending.source for pending in batch])
    prepared = list(map(_with_chunks, batch, cut))
    files = [each.file for each in prepared if each.file and each.file.text.chunks]
    texts = [placed(file.text, prefix) for file in files]
    counts = count_terms([chunk for text in texts for chunk in text.chunks])
    files = [
        replace(
            file,
            term_counts=list(islice(counts, len(text.chunks))),
            passages=list(map(_passage_digest, text.chunks)),
        )
        for file, text in zip(files, texts, strict=True)
    ]
    if embedder and files:
        leaves = [shown(text, embedder) for text in texts]
        files = with_vectors(files, leaves, embed(embedder, list(chain.from_iterable(leaves))))
    done = {file.path: file for file in files}
    return [Prepared(each.path, done.get(each.path, each.file), each.notices) for each in prepared]


def _with_chunks(pending: Pending, cut: "CutFile") -> Prepared:
    """A file with its chunks, symbols and tags."""
    source, chunks = pending.source, cut.chunks
    notices = [replace(notice, path=pending.shown) for notice in cut.notices]
    if cut.has_failed:
        return Prepared(source.path, None, notices)
    metadata = source.metadata if isinstance(source, DocumentSource) else None
    text = FileText(source.language, chunks, _gaps(source.text, chunks), source.pages, metadata)
    tags = tags_of(metadata or {}) + [PARTLY_INDEXED] * _lacks_words(source.text, text)
    file = IndexedFile(source.path, pending.state, text, symbols=cut.symbols, tags=tags)
    return Prepared(source.path, file, notices)


def _lacks_words(whole: str, text: FileText) -> bool:
    """Whether some word is whole in no chunk, since it was left out or a cut divides it."""
    cuts = (chunk.end for chunk in text.chunks)
    return any(_IN_WORD.search(gap) for _, gap in text.gaps) or any(
        _IN_WORD.match(whole, end - 1) and _IN_WORD.match(whole, end) for end in cuts
    )


def crashed(pending: Pending) -> Prepared:
    from seamline.chunking.files import CRASHED

    return Prepared(pending.source.path, None, [Notice(pending.shown, "failed", CRASHED)])


def placed(text: FileText, prefix: str) -> FileText:
    """The file under the path that its terms and vectors are made with."""
    if not prefix:
        return text
    return replace(text, chunks=[replace(each, path=prefix + each.path) for each in text.chunks])


def shown(text: FileText, embedder: Embedder) -> Sequence[Chunk]:
    """The chunks that vectors and summaries are made from."""
    return masked_chunks(text) if embedder.redact else text.chunks


def embed(embedder: Embedder, chunks: Sequence[Chunk]) -> Float16s:
    try:
        return embedder.embed_chunks(chunks).astype(np.float16)
    except SeamlineError:
        raise
    except Exception as error:  # whatever a user's function raises
        raise InputError(
            f"embedder {embedder.spec} failed ({type(error).__name__}: {error}): "
            "mend it and run again; what was indexed so far is kept"
        ) from error


def with_vectors(
    files: Sequence[IndexedFile], leaves: Sequence[Sequence[Chunk]], rounded: Float16s
) -> list[IndexedFile]:
    """The files with their vectors, and with the regions that those group their chunks into.

    `leaves` are each file's chunks as they are `shown`, and `rounded` has a row for each of those.
    """
    from seamline.chunking.regions import group_regions

    if not files:
        return []
    # All comes from the rounded vectors, so that it is no different when they are reused.
    vectors = widened([rounded.astype("<f2", copy=False).tobytes()], rounded.shape[1])
    spans = [slice(*ends) for ends in pairwise(accumulate(map(len, leaves), initial=0))]
    grouped = [group_regions(own, vectors[span]) for own, span in zip(leaves, spans, strict=True)]
    region_sums = _sums(vectors, map(len, chain.from_iterable(grouped)))
    region_means = unit_rows(region_sums).astype(np.float16)
    file_means = unit_rows(_sums(region_sums, map(len, grouped))).astype(np.float16)
    done, first = list[IndexedFile](), 0
    for file, chunks, span, groups in zip(files, leaves, spans, grouped, strict=True):
        done.append(
            replace(
                file,
                vectors=rounded[span],
                parents=[place for place, group in enumerate(groups) for _ in group],
                regions=[_region(chunks[group.start : group.stop]) for group in groups],
                region_vectors=region_means[first : first + len(groups)],
                file_vector=file_means[len(done), None],
            )
        )
        first += len(groups)
    return done


def _sums(rows: Vectors, sizes: Iterable[int]) -> Vectors:
    """The sum of each stretch of so many rows."""
    spans = pairwise(accumulate(sizes, initial=0))
    return np.array([np.add.reduce(rows[start:end]) for start, end in spans])


def _region(leaves: Sequence[Chunk]) -> Region:
    from seamline.chunking.summaries import summarise_leaves

    try:
        summary = summarise_leaves(leaves, len, _SUMMARY_CHARACTERS)
    except Exception:  # one odd file must not end a run, and its opening is a fair summary
        summary = leaves[0].text[:_SUMMARY_CHARACTERS]
    return Region(leaves[0].start_line, leaves[-1].end_line, summary, ())


def _gaps(text: str, chunks: Sequence[Chunk]) -> list[tuple[int, str]]:
    ends, starts = [0, *(chunk.end for chunk in chunks)], [*(c.start for c in chunks), len(text)]
    return [(end, text[end:start]) for end, start in zip(ends, starts, strict=True) if end < start]


def text_digest(source: Source) -> str:
    about = source.language + (f" {source.pages}" if source.pages else "")
    if isinstance(source, DocumentSource):
        about += json.dumps(source.metadata, sort_keys=True)
    content = f"{about}\0{source.text}".encode("utf-8", "surrogatepass")
    return sha256(content).hexdigest()[:32]


def _passage_digest(chunk: Chunk) -> int:
    embedded = passage(chunk.path, chunk.scope, chunk.text).encode("utf-8", "surrogatepass")
    return int.from_bytes(sha256(embedded).digest()[:8], "big", signed=True)

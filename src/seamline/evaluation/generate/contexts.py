"""What the model is shown beside the signature: nothing, retrieved chunks, or the true callees."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from seamline.chunking.cutter import Cutter
from seamline.chunking.files import attempt
from seamline.embedding import Embedder, Vectors
from seamline.evaluation.cutting import SharedWork
from seamline.evaluation.generate.gaps import Gap
from seamline.indexing.terms import last_name
from seamline.notices import OnNotice, unheard
from seamline.records import Chunk, Source, Unit
from seamline.sources import kind_of
from seamline.structure.base import Structure, descend
from seamline.structure.engines import Engine

TOP = 10
_CALL = re.compile(r"\b(\w++)\s*+\(")


class Excerpt(NamedTuple):
    path: str
    text: str


class Contexts:
    """`sources` are the project's files, by their paths below its root."""

    def __init__(
        self, sources: Mapping[str, Source], cutter: Cutter, embedder: Embedder, on_notice: OnNotice
    ) -> None:
        self._sources, self._cutter = sources, cutter
        self._embedder, self._on_notice = embedder, on_notice
        self._work = {path: SharedWork(source, on_notice) for path, source in sources.items()}

    def structure(self, path: str) -> Structure:
        return self._work[path].structure(Engine())

    def of(self, kind: str, gap: Gap) -> list[Excerpt]:
        if kind == "retrieved":
            return list(islice(self._retrieved(gap), TOP))
        return list(self._callees(gap)) if kind == "callees" else []

    def _retrieved(self, gap: Gap) -> Iterator[Excerpt]:
        """The files that hold the function, its own and any copies, are cut again without it."""
        copy = _any_spacing(gap.code)
        rest = gap.rest
        changed = {
            path: Source(path, copy.sub("", source.text), source.language)
            for path, source in {**self._sources, rest.path: rest}.items()
            if path == rest.path or copy.search(source.text)
        }
        fresh = [c for s in changed.values() for c in self._chunks(s, SharedWork(s, unheard))]
        chunks, vectors = self._index
        query = self._embedder.embed_queries([f"{gap.task.doc}\n{gap.signature}"])[0]
        candidates = [
            (cosine, chunk)
            for cosine, chunk in zip(_cosines(vectors, query), chunks, strict=True)
            if chunk.path not in changed
        ]
        candidates += zip(_cosines(self._embedder.embed_chunks(fresh), query), fresh, strict=True)
        for _, chunk in sorted(candidates, key=lambda candidate: -candidate[0]):
            yield Excerpt(chunk.path, chunk.context + chunk.text)

    def _callees(self, gap: Gap) -> Iterator[Excerpt]:
        """Each one from its first line to its last. A function that calls itself is not shown."""
        calls = gap.task.calls
        if calls is None:
            calls = tuple(_CALL.findall(gap.bare_code))
        copy, own = _any_spacing(gap.code), gap.source.path
        for name in dict.fromkeys(map(last_name, calls)):
            found = []
            for path, unit in self._definitions.get(name, ()):
                text = self._sources[path].text[unit.start : unit.end]
                touches = path == own and unit.start < gap.end and gap.start < unit.end
                if not (touches or name == last_name(gap.task.name) or copy.search(text)):
                    is_prototype = "{" not in text and text.rstrip().endswith(";")
                    found.append((is_prototype, path != own, Excerpt(path, text)))
            if found:
                yield min(found)[2]

    @cached_property
    def _index(self) -> tuple[list[Chunk], Vectors]:
        sources = self._sources.values()
        chunks = [chunk for s in sources for chunk in self._chunks(s, self._work[s.path])]
        return chunks, self._embedder.embed_chunks(chunks)

    @cached_property
    def _definitions(self) -> dict[str, list[tuple[str, Unit]]]:
        definitions = defaultdict(list)
        for path, source in self._sources.items():
            if kind_of(source.language) == "code":
                parsed = attempt(lambda _, p, __: self.structure(p), source, path, self._on_notice)
                for unit, _ in descend(parsed.units if parsed else ()):
                    if unit.category == "function":
                        definitions[last_name(unit.name)].append((path, unit))
        return definitions

    def _chunks(self, source: Source, work: SharedWork) -> list[Chunk]:
        cut = attempt(lambda *_: work.cut(self._cutter)[0], source, source.path, self._on_notice)
        return cut or []


def _any_spacing(code: str) -> re.Pattern[str]:
    return re.compile(r"\s++".join(map(re.escape, code.split())))


def _cosines(vectors: Vectors, query: Vectors) -> list[float]:
    return np.dot(vectors, query).tolist() if len(vectors) else []

"""Finds the chunks that define given names."""

from collections.abc import Iterable

import numpy as np

from seamline.indexing.stores.base import Filter, Probe, Store
from seamline.indexing.terms import DEFINES, joined, last_name, term
from seamline.records import Chunk

_NAMES_AT_ONCE, _CHUNKS_AT_ONCE = 100, 2000


def defining(store: Store, projects: tuple[str, ...], names: Iterable[str]) -> list[Chunk]:
    """In path order. Where there are too many, those of the rarer names are the ones found."""
    wanted = set(map(last_name, names))
    terms = np.unique(np.array([term(DEFINES, joined(name)) for name in wanted], np.uint32))
    chunks: dict[str, Chunk] = {}
    with store.snapshot() as snapshot:
        for start in range(0, len(terms) if snapshot else 0, _NAMES_AT_ONCE):
            assert snapshot
            some = terms[start : start + _NAMES_AT_ONCE]
            weights = np.ones(len(some), np.float32)
            probe = Probe(some, weights, None, Filter(projects), _CHUNKS_AT_ONCE, 0, 0)
            for chunk, _ in snapshot.fetch(snapshot.candidates(probe).keys):
                if not wanted.isdisjoint(map(last_name, chunk.names)):
                    chunks[chunk.id] = chunk
    return sorted(chunks.values(), key=lambda chunk: (chunk.path, chunk.start))

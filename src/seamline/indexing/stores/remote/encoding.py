"""Records as a server keeps them. JSON in ASCII can carry NULs and lone surrogates."""

import json
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from seamline.indexing.stores.base import (
    Candidates,
    Evidence,
    FileState,
    IndexedFile,
    Probe,
    Statistics,
)
from seamline.indexing.terms import Bag
from seamline.records import Chunk, Region


class Nominee(NamedTuple):
    """A nominated chunk. `file` is the store's own name for its file."""

    key: Any
    file: Any
    ordinal: int
    category: str
    vector: bytes
    bag: bytes


class Owner(NamedTuple):
    """The file of a `Nominee`. `title` is from `pack_title`."""

    title: str
    vector: bytes
    bag: bytes


def to_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=dict)


def key_of(*names: str) -> bytes:
    """Sixteen bytes that stand for names of any length and spelling."""
    return sha256(to_json(names).encode()).digest()[:16]


def pack_title(project: str, path: str) -> str:
    return to_json((project, path))


def pack_state(file: IndexedFile) -> str:
    """All of a file's state but its stamp, which changes alone."""
    return to_json((file.path, file.state.digest, file.state.skipped))


def unpack_state(state: str, stamp: str) -> tuple[str, FileState]:
    path, digest, skipped = json.loads(state)
    return path, FileState(stamp, digest, skipped)


def unpack_gaps(gaps: str) -> list[tuple[int, str]]:
    return [(start, text) for start, text in json.loads(gaps)]


def pack_chunk(chunk: Chunk) -> str:
    return to_json({name: getattr(chunk, name) for name in Chunk.__slots__})


def unpack_chunk(body: str) -> Chunk:
    fields = json.loads(body)
    return Chunk(**fields | {name: tuple(fields[name]) for name in ("scope", "names")})


def pack_region(region: Region) -> str:
    return to_json((region.start_line, region.end_line, region.summary))


def unpack_region(body: str) -> Region:
    start_line, end_line, summary = json.loads(body)
    return Region(start_line, end_line, summary, ())


def region_leaves(file: IndexedFile) -> Iterator[tuple[range, list[str]]]:
    """The ordinals and the categories of each region's chunks."""
    for _, group in groupby(range(len(file.parents)), file.parents.__getitem__):
        ordinals = list(group)
        categories = sorted({file.text.chunks[ordinal].category for ordinal in ordinals})
        yield range(ordinals[0], ordinals[-1] + 1), categories


def assemble(
    probe: Probe, nominees: Sequence[Nominee], owners: dict[Any, Owner], statistics: Statistics
) -> Candidates:
    """`owners` has the file of every nominee, and no other."""
    places = {file: place for place, file in enumerate(owners)}
    return Candidates(
        [nominee.key for nominee in nominees],
        np.array([places[nominee.file] for nominee in nominees], np.intp),
        np.array([nominee.ordinal for nominee in nominees], np.intp),
        _evidence(probe, nominees),
        [tuple(json.loads(owner.title)) for owner in owners.values()],
        _evidence(probe, list(owners.values())),
        statistics,
        [nominee.category for nominee in nominees],
    )


def _evidence(probe: Probe, rows: Sequence[Nominee | Owner]) -> Evidence:
    bags = [Bag.from_bytes(row.bag) for row in rows]
    counts = np.array([bag.counts_of(probe.terms) for bag in bags], np.float32)
    cosines = np.zeros(len(rows), np.float32)
    if probe.vector is not None and rows:
        halves = np.frombuffer(b"".join(row.vector for row in rows), ">f2")
        cosines = halves.reshape(len(rows), -1).astype(np.float32) @ probe.vector
    lengths = np.array([bag.length for bag in bags], np.float32)
    return Evidence(counts.reshape(len(rows), len(probe.terms)), lengths, cosines)


def pack_vector(vector: Any) -> bytes:
    """Half floats in network order, which is how PostgreSQL sends them."""
    return np.asarray(vector, ">f2").tobytes()


def unpack_vector(packed: bytes) -> Any:
    return np.frombuffer(packed, ">f2").astype(np.float16)

"""Splits many texts into runs at once, and counts the numbers that those stand for.

A *run* is an identifier or word: what stands between ASCII spaces and punctuation. Keyword terms
and the built-in embedder's tokens both come from runs, so one split serves the two, and Python
code sees a run that repeats about once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from struct import Struct
from typing import NamedTuple, TypeVar

from seamline.deferred import NDArray, np

_T = TypeVar("_T")
_BLANK_PUNCTUATION = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte == ord("_") else 32 for byte in range(256)
)
_PADDING = b" " * 16  # so that as many bytes can be read from the start of any run
_FIRST_BYTES = [(1 << 8 * size) - 1 for size in range(9)]  # as masks
_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # the multiplier of Fibonacci hashing
_MOST_SLOT_BITS = 20
_TEXTS_AT_ONCE = 2048
_CACHED_RUNS, _LONGEST_CACHED = 300_000, 160

packed_number = Struct("I").pack


def runs(text: str) -> list[bytes]:
    """The runs of `text`, as UTF-8."""
    return text.encode("utf-8", "replace").translate(_BLANK_PUNCTUATION).split()


class Numbers(NamedTuple):
    """The numbers of several texts end to end, and how many each text has."""

    values: NDArray[np.uint32]
    sizes: NDArray[np.intp]

    @classmethod
    def of(cls, packed: Sequence[bytes]) -> Numbers:
        """From each text's numbers, packed as 32-bit integers."""
        sizes = np.fromiter(map(len, packed), np.intp, len(packed))
        return cls(np.frombuffer(b"".join(packed), np.uint32), sizes // 4)

    def plus(self, amount: int) -> Numbers:
        return Numbers(self.values + np.uint32(amount), self.sizes)


class Runs:
    """The runs of several texts, each as its place in a list that has few of them twice."""

    def __init__(self, texts: Sequence[str]) -> None:
        encoded = [text.encode("utf-8", "replace") for text in texts]
        data = b" ".join([b"", *encoded, _PADDING]).translate(_BLANK_PUNCTUATION)
        is_blank = np.frombuffer(data, np.uint8) == ord(" ")
        starts, ends = (np.flatnonzero(is_blank[1:] != is_blank[:-1]) + 1).reshape(-1, 2).T
        self._bounds = starts.searchsorted(np.cumsum([0, *(len(text) + 1 for text in encoded)]))
        twins = _twins(data, starts, ends - starts)
        listed = np.flatnonzero(twins == np.arange(len(twins)))
        places = np.empty_like(twins)
        places[listed] = np.arange(len(listed))
        self._places = places.take(twins)
        spans = zip(starts[listed].tolist(), ends[listed].tolist(), strict=True)
        self._listed = [data[start:end] for start, end in spans]

    def numbers(self, packed: Callable[[bytes], bytes]) -> Numbers:
        """Each text's numbers in order, given the packed numbers of any run."""
        values, sizes = Numbers.of(list(map(packed, self._listed)))
        starts, sizes = (sizes.cumsum() - sizes).take(self._places), sizes.take(self._places)
        before = np.concatenate(([0], sizes.cumsum()))
        places = np.repeat(starts - before[:-1], sizes) + np.arange(before[-1])
        return Numbers(values.take(places), np.diff(before[self._bounds]))


def _twins(data: bytes, starts: NDArray[np.intp], sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each run, the place of an equal one that stands for both, or else its own place.

    It is a hash table of the first 16 bytes. A run that fills them, or whose slot has gone to
    another, stands for itself. No run has a zero byte, so those can pad the shorter ones.
    """
    eights = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))  # one from each offset
    masks = np.array(_FIRST_BYTES, np.uint64)
    low = eights[starts] & masks.take(sizes, mode="clip")
    high = eights[starts + 8] & masks.take(sizes - 8, mode="clip")
    bits = min(len(starts).bit_length() + 1, _MOST_SLOT_BITS)
    slots = ((low * _GOLDEN_RATIO + high) * _GOLDEN_RATIO >> 64 - bits).astype(np.intp)
    own, table = np.arange(len(starts)), np.empty(1 << bits, np.intp)
    table[slots] = own
    other = table.take(slots)
    is_equal = (low.take(other) == low) & (high.take(other) == high) & (sizes < 16)
    return np.where(is_equal, other, own)


@lru_cache(maxsize=1)
def shared_runs(texts: tuple[str, ...]) -> Runs:
    """`Runs`, kept for the next caller: an index wants terms and then vectors of the same texts."""
    return Runs(texts)


def in_groups(texts: Sequence[_T]) -> Iterator[Sequence[_T]]:
    """As many at a time as are worth splitting together, which also bounds the memory."""
    return (texts[at : at + _TEXTS_AT_ONCE] for at in range(0, len(texts), _TEXTS_AT_ONCE))


def tally(*parts: Numbers) -> tuple[NDArray[np.uint32], NDArray[np.intp], list[int]]:
    """Each text's distinct numbers in ascending order, their counts, and where each text's start.

    All the `parts` are of the same texts. The starts end with the total.
    """
    firsts = np.arange(len(parts[0].sizes) + 1, dtype=np.uint64) << np.uint64(32)
    keys = np.concatenate([np.repeat(firsts[:-1], sizes) | values for values, sizes in parts])
    keys.sort()
    edges = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=edges[1:-1])
    bounds = edges.nonzero()[0]
    keys = keys.take(bounds[:-1])
    return keys.astype(np.uint32), np.diff(bounds), keys.searchsorted(firsts).tolist()


class RunCache(dict[bytes, bytes]):
    """A bounded cache of the packed numbers of runs. Looking up a known one never leaves C."""

    def __init__(self, compute: Callable[[bytes], bytes]) -> None:
        self._compute = compute

    def __missing__(self, run: bytes) -> bytes:
        packed = self._compute(run)
        if len(self) >= _CACHED_RUNS:
            self.clear()
        if len(run) <= _LONGEST_CACHED:
            self[run] = packed
        return packed

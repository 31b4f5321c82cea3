"""Conversions between the 16-bit floats that stores keep and the forms that they compare."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from seamline.deferred import NDArray, np
from seamline.stores.base import Float32s


def widened(blobs: Iterable[bytes], dimensions: int) -> Float32s:
    """A row for each vector of little-endian 16-bit floats. NumPy's own cast is far slower."""
    bits = np.frombuffer(b"".join(blobs), "<i2").astype(np.int32)
    bits <<= 13
    bits &= ~0x7000_0000  # the copies of the sign that the shift left in the exponent
    floats = bits.view(np.float32)
    floats *= np.float32(2.0**112)  # the difference between the two biases of the exponent
    return floats.reshape(-1, dimensions)


def quantized(vectors: NDArray[Any]) -> tuple[NDArray[np.int8], Float32s]:
    """One vector, or rows of them, at a byte a dimension, and the magnitude that 127 stands for."""
    wide = vectors.astype(np.float32, copy=False)
    largest = np.abs(wide).max(axis=-1, keepdims=True)
    largest[largest == 0] = 1
    return np.rint(wide * (127 / largest)).astype(np.int8), largest

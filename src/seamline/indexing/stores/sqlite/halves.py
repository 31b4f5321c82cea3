"""Reads stored vectors, whose numbers are finite and of half precision."""

from collections.abc import Iterable

import numpy as np

from seamline.indexing.stores.base import Floats


def widened(blobs: Iterable[bytes], dimensions: int) -> Floats:
    """A row of floats for each vector. NumPy's own conversion is many times slower."""
    bits = np.frombuffer(b"".join(blobs), "<i2").astype(np.int32)
    bits <<= 13
    bits &= ~0x7000_0000  # the copies of the sign that the shift left in the exponent
    floats = bits.view(np.float32)
    floats *= np.float32(2.0**112)  # the difference between the two biases of the exponent
    return floats.reshape(-1, dimensions)

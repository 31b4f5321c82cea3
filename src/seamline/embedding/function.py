"""Any callable from a list of texts to their vectors, as an embedder."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from seamline.embedding.base import Embedder

PREFIX = "callable:"
_BATCH = 256
_PROBES = ["Where do keys expire?", "def add(a, b):\n    return a + b\n"]


class FunctionEmbedder(Embedder):
    """Its `spec` only describes the callable: no string can bring one back."""

    def __init__(self, function: Callable[[list[str]], Any]) -> None:
        named = function if hasattr(function, "__qualname__") else type(function)
        super().__init__(f"{PREFIX}{named.__module__}.{named.__qualname__}")
        self._function = function

    def _fingerprint(self) -> str:
        # One name can stand for many models, so ask it. The order of the largest values holds
        # still where their last digits vary from call to call.
        vectors = self.embed(_PROBES)
        largest = np.argsort(-np.abs(vectors), kind="stable")[:, :4]
        sketch = np.take_along_axis(vectors, largest, axis=1).round(1) + 0.0
        digest = hashlib.sha256(repr((largest.tolist(), sketch.tolist())).encode())
        return f"{self.spec}:{vectors.shape[1]}:{digest.hexdigest()[:16]}"

    def _encode(self, texts: list[str], query: bool) -> Any:
        rows: list[Any] = []
        for start in range(0, len(texts), _BATCH):
            result = self._function(texts[start : start + _BATCH])
            if not hasattr(result, "__iter__"):
                return None
            rows.extend(result)
        return rows

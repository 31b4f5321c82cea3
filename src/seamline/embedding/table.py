"""A static model's vectors, as Model2Vec stores them, and sums over them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seamline.embedding.base import Vectors
from seamline.errors import OptionError

_TYPES = {
    **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
}
_TOKENS_AT_ONCE = 4096


@dataclass(frozen=True)
class Table:
    """Token `t` has the vector `weights[t] * rows[mapping[t]]`."""

    rows: NDArray[Any]
    mapping: NDArray[Any]
    weights: NDArray[np.float32]

    def total(self, ids: NDArray[Any], shares: NDArray[Any] | None = None) -> Vectors:
        """The sum of the tokens' vectors, each times its share."""
        if len(ids) > _TOKENS_AT_ONCE and shares is None:
            ids, counts = np.unique(ids, return_counts=True)
            shares = counts.astype(np.float32)
        weights = self.weights.take(ids)
        if shares is not None:
            weights *= shares
        rows = self.rows.take(self.mapping.take(ids), axis=0)
        return np.dot(weights, rows.astype(np.float32, copy=False))  # type: ignore[no-any-return]


def read_table(path: Path) -> Table:
    """Map a model.safetensors into memory, so that only the rows in use are ever read."""
    try:
        tensors = _map_tensors(path)
        rows = tensors["embeddings" if "embeddings" in tensors else "embedding.weight"]
        mapping = tensors["mapping"] if "mapping" in tensors else np.arange(len(rows))
        weights = tensors["weights"] if "weights" in tensors else np.ones(len(mapping))
        if rows.ndim != 2 or mapping.shape != weights.shape or mapping.max() >= len(rows):
            raise ValueError("its tensors do not fit together")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise OptionError(
            f"{path} is not a static model's table ({error}): fetch or train the model again"
        ) from error
    return Table(rows, mapping.astype(np.intp), weights.astype(np.float32))


def _map_tensors(path: Path) -> dict[str, NDArray[Any]]:
    # The safetensors package would copy the whole table, which is most of a short search's time.
    import json
    import mmap

    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    body = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8 : min(body, 1 << 20)])
    header.pop("__metadata__", None)
    whole = np.frombuffer(data, np.uint8)[body:]
    return {
        name: whole[slice(*entry["data_offsets"])]
        .view(_TYPES[entry["dtype"]])
        .reshape(entry["shape"])
        for name, entry in header.items()
    }

"""What every embedder offers, and the promises that are kept here for all of them."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

from seamline.deferred import NDArray, np
from seamline.errors import InputError, OptionError
from seamline.records import Chunk

Vectors = NDArray["np.float32"]

# Ends the identity of a model with a length limit, when text past that limit counts too.
WHOLE = "+whole"


def passage(path: str, scope: Sequence[str], text: str) -> str:
    """The string to embed for a piece of a file: where it stands, then what it says."""
    return "\n".join(part for part in (path, " > ".join(scope), text) if part)


def unit_rows(vectors: NDArray[Any]) -> Vectors:
    """`vectors` scaled to length one. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    lengths[lengths == 0] = 1
    return np.asarray(vectors / lengths, dtype=np.float32)


class Embedder(ABC):
    """Turns texts into float32 rows of length one, or of zeros where a text says nothing.

    The model loads on first use, and is left behind when the embedder is pickled.
    """

    redact = True  # whether secrets are masked in what a server is sent
    _method = ""  # how the model is applied, as a part of `identity`

    def __init__(self, spec: str, query_prefix: str = "", document_prefix: str = "") -> None:
        self.spec = spec
        self._query_prefix = query_prefix
        self._document_prefix = document_prefix

    @cached_property
    def identity(self) -> str:
        """A string that changes whenever the vectors would."""
        prefixes = (self._query_prefix, self._document_prefix)
        return self._fingerprint() + (repr(prefixes) if any(prefixes) else "") + self._method

    def is_comparable(self, identity: str) -> bool:
        """Whether its queries can search vectors stored under `identity`, stale or not."""
        return identity.removesuffix(WHOLE) == self.identity.removesuffix(WHOLE)

    def embed(self, texts: Iterable[str]) -> Vectors:
        """One row for each text that is to be found or compared."""
        return self._run(texts, self._document_prefix, query=False)

    def embed_queries(self, texts: Iterable[str]) -> Vectors:
        """One row for each question."""
        return self._run(texts, self._query_prefix, query=True)

    def embed_chunks(self, chunks: Iterable[Chunk]) -> Vectors:
        """One row for each chunk, from its path, scope and text. The best choice for search."""
        return self.embed(passage(chunk.path, chunk.scope, chunk.text) for chunk in chunks)

    def unredacted(self) -> Self:
        """A copy that is given texts as they are."""
        twin = copy.copy(self)
        twin.redact = False
        return twin

    def load(self) -> None:
        """Load the model now, so that a bad one is one error and not a failure of each file."""
        self.embed(["load"])

    @abstractmethod
    def _fingerprint(self) -> str:
        """What the model is, apart from the prefixes."""

    @abstractmethod
    def _encode(self, texts: list[str], query: bool) -> Any:
        """An array-like with a row of any length for each of one or more texts."""

    def _width(self) -> int:
        """The number of columns, or 0 if only a call to the model would tell."""
        return 0

    def _run(self, texts: Iterable[str], prefix: str, query: bool) -> Vectors:
        if isinstance(texts, str):
            raise OptionError("an embedder takes a list of texts: pass [text]")
        batch = [prefix + text for text in texts] if prefix else list(texts)
        if not batch:
            return np.zeros((0, self._width()), np.float32)
        return unit_rows(self._checked(self._encode(batch, query), len(batch)))

    def _checked(self, rows: Any, count: int) -> Vectors:
        try:
            vectors = np.asarray(rows, dtype=np.float32)
        except (TypeError, ValueError):
            vectors = np.zeros(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != count or not vectors.shape[1]:
            raise InputError(
                f"embedder {self.spec} must return one vector for each text, all of one length"
            )
        if not np.isfinite(vectors).all():
            raise InputError(f"embedder {self.spec} returned NaN or infinity: check the model")
        return vectors

    def __getstate__(self) -> dict[str, Any]:
        kind = type(self)
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(kind, name, None), cached_property)
        }

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.spec!r})"


def encodable(text: str) -> str:
    """`text` without lone surrogates, which native tokenizers and servers refuse."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()

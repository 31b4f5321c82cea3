"""Models made by `seamline train embedder`, the shipped one among them. They need only NumPy."""

import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from seamline.embedding.base import Embedder, Vectors, unit_rows
from seamline.embedding.table import Table, read_table
from seamline.embedding.wordlist import WordList
from seamline.embedding.words import WordTokenizer
from seamline.errors import OptionError
from seamline.records import Chunk

FORMAT = 1
SETTINGS_KEY = "seamline"
VOCABULARY_FILE = "vocab.txt"


def is_native(folder: Path) -> bool:
    """Whether `folder` holds a model with our tokenizer."""
    try:
        return SETTINGS_KEY in json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError, TypeError):
        return False


def stem_of(path: str) -> str:
    """A file's name without its folders and extension."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return name.rpartition(".")[0] or name


class NativeEmbedder(Embedder):
    """`embed` gives the mean of the token vectors, as Model2Vec does."""

    def __init__(self, spec: str, folder: Path) -> None:
        super().__init__(spec)
        self._folder = folder

    def embed_chunks(self, chunks: Iterable[Chunk]) -> Vectors:
        """Weighs the parts of each chunk, which a plain mean cannot do.

        In a mean, a variable used thirty times drowns the rest, and a long text drowns the
        file's name. Here a token counts by the root of its frequency, and the name has a fixed
        share.
        """
        chunks = list(chunks)
        if not chunks:
            return self.embed([])
        bodies = [self._damped(" ".join((c.path, *c.scope, c.text))) for c in chunks]
        places = {path: place for place, path in enumerate({c.path: 0 for c in chunks})}
        names = self.embed(map(stem_of, places))[[places[chunk.path] for chunk in chunks]]
        return unit_rows(unit_rows(np.array(bodies)) + self._settings["name_share"] * names)

    def _damped(self, text: str) -> Vectors:
        ids = np.sort(self._tokenizer.ids(text))
        edges = np.ones(len(ids) + 1, bool)
        np.not_equal(ids[1:], ids[:-1], out=edges[1:-1])
        starts = edges.nonzero()[0]
        counts = starts[1:] - starts[:-1]
        return self.table.total(ids.take(starts[:-1]), np.sqrt(counts, dtype=np.float32))

    def _encode(self, texts: list[str], query: bool) -> Any:
        ids, total = self._tokenizer.ids, self.table.total
        return [total(ids(text)) for text in texts]

    def _fingerprint(self) -> str:
        return f"seamline-{FORMAT}:{self._settings['digest']}:{self._settings['name_share']}"

    def _width(self) -> int:
        return int(self.table.rows.shape[1])

    @cached_property
    def _settings(self) -> dict[str, Any]:
        try:
            settings: dict[str, Any] = json.loads(self._read("config.json"))[SETTINGS_KEY]
            if settings["format"] != FORMAT:
                raise OptionError(
                    f"{self._folder} holds an embedder of format {settings['format']}, "
                    f"and this Seamline reads {FORMAT}: upgrade it, or train the model again"
                )
            return {"digest": settings["digest"], "name_share": float(settings["name_share"])}
        except OptionError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise self._damaged("config.json") from error

    @cached_property
    def table(self) -> Table:
        self._settings  # noqa: B018  # refuses a format from the future
        return read_table(self._folder / "model.safetensors")

    @cached_property
    def vocabulary(self) -> WordList:
        vocabulary = WordList(self._read(VOCABULARY_FILE))
        if len(vocabulary) != len(self.table.mapping):
            raise self._damaged(VOCABULARY_FILE)
        return vocabulary

    @cached_property
    def _tokenizer(self) -> WordTokenizer:
        return WordTokenizer(self.vocabulary)

    def _read(self, name: str) -> bytes:
        try:
            return (self._folder / name).read_bytes()
        except OSError as error:
            raise self._damaged(name) from error

    def _damaged(self, name: str) -> OptionError:
        return OptionError(
            f"{self._folder / name} is missing or damaged: install or train the model again"
        )

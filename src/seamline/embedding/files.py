"""A model's files, in a folder or on the Hugging Face hub."""

import hashlib
import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from seamline.errors import OptionError
from seamline.extras import require

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_MODEL_SUFFIXES = (".json", ".txt", ".safetensors", ".bin", ".onnx", ".onnx_data")


def locate(name: str) -> Path | str:
    """The full path of a folder, or else the name of a hub model."""
    try:
        if name and (folder := Path(name).expanduser()).is_dir():
            return folder.resolve()
    except (OSError, RuntimeError):
        pass
    if _HUB_NAME.fullmatch(name):
        return name
    raise OptionError(
        f"unknown embedder {name!r}: give 'default', a model's folder, a hub name such as "
        "sentence-transformers/all-MiniLM-L6-v2, openai:MODEL, or URL#model=MODEL"
    )


def load_failure(place: Path | str, error: Exception) -> OptionError:
    cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
    fix = "check its files" if isinstance(place, Path) else "check the name and the connection"
    return OptionError(f"cannot load the embedder {place} ({cause}): {fix}")


class ModelFiles:
    """A hub model is fetched file by file, all from one revision, so nothing unused comes down."""

    def __init__(self, place: Path | str) -> None:
        self.place = place

    def path(self, name: str) -> Path | None:
        """Where the file is on this machine, or None if the model has none of that name."""
        if isinstance(self.place, Path):
            return self.place / name if (self.place / name).is_file() else None
        from huggingface_hub.errors import EntryNotFoundError

        try:
            return self._fetch(name, self.version)
        except EntryNotFoundError:
            return None

    def needed(self, *names: str) -> Path:
        """The first of `names` that the model has."""
        for name in names:
            if path := self.path(name):
                return path
        raise OptionError(f"the embedder {self.place} has no {' or '.join(names)}: name another")

    def json(self, name: str) -> Any:
        """The file's content, or an empty dictionary."""
        path = self.path(name)
        return json.loads(path.read_bytes()) if path else {}

    @cached_property
    def version(self) -> str:
        """The hub's commit, or a digest of the folder's file names, sizes and times."""
        if isinstance(self.place, Path):
            files = [*self.place.glob("*"), *self.place.glob("*/*")]
            states = [
                (file.relative_to(self.place).as_posix(), file.stat().st_size, file.stat().st_mtime)
                for file in sorted(files)
                if file.suffix in _MODEL_SUFFIXES and file.is_file()
            ]
            return hashlib.sha256(repr(states).encode()).hexdigest()[:16]
        require("hf", "an embedder from the hub", "huggingface_hub")
        from huggingface_hub.errors import EntryNotFoundError

        try:
            return self._fetch("config.json", None).parent.name
        except EntryNotFoundError:
            return self._fetch("modules.json", None).parent.name

    def _fetch(self, name: str, revision: str | None) -> Path:
        """A copy in the cache wins, so a model works offline and never changes under an index."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

        cached = try_to_load_from_cache(str(self.place), name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        if cached is not None:
            raise EntryNotFoundError(f"it has no {name}")
        try:
            return Path(hf_hub_download(str(self.place), name, revision=revision))
        except LocalEntryNotFoundError as error:
            # A mirror answers with a bare 404, which the client takes for a lost connection.
            if getattr(getattr(error.__cause__, "response", None), "status_code", None) == 404:
                raise EntryNotFoundError(f"it has no {name}") from error
            # The hub did not answer, which is not the same as the file not existing.
            raise load_failure(self.place, error) from error

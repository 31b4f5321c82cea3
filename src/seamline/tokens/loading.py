"""From what a user names to a tokenizer."""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Protocol, runtime_checkable

from seamline.checks import require
from seamline.errors import OptionError
from seamline.tokens.base import Bytes, Chars, Custom, Lines, PreBert, Tokenizer


@runtime_checkable
class LoadedTokenizer(Protocol):
    """A `tokenizers.Tokenizer`, known by its methods so that its library need not be imported."""

    def __hash__(self) -> int: ...

    def to_str(self) -> str: ...

    def get_vocab_size(self) -> int: ...


TokenizerSpec = str | os.PathLike[str] | Callable[[str], int] | LoadedTokenizer
DEFAULT_TOKENIZER = "cl100k_base"

_PLAIN = {"chars": Chars, "bytes": Bytes, "lines": Lines, "pre_bert": PreBert}
_ENCODINGS = (
    "cl100k_base", "o200k_base", "o200k_harmony", "p50k_base", "p50k_edit", "r50k_base", "gpt2"
)  # fmt: skip
_CHOICES = (
    f"choose from {', '.join((*_ENCODINGS, *_PLAIN))}, an OpenAI model's name, "
    "a Hugging Face name or a tokenizer.json"
)
# "owner/model" or "bert-base-uncased". A mistyped word must not reach the network.
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*|[a-z0-9]+(-[a-z0-9]+)+")


def load_tokenizer(spec: TokenizerSpec) -> Tokenizer:
    """The tokenizer for a name, a file, a loaded one or a counting function. Each loads once."""
    if loaded := as_loaded(spec):
        return _load_copy(loaded, loaded.get_vocab_size())
    if callable(spec):
        return Custom(spec)
    if not isinstance(spec, str | os.PathLike):
        raise OptionError(f"a {type(spec).__name__} is no tokenizer; {_CHOICES}, or a function")
    name = os.fspath(spec)
    if name in _PLAIN or name in _ENCODINGS:
        return _load_named(name)
    file = Path(name, "tokenizer.json") if os.path.isdir(name) else Path(name)  # noqa: PTH112
    if os.path.isfile(file):  # noqa: PTH113 (`Path.is_file` raises on an overlong name)
        return _load_file(file.resolve(), file.stat().st_mtime_ns)
    return _load_named(name)


def as_loaded(spec: object) -> LoadedTokenizer | None:
    """The `tokenizers.Tokenizer` that `spec` is, or that it wraps as Transformers' do."""
    inner = getattr(spec, "backend_tokenizer", spec)
    return inner if isinstance(inner, LoadedTokenizer) else None


@lru_cache(maxsize=4)
def _load_copy(loaded: LoadedTokenizer, size: int) -> Tokenizer:
    """A copy, so that the caller's keeps its padding and truncation. `size` shows added tokens."""
    from seamline.tokens.huggingface import HuggingFace

    try:
        return HuggingFace(loaded.to_str())
    except Exception as error:  # a part that is written in Python cannot be saved
        raise OptionError(
            f"cannot copy the tokenizer ({error}): give a counting function"
        ) from None


@lru_cache(maxsize=16)
def _load_named(name: str) -> Tokenizer:
    if name in _PLAIN:
        return _PLAIN[name]()
    if name in _ENCODINGS:
        from seamline.tokens.openai import load_encoding

        return load_encoding(name)
    from tiktoken.model import encoding_name_for_model

    try:
        return _load_named(encoding_name_for_model(name))
    except KeyError:
        return _load_from_hub(name)


def _load_from_hub(name: str) -> Tokenizer:
    unknown = f"unknown tokenizer {name!r}"
    if not _HUB_NAME.fullmatch(name) or name.endswith(".json"):
        raise OptionError(f"{unknown}; {_CHOICES}")
    require("hf", f"{unknown}; {_CHOICES}. A Hugging Face name", "tokenizers", "huggingface_hub")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    file = try_to_load_from_cache(name, "tokenizer.json")
    try:
        file = file if isinstance(file, str) else hf_hub_download(name, "tokenizer.json")
    except Exception as error:  # the hub's errors share no base
        cause = f"the Hugging Face hub gave no tokenizer.json: {type(error).__name__}"
        raise OptionError(f"{unknown} ({cause}); {_CHOICES}") from None
    return _load_file(Path(file), 0)


@lru_cache(maxsize=16)
def _load_file(file: Path, modified: int) -> Tokenizer:
    require("hf", "a Hugging Face tokenizer", "tokenizers")
    from seamline.tokens.huggingface import HuggingFace

    try:
        return HuggingFace(file.read_text("utf-8-sig"))
    except Exception as error:  # the library raises a bare Exception
        raise OptionError(f"{file} is not a tokenizer.json ({error}); {_CHOICES}") from None

"""Defaults for flags, from the user's settings file and from a repository's own.

A repository may be anyone's, so its file only says how to cut it and what to leave out.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from seamline.cli.options import BYTE_COUNT, given
from seamline.errors import OptionError

_TEXT, _NUMBER, _SWITCH = (
    ("a string", (str,)),
    ("a whole number", (int,)),
    ("true or false", (bool,)),
)
_EITHER, _LIST = ("a number or a string", (int, str)), ("a list of strings", (list, str))
WALK = {
    "include": _LIST,
    "exclude": _LIST,
    "hidden": _SWITCH,
    "no_ignore": _SWITCH,
    "max_file_size": _EITHER,
}
CHUNKING = {
    "strategy": _TEXT,
    "size": _NUMBER,
    "overlap": _EITHER,
    "tokenizer": _TEXT,
    "engine": _TEXT,
    "context": _SWITCH,
    "category": _LIST,
    "exclude_category": _LIST,
}
INDEXING = {"store": _TEXT, "embedder": _TEXT}
LLM = {"endpoint": _TEXT, "llm_model": _TEXT}

# Other values name a file, a download or a server.
_SELF_CONTAINED = {
    "tokenizer": ("cl100k_base", "o200k_base", "chars", "bytes", "lines", "pre_bert"),
    "engine": ("syntax", "neural"),
}
_LARGEST_FILE = 1 << 20


def with_settings(
    flags: dict[str, Any], paths: Sequence[str | None], *groups: Iterable[str]
) -> dict[str, Any]:
    """`flags`, with settings in place of those of `groups` that were not given."""
    settings = _read(user_file(), trusted=True) or {}
    start = Path(paths[0] if paths and paths[0] else ".")
    own = _nearest(start)
    settings |= (_nearest(Path()) or {}) if own is None else own
    wanted = {name: settings[name] for group in groups for name in group if name in settings}
    return flags | wanted | given(flags)


def user_file() -> Path:
    if folder := os.environ.get("SEAMLINE_HOME"):
        return Path(folder, "seamline.toml").expanduser()
    from platformdirs import user_config_path

    return user_config_path("seamline", appauthor=False) / "seamline.toml"


def _nearest(start: Path) -> dict[str, Any] | None:
    """The settings in the first folder that has some, from `start` up to its repository's top."""
    if not os.path.exists(start):  # noqa: PTH110 (`Path.exists` raises on an overlong name)
        return None
    start = start.resolve()
    for folder in (start, *start.parents):
        for name in ("seamline.toml", "pyproject.toml"):
            if (settings := _read(folder / name, trusted=False)) is not None:
                return settings
        if os.path.lexists(folder / ".git"):
            break
    return None


def _read(file: Path, trusted: bool) -> dict[str, Any] | None:
    if not os.path.isfile(file):  # noqa: PTH113
        return None
    shared = file.name == "pyproject.toml"
    if file.stat().st_size > _LARGEST_FILE:
        if shared:
            return None
        raise OptionError(f"{file} is over 1 MiB, too large for settings; rename it")
    data = file.read_bytes()
    if shared and b"tool.seamline" not in data:
        return None
    import tomllib

    try:
        table = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise OptionError(f"{file} is not TOML in UTF-8 ({error}); mend or remove it") from None
    tools = table.get("tool")
    if isinstance(tools, dict) and "seamline" in tools:
        table = tools["seamline"]
    elif shared:
        return None
    if not isinstance(table, dict):
        raise OptionError(f"{file}: tool.seamline must be a table; write [tool.seamline]")
    try:
        return dict(_checked(key.replace("-", "_"), value, trusted) for key, value in table.items())
    except OptionError as error:
        raise OptionError(f"{file}: {error}") from None


def _checked(name: str, value: Any, trusted: bool) -> tuple[str, Any]:
    allowed = CHUNKING | WALK | (INDEXING | LLM if trusted else {})
    if name not in allowed:
        whose = "" if trusted else " in a repository's file"
        raise OptionError(f"{name!r} cannot be set{whose}; choose from {', '.join(allowed)}")
    expected, types = allowed[name]
    items = value if isinstance(value, list) else ()
    if type(value) not in types or not all(isinstance(item, str) for item in items):
        raise OptionError(f"{name} must be {expected}")
    if not trusted and value not in _SELF_CONTAINED.get(name, (value,)):
        choices = ", ".join(_SELF_CONTAINED[name])
        raise OptionError(f"a repository's {name} must be one of {choices}; give others by flag")
    if name == "max_file_size":
        try:
            value = BYTE_COUNT.convert(value, None, None)
        except click.BadParameter as error:
            raise OptionError(f"max_file_size: {error.message}") from None
    return name, tuple(value) if isinstance(value, list) else value

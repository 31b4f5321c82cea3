"""Name a text's language from its content alone, with Google's Magika model (an extra)."""

from functools import cache
from typing import Any

from seamline.errors import OptionError
from seamline.extras import require
from seamline.sources.languages import check_language

# Magika reads only the two ends of a text.
_END = 8192
# Its labels that are no name, alias or extension of ours.
_RENAMED = {
    "appleplist": "xml",
    "bazel": "starlark",
    "gemfile": "ruby",
    "gitmodules": "ini",
    "latex": "text",
    "makefile": "make",
    "vba": "visualbasic",
}


def identify_language(text: str) -> str | None:
    """The language's name, or None if Magika is unsure or Seamline has no name for it."""
    sample = text if len(text) <= 2 * _END else text[:_END] + text[-_END:]
    label = str(load().identify_bytes(sample.encode("utf-8", "replace")).output.label)
    if label == "txt":  # also its answer when it cannot tell
        return None
    try:
        return check_language(_RENAMED.get(label, label))
    except OptionError:
        return None


@cache
def load() -> Any:
    """The model, once for each process. Without the extra, an error that names it."""
    require("magika", "naming a language by Magika", "magika")
    from magika import Magika

    return Magika()

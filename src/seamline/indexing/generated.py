"""Tells minified files and generated data from what people wrote. They would only bury hits."""

import re

from seamline.records import Source
from seamline.sources import kind_of

_LOCK_FILES = (
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "packages.lock.json",
    "package.resolved",
    "go.sum",
    "go.work.sum",
)
_SAMPLE = 1 << 16
_SAMPLES = 16
_SMALL = 4096
_LONG_LINE = 1000
_LARGE_DATA = 1 << 18
_DATA_LANGUAGES = ("json", "csv", "xml", "yaml")
_NUMBER = re.compile(rb"0[xX][0-9a-fA-F]++|[0-9]++")
_NOT_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha())


def generated_cause(source: Source) -> str | None:
    """Why `source` is not worth indexing, if it is not."""
    name = source.path.replace("\\", "/").rpartition("/")[2].lower()
    text = source.text
    if name.endswith((".min.js", ".min.mjs", ".min.css")):
        return "minified"
    if name.endswith((".js.map", ".mjs.map", ".css.map", ".ts.map")):
        return "generated data: a source map"
    if name in _LOCK_FILES or name.endswith(".lock"):
        return "generated data: a lock file"
    if len(text) < _SMALL:
        return None
    if source.language in _DATA_LANGUAGES and len(text) > _LARGE_DATA and not _reads_as_prose(text):
        return f"generated data: over {_LARGE_DATA >> 10} KiB of {source.language}"
    if _is_mostly_long_lines(text):
        is_code = kind_of(source.language) == "code"
        if (is_code and _middle(text).count(" ") < len(_middle(text)) / 8) or _is_packed(text):
            return "minified"
    if len(text) > _SAMPLE and _is_mostly_numbers(text):
        return "generated data: a table of numbers"
    return None


def _middle(text: str) -> str:
    start = max((len(text) - _SAMPLE) // 2, 0)
    return text[start : start + _SAMPLE]


def _is_mostly_long_lines(text: str) -> bool:
    if len(text) < 150 * (text.count("\n") + text.count("\r")):
        return False
    return sum(len(line) for line in text.splitlines() if len(line) > _LONG_LINE) > 0.8 * len(text)


def _is_packed(text: str) -> bool:
    """Prose may be a paragraph to a line, but has spaces, or is in a script that needs none."""
    sample = _middle(text)
    is_mostly_ascii = len(sample.encode("ascii", "ignore")) > 0.8 * len(sample)
    return is_mostly_ascii and sample.count(" ") < len(sample) / 16


def _reads_as_prose(text: str) -> bool:
    sample = _middle(text)
    return sum(word.isalpha() for word in sample.split()) > len(sample) / 20


def _is_mostly_numbers(text: str) -> bool:
    """Judged at several places, since code often holds one table."""
    for part in range(1, _SAMPLES):
        start = len(text) * part // _SAMPLES
        sample = text[start : start + _SMALL].encode("utf-8", "replace")
        rest, numbers = _NUMBER.subn(b"", sample)
        if numbers < 200 or len(rest.translate(None, _NOT_LETTERS)) > len(sample) / 10:
            return False
    return True

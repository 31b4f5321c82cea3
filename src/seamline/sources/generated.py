"""Tell what programs wrote from what people did: lock files, minified code, data, our output."""

import re
from collections.abc import Iterable, Iterator

from seamline.deferred import lazy
from seamline.notices import OnNotice
from seamline.records import Notice, Source
from seamline.sources.entries import Entry, WalkOptions
from seamline.sources.ignore import singles_out
from seamline.sources.languages import detect_language, kind_of

OWN_OUTPUT = "Seamline's own output (name the file to read it anyway)"
_LOCK_FILES = (
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "packages.lock.json",
    "package.resolved",
    "go.sum",
    "go.work.sum",
    "pylock.toml",
    "conda-lock.yml",
    "cabal.project.freeze",
)
_LOCK_ENDINGS = (".lock", ".lockfile", ".lock.hcl")
_ADVICE = " (an --include of its name takes it)"
_SAMPLE = 1 << 16
_SAMPLES = 16
_SMALL = 4096
_LONG_LINE = 1000
_LARGE_DATA = 1 << 18
_DATA_LANGUAGES = ("json", "csv", "xml", "yaml")
_NUMBER = lazy(rb"0[xX][0-9a-fA-F]++|[0-9]++")
_NOT_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha())
# Marks of OpenAPI, AsyncAPI, JSON Schema and their kin, which are long but are what people look up.
_API_MARKS = (
    *("operationId", "#/components/", "#/definitions/", "#/$defs/", "json-schema.org/"),
    *("openAPIV3Schema", "discovery#restDescription", "schema.getpostman.com", '"__schema"'),
    *("schemas.xmlsoap.org/wsdl", "www.w3.org/ns/wsdl", ":complexType", '"smithy"'),
)
_API_VERSION = lazy(r"""(?:openapi|swagger|asyncapi|openrpc)["']?\s*+:\s*+["']?\d""")
_EMBEDDED = lazy(
    r"""(["'`])data:[\w/+.-]*+[;,](?:(?!\1).)*+|data:[\w/+.-]*+[;,][^\s"')]*+"""
    r"|(?<![\w+/-])[\w+/-]{500,}+",
    re.ASCII,
)
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_OUTPUTS = (
    r"<code_chunks>\r?\n<code_(?:chunk file_path=|context>)",
    r"# Code chunks\s++(?:## `[^`]*+` lines \d|```++context)",
    r"── [^\n]+:\d++-\d++[^\n]*  \((?:\d++ tokens|-?\d++\.\d\d)\)\r?\n",
    r"[^\n]+  \(\w++\)\r?\n(?=[ \d-]{13}  \w) ++\d++-\d++  ",
    rf'\{{\s*+"id": ?"[0-9a-f]{{32}}",\s*+"path": ?{_QUOTED},\s*+"language": ?"[^"]*+",'
    r'\s*+"text":',
    r'\{\s*+"text": ?"(?:<code_chunks>|# Code chunks\\n)\\n',
    rf'\{{"path": {_QUOTED}, "language": "[^"]*+", "units": \[',
    rf'\{{"path": {_QUOTED}, "summary": {_QUOTED}, "regions": \[',
    r"[^\n]++\n(?:  ┆ [^\n]*+\n)*+  region \d++-\d++  ",
    rf'\{{"id": "[0-9a-f]{{32}}", "project": {_QUOTED}, "path": {_QUOTED}, "action": ',
    rf'\{{"path": {_QUOTED}, "start_line": \d++, "end_line": \d++, "type": {_QUOTED}, '
    r'"level": "\w++", "message": ',
    r'\{(?s:.{,400})"driver":\s*+\{\s*+"name":\s*+"Seamline"',
    r'<!doctype html>(?s:.{,200})<meta name="generator" content="Seamline">'
    r"(?!(?s:.{,400})<style>\$style)",  # not the template of one
)
_OUTPUT = lazy("|".join(_OUTPUTS))


def is_own_output(path: str, text: str) -> bool:
    """Whether this starts as a pack, a list of chunks or hits, or a report of ours does.

    Never under a name that says it is code, or a forged first line could hide that from a scan.
    """
    return bool(_OUTPUT.match(text, 0, _SMALL)) and kind_of(detect_language(path, "")) != "code"


def without_generated(
    entries: Iterable[Entry], options: WalkOptions, on_notice: OnNotice
) -> Iterator[Entry]:
    """The entries less lock files, `.min.js` and source maps, unless the user named them."""
    for entry in entries:
        cause = None if entry.named else _cause_in_name(entry.path)
        if cause and not singles_out(options.include, entry.relative):
            on_notice(Notice(entry.path, "skipped", cause + _ADVICE))
        else:
            yield entry


def generated_cause(source: Source, include: Iterable[str] = ()) -> str | None:
    """Why `source` is not worth indexing, unless it is, or a pattern of `include` is its name."""
    cause = _cause_in_name(source.path) or _cause_in_text(source.text, source.language)
    return cause + _ADVICE if cause and not singles_out(include, source.path) else None


def _cause_in_name(path: str) -> str | None:
    name = path.replace("\\", "/").rpartition("/")[2].lower()
    if name.endswith((".min.js", ".min.mjs", ".min.css")):
        return "minified"
    if name.endswith((".js.map", ".mjs.map", ".css.map", ".ts.map")):
        return "generated data: a source map"
    if name in _LOCK_FILES or name.endswith(_LOCK_ENDINGS):
        return "generated data: a lock file"
    return None


def _cause_in_text(text: str, language: str) -> str | None:
    if len(text) < _SMALL:
        return None
    is_large_data = language in _DATA_LANGUAGES and len(text) > _LARGE_DATA
    has_long_lines = _is_mostly_long_lines(text)
    if (is_large_data or has_long_lines) and _describes_an_api(text, language):
        return None
    if is_large_data and not _reads_as_prose(text):
        return f"generated data: over {_LARGE_DATA >> 10} KiB of {language}"
    if has_long_lines:
        text = _EMBEDDED.sub("", text)  # an inlined image says nothing of the rest
        if len(text) < _LONG_LINE and len(text.split()) < 4:
            return "generated data: encoded bytes"
        if len(text) >= _SMALL and _is_mostly_long_lines(text) and _is_minified(text, language):
            return "minified"
    if len(text) > _SAMPLE and _is_mostly_numbers(text):
        return "generated data: a table of numbers"
    return None


def _describes_an_api(text: str, language: str) -> bool:
    if language not in ("json", "yaml", "xml"):
        return False
    return any(mark in text for mark in _API_MARKS) or bool(_API_VERSION.search(text))


def _is_minified(text: str, language: str) -> bool:
    sample = _middle(text)
    return (kind_of(language) == "code" and sample.count(" ") < len(sample) / 8) or _is_packed(text)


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

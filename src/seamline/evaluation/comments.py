"""Removes comments and keeps line numbers, so that a doc comment can be used as a query."""

import re

_BLOCK = r"/\*(?:[^*]++|\*(?!/))*+(?:\*/)?"
_SLASHES = r"//[^\r\n]*+"
_CONTINUED_SLASHES = r"//(?:[^\\\r\n]++|\\(?:\r\n?|\n)?)*+"
_HASH = r"(?<![^\s;])#[^\r\n]*+"
_DOUBLE = r'"(?:[^"\\\r\n]++|\\(?:\r\n|[\s\S])?)*+"?'
_SINGLE = r"'(?:[^'\\\r\n]++|\\[\s\S]?)*+'?"
# Short, so that a digit separator or a lifetime opens nothing.
_CHARACTER = r"'(?:[^'\\\r\n]|\\[^\r\n][^'\r\n]{0,8}+)'"
_RAW = r'\b(?:u8|[uUL])?R"(?P<tag>[^\s()\\"]{0,16})\([\s\S]*?(?:\)(?P=tag)"|\Z)'
_VERBATIM = r'@"(?:[^"]++|"")*+"?'
_BACKTICKS = r"`(?:[^`\\]++|\\[\s\S]?)*+`?"
_TRIPLE = r'"""(?:[^"\\]++|\\[\s\S]?|"(?!""))*+(?:""")?'
_TRIPLES = _TRIPLE + "|" + _TRIPLE.replace('"', "'")
_DOCSTRING = rf"(?<![^\r\n])[ \t]*+[rRuU]?(?:{_TRIPLES})"

# Languages, the comments that they have, and the strings in which a comment cannot start.
_RULES = (
    ("c cpp objc", (_BLOCK, _CONTINUED_SLASHES), (_RAW, _DOUBLE, _CHARACTER)),
    ("csharp", (_BLOCK, _SLASHES), (_VERBATIM, _TRIPLE, _DOUBLE, _CHARACTER)),
    ("java kotlin scala swift rust", (_BLOCK, _SLASHES), (_TRIPLE, _DOUBLE, _CHARACTER)),
    ("go", (_BLOCK, _SLASHES), (r"`[^`]*+`?", _DOUBLE, _CHARACTER)),
    ("javascript typescript tsx", (_BLOCK, _SLASHES), (_BACKTICKS, _DOUBLE, _SINGLE, r"\\.")),
    ("php", (_BLOCK, _SLASHES, _HASH + r"(?<!\])"), (_DOUBLE, _SINGLE)),
    ("python", (r"#[^\r\n]*+", _DOCSTRING), (_TRIPLES, _DOUBLE, _SINGLE)),
    ("ruby perl shell tcl make cmake", (r"(?!\A#!)" + _HASH,), (_DOUBLE, _SINGLE)),
    ("lua", (r"--\[\[[\s\S]*?(?:\]\]|\Z)", r"--[^\r\n]*+"), (_DOUBLE, _SINGLE)),
)
_PATTERNS = {
    language: f"(?P<comment>{'|'.join(comments)})|{'|'.join(strings)}"
    for languages, comments, strings in _RULES
    for language in languages.split()
}
_NOT_LINE_ENDS = re.compile(r"[^\r\n]+")


def strip_comments(text: str, language: str) -> str:
    """Each comment leaves a space on each of its lines. Text in other languages is unchanged."""
    if language not in _PATTERNS:
        return text
    return re.sub(_PATTERNS[language], _stripped, text)


def _stripped(match: re.Match[str]) -> str:
    return _NOT_LINE_ENDS.sub(" ", match[0]) if match["comment"] else match[0]

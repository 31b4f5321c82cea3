"""What some rows need to know of their language's text, before a grammar sees it."""

import re

_STRING = (
    r'"""(?:[^"\\]++|\\(?s:.)|"(?!""))*+"""|"(?:[^"\\\n]++|\\\r?(?s:.))*+"?|'
    r"'''(?:[^'\\]++|\\(?s:.)|'(?!''))*+'''|'(?:[^'\\\n]++|\\\r?(?s:.))*+'?"
)
_ATOM = rf"{_STRING}|#.*|\\\r?(?s:.)?"
_DEF = r"(?:async[ \t]++)?def[ \t]"
_LINE_END = r"[ \t\r]*+(?:#.*)?\n"
_DEEPER = rf"(?:{_LINE_END})++(?P=indent)[ \t]++"
_BODY_STEP = rf"""[^\n"'#\\]++|\n(?P=indent)[ \t]++(?=[^\s#])|{_ATOM}|{_DEEPER}"""

# Everything up to the next `def`, then its head and its body, if it has one on lines of its own.
PYTHON_BODIES = re.compile(
    rf"""(?:(?!\A{_DEF})(?:[^\n"'#\\]++|{_ATOM}|\n(?![ \t]*+{_DEF}))*+\n?|)(?P<indent>[ \t]*+)"""
    rf"""(?:(?:[^\n"'#\\:]++|{_ATOM}|:(?!{_LINE_END})|\n(?=(?P=indent)[ \t)]))*+"""
    rf"(?::{_DEEPER}(?P<body>(?:{_BODY_STEP})++))?)"
)

_DEEP_INDENT = re.compile(r"\n[ \t]{32}[ \t]*+")
_HEREDOC = re.compile(r"""<<[-~]?(?:\w++|"[^"]*+"|'[^']*+'|`[^`]*+`)""")
_HEREDOC_LINE = re.compile(r"<<.*")
_BRACE = re.compile(r"#?\{|\}")


def python_overflows(text: str) -> bool:
    """The scanner's stack of indents overruns its 1,024 bytes at some hundreds of levels."""
    if " " * 128 not in text and "\t" not in text:
        return False
    return len(set(_DEEP_INDENT.findall(text))) > 120


def ruby_overflows(text: str) -> bool:
    """The scanner's open heredocs and strings may overrun its 1,024 bytes."""
    lines = (_HEREDOC.findall(line) for line in _HEREDOC_LINE.findall(text))
    per_level = max((sum(len(word) + 2 for word in words) for words in lines), default=0)
    if not per_level:
        return False
    braces: list[bool] = []
    depth = deepest = 0
    for brace in _BRACE.findall(text):
        if brace != "}":
            braces.append(brace == "#{")
            depth += braces[-1]
            deepest = max(deepest, depth)
        elif braces:
            depth -= braces.pop()
    return (deepest + 1) * (per_level + 5) > 900

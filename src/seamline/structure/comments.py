"""Comments: where they are, whether a line starts one, and what they say without their markers.

This is the one place that turns the language table's syntax into patterns. Some questions are
asked of a known language. Others are asked of any code, and take the markers of many languages at
once, since a file may embed another language, or be of one that the table lacks.

A pattern is given as a string of alternatives, to be built into a scanner's own. It expects lines
to end at a line feed. It succeeds once it has started, even on what is never closed, which keeps
scans linear.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cache

from seamline.deferred import lazy
from seamline.lines import with_newlines
from seamline.sources.languages import LANGUAGES, Syntax

_DOUBLE = r'"(?:[^"\\\n]++|\\\r?[\s\S]?)*+"?'
_TRIPLE = r'"""(?:[^"\\]++|\\[\s\S]?|"(?!""))*+(?:""")?'
_VERBATIM = r'"(?<=@")(?:[^"]++|"")*+"?'
# Short, because an apostrophe in the prose of an `#if 0` must not swallow its line.
_SHORT = r"'(?:[^'\\\n]|\\.){1,12}+'"
_NO_DIGIT_SEPARATOR = r"(?:(?<![0-9A-Fa-f]')|(?<=u8')|(?<=case')|(?!\w))"


def _interpolated() -> str:
    hole, string = "(?!)", "(?!)"
    for _ in range(3):  # a hole holds code, which may hold interpolated strings again
        strings = f"{string}|{_VERBATIM}|{_DOUBLE}|{_SHORT}"
        hole = rf"""\{{(?:[^{{}}"'\n]++|{strings}|'|{hole})*+\}}?"""
        string = (
            rf'"(?:(?<=\$@")|(?<=@\$"))(?:[^"{{]++|""|\{{\{{|{hole})*+"?'
            rf'|"(?<=\$")(?:[^"{{\\\n]++|\\.?|\{{\{{|{hole})*+"?'
        )
    return string


# The kinds of string that the table names. Each starts at its quote and looks back for a prefix,
# which lets the regex engine skip ahead to the quotes.
STRINGS = {
    "double": _DOUBLE,
    "single": _DOUBLE.replace('"', "'"),
    "triple": _TRIPLE + "|" + _TRIPLE.replace('"', "'"),
    "short": _SHORT,
    "character": f"'{_NO_DIGIT_SEPARATOR}{_SHORT[1:]}",
    "raw": r'"(?<=R")(?<![^\W8LuU]R")(?P<tag>[^\s()\\"]{0,16})\([\s\S]*?(?:\)(?P=tag)"|\Z)',
    "fenced": r'"(?<!@")(?<!@\$")(?P<quotes>"{2,16}+)[\s\S]*?(?:"(?P=quotes)|\Z)',
    "verbatim": _VERBATIM,
    "interpolated": _interpolated(),
}
_DOCSTRING = rf"(?<![^\r\n])[ \t]*+[rRuU]?(?:{STRINGS['triple']})"
_CONTINUATION = r"(?:(?:(?<=\\)|(?<=\\\r))\n[^\n]*+)*+"
_NOT_LINE_ENDS = lazy(r"[^\r\n]+")


# In a known language.


def syntax_of(language: str) -> Syntax:
    """The language's syntax. One that the table lacks has no comments."""
    return LANGUAGES[language].syntax if language in LANGUAGES else Syntax()


def line_markers(language: str) -> tuple[str, ...]:
    """What opens a comment that ends with its line, the usual marker first."""
    return tuple(syntax_of(language).line.split())


def block_markers(language: str) -> tuple[str, str]:
    """The opener and closer of the usual block comment, in a language that has one."""
    return syntax_of(language).blocks[0]


def opener_pattern(language: str) -> str:
    """Any marker that opens a comment."""
    openers = (opener for opener, _ in syntax_of(language).blocks)
    return _either(map(_literal, (*openers, *line_markers(language))))


def line_pattern(language: str, *, anywhere: bool = False) -> str:
    """A comment up to the end of its line. `anywhere` takes the usual marker, wherever it is."""
    syntax = syntax_of(language)
    rest = r"[^\n]*+" + (_CONTINUATION if syntax.continued else "")
    guarded, before = syntax.only_after if syntax.only_after and not anywhere else ("", "")
    return _either(
        (f"(?<![^{before}])" if marker == guarded else "") + _literal(marker) + rest
        for marker in line_markers(language)[: 1 if anywhere else None]
    )


def block_pattern(language: str, *, closed: bool = False) -> str:
    """A comment that has a closer, up to that or, unless it must be `closed`, to the text's end."""
    return _either(_block(*markers, closed=closed) for markers in syntax_of(language).blocks)


def comment_pattern(language: str) -> str:
    """A comment of either kind."""
    syntax = syntax_of(language)
    kinds = (syntax.blocks and block_pattern(language), syntax.line and line_pattern(language))
    return _either(kind for kind in kinds if kind)


def string_pattern(language: str) -> str:
    """A string from its opening quote, in a language whose row lists its strings."""
    return _either(STRINGS[kind] for kind in syntax_of(language).strings.split())


def comment_spans(text: str, language: str) -> Iterable[tuple[int, int]]:
    """Each comment and docstring. None are found where neither strings nor a grammar are known."""
    if syntax_of(language).strings:
        found = _comment_or_string(language).finditer(with_newlines(text))
        return (match.span() for match in found if match.lastgroup == "comment")
    from seamline.structure.grammars.table import ROWS

    if language not in ROWS:
        return ()
    from seamline.structure.grammars import parser

    return parser.comment_spans(text, language)


def strip_comments(text: str, language: str) -> str:
    """The text with its line numbers kept: each comment leaves a space on each of its lines."""
    parts: list[str] = []
    done = 0
    for start, end in comment_spans(text, language):
        if start or not text.startswith("#!"):
            parts += text[done:start], _NOT_LINE_ENDS.sub(" ", text[start:end])
            done = end
    return "".join([*parts, text[done:]])


@cache
def _comment_or_string(language: str) -> re.Pattern[str]:
    syntax = syntax_of(language)
    comment = line_pattern(language)
    if syntax.docstrings:
        comment += f"|{_DOCSTRING}"
    for opener, closer in syntax.blocks:
        if not closer.startswith("\n"):  # Perl's POD is a manual, not a note on the code
            comment += f"|{_block(opener, closer)}"
    return re.compile(f"(?P<comment>{comment})|{string_pattern(language)}")


def _literal(marker: str) -> str:
    return rf"(?i:{marker})(?=\s)" if marker.isalpha() else re.escape(marker)


def _block(opener: str, closer: str, *, closed: bool = False) -> str:
    first, rest = re.escape(closer[0]), re.escape(closer[1:])
    inside = f"[^{first}]*+(?:{first}(?!{rest})[^{first}]*+)*+"
    return f"{_literal(opener)}{inside}(?:{first}{rest}){'' if closed else '?'}"


def _either(patterns: Iterable[str]) -> str:
    return "|".join(patterns) or "(?!)"


# Code alone, without a grammar, so that a lookup of a name loads no parser.


def _braces(opener: str, strings: str = "(?!)", brackets: str = "{}") -> str:
    """An interpolation: `opener`, and all up to the bracket that closes it."""
    left, right = map(re.escape, brackets)
    inner = "(?!)"
    for _ in range(_DEEPEST_INTERPOLATION):
        inner = rf"{left}(?:[^{left}{right}/\"'`]++|{strings}|[/\"'`]|{inner})*+{right}?"
    return opener + inner


def _interpolating(quote: str, sign: str) -> tuple[str, str]:
    """A string in which `sign` and a brace open code, and the pattern of that code."""

    def string(hole: str) -> str:
        return rf"{quote}(?:[^{quote}\\{sign}]++|{hole}|\\[\s\S]?|[{sign}])*+{quote}?"

    plain = rf"""'[^'\n]{{0,200}}+'|"[^"\n{sign}]{{0,200}}+\""""
    inner = string(_braces(f"[{sign}]"))  # the code may hold such a string again
    hole = _braces(f"[{sign}]", f"{plain}|{inner}|{_REGEX}")
    return string(hole), hole


_DEEPEST_INTERPOLATION = 3
_CLOSED_SINGLE = r"'(?<!\w')(?:[^'\\\n]++|\\.)*+'"  # not an apostrophe, as in the text of JSX
_CHARACTER = r"'(?:[^'\\\n]|\\[^\n][^'\n]{0,8}+)'"  # not a lifetime, a symbol or a prime
_MULTILINE = r'"(?:[^"\\]++|\\[\s\S]?)*+"?'
_REGEX = (
    r"/(?:(?<=[(,=:\[!&|?;]/)|(?<=[(,=:\[!&|?;>~\s] /)|(?<=return /))(?![*/>])"
    r"(?:[^/\\\n\[]|\\.|\[(?:[^]\\\n]|\\.){0,200}+\]){1,500}+/"
)
_HEREDOC = (
    r"""<<[<~-]?['"]?(?P<end>[A-Z_]{2,40}+)\b['"]?[^\n]{0,200}+"""
    r"(?:\n(?![ \t]*+(?P=end)\b)[^\n]*+)*+"
)
_RUST_RAW = (
    r'"(?:(?<=\Wr")|(?<=\W[bc]r"))[^"]*+"?|#(?<=r#)(?P<more>#{0,16}+)"[\s\S]*?(?:"#(?P=more)|\Z)'
)
_VARIABLE = r"\$\w++"
_NESTS_COMMENTS = ("rust", "kotlin", "scala", "swift", "dart")
_SCRIPTS = ("javascript", "typescript", "tsx", "vue", "svelte", "astro")


def _nested_block() -> str:
    """A closed `/* */` with any others inside it, as a glob in a comment may open one."""
    inner = "(?!)"
    for _ in range(_DEEPEST_INTERPOLATION):
        inner = rf"/\*(?:[^*/]++|\*(?!/)|/(?!\*)|{inner})*+\*/"
    return inner


def _strings_and_code(language: str) -> tuple[str, str]:
    """The patterns of a language's strings, and of the code that one may hold."""
    single, triple = STRINGS["single"], _TRIPLE
    if language in _SCRIPTS:
        template, hole = _interpolating("`", "$")
        return f"{_DOUBLE}|{_CLOSED_SINGLE}|{template}|{_REGEX}", hole
    if language in ("ruby", "crystal", "elixir", "coffeescript"):
        string, hole = _interpolating('"', "#")
        return f"{triple}|{string}|{_CLOSED_SINGLE}|{_HEREDOC}|{_REGEX}", hole
    if language in ("kotlin", "scala", "groovy", "dart", "hcl"):
        hole = _braces(r"\$")
        string = rf'"(?:[^"\\\n$]++|{hole}|\$|\\.?)*+"?'
        quoted = _CLOSED_SINGLE if language in ("groovy", "dart") else _CHARACTER
        return f"{triple}|{string}|{quoted}", f"{hole}|{_VARIABLE}"
    if language in ("php", "shell"):
        hole = _braces(r"\$", brackets="()") + "|" + _braces(r"(?:\$|(?=\{\$))")
        return f"{_MULTILINE}|{_CLOSED_SINGLE}|{_HEREDOC}", f"{hole}|{_VARIABLE}"
    if language in ("python", "cython", "starlark", "csharp"):
        own = string_pattern(language if language == "csharp" else "python")
        return own, r"\{\{|" + _braces("")
    if syntax_of(language).strings:
        return string_pattern(language), ""
    return {
        "go": (f"{_DOUBLE}|{_CHARACTER}|`[^`]*+`?", ""),
        "rust": (f"{_RUST_RAW}|{_MULTILINE}|{_CHARACTER}", ""),
        "swift": (f"{triple}|{_DOUBLE}", _braces(r"\\", brackets="()")),
        "lua": (f"{_DOUBLE}|{single}", ""),
        "sql": (single, ""),
    }.get(language, (f"{triple}|{_DOUBLE}|{_CHARACTER}", ""))


@cache
def _not_code(language: str) -> tuple[re.Pattern[str], re.Pattern[str] | None]:
    strings, hole = _strings_and_code(language)
    if language in _SCRIPTS:  # not the `//` of an address in the text of JSX
        comments = rf"{block_pattern('javascript')}|{block_pattern('html')}|//(?<!\w://)[^\n]*+"
    elif language in ("shell", "php"):  # `$#`, and an attribute's `#[`
        others = comment_pattern("c") + "|" if language == "php" else ""
        comments = rf"{others}#(?<![^\s;]#)(?!\[)[^\n]*+"
    elif language in _NESTS_COMMENTS:
        comments = f"{_nested_block()}|{comment_pattern(language)}"
    else:
        comments = comment_pattern(language)
    return re.compile(f"{comments}|{strings}"), lazy(hole) if hole else None


def blanked(text: str, language: str, _depth: int = 0) -> str:
    """The text at the same offsets, with spaces for each comment and quotes for each string.

    Code that is interpolated into a string stays. Line ends inside either are blanked too.
    """
    pattern, hole = _not_code(language)
    # In these, only a string with the prefix interpolates.
    prefixes = {"csharp": "$", "python": "fF", "cython": "fF", "starlark": "fF"}.get(language)

    def blank(found: re.Match[str]) -> str:
        piece = found[0]
        if piece[0] not in "\"'`" and not piece.startswith(("<<", '#"')):
            return " " * len(piece)
        if not hole or (prefixes and "{" not in piece):
            return '"' * len(piece)
        if prefixes:
            prefix = text[max(found.start() - 2, 0) : found.start()].rstrip("rR@")[-1:]
            interpolates = bool(prefix) and prefix in prefixes
        else:
            interpolates = piece[0] != "'" and (piece[0] == "`" or language not in _SCRIPTS)
        if not interpolates or _depth == _DEEPEST_INTERPOLATION:
            return '"' * len(piece)
        parts, done = list[str](), 0
        for code in hole.finditer(piece):
            inner = blanked(code[0][1:], language, _depth + 1)
            if code[0] != "{{":  # the opener stays a bracket, if it was one
                parts += '"' * (code.start() - done), code[0][0].strip("$#\\") or " ", inner
                done = code.end()
        return "".join(parts) + '"' * (len(piece) - done)

    return pattern.sub(blank, with_newlines(text))


# In any code. A marker of one language may be code in another, so each use has its guards: what
# must follow a marker for it to count.

_NEVER = "(?!)"
_LINE_MARKERS = tuple(dict.fromkeys(marker for name in LANGUAGES for marker in line_markers(name)))
# Of two languages with one opener, the later in the table gives the closer.
_CLOSERS = dict(block for row in LANGUAGES.values() for block in row.syntax.blocks)


def _guarded(markers: Iterable[str], guards: Mapping[str, str]) -> str:
    return _either(_literal(marker) + guards.get(marker, "") for marker in markers)


# The few markers that most code has. No other is sure enough to move a cut in parsed code.
_STAR_OPENER, _STAR_CLOSER = block_markers("c")
_MARGIN = _STAR_CLOSER[0]  # by custom it starts each further line of a block
(_SLASHES,), (_HASH,), (_DASHES,) = map(line_markers, ("c", "python", "lua"))
COMMON_MARKERS = (_SLASHES, _HASH, _DASHES, _STAR_OPENER, _MARGIN)
_COMMON_GUARDS = {_HASH: r"(?=[\s#])", _MARGIN: r"(?=[\s/])"}
_COMMENT_LINE = lazy(rf"\s*+(?:{_guarded(COMMON_MARKERS, _COMMON_GUARDS)})")
_DOC_MARKER = lazy(r"/\*\*[^*]|///[^/]|-- \||---[^-]")
_DOXYGEN = lazy(r"/\*[*!](?![*/])|//[/!](?!/)")
_POINTS_BACK = lazy(r"(?:/\*[*!]|//[/!])<(?![a-z/]\w*+(?:>|\s\w++=|\s?/>))")


def starts_comment(text: str, start: int, end: int) -> bool:
    """Whether the line at `start:end` starts or goes on with a comment, by the common markers."""
    return _COMMENT_LINE.match(text, start, end) is not None


def is_doxygen(comment: str) -> bool:
    """Whether a C-family comment is marked as documentation: `/**`, `/*!`, `///` or `//!`."""
    return _DOXYGEN.match(comment) is not None


def points_back(comment: str) -> bool:
    """Whether it is marked as documenting what precedes it, as `///<` is. XML tags are not."""
    return _POINTS_BACK.match(comment) is not None


def is_doc_comment(comment: str) -> bool:
    """Whether it is marked for a documentation tool, as with `/**` or `///`."""
    return _DOC_MARKER.match(comment) is not None


_BLOCK_GUARDS = {
    "{-": r"(?!\#)",
    "(*": r"(?!\))",
    "#=": "(?!=)",
    "=head": r"(?=\d\b)",
    **dict.fromkeys(("=pod", "=begin", "=item", "=over"), r"\b"),
}
_LINE_GUARDS = {
    "--": "(?![a-zA-Z>])",
    "%": r"(?![\w.:{(])",
    "!": r"(?=\s)",
    "'": r"(?=\s)",
    "#": r"(?!\[|(?:include|import|define|undef|ifn?def|if|elif|else|endif|pragma)\b)",
    **dict.fromkeys(('"', "*>"), _NEVER),
}
# What opens a comment in a line whose language is not known. A block's match is its opener alone.
ANY_BLOCK_OPENER = _guarded(_CLOSERS, _BLOCK_GUARDS)
ANY_LINE_MARKER = _guarded(_LINE_MARKERS, _LINE_GUARDS)


def closer_of(opener: str) -> str:
    """What ends the block that a match of `ANY_BLOCK_OPENER` starts."""
    return _CLOSERS[opener]


# Above a definition, a false comment would hide the head. So the rarer markers do not count, nor
# do directives, attributes, or CSS's `#id {` and `--name:`.
_LEAD_GUARDS = {
    **_BLOCK_GUARDS,
    "(*": r"(?=\s)",
    "--": r"(?![a-z][\w-]*+:)",
    "%": r"(?=[%\s])",
    "#": r"(?!!?\[|(?:include|import|define|undef|if|ifn?def|pragma|region|error)\b"
    r"""|[ \t]*+(?:include[ \t]*+[<"]|(?:define|undef|ifn?def)[ \t]++[A-Z_]|if[ \t]++!?defined)"""
    r"|[\w-]++(?:\([^\n]*)?[ \t]*+\{)",
    **dict.fromkeys(
        ("<#", "#=", "#|", "=item", "=over", "rem", "dnl", "!", "'", '"', "*>"), _NEVER
    ),
}
_POD_END = r"\n=(?:end|cut)"  # Ruby's and Perl's
_LEAD_BLOCK = _either(
    rf"{_guarded([opener], _LEAD_GUARDS)}.*?"
    rf"(?:{_POD_END if closer[0].isspace() else re.escape(closer)}|\Z)"
    for opener, closer in _CLOSERS.items()
)
_LEAD_LINE = rf"(?:{_guarded(_LINE_MARKERS, _LEAD_GUARDS)})[^\n]*+"
_LEAD = lazy(rf"(?s)\s*+(?:(?P<block>{_LEAD_BLOCK})|(?P<line>{_LEAD_LINE}))")
# The markers as people write them: repeated, or with a documentation tool's sign.
_BLOCK_MARKERS = lazy(
    r"\A(?:/\*[*!]*+|\{-\s?\|?|\(\*+|<!--|--\[\[|=\w++)|(?:\*/|-\}|\*\)|-->|\]\]|=end|=cut)\Z"
)
_LINE_MARKER = lazy(r"//[/!]*+|--++(?: [|^])?|[#;%]++")
_FIRST_STRING = lazy(
    rf"\s*+(?:{line_pattern('python')}\s*+)*+"
    r"""[rRuU]?(?:(\"\"\"|''')(.*?)(?:\1|\Z)|(["'])([^\n]*?)\3\s*?$)""",
    re.S | re.M,
)


def comment_end(text: str, offset: int) -> int | None:
    """The end of the comment that comes next, past any whitespace."""
    found = _LEAD.match(text, offset)
    return found.end() if found else None


def read_comment(text: str, offset: int) -> list[str]:
    """The lines, without markers, of the comment that comes next, past any whitespace."""
    found = _LEAD.match(text, offset)
    if not found:
        return []
    if found["block"]:
        inner = _BLOCK_MARKERS.sub("", found["block"]).rstrip(_MARGIN)
        return [line.strip().lstrip(_MARGIN) for line in inner.split("\n")]
    if found["line"].startswith("#!"):
        return []
    return [_LINE_MARKER.sub("", found["line"], count=1)]


def read_docstring(text: str, offset: int) -> list[str] | None:
    """The lines of the string that comes next, past any whitespace and comments."""
    found = _FIRST_STRING.match(text, offset)
    return (found[2] or found[4] or "").split("\n") if found else None


_QUOTED = r'"(?:[^"\\\n]|\\.)*+'
# What a scan for the brackets of a head passes over. A string starts with its quote.
COMMENT_OR_STRING_IN_A_HEAD = (
    rf"""{_QUOTED}"|'(?:[^'\\\n]|\\.)?'|{_literal(_STAR_OPENER)}.*?{_literal(_STAR_CLOSER)}"""
    rf"|(?<!\S)(?:{_SLASHES}|{_literal(_HASH)}\s).*"
)
# One pass, so that a quote inside a comment starts no string. What is left open ends with its line.
_NOT_CODE = lazy(rf'{block_pattern("c")}|(?:(?<!:){_SLASHES}|{_HASH} )[^\n]*+|{_QUOTED}"?')


def code_only(text: str, filler: str = " ") -> str:
    """Any code, with `filler` for each comment and double-quoted string of the common kinds."""
    return _NOT_CODE.sub(filler, text)

"""Decide whether a macro on a line of its own stands alone, or belongs to an item next to it.

Only spelling and position are used. The word lists are plain English that macro names are made
of, not the names of any project's macros.
"""

import re

from seamline.structure.cfamily.lexing import LINE_REST, NAME, PARENS
from seamline.structure.cfamily.words import KEYWORDS, is_macro

_LINE_END = rf"(?={LINE_REST}(?:\n|\Z))"
_CALL_LINE = re.compile(
    rf"({NAME})(?:[ \t]*+({PARENS})(?:[ \t]*+[A-Z_]++{PARENS}){{0,8}}+)?{_LINE_END}"
)
_STATIC_CALL = re.compile(
    rf"static[ \t]++[A-Z0-9_]++[ \t]*+{PARENS}(?={LINE_REST}\n[ \t\r]*+(?:\n|static\b))"
)
_NEXT_LINE = re.compile(rf"{LINE_REST}\n[ \t]*+")
_CONTINUES = re.compile(
    r"\s*+(?:[{;=,(*&<.]|->|:(?!:)|(?:const|override|try)\s*+[{;:]|(?:noexcept|throw)\b)"
)
_NO_DECLARATION = re.compile(
    r"[\s#}]|\Z|@end\b|(?:public|private|protected|namespace)\b"
    rf"|\w++[ \t]*+:{LINE_REST}\n(?!\s*+public\b(?!\s*+:))"
)
_LACKS_TYPE = re.compile(
    rf"(?![A-Z0-9_]++\s*+\(){NAME}(?:::~?\w++)*+\s*+[(;=\[{{]|@(?:int|prot)"
    rf"|[A-Z0-9_]++\s*+{PARENS}\s*+\("  # a macro that builds the name
)
_DECLARED = re.compile(r"([^\n;(={]{0,200}+)[;(={]")
_OLD_PARAMETERS = re.compile(rf"\(\s*+(?:{NAME}\s*+,\s*+)*+{NAME}\s*+\)")
_WRAPS_KEYWORD = re.compile(r"\(\s*+(?:class|struct|union|enum)\s*+\)")
_WRAPS_DECLARATION = re.compile(r"\w[\s*]++\w++\s*+\(")
_ACTS = re.compile(
    r"(?<![A-Z])(?:BEGIN|END|START|STOP|PUSH|POP|DECLS|DECLARE|DEFINE|IMPLEMENT|PRAGMA|DIAGNOSTICS?"
    r"|WARNINGS?|REGISTER|RESTORE|INSTANTIATE|NAMESPACE(?!_INLINE))(?![A-Z])"
)
_ACTS_ON_ARGUMENTS = re.compile(r"SYMBOL|MODULE|PROPERTY|INTERFACE|OPERATORS|COPY|ASSIGN")
_MARKS = re.compile(
    r"(?:EXPORT|IMPORT|EXTERN|API|PUBLIC|INLINE|ATTR|ATTRIBUTE|NODISCARD|NORETURN|UNUSED|CONSTEXPR"
    r"|ALIGN|ALIGNED|FORMAT|PRINTF|TEMPLATE|REQUIRES|RESULT|SANITIZE)(?![A-Z])|DEPRECAT|AVAILAB"
)
_CLOSER = (
    r"(?!\w*(?:NAMESPACE|DECLS|EXTERN))(?=\w{0,80}?(?<![A-Za-z])(?:END|STOP)(?![A-Za-z]))"
    rf"\w++(?:{PARENS})?;?{_LINE_END}"
)
_CLOSER_NEXT = re.compile(rf"{LINE_REST}\n?[ \t]*+{_CLOSER}")
_OPENED_BODY = re.compile(
    rf"(?P<head>(?P<name>[A-Z0-9_]++)(?:{PARENS})?)(?P<assigns>[ \t]*+=)?{LINE_REST}"
    rf"(?P<body>(?:\n(?:[ \t\r\v#][^\n]*+|(?=\n)))++)\n{_CLOSER}"
)


def lone_macros(code: str, start: int, end: int, opens_class: bool) -> list[tuple[int, int]]:
    """The spans of the macro lines from `start` on that are items of their own."""
    if static := _STATIC_CALL.match(code, start, end):
        return [static.span()]
    calls = []
    position = start
    stranded = False
    while not stranded and (call := _CALL_LINE.match(code, position, end)):
        if call[1] in KEYWORDS or _CONTINUES.match(code, call.end(), end):
            break
        calls.append(call)
        next_line = _NEXT_LINE.match(code, call.end(), end)
        position = next_line.end() if next_line else end
        stranded = _NO_DECLARATION.match(code, position, end) is not None
    if not calls:
        return []
    if stranded and not _reaches_over(calls[-1], code[position : position + 1]):
        return [call.span() for call in calls]
    if _names_the_next(calls[-1], position, end):
        calls.pop()
    lacks_type = _LACKS_TYPE.match(code, position, end) is not None
    while calls and _marks(calls[-1], lacks_type, opens_class and len(calls) == 1):
        lacks_type &= calls.pop()[2] is None
    return [call.span() for call in calls]


def closing_macro_end(code: str, offset: int) -> int:
    """Past a macro such as `TEST_END` right after the `}` of an item that a macro opened."""
    closer = _CLOSER_NEXT.match(code, offset)
    return closer.end() if closer else offset


def macro_delimited(code: str, start: int, end: int) -> tuple[str, str, int] | None:
    """The category, name and end of an indented body that two macros bracket, without braces."""
    match = None if start and code[start - 1] != "\n" else _OPENED_BODY.match(code, start, end)
    if match is None:
        return None
    if match["assigns"]:
        return "variable", match["head"], match.end()
    opens = not {"START", "BEGIN"}.isdisjoint(match["name"].split("_"))
    # Without arguments or a first statement right below, the two bracket declarations.
    is_body = ";" in match["body"] and ("(" in match["head"] or match["body"][1] in " \t")
    return ("function", match["head"], match.end()) if opens and is_body else None


def _reaches_over(call: re.Match[str], following: str) -> bool:
    """Whether a line can still belong to what lies beyond a comment or directive below it."""
    name, arguments = call.groups()
    if following not in ("#", "\v"):
        return False
    if not is_macro(name):
        return arguments is None or name in ("__attribute__", "__declspec")
    return following == "#" and arguments is None and _MARKS.search(name) is not None


def _names_the_next(call: re.Match[str], position: int, end: int) -> bool:
    """Whether a macro annotates the declaration at `position`, as `FIELD(x)` does `int x;`."""
    name, arguments = call.groups()
    if not arguments or _ACTS.search(name) or _ACTS_ON_ARGUMENTS.search(name):
        return False
    declared = _DECLARED.match(call.string, position, end)
    words = re.findall(NAME, declared[1]) if declared else []
    return len(words) > 1 and words[-1] == arguments[1:-1].partition(",")[0].strip()


def _marks(call: re.Match[str], lacks_type: bool, opens_class: bool) -> bool:
    name, arguments = call.groups()
    if arguments and _WRAPS_KEYWORD.match(arguments):
        return True
    if not is_macro(name):
        if arguments is None or lacks_type or name.startswith("__") or _is_old_head(call):
            return name != "__pragma" and not _ACTS.search(name)
        return name in ("alignas", "_Alignas", "decltype")
    if _ACTS.search(name):  # `LIB_DECLARE(int)` gives the return type
        return lacks_type and arguments is not None and name.endswith("_DECLARE")
    if arguments and (
        _ACTS_ON_ARGUMENTS.search(name) or _WRAPS_DECLARATION.search(arguments[:200])
    ):
        return False
    if _MARKS.search(name):
        return True
    return not opens_class and (arguments is None or lacks_type)


def _is_old_head(call: re.Match[str]) -> bool:
    """Whether the next line declares one of the arguments, as after `main(argc, argv)`."""
    if not _OLD_PARAMETERS.fullmatch(call[2]):
        return False
    declaration = call.string[call.end() : call.end() + 200].partition(";")[0]
    return not set(re.findall(NAME, call[2])).isdisjoint(re.findall(NAME, declaration)[1:])

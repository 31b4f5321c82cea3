"""Decide whether a macro on a line of its own stands alone or marks the item below it.

Only spelling and position are used. The word lists are plain English that macro names are made
of, not the names of any project's macros.
"""

import re

from seamline.structure.cfamily.lexing import LINE_REST, NAME, PARENS
from seamline.structure.cfamily.words import KEYWORDS, is_macro

_CALL_LINE = re.compile(rf"({NAME})(?:[ \t]*+({PARENS}))?(?={LINE_REST}(?:\n|\Z))")
_NEXT_LINE = re.compile(rf"{LINE_REST}\n[ \t]*+")
_CONTINUES = re.compile(
    r"\s*+(?:[{;=,(*&<.]|->|:(?!:)|(?:const|noexcept|override|try)\s*+[{;:]|(?:noexcept|throw)\b)"
)
_NO_DECLARATION = re.compile(
    r"[\s#}]|\Z|@end\b|(?:public|private|protected|namespace)\b|\w++[ \t]*+:[ \t\r\v]*+\n(?!\s*+public\b(?!\s*+:))"
)
_LACKS_TYPE = re.compile(rf"{NAME}(?:::~?\w++)*+\s*+[(;=\[{{]")
_WRAPS_KEYWORD = re.compile(r"\(\s*+(?:class|struct|union|enum)\s*+\)")
_ACTS = re.compile(
    r"(?<![A-Z])(?:BEGIN|END|START|PUSH|POP|NAMESPACE|DECLS|DECLARE|DEFINE|IMPLEMENT|PRAGMA"
    r"|DIAGNOSTICS?|WARNINGS?|REGISTER|RESTORE|INSTANTIATE|SYMBOL)(?![A-Z])"
)
_MARKS = re.compile(
    r"(?:EXPORT|IMPORT|EXTERN|API|PUBLIC|INLINE|ATTR|ATTRIBUTE|NODISCARD|NORETURN|UNUSED|CONSTEXPR"
    r"|ALIGN|ALIGNED|FORMAT|PRINTF|TEMPLATE|REQUIRES|RESULT|SANITIZE)(?![A-Z])|DEPRECAT|AVAILAB"
)
_CLOSER = re.compile(
    rf"{LINE_REST}\n?[ \t]*+([A-Z_]{{3,40}}+)(?:\(\w*+\))?;?(?={LINE_REST}(?:\n|\Z))"
)


def lone_macros(code: str, start: int, end: int, opens_class: bool) -> list[tuple[int, int]]:
    """The spans of the macro lines from `start` on that are items of their own."""
    calls = []
    position = start
    stranded = False
    while (call := _CALL_LINE.match(code, position, end)) and call[1] not in KEYWORDS:
        if _CONTINUES.match(code, call.end(), end):
            break
        calls.append(call)
        next_line = _NEXT_LINE.match(code, call.end(), end)
        position = next_line.end() if next_line else end
        if stranded := _NO_DECLARATION.match(code, position, end) is not None:
            break
    if stranded and calls and _is_plain_word(calls[-1]) and code[position : position + 1] in "#\v":
        stranded = False  # a return type, and then a comment or a choice of names
    if stranded and calls and _heads_a_conditional_body(code, calls[-1], position):
        stranded = False
        calls.pop()
    lacks_type = _LACKS_TYPE.match(code, position, end) is not None
    while calls and not stranded and _marks(calls[-1], lacks_type, opens_class and len(calls) == 1):
        lacks_type = lacks_type and calls[-1][2] is None
        calls.pop()
    return [call.span() for call in calls]


def closing_macro_end(code: str, offset: int) -> int:
    """Past a macro such as `TEST_END` right after the `}` of a macro-opened function."""
    closer = _CLOSER.match(code, offset)
    words = closer[1].split("_") if closer else []
    is_closer = "END" in words and not {"NAMESPACE", "DECLS", "EXTERN"}.intersection(words)
    return closer.end() if closer and is_closer else offset


def _is_plain_word(call: re.Match[str]) -> bool:
    return call[2] is None and not is_macro(call[1])


def _heads_a_conditional_body(code: str, call: re.Match[str], position: int) -> bool:
    """An attribute or a head, as in `main(argc)` or `__attribute__((cold))`, before a directive."""
    if code[position : position + 1] not in ("#", "\v") or _ACTS.search(call[1]):
        return False
    return (
        not is_macro(call[1])
        and call[1].startswith("__")
        or (code[position] == "#" and call[2] is None and _MARKS.search(call[1]) is not None)
    )


def _marks(call: re.Match[str], lacks_type: bool, opens_class: bool) -> bool:
    name, arguments = call.groups()
    if not is_macro(name):
        return (
            arguments is None
            or lacks_type
            or name.startswith("_")
            or not _ACTS.search(name.upper())
        )
    if arguments and _WRAPS_KEYWORD.match(arguments):
        return True
    if _ACTS.search(name):
        return False
    if _MARKS.search(name):
        return True
    if opens_class:
        return False
    return arguments is None or lacks_type

"""Finds where one declaration ends, jumping over its bodies and over other `#if` branches.

A macro may stand for a declaration, or for part of the next, and has no `;` to show which.
The second half of this file tells them apart.
"""

import re
from dataclasses import dataclass

from seamline.structure.cfamily import declarations
from seamline.structure.cfamily.braces import pair_braces
from seamline.structure.cfamily.declarations import (
    KEYWORDS,
    LONGEST_PLAIN_HEAD,
    PLAIN_FUNCTION,
    Brace,
    Head,
    classify_bodiless,
    classify_braced,
    classify_tail,
    holds_values,
    is_macro,
)
from seamline.structure.cfamily.lexer import (
    COMMENT,
    DIRECTIVE,
    LINE_REST,
    NAME,
    PARENS,
    STRING,
    Directive,
    Lexed,
    nested,
    skip,
)

_OBJC_BLOCK = r"@(?:interface|implementation|protocol(?!\s*+\()|end)\b"
# Braces among template arguments, as in `enable_if_t<is_empty<T>{}, int>` and `<int N = int{3}>`.
_ARGUMENT = r"(?<=>)\{\}(?=\s*+[,>&|])|\{[^{};#]{0,40}+\}(?= ?>)"
_UP_TO_STOP = re.compile(rf"(?:[^;{{}}#@(]++|{PARENS}|\(|{_ARGUMENT}|(?!{_OBJC_BLOCK})@)*+")
_OBJC_HEAD = re.compile(
    rf"@(interface|implementation|protocol)\s*+"
    rf"({NAME}(?:\s*+(?:{nested('<', '>', 3)}|{PARENS}|:\s*+{NAME}))*+)"
)
# Protocols, or a superclass, that an `#if` chooses.
_CONDITIONAL_BASES = re.compile(
    r"(?:(?:\s*+#++\s*+<[\w\s,]*+>){1,8}+|\s*+:(?:\s*+#++\s*+\w[\w \t,<>]*+(?=\s*+#)){1,8}+)\s*+#++"
)
_INSTANCE_VARIABLES = re.compile(r"\s*+(?:#++\s*+)?\{")
_REQUIREMENTS = re.compile(rf"\brequires\s++requires\s*+(?:{PARENS})?\s*+\Z")
_LONGEST_GLANCE = 5000  # characters; nested structs must not each search all the rest
_FORWARD = re.compile(r"\s*+[;,]")
_BRACE_NEXT = re.compile(r"\s*+\{")
_ONE_VALUE = re.compile(r"\{[^{};\n]{0,200}+\};")
_SEMICOLON = re.compile(r"[ \t]*+;")
_AFTER_VALUE = re.compile(r"[ \t]*+[;>]")  # the braces before it may be no body
_ANOTHER_INITIALISER = re.compile(r"\s*+(?:\.\.\.\s*+)?[,{]|[\s#]*+[,{]")
_HANDLER = re.compile(rf"\s*+catch\s*+{PARENS}\s*+(?=\{{)")
_DEFAULT_VALUE = re.compile(r"\s*+=")
_DECLARATORS = re.compile(
    rf"{LINE_REST}[^\s}}]|\s*+(?:[;*]|(?:(?:[A-Z_]++\b(?:{PARENS})?|const\b)\s*+){{0,3}}"
    rf"(?:{NAME}\s*+(?:[;,=\[]|__|\(\()|;))"
    rf"|(?:\s*+#++(?:\s*+(?:__)?[A-Z_a-z]++(?:{PARENS})?(?=\s*+#))?){{1,4}}+\s*+\w*+;"
)
_OLD_PARAMETERS = re.compile(rf"\(\s*+({NAME}(?:\s*+,\s*+{NAME})*+)\s*+\)\s*+(?=\w)")
OLD_DECLARATIONS = re.compile(r"(?:[^;{}#=]{1,400}+;){0,30}+\s*+(?=\{)")
_LINE_START = re.compile(r"\n[ \t]*+(?=[^\s#])(?!\w++[ \t]*+:(?!:))")


# For macros, only spelling and position are used. The word lists are plain English that macro
# names are made of, not the names of any project's macros.


_LINE_END = rf"(?={LINE_REST}(?:\n|\Z))"
# What `macro_delimited` and `lone_macros` need to find, and most declarations lack.
MAY_BE_MACRO = re.compile(rf"(?:static[ \t]++(?=[A-Z0-9_]))?[\w$]++{LINE_REST}(?![^(=\n])")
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
_OLD_STYLE_DECLARATION = re.compile(rf"\(\s*+(?:{NAME}\s*+,\s*+)*+{NAME}\s*+\)")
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


@dataclass(slots=True)
class Statement:
    """A declaration. For a container, `head` is set and `end` is only the end of its head."""

    category: str
    name: str
    end: int
    has_body: bool = False
    head: Head | None = None
    closer: int | None = None


class StatementReader:
    """Reads declarations from one text. No head is read past the `wall` that the caller sets."""

    def __init__(self, lexed: Lexed, directives: dict[int, Directive]) -> None:
        self._lexed = lexed
        self._code = lexed.code
        self._directives = directives
        self._closers = pair_braces(lexed, directives)
        self._searched_in_vain = 0  # no head before this finds its end beyond its own branch

    def read(self, start: int, wall: int, branch_end: int, owner: str) -> Statement:
        """The declaration at `start`, which is in the type `owner` if that is not ""."""
        code, csharp = self._code, self._lexed.csharp
        if start < self._searched_in_vain:
            wall = min(wall, max(branch_end, start + 1))
        if not csharp and (function := self._plain_function(start, wall)):
            return function
        head, stop = self._up_to_stop(start, wall)
        requirements = "requires" in head and _REQUIREMENTS.search(head[-300:])
        if requirements and stop in self._closers:  # these braces are part of the head
            rest, stop = self._up_to_stop(self._closers[stop] + 1, wall)
            head = head.removesuffix(requirements[0]) + rest
        character = code[stop] if stop < wall else ""
        if character == "@" and (objc := self._objc_container(stop)):
            return objc
        if character == "@" and stop == start:  # a forward declaration of protocols
            head, stop = self._up_to_stop(start + 1, wall)
            head, character = "@" + head, code[stop] if stop < wall else ""
        if character == ";":
            brace = self._brace_after_semicolon(head, stop)
            if brace is None:
                return self._bodiless(head, stop + 1, owner)
            parameters = None if head[0] in "-+" else _OLD_PARAMETERS.search(head)
            head, stop = (head[: parameters.end()] if parameters else head), brace
        elif character != "{":
            self._searched_in_vain = max(self._searched_in_vain, stop)
            end = self._lexed.code_end(start, min(stop, branch_end))
            return Statement("misc", "", max(end, start + 1))
        found = classify_braced(head, owner, csharp)
        if found.brace is Brace.STATEMENTS and not csharp and _ONE_VALUE.match(code, stop):
            category, name = classify_bodiless(head, owner, csharp)
            if category == "variable":  # int count GUARDED_BY(lock){0};
                found = Head(category, name, Brace.VALUES, found.words)
        if found.brace is Brace.STATEMENTS:
            return self._function(found, start, stop, wall, branch_end)
        if found.brace is Brace.VALUES:
            return self._initialised(found, start, stop, wall, branch_end)
        closer = self._closers.get(stop)
        if found.brace is Brace.ENUMERATORS or self._is_plain_struct(found, stop, closer):
            return self.finish_type(found, self._body_end(start, stop, branch_end), wall)
        return Statement(found.category, found.name, stop + 1, True, found, closer)

    def finish_type(self, head: Head, offset: int, wall: int) -> Statement:
        """Read on from a container's or type's `}` through any declarators to the `;`."""
        code = self._code
        if self._lexed.csharp or head.brace is Brace.DECLARATIONS:
            return Statement(head.category, head.name, skip(_SEMICOLON, code, offset), True)
        if not _DECLARATORS.match(code, offset, wall):
            return Statement(head.category, head.name, offset, True)
        tail, _ = self._up_to_stop(offset, wall)
        return Statement(*classify_tail(head, tail), self._past_semicolon(offset, wall), True)

    def _plain_function(self, start: int, wall: int) -> Statement | None:
        """A short cut for the commonest definitions and prototypes. None for anything else."""
        code = self._code
        head = PLAIN_FUNCTION.match(code, start, min(wall, start + LONGEST_PLAIN_HEAD))
        if head is None:
            return None
        stop = head.end()
        if code[stop] == ";":
            if holds_values(head["parameters"]) or _OLD_PARAMETERS.search(head[0]):
                return None
            return Statement("function", head["name"], stop + 1)
        closer = self._closers.get(stop)
        if closer is None or _AFTER_VALUE.match(code, closer + 1):
            return None
        return Statement("function", head["name"], closer + 1, True)

    def _up_to_stop(self, start: int, wall: int) -> tuple[str, int]:
        """The code up to a `;`, brace or Objective-C keyword, taking one branch of each `#if`."""
        code = self._code
        pieces = []
        while start < wall:
            match = _UP_TO_STOP.match(code, start, wall)
            assert match
            pieces.append(match[0])
            start = match.end()
            if start == wall or code[start] != "#":
                break
            directive = self._directives.get(start)
            if directive is None:
                start += 1
            elif directive.is_dead and directive.role == "open":
                following = self._directives.get(directive.branch_end)
                start = following.end if following else wall
            elif directive.block and directive.role == "branch":
                start = directive.block.end
            else:
                start = directive.end
        return " ".join(pieces), min(start, wall)

    def _bodiless(self, head: str, end: int, owner: str) -> Statement:
        csharp = self._lexed.csharp
        if csharp and head.startswith("namespace") and head[9:10].isspace():
            found = classify_braced(head, owner, csharp)
            return Statement(found.category, found.name, end, True, found)
        return Statement(*classify_bodiless(head, owner, csharp), end)

    def _brace_after_semicolon(self, head: str, semicolon: int) -> int | None:
        """The `{` of a K&R function, or of an Objective-C method with a `;` after its head."""
        if head.startswith(("-", "+")):
            brace = _BRACE_NEXT.match(self._code, semicolon + 1)
            return brace.end() - 1 if brace else None
        parameters = _OLD_PARAMETERS.search(head)
        if parameters is None or self._lexed.csharp:
            return None
        declared = re.findall(NAME, head[parameters.end() :])
        if set(re.findall(NAME, parameters[1])).isdisjoint(declared):
            return None
        rest = OLD_DECLARATIONS.match(self._code, semicolon + 1)
        return rest.end() if rest else None

    def _function(self, head: Head, start: int, brace: int, wall: int, limit: int) -> Statement:
        code = self._code
        end = self._body_end(start, brace, limit)
        if ":" in head.words:
            while _ANOTHER_INITIALISER.match(code, end, wall):  # those braces were not the body
                _, brace = self._up_to_stop(end, wall)
                if brace == wall or code[brace] != "{":
                    break
                end = self._body_end(start, brace, limit)
        if self._lexed.csharp:
            if _DEFAULT_VALUE.match(code, end, wall):
                end = self._past_semicolon(end, wall)
        elif "try" in head.words:
            while handler := _HANDLER.match(code, end):
                end = self._body_end(start, handler.end(), limit)
        elif head.words and is_macro(head.words[0]):
            end = _closing_macro_end(code, end)
        name = self._title(head, start, brace) or head.name
        return Statement(head.category, name, skip(_SEMICOLON, code, end), True)

    def _title(self, head: Head, start: int, brace: int) -> str:
        """The name of a macro's body if it is given as a string, which the mask has hidden."""
        if len(head.words) != 2 or STRING not in head.words[1] or self._lexed.csharp:
            return ""
        macro, arguments = head.words
        offset = self._code.find(arguments, start, brace)
        if offset < 0 or arguments[0] != "(" or COMMENT in arguments:
            return ""
        return declarations.titled_call(
            macro, self._lexed.text[offset + 1 : offset + len(arguments) - 1]
        )

    def _initialised(self, head: Head, start: int, brace: int, wall: int, limit: int) -> Statement:
        code = self._code
        close = self._body_end(start, brace, limit)
        if (end := _closing_macro_end(code, close)) > close and code[start].isupper():
            return Statement(head.category, head.name, end, True)
        goes_on = brace in self._closers and _DECLARATORS.match(code, close, wall)
        if head.words[-1] not in ("=", "=>") and not goes_on:
            return Statement("function", head.name, close, True)  # a head made of macros
        is_table = any(word[0] == "[" for word in head.words)
        has_body = is_table or code.find("\n", brace, close) >= 0
        has_body = has_body or (head.words[-1] == "=" and code.find(",", brace, close) >= 0)
        end = self._past_semicolon(close, wall) if goes_on or self._lexed.csharp else close
        return Statement(head.category, head.name, end, has_body)

    def _past_semicolon(self, offset: int, wall: int) -> int:
        """Past the `;` that ends a declaration, or as far as it goes if that is missing."""
        while True:
            _, stop = self._up_to_stop(offset, wall)
            if stop < wall and self._code[stop] == ";":
                return stop + 1
            if stop >= wall or stop not in self._closers:
                return self._lexed.code_end(offset, stop)
            offset = self._closers[stop] + 1

    def _body_end(self, start: int, brace: int, limit: int) -> int:
        """Past the `}`. If that is missing, the body is what is indented more than its head."""
        closer = self._closers.get(brace)
        if closer is not None:
            return closer + 1
        lexed = self._lexed
        indent = lexed.indent_at(start)
        end = limit if limit > brace else len(self._code)
        for line in _LINE_START.finditer(self._code, brace, end):
            if lexed.indent_at(line.end()) <= indent:
                end = line.start()
                break
        return brace + len(self._code[brace:end].replace(DIRECTIVE, " ").rstrip())

    def _is_plain_struct(self, head: Head, brace: int, closer: int | None) -> bool:
        """A short cut: without a bracket there is no method, so the fields need not be read."""
        if head.brace is not Brace.FIELDS or closer is None or self._lexed.csharp:
            return False
        return closer - brace < _LONGEST_GLANCE and self._code.find("(", brace, closer) < 0

    def _objc_container(self, offset: int) -> Statement | None:
        code = self._code
        match = _OBJC_HEAD.match(code, offset)
        if match is None or (match[1] == "protocol" and _FORWARD.match(code, match.end())):
            return None
        end = skip(_CONDITIONAL_BASES, code, match.end())
        after_heads = end
        following = self._directives.get(self._lexed.next_code(end))
        if following and following.block and following.role == "branch":
            after_heads = following.block.end
        if variables := _INSTANCE_VARIABLES.match(code, after_heads):
            end = self._body_end(offset, variables.end() - 1, len(code))
        head = Head(match[1], declarations.objc_class_name(match[2]), Brace.INSTANCE_VARIABLES, [])
        return Statement(head.category, head.name, skip(_SEMICOLON, code, end), True, head)


# Macros.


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


def _closing_macro_end(code: str, offset: int) -> int:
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
    if not _OLD_STYLE_DECLARATION.fullmatch(call[2]):
        return False
    declaration = call.string[call.end() : call.end() + 200].partition(";")[0]
    return not set(re.findall(NAME, call[2])).isdisjoint(re.findall(NAME, declaration)[1:])

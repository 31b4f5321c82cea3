"""Find the name that a head declares, and whether it is a function's, among any macros."""

import re
from typing import NamedTuple

from seamline.structure.cfamily.lexing import NAME
from seamline.structure.cfamily.words import (
    BUILT_IN_TYPES,
    SPECIFIERS,
    head_words,
    is_macro,
    is_name,
)

_POINTER = re.compile(rf"\((?:\s*+[\w:<>]++){{0,3}}\s*+[*^&](?:[\s*]|const\b)*+(?:{NAME}\s*+)*+")
_LONE_NAME = re.compile(rf"\(\s*+(?:{NAME}[\s,]++)?([\w:~]++)\s*+\)")
_WRAPS_FUNCTION = re.compile(rf"\((?:[\s*]*+{NAME}){{2,8}}+\s*+\(")
_VALUE = re.compile(
    r'[(,]\s*+(?:["\d&-]|(?:true|false|nullptr|NULL|new)\b|\w++(?:\.\w|->)'
    r"|(?:\w++::)*+k[A-Z]\w*+\s*+[,)])"
)
_GROUPS_WITHIN = re.compile(r"<[^<>]*+>|\([^()]*+\)|\[[^\[\]]*+\]|\{[^{}]*+\}")
_AFTER_PARAMETERS = frozenset(("try", "override", "final", "sealed"))
_ENDS_DECLARATOR = frozenset((":", "=", "=>", "->", ",", "requires"))


class Declarator(NamedTuple):
    """`kind` is "function", "variable", or "call": a name and arguments with no type before."""

    kind: str
    name: str = ""
    arguments: str = ""


def find_declarator(words: list[str], *, has_body: bool = False, macros: bool = True) -> Declarator:
    """The first thing that `words` declare. Without `macros`, capitals mean nothing."""
    for index, word in enumerate(words):
        if word in _ENDS_DECLARATOR and index and words[index - 1] != "template":
            words = words[:index]
            break
    suspects = []  # calls that may be macros around the real declarator
    for index, word in enumerate(words):
        if word[0] != "(" or not index:
            continue
        before = words[index - 1]
        following = words[index + 1][0] if index + 1 < len(words) else ""
        if following in ("(", "[") and not _is_operator(before):
            inner = _parenthesised(word, following)
            if inner:
                return inner
        if not is_name(before):
            continue
        if macros and _may_be_macro(words, index):
            suspects.append(index)
        else:
            return _called(words, index, has_body)
    return _among_macros(words, suspects, has_body)


def _is_operator(word: str) -> bool:
    return "operator" in word and re.search(r"\boperator\b", word) is not None


def _may_be_macro(words: list[str], index: int) -> bool:
    """A macro shows by its spelling, or by standing where a type or an attribute would."""
    name = words[index - 1]
    if is_macro(name) or words[index].startswith("((") or name.startswith("__"):
        return True
    if name[0] == "_" and name[-1] == "_":
        return True
    following = words[index + 1] if index + 1 < len(words) else ""
    is_first = index == 1 or words[index - 2] in SPECIFIERS
    goes_on = following in BUILT_IN_TYPES or following == "*" or is_name(following)
    return is_first and goes_on and not is_macro(following) and following not in _AFTER_PARAMETERS


def _parenthesised(group: str, following: str) -> Declarator | None:
    """`(*handler)(int)` is a variable; `(*signal(int))(int)` and `(max)(int)` are functions."""
    pointer = _POINTER.match(group)
    if pointer:
        names = re.findall(NAME, pointer[0])
        kind = "function" if group[pointer.end() : pointer.end() + 1] == "(" else "variable"
        return Declarator(kind, names[-1] if names else "")
    lone = _LONE_NAME.fullmatch(group)
    return Declarator("function", lone[1]) if lone and following == "(" else None


def _called(words: list[str], index: int, has_body: bool) -> Declarator:
    name, arguments = words[index - 1], words[index]
    if not has_body and _holds_values(arguments) and index > 1:
        return Declarator("variable", name)
    is_special = "::" in name or name[0] == "~" or _is_operator(name)
    return Declarator("function" if index > 1 or is_special else "call", name, arguments)


def _holds_values(arguments: str) -> bool:
    """Whether these are a constructor's arguments, as in `Timer timer(5)`, not parameters."""
    if _VALUE.search(arguments) is None:
        return False
    outermost = "(" + _GROUPS_WITHIN.sub("", arguments[1:-1]).partition("=")[0] + ")"
    return _VALUE.search(outermost) is not None and not re.search("[<{]", outermost)


def _among_macros(words: list[str], suspects: list[int], has_body: bool) -> Declarator:
    if not suspects:
        return Declarator("variable", _variable_name(words))
    types = 0  # words so far that can be a type or the name after it
    calls = set(suspects)
    for index, word in enumerate(words):
        if index + 1 in calls:
            before = words[index - 1] if index else ""
            follows_name = types > 1 and is_name(before) and not _is_decoration(before)
            holds_parameters = words[index + 1].startswith(("((", "()"))
            if follows_name and is_macro(word) and (holds_parameters or has_body):
                return Declarator("function", before)  # int old_style PROTO((int));
            if before.startswith("[") and index > 2:
                return Declarator("variable", _variable_name(words[:index]))
            if follows_name and not has_body and is_macro(word):
                return Declarator("variable", before)  # int count GUARDED_BY(lock);
            if types and not _names_follow(words, index + 2):
                return _called(words, index + 1, has_body)
        elif word in BUILT_IN_TYPES or (is_name(word) and not _is_decoration(word)):
            types += 1
    last = suspects[-1]
    if not has_body and _names_follow(words, last + 1):
        return Declarator("variable", _variable_name(words[last + 1 :]))  # LIST_OF(T) items;
    index = last if has_body and _is_attribute(words[suspects[0] - 1]) else suspects[0]
    name, arguments = words[index - 1], words[index]
    if has_body and _WRAPS_FUNCTION.match(arguments):
        inner = [word for word in head_words(arguments[1:-1]) if word[0] != "("]
        return Declarator("function", inner[-1] if inner else name)  # UNUSED(int f(void)) {
    if all(word in SPECIFIERS for word in words[: index - 1]):
        if index > 1 and not has_body and "static" in words:
            return Declarator("variable", _first_lone_name(arguments))
        return Declarator("call", name, arguments)
    return _called(words, index, has_body)


def _first_lone_name(arguments: str) -> str:
    """`count`, from the arguments of `static DEFINE(struct counter, count)`."""
    lone = (argument.strip() for argument in arguments[1:-1].split(","))
    return next((word for word in lone if word.isidentifier() and is_name(word)), "")


def _is_attribute(word: str) -> bool:
    return word.startswith("__") or "ATTR" in word


def _names_follow(words: list[str], start: int) -> bool:
    return any(
        is_name(word) and not is_macro(word) and not word.startswith("__")
        for word in words[start : start + 6]
    )


def _variable_name(words: list[str]) -> str:
    """The last name before any array bounds, passing over macros that trail a plain name."""
    names: list[str] = []
    for word in words:
        if word[0] == "[" and len(names) > 1 and names[-1].rpartition(".")[2] == "this":
            return names[-1] + "[]"
        if is_name(word) or word in BUILT_IN_TYPES:
            names.append(word)
    while len(names) > 2 and _is_decoration(names[-1]) and _is_plain(names[-2]):
        names.pop()
    return names[-1] if names and names[-1] not in BUILT_IN_TYPES else ""


def _is_decoration(word: str) -> bool:
    return is_macro(word) or word.startswith("__")


def _is_plain(word: str) -> bool:
    return word[0].islower() and word not in BUILT_IN_TYPES and not word.endswith("_t")

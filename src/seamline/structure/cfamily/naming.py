"""Spell the names of types, methods and directives as their authors would say them."""

import re

from seamline.structure.cfamily.declarators import Declarator, find_declarator
from seamline.structure.cfamily.directives import Directive
from seamline.structure.cfamily.lexing import NAME, PARENS
from seamline.structure.cfamily.words import head_words, is_macro, is_name

_LONGEST = 200
_NAME = re.compile(NAME)
_PARENS = re.compile(PARENS)
_SELECTOR_PART = re.compile(r"(?<![\w$])([\w$]*+)\s*+:\s*+[\w$]*+")
_EXPORTS = re.compile(r"^__|(?:Export|_API|_Api|_DECL)$")
_INCLUDED = re.compile(r'[<"]([^>"]*+)|(\w++)')
_COMMENT = re.compile(r"/[*/].*")
_OPERATOR_GAP = re.compile(r"(?<=operator) (?=\W)| (?=[*&\[\])])")
_OBJC_CLASS = re.compile(
    rf"\s*+({NAME})\s*+(?:<[^<>]*+>\s*+)?(?:\(\s*+([\w$]*+)[^()]*+\)\s*+)?(?:\(\s*+(\w*+)\s*+\))?"
)


def tidy(name: str) -> str:
    """On one line, and of a length that an outline can show."""
    if name.isidentifier():
        return name[:_LONGEST]
    return " ".join(name[: _LONGEST * 10].split())[:_LONGEST]


def function_name(declarator: Declarator) -> str:
    """`Foo::bar`, `operator==`; a macro keeps its arguments, which tell `TEST(a, b)` apart."""
    name = declarator.name
    if "operator" in name:
        return _OPERATOR_GAP.sub("", tidy(name))
    if declarator.kind == "call" and is_macro(name) and re.search(r"\w", declarator.arguments):
        return tidy(f"{name}({declarator.arguments[1:-1].replace(chr(34), '').strip(' ,')})")
    return name


def titled_call(name: str, arguments: str) -> str:
    """`TEST("fills the silo")`, from a macro and the unmasked text between its brackets."""
    return tidy(f"{name}({arguments.strip()})")


def type_name(words: list[str]) -> str:
    """The name among the words that follow `class` or its like: export macros are passed over."""
    names: list[str] = []
    for index, word in enumerate(words):
        if word == ":" or (names and word in ("final", "sealed")):
            break
        is_call = index + 1 < len(words) and words[index + 1][0] == "("
        if is_name(word) and not (is_call and (is_macro(word) or word.startswith("__"))):
            names.append(word)
    plain = [name for name in names if not is_macro(name) and not _EXPORTS.search(name)]
    return (plain or names or [""])[-1]


def typedef_name(words: list[str]) -> str:
    """The name that a `typedef` introduces, also through a macro: `typedef ENUM(int, Name)`."""
    words = [word for word in words if word != "typedef"]
    declarator = find_declarator(words, has_body=bool(words) and words[-1][0] == "(")
    if declarator.kind == "call":
        return str((_NAME.findall(declarator.arguments) or [declarator.name])[-1])
    return declarator.name


def selector(head: str) -> str:
    """`-initWithName:age:`, from the head of an Objective-C method."""
    bare = _PARENS.sub(" ", head[1:2000])
    parts = _SELECTOR_PART.findall(bare)
    return head[0] + ("".join(f"{part}:" for part in parts) or first_name(bare))


def objc_class_name(head: str) -> str:
    """`Name` or `Name(Category)`, from what follows `@interface` or its like."""
    match = _OBJC_CLASS.match(head)
    if match is None:
        return ""
    name, category = match[1], match[2]
    if category and is_macro(name) and "_" in name:  # a macro that adds generic parameters
        name, category = category, match[3]
    return f"{name}({category})" if category else name


def objc_declared_name(keyword: str, rest: str) -> str:
    """The first name of an `@property`, `@class` or the like."""
    if keyword == "property":
        words = head_words(rest)
        return find_declarator(words[1:] if words and words[0][0] == "(" else words).name
    return objc_class_name(rest)


def directive_name(directive: Directive) -> str:
    """The macro defined, the file included, a region's title, or the condition as written."""
    word, argument = directive.word, directive.argument
    if word in ("define", "undef"):
        return first_name(argument)
    if word in ("include", "import", "include_next"):
        match = _INCLUDED.match(argument)
        return (match[1] or match[2] or "") if match else ""
    argument = _COMMENT.sub("", argument).rstrip("\\ \t\r")
    if word == "region":
        return argument
    return f"#{word} {argument}" if directive.role == "open" else ""


def first_name(text: str) -> str:
    """The first identifier in `text`, or ""."""
    match = _NAME.search(text)
    return match[0] if match else ""

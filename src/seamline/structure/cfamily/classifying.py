"""Tell from a head what it begins: the category, the name, and what a following brace means."""

import re
from enum import Enum, auto
from typing import NamedTuple

from seamline.structure.cfamily import naming
from seamline.structure.cfamily.declarators import find_declarator
from seamline.structure.cfamily.words import head_words, is_macro, is_name, word_set


class Brace(Enum):
    """What the braces after a head hold."""

    STATEMENTS = auto()
    VALUES = auto()
    ENUMERATORS = auto()
    FIELDS = auto()  # opens only if there are methods among them
    MEMBERS = auto()
    DECLARATIONS = auto()
    INSTANCE_VARIABLES = auto()  # Objective-C, whose members follow them, up to `@end`


class Head(NamedTuple):
    """`words` are kept for the few decisions that need what follows the braces too."""

    category: str
    name: str
    brace: Brace
    words: list[str]


_TYPE_KEYWORDS = word_set("class struct union enum")
_CSHARP_TYPE_KEYWORDS = word_set("class struct enum interface record")
_CONTROL = word_set("if else for foreach while do switch try catch finally return lock await")
_ASSERTIONS = word_set("static_assert _Static_assert module")
_WRAPPED_KEYWORD = re.compile(r"\(\s*+(class|struct|union|enum)\b\s*+(\w*+)\s*+\)")
_OBJC_DECLARATION = re.compile(r"@(\w++)")
_OBJC_CATEGORIES = {
    **dict.fromkeys(("property", "synthesize", "dynamic"), "variable"),
    **dict.fromkeys(("class", "protocol", "compatibility_alias"), "type_definition"),
    "import": "include",
}
_METHOD = re.compile(r"[-+]\s*+[(\w]")


def classify_braced(head: str, owner: str, csharp: bool) -> Head:
    """Classify a head that a `{` follows. `owner` is the name of the enclosing type, or ""."""
    if _METHOD.match(head):
        return Head("function", naming.selector(head), Brace.STATEMENTS, [])
    words = head_words(head, csharp)
    if not words or words[0] in _CONTROL:
        return Head("misc", "", Brace.STATEMENTS, words)
    if words[-1] in ("=", "=>"):
        return Head(*_declaration(words, owner, csharp), Brace.VALUES, words)
    if "namespace" in words:
        name = naming.type_name(words[words.index("namespace") + 1 :])
        return Head("namespace", name, Brace.DECLARATIONS, words)
    if words[-2:] == ["extern", '"'] or words == ["export"]:
        return Head("namespace", "", Brace.DECLARATIONS, words)
    found = _type_head(words, csharp)
    if found:
        return found
    declarator = find_declarator(words, has_body=True, macros=not csharp)
    if "typedef" in words or (declarator.kind == "call" and "ENUM" in declarator.name.split("_")):
        return Head("type_definition", naming.typedef_name(words), Brace.ENUMERATORS, words)
    if csharp:
        category = "variable" if "event" in words else "function"
        return Head(
            category,
            naming.function_name(declarator._replace(arguments="")),
            Brace.STATEMENTS,
            words,
        )
    if declarator.kind == "variable" and not (len(words) == 1 and is_macro(words[0])):
        return Head("variable", declarator.name, Brace.VALUES, words)
    is_constructor = declarator.name == owner
    name = declarator.name if is_constructor else naming.function_name(declarator)
    return Head("function", name, Brace.STATEMENTS, words)


def classify_bodiless(head: str, owner: str, csharp: bool) -> tuple[str, str]:
    """The category and name of a declaration that ends at a `;`."""
    if _METHOD.match(head):
        return "function", naming.selector(head)
    objc = _OBJC_DECLARATION.match(head)
    if objc and objc[1] in _OBJC_CATEGORIES:
        return _OBJC_CATEGORIES[objc[1]], naming.objc_declared_name(objc[1], head[objc.end() :])
    return _declaration(head_words(head, csharp), owner, csharp)


def classify_tail(head: Head, tail: str) -> tuple[str, str]:
    """Classify a type again, given the declarators between its `}` and its `;`."""
    words = head_words(tail)
    name = find_declarator(["int", *words]).name
    if "typedef" in head.words:
        # After `typedef ENUM(int, Name) {…}` the tail can only hold attributes.
        names_the_type = "struct" in head.words or "union" in head.words or "enum" in head.words
        return head.category, (name or head.name) if names_the_type else (head.name or name)
    is_decoration = is_macro(name) or name.startswith("__") or name[:1] == name[-1:] == "_"
    if name and head.category != "class" and (not is_decoration or words[-1] == "="):
        return "variable", name
    return head.category, head.name


def _type_head(words: list[str], csharp: bool) -> Head | None:
    keywords = _CSHARP_TYPE_KEYWORDS if csharp else _TYPE_KEYWORDS
    for index, word in enumerate(words):
        if word in keywords or (word == "interface" and index == 0):
            keyword, rest = word, words[index + 1 :]
            break
        if word[0] == "(":
            wrapped = _WRAPPED_KEYWORD.fullmatch(word)
            if index and not is_macro(words[index - 1]):
                return None
            if wrapped and (not wrapped[2] or index + 1 == len(words)):
                keyword, rest = wrapped[1], [*filter(None, [wrapped[2]]), *words[index + 1 :]]
                break
    else:
        return None
    if not csharp and _returns_the_type(rest):
        return None
    if keyword == "record":
        if not rest or not (is_name(rest[0]) or rest[0] in ("struct", "class")):
            return None  # a member of that name
        keyword = "struct" if rest[0] == "struct" else keyword
    name = naming.type_name([*filter(is_name, rest)][:1] if csharp else rest)
    if keyword == "enum":
        return Head("type_definition", name, Brace.ENUMERATORS, words)
    if keyword in ("struct", "union"):
        return Head("type_definition", name, Brace.FIELDS, words)
    return Head("interface" if keyword == "interface" else "class", name, Brace.MEMBERS, words)


def _returns_the_type(rest: list[str]) -> bool:
    """Whether the words after `struct` go on to a function, as in `struct node *find(int)`."""
    for index, word in enumerate(rest):
        if word == ":":
            break
        if word in ("*", "&"):
            return True
        if word[0] == "(" and index > 1:
            name = rest[index - 1]
            if not is_macro(name) and not name.startswith("__"):
                return True
            if index + 1 == len(rest) and re.search(r"\w[\s*]++\w|\(\s*+(?:void)?\)", word):
                return True
    return False


def _declaration(words: list[str], owner: str, csharp: bool) -> tuple[str, str]:
    if not words or words[0] in _ASSERTIONS or words[0] in _CONTROL or words[0] == "@":
        return "misc", ""
    if "typedef" in words:
        return "type_definition", naming.typedef_name(words)
    if "using" in words or words[0] == "namespace" or "concept" in words[:2]:
        category = "type_definition" if words[-1] == "=" else "include"
        names = words[words.index("using") + 1 :] if "using" in words else words
        if category == "type_definition" and len(names) > 3 and names[0] != "template":
            names = names[:1]
        return category, next(filter(is_name, reversed(names)), "")
    if words[0] == "import" or words[:2] in (["export", "import"], ["export", "module"]):
        return "include", words[-1] if is_name(words[-1]) and words[-1] != "import" else ""
    if csharp:
        return _csharp_declaration(words, owner)
    declarator = find_declarator(words)
    if declarator.kind == "call":
        if declarator.name == owner or (owner and _is_constructor_like(declarator.name, words)):
            return "function", declarator.name
        if words[-1] == "=":
            return "variable", naming.function_name(declarator)
        return "misc", ""
    if declarator.kind == "function":
        return "function", naming.function_name(declarator)
    if _is_forward_declaration(words):
        return "type_definition", naming.type_name(words)
    return ("variable", declarator.name) if len(words) > 1 else ("misc", "")


def _is_constructor_like(name: str, words: list[str]) -> bool:
    """Whether a call in a class, under another name than the class's, still declares a method."""
    return words[-1] == "=" or (name[0].isupper() and not is_macro(name) and "_" not in name)


def _is_forward_declaration(words: list[str]) -> bool:
    if "friend" in words:
        return True
    for index, word in enumerate(words):
        if word in _TYPE_KEYWORDS:
            rest = words[index + 1 :]
            rest = rest[: rest.index(":")] if ":" in rest and word == "enum" else rest
            rest = [word for word in rest if word not in _TYPE_KEYWORDS and word[0] != "("]
            if "template" in words[:index] and words[-1] != "=":
                return "*" not in rest
            is_exported = word == "class" or (len(rest) > 1 and not rest[-1].islower())
            return len(rest) == 1 or (is_exported and all(map(is_macro, rest[:-1])))
    return False


def _csharp_declaration(words: list[str], owner: str) -> tuple[str, str]:
    if words[:2] == ["extern", "alias"]:
        return "include", words[-1]
    found = None if words[-1] in ("=", "=>") else _type_head(words, csharp=True)
    if found and found.name:
        return found.category, found.name
    declarator = find_declarator(words, has_body=True, macros=False)
    name = naming.function_name(declarator._replace(arguments=""))
    if "delegate" in words or "event" in words:
        return "variable", name
    if declarator.kind == "call" and not owner:
        return "misc", ""
    is_field = declarator.kind == "variable" and words[-1] != "=>"
    return "variable" if is_field else "function", name

"""Tells from a declaration's head what it declares: its category and its name.

The head is split into words, the declarator is found among them, and the name is spelled from it.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from seamline.structure.cfamily.lexer import BRACKETS, NAME, PARENS, Directive
from seamline.structure.comments import opener_pattern
from seamline.structure.units import MAX_NAME


def _word_set(words: str) -> frozenset[str]:
    """The words of a table that is easier to read as one string."""
    return frozenset(words.split())


# Words.


_OPERATOR = r"operator\b\s*+(?:\(\s*+\)|\[\s*+\]|[-+*/%^&|~!=<>,]++|[^(;={}]{0,200}+(?=\())"
_WORD = re.compile(rf'({_OPERATOR}|[\w$]++|{PARENS}|{BRACKETS}|::|->|=>|[<>=!]=|<<|"++|[^\s#])\s*+')
_NAME = re.compile(rf"~?{NAME}")
_MACRO = re.compile(r"_*+[A-Z][A-Z0-9_]++")
_LONGEST_HEAD = 20_000
# The brackets after these belong to them, and are no parameter list.
_ATTRIBUTES = _word_set(
    "__attribute__ __attribute __declspec alignas _Alignas __launch_bounds__ __pragma _Pragma "
    "noexcept throw explicit __asm__ __asm asm"
)
_TYPE_OPERATORS = _word_set("decltype typeof __typeof __typeof__ _Atomic")
_SPECIFIERS = _word_set(
    "static extern inline __inline __inline__ __forceinline virtual friend const constexpr "
    "consteval constinit volatile mutable register thread_local __thread typename template export "
    'struct union enum class restrict __restrict "'
)
# In C and C++ these are ordinary names, so `_head_words` respells them as what they work like.
_CSHARP_SPELLINGS = {
    **dict.fromkeys(("public", "private", "protected", "internal", "new", "override"), "static"),
    **dict.fromkeys(("abstract", "sealed", "readonly", "unsafe", "partial", "async"), "static"),
    "where": ":",
    # These are ordinary names in C#. A `$` stands for `@`, which makes a name of any word.
    **{word: f"${word}" for word in _word_set("typedef template register export union friend")},
    **{word: f"${word}" for word in _word_set("auto signed unsigned inline mutable requires")},
}
_BUILT_IN_TYPES = _word_set("void char short int long float double signed unsigned bool auto")
KEYWORDS = (
    _SPECIFIERS | _BUILT_IN_TYPES | _word_set("typedef using namespace requires sizeof return")
)


# Categories.


_TYPE_KEYWORDS = _word_set("class struct union enum")
_CSHARP_TYPE_KEYWORDS = _word_set("class struct enum interface record")
_CONTROL = _word_set("if else for foreach while do switch try catch finally return lock await")
_ASSERTIONS = _word_set("static_assert _Static_assert module")
_WRAPPED_KEYWORD = re.compile(r"\(\s*+(class|struct|union|enum)\b\s*+(\w*+)\s*+\)")
_OBJC_DECLARATION = re.compile(r"@(\w++)")
_OBJC_CATEGORIES = {
    **dict.fromkeys(("property", "synthesize", "dynamic"), "variable"),
    **dict.fromkeys(("class", "protocol", "compatibility_alias"), "type_definition"),
    "import": "include",
}
# The type that a C# extension block extends.
_RECEIVER = re.compile(
    r"extension\s*+(?:<[^()]*+)?\(\s*+(?:\[[^\[\]]*+\]\s*+|(?:ref|in|readonly|scoped)\s++)*+"
    r"([\w.]*+)"
)
_METHOD = re.compile(r"[-+]\s*+[(\w]")


# Declarators.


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


# Plain heads.


def _words_except(words: Iterable[str]) -> str:
    """A pattern for a name, qualified or not, that has none of `words` in it."""
    return rf"(?:(?!(?:{'|'.join(sorted(words))})\b)[A-Za-z_]\w*+(?:::(?=[A-Za-z_]))?+)++"


# Each of these has a rule of its own, which a plain head must not call for.
_TELLING_WORDS = (
    _ATTRIBUTES | _TYPE_OPERATORS | _TYPE_KEYWORDS | _CONTROL | _ASSERTIONS
) | _word_set("typedef using namespace concept import export interface requires operator")
_NO_MACRO = r"(?![A-Z0-9_]++(?![\w:]))"
_PLAIN_TYPE = (
    rf"(?:(?:struct|union|enum)\s++)?+{_words_except(_TELLING_WORDS)}"
    r"(?:<(?![^>]*operator)[\w\s:,*&]*+>)?+[\s*&]++(?=\w)"
)
# Most functions of C and C++, as in `static struct node *find(int key) {`. They need no splitting
# into words: the rules below would all come to a function of this name, unless it `holds_values`.
PLAIN_FUNCTION = re.compile(
    rf"{_NO_MACRO}(?:{_PLAIN_TYPE})++{_NO_MACRO}(?!__|_[\w:]*+(?<=_))"
    rf"(?P<name>{_words_except(_TELLING_WORDS | KEYWORDS)})\s*+(?!\(\()(?P<parameters>{PARENS})"
    r"(?:\s*+(?:const|override)\b)*+\s*+(?=[{;])"
)
LONGEST_PLAIN_HEAD = 500


# Names.


_SPELLED_NAME = re.compile(NAME)
_PARENS = re.compile(PARENS)
_SELECTOR_PART = re.compile(r"(?<![\w$])([\w$]*+)\s*+:\s*+[\w$]*+")
_EXPORTS = re.compile(r"^__|(?:Export|_API|_Api|_DECL)$")
_INCLUDED = re.compile(r'[<"]([^>"]*+)|(\w++)')
_COMMENT = re.compile(f"(?:{opener_pattern('c')}).*")
_OPERATOR_GAP = re.compile(r"(?<=operator) (?=\W)| (?=[*&\[\])])")
_OBJC_CLASS = re.compile(
    rf"\s*+({NAME})\s*+(?:<[^<>]*+>\s*+)?(?:\(\s*+([\w$]*+)[^()]*+\)\s*+)?(?:\(\s*+(\w*+)\s*+\))?"
)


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


class _Declarator(NamedTuple):
    """`kind` is "function", "variable", or "call": a name and arguments with no type before."""

    kind: str
    name: str = ""
    arguments: str = ""


def classify_braced(head: str, owner: str, csharp: bool) -> Head:
    """Classify a head that a `{` follows. `owner` is the name of the enclosing type, or ""."""
    if _METHOD.match(head):
        return Head("function", _selector(head), Brace.STATEMENTS, [])
    words = _head_words(head, csharp)
    if not words or words[0] in _CONTROL:
        return Head("misc", "", Brace.STATEMENTS, words)
    if words[-1] in ("=", "=>"):
        return Head(*_declaration(words, owner, csharp), Brace.VALUES, words)
    if "namespace" in words:
        name = _type_name(words[words.index("namespace") + 1 :])
        return Head("namespace", name, Brace.DECLARATIONS, words)
    if words[-2:] == ["extern", '"'] or words == ["export"]:
        return Head("namespace", "", Brace.DECLARATIONS, words)
    if csharp and words[0] == "extension" != owner and (receiver := _RECEIVER.match(head)):
        return Head("implementation", receiver[1], Brace.MEMBERS, words)
    found = _type_head(words, csharp)
    if found:
        return found
    declarator = _find_declarator(words, has_body=True, macros=not csharp)
    if "typedef" in words or (declarator.kind == "call" and "ENUM" in declarator.name.split("_")):
        return Head("type_definition", _typedef_name(words), Brace.ENUMERATORS, words)
    if csharp:
        category = "variable" if "event" in words else "function"
        return Head(
            category,
            _function_name(declarator._replace(arguments="")),
            Brace.STATEMENTS,
            words,
        )
    if declarator.kind == "variable" and not (len(words) == 1 and is_macro(words[0])):
        return Head("variable", declarator.name, Brace.VALUES, words)
    is_constructor = declarator.name == owner
    name = declarator.name if is_constructor else _function_name(declarator)
    return Head("function", name, Brace.STATEMENTS, words)


def classify_bodiless(head: str, owner: str, csharp: bool) -> tuple[str, str]:
    """The category and name of a declaration that ends at a `;`."""
    if _METHOD.match(head):
        return "function", _selector(head)
    objc = _OBJC_DECLARATION.match(head)
    if objc and objc[1] in _OBJC_CATEGORIES:
        return _OBJC_CATEGORIES[objc[1]], _objc_declared_name(objc[1], head[objc.end() :])
    return _declaration(_head_words(head, csharp), owner, csharp)


def classify_tail(head: Head, tail: str) -> tuple[str, str]:
    """Classify a type again, given the declarators between its `}` and its `;`."""
    words = _head_words(tail)
    name = _find_declarator(["int", *words]).name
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
        if not rest or not (_is_name(rest[0]) or rest[0] in ("struct", "class")):
            return None  # a member of that name
        keyword = "struct" if rest[0] == "struct" else keyword
    name = _type_name([*filter(_is_name, rest)][:1] if csharp else rest)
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
        return "type_definition", _typedef_name(words)
    if "using" in words or words[0] == "namespace" or "concept" in words[:2]:
        category = "type_definition" if words[-1] == "=" else "include"
        names = words[words.index("using") + 1 :] if "using" in words else words
        if category == "type_definition" and len(names) > 3 and names[0] != "template":
            names = names[:1]
        return category, next(filter(_is_name, reversed(names)), "")
    if words[0] == "import" or words[:2] in (["export", "import"], ["export", "module"]):
        return "include", words[-1] if _is_name(words[-1]) and words[-1] != "import" else ""
    if csharp:
        return _csharp_declaration(words, owner)
    declarator = _find_declarator(words)
    if declarator.kind == "call":
        if declarator.name == owner or (owner and _is_constructor_like(declarator.name, words)):
            return "function", declarator.name
        if words[-1] == "=":
            return "variable", _function_name(declarator)
        return "misc", ""
    if declarator.kind == "function":
        return "function", _function_name(declarator)
    if _is_forward_declaration(words):
        return "type_definition", _type_name(words)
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
    declarator = _find_declarator(words, has_body=True, macros=False)
    name = _function_name(declarator._replace(arguments=""))
    if "delegate" in words or "event" in words:
        return "variable", name
    if declarator.kind == "call" and not owner:
        return "misc", ""
    is_field = declarator.kind == "variable" and words[-1] != "=>"
    return "variable" if is_field else "function", name


# From a head to its words.


def _head_words(head: str, csharp: bool = False) -> list[str]:
    """The words up to and including any `=` or `=>`.

    A bracketed group is one word, and so is a qualified name. Attributes and template arguments
    are left out: `[[nodiscard]] T Box<T>::get(int n) const` gives `T Box::get (int n) const`.
    """
    words: list[str] = []
    angles: list[int] = []
    joining = False
    for word in _WORD.findall(head, 0, _LONGEST_HEAD):
        first = word[0]
        if first.isalpha() or first == "_":
            if joining:
                words[-1] += word
                joining = False
            elif word not in _ATTRIBUTES:
                words.append(_CSHARP_SPELLINGS.get(word, word) if csharp else word)
            else:
                words.append("")
            continue
        if first == "(" and words and words[-1] in _TYPE_OPERATORS:
            words[-1] = "auto"
        elif first == "(" and words and not words[-1]:
            words.pop()
        elif word == "<":
            angles.append(len(words))
        elif word == ">" and angles:
            del words[angles.pop() :]
        elif word in ("::", ".") or (word == "~" and joining):
            if words and len(words[-1]) < 500 and _is_name(words[-1]):
                words[-1] += word
                joining = True
                continue
            if word == "." and len(words) == 2 and words[1].startswith("("):
                words.append("->")  # a chain of calls, as in `FLAG(a).on_update(f)`
        elif word == "~":
            words.append(word)
            joining = True
            continue
        elif word in ("=", "=>") and not angles:
            words.append(word)
            break
        elif first != "[" or (words and not word.startswith("[[")):
            words.append(first if first == '"' else word)
        joining = False
    if "requires" in words:
        words = _without_leading_constraint(words)
    return [word for word in words if word] if "" in words else words


def _without_leading_constraint(words: list[str]) -> list[str]:
    """Drop the `requires (a) && b` between a template's parameters and what it declares."""
    start = words.index("requires")
    if words[start - 1 : start] != ["template"]:
        return words
    end = start + 2
    while words[end : end + 2] in (["&", "&"], ["|", "|"]):
        end += 3
    return words[:start] + words[end:]


def _is_name(word: str) -> bool:
    """Whether the word can be what a declaration declares."""
    return word not in KEYWORDS and _NAME.match(word) is not None


def is_macro(word: str) -> bool:
    """Whether the word is spelled as macros are by convention."""
    return _MACRO.fullmatch(word) is not None


# From the words to the declarator.


def _find_declarator(
    words: list[str], *, has_body: bool = False, macros: bool = True
) -> _Declarator:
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
        if not _is_name(before):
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
    is_first = index == 1 or words[index - 2] in _SPECIFIERS
    goes_on = following in _BUILT_IN_TYPES or following == "*" or _is_name(following)
    return is_first and goes_on and not is_macro(following) and following not in _AFTER_PARAMETERS


def _parenthesised(group: str, following: str) -> _Declarator | None:
    """`(*handler)(int)` is a variable; `(*signal(int))(int)` and `(max)(int)` are functions."""
    pointer = _POINTER.match(group)
    if pointer:
        names = re.findall(NAME, pointer[0])
        kind = "function" if group[pointer.end() : pointer.end() + 1] == "(" else "variable"
        return _Declarator(kind, names[-1] if names else "")
    lone = _LONE_NAME.fullmatch(group)
    return _Declarator("function", lone[1]) if lone and following == "(" else None


def _called(words: list[str], index: int, has_body: bool) -> _Declarator:
    name, arguments = words[index - 1], words[index]
    if not has_body and holds_values(arguments) and index > 1:
        return _Declarator("variable", name)
    is_special = "::" in name or name[0] == "~" or _is_operator(name)
    return _Declarator("function" if index > 1 or is_special else "call", name, arguments)


def holds_values(arguments: str) -> bool:
    """Whether these are a constructor's arguments, as in `Timer timer(5)`, not parameters."""
    if _VALUE.search(arguments) is None:
        return False
    outermost = "(" + _GROUPS_WITHIN.sub("", arguments[1:-1]).partition("=")[0] + ")"
    return _VALUE.search(outermost) is not None and not re.search("[<{]", outermost)


def _among_macros(words: list[str], suspects: list[int], has_body: bool) -> _Declarator:
    if not suspects:
        return _Declarator("variable", _variable_name(words))
    types = 0  # words so far that can be a type or the name after it
    calls = set(suspects)
    for index, word in enumerate(words):
        if index + 1 in calls:
            before = words[index - 1] if index else ""
            follows_name = types > 1 and _is_name(before) and not _is_decoration(before)
            holds_parameters = words[index + 1].startswith(("((", "()"))
            if follows_name and is_macro(word) and (holds_parameters or has_body):
                return _Declarator("function", before)  # int old_style PROTO((int));
            if before.startswith("[") and index > 2:
                return _Declarator("variable", _variable_name(words[:index]))
            if follows_name and not has_body and is_macro(word):
                return _Declarator("variable", before)  # int count GUARDED_BY(lock);
            if types and not _names_follow(words, index + 2):
                return _called(words, index + 1, has_body)
        elif word in _BUILT_IN_TYPES or (_is_name(word) and not _is_decoration(word)):
            types += 1
    last = suspects[-1]
    if not has_body and _names_follow(words, last + 1):
        return _Declarator("variable", _variable_name(words[last + 1 :]))  # LIST_OF(T) items;
    index = last if has_body and _is_attribute(words[suspects[0] - 1]) else suspects[0]
    name, arguments = words[index - 1], words[index]
    if has_body and _WRAPS_FUNCTION.match(arguments):
        inner = [word for word in _head_words(arguments[1:-1]) if word[0] != "("]
        return _Declarator("function", inner[-1] if inner else name)  # UNUSED(int f(void)) {
    if all(word in _SPECIFIERS for word in words[: index - 1]):
        if index > 1 and not has_body and "static" in words:
            return _Declarator("variable", _first_lone_name(arguments))
        return _Declarator("call", name, arguments)
    return _called(words, index, has_body)


def _first_lone_name(arguments: str) -> str:
    """`count`, from the arguments of `static DEFINE(struct counter, count)`."""
    lone = (argument.strip() for argument in arguments[1:-1].split(","))
    return next((word for word in lone if word.isidentifier() and _is_name(word)), "")


def _is_attribute(word: str) -> bool:
    return word.startswith("__") or "ATTR" in word


def _names_follow(words: list[str], start: int) -> bool:
    return any(
        _is_name(word) and not is_macro(word) and not word.startswith("__")
        for word in words[start : start + 6]
    )


def _variable_name(words: list[str]) -> str:
    """The last name before any array bounds, passing over macros that trail a plain name."""
    names: list[str] = []
    for word in words:
        if word[0] == "[" and len(names) > 1 and names[-1].rpartition(".")[2] == "this":
            return names[-1] + "[]"
        if _is_name(word) or word in _BUILT_IN_TYPES:
            names.append(word)
    while len(names) > 2 and _is_decoration(names[-1]) and _is_plain(names[-2]):
        names.pop()
    return names[-1] if names and names[-1] not in _BUILT_IN_TYPES else ""


def _is_decoration(word: str) -> bool:
    return is_macro(word) or word.startswith("__")


def _is_plain(word: str) -> bool:
    return word[0].islower() and word not in _BUILT_IN_TYPES and not word.endswith("_t")


# How names are spelled.


def tidy(name: str) -> str:
    """On one line, and of a length that an outline can show."""
    if name.isidentifier():
        return name[:MAX_NAME]
    return " ".join(name[: MAX_NAME * 10].split())[:MAX_NAME]


def _function_name(declarator: _Declarator) -> str:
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


def _type_name(words: list[str]) -> str:
    """The name among the words that follow `class` or its like: export macros are passed over."""
    names: list[str] = []
    for index, word in enumerate(words):
        if word == ":" or (names and word in ("final", "sealed")):
            break
        is_call = index + 1 < len(words) and words[index + 1][0] == "("
        if _is_name(word) and not (is_call and (is_macro(word) or word.startswith("__"))):
            names.append(word)
    plain = [name for name in names if not is_macro(name) and not _EXPORTS.search(name)]
    return (plain or names or [""])[-1]


def _typedef_name(words: list[str]) -> str:
    """The name that a `typedef` introduces, also through a macro: `typedef ENUM(int, Name)`."""
    words = [word for word in words if word != "typedef"]
    declarator = _find_declarator(words, has_body=bool(words) and words[-1][0] == "(")
    if declarator.kind == "call":
        return str((_SPELLED_NAME.findall(declarator.arguments) or [declarator.name])[-1])
    return declarator.name


def _selector(head: str) -> str:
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


def _objc_declared_name(keyword: str, rest: str) -> str:
    """The first name of an `@property`, `@class` or the like."""
    if keyword == "property":
        words = _head_words(rest)
        return _find_declarator(words[1:] if words and words[0][0] == "(" else words).name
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
    match = _SPELLED_NAME.search(text)
    return match[0] if match else ""

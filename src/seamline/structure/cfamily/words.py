"""Reduce a declaration's head to the few words that say what it declares."""

import re

from seamline.structure.cfamily.lexing import BRACKETS, NAME, PARENS

_OPERATOR = r"operator\b\s*+(?:\(\s*+\)|\[\s*+\]|[-+*/%^&|~!=<>,]++|[^(;={}]{0,200}+(?=\())"
_WORD = re.compile(rf'{_OPERATOR}|[\w$]++|{PARENS}|{BRACKETS}|::|->|=>|[<>=!]=|<<|"++|[^\s#]')
_NAME = re.compile(rf"~?{NAME}")
_MACRO = re.compile(r"_*+[A-Z][A-Z0-9_]++")
_LONGEST_HEAD = 20_000


def word_set(words: str) -> frozenset[str]:
    """The words of a table that is easier to read as one string."""
    return frozenset(words.split())


# The brackets after these belong to them, and are no parameter list.
_ATTRIBUTES = word_set(
    "__attribute__ __attribute __declspec alignas _Alignas __launch_bounds__ __pragma _Pragma "
    "noexcept throw explicit __asm__ __asm asm"
)
_TYPE_OPERATORS = word_set("decltype typeof __typeof __typeof__ _Atomic")
SPECIFIERS = word_set(
    "static extern inline __inline __inline__ __forceinline virtual friend const constexpr "
    "consteval constinit volatile mutable register thread_local __thread typename template export "
    'struct union enum class restrict __restrict "'
)
# In C and C++ these are ordinary names, so `head_words` respells them as what they work like.
_CSHARP_SPELLINGS = {
    **dict.fromkeys(("public", "private", "protected", "internal", "new", "override"), "static"),
    **dict.fromkeys(("abstract", "sealed", "readonly", "unsafe", "partial", "async"), "static"),
    "where": ":",
    # These are ordinary names in C#. A `$` stands for `@`, which makes a name of any word.
    **{word: f"${word}" for word in word_set("typedef template register export union friend")},
    **{word: f"${word}" for word in word_set("auto signed unsigned inline mutable requires")},
}
BUILT_IN_TYPES = word_set("void char short int long float double signed unsigned bool auto")
KEYWORDS = SPECIFIERS | BUILT_IN_TYPES | word_set("typedef using namespace requires sizeof return")


def is_name(word: str) -> bool:
    """Whether the word can be what a declaration declares."""
    return word not in KEYWORDS and _NAME.match(word) is not None


def is_macro(word: str) -> bool:
    """Whether the word is spelled as macros are by convention."""
    return _MACRO.fullmatch(word) is not None


def head_words(head: str, csharp: bool = False) -> list[str]:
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
            if words and len(words[-1]) < 500 and is_name(words[-1]):
                words[-1] += word
                joining = True
                continue
            if word == "." and len(words) == 2 and words[1][0] == "(":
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

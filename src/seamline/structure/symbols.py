"""Symbols: what a unit defines, and which definition a bare name means.

`Symbol` answers for one unit, and reads nothing until it is asked, so chunking pays nothing for it.
`bare_name` is the one rule for names. `resolve` goes by a name alone, for callers with no index;
with one, `navigation.calls` follows receivers and classes too.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TypeVar

from seamline.deferred import lazy
from seamline.lines import with_newlines
from seamline.records import Unit
from seamline.structure.comments import code_only, starts_comment
from seamline.structure.declarators import declared_names
from seamline.structure.heads import Head, read_description, read_head
from seamline.structure.imports import family
from seamline.structure.units import descend, one_line, trim_start

File = TypeVar("File")

_DEFINES_NOTHING = ("include", "comment", "misc", "text")
# They have names, but code does not call or mention them as it does a definition.
_ONLY_ENCLOSES = ("section", "namespace")
GROUPED = ("variable", "type_definition", "directive")  # and prototypes
_CALLABLE = ("function", "class", "directive", "type_definition")
_HAS_MEMBERS = ("class", "interface", "protocol", "implementation", "type_definition", "variable")
_ENDING = 200  # how much of a function's end is read to tell a prototype

_WORD = r"[^\W\d]\w*+"
# Where a name is more than a word. Ruby's `a!=b` is a comparison.
_NAMES = {
    **dict.fromkeys(("ruby", "crystal", "elixir", "julia"), rf"{_WORD}(?:[?!](?!=))?+"),
    **dict.fromkeys(("haskell", "ocaml", "fsharp"), rf"{_WORD}'*+"),
    **dict.fromkeys(("lisp", "clojure"), rf"{_WORD}(?:-++\w++)*+[?!]?+"),
    **dict.fromkeys(("shell", "fish", "powershell", "make"), rf"{_WORD}(?:-\w++)*+"),
}
# After a sigil, the sign of an Objective-C method, or the table of a Lua method.
_PREFIXED = lazy(r"(?:[-+$]|@@?)(\w[\w:]*+)|\w++:(\w++)")
_MESSAGE_TOKEN = lazy(rf"[][(){{}}?:]|\b{_WORD}(?::|(?=\s*+\]))")
_CALLBACK_END = lazy(r"\}(?:, [^\n]*)?\);?\s*+\Z")
_RECEIVER_END = lazy(r'[\w\])@"]\s++\Z|[\])]\Z')

# Methods of strings, collections, files and the like in the standard libraries. A project may have
# one of these names too, but a call on an unknown value seldom means it.
STANDARD_METHODS = frozenset(
    """
    add all any append apply as_mut as_ref as_str at back begin bind borrow bytes c_str call catch
    clear clone close collect compare concat contains copy count data date debug decode default
    delete drop each empty encode end endswith entries eq equals erase error exec exists expect
    extend filter find first flush fmt forEach format from front get group has hash includes index
    indexOf info insert into into_iter is_empty is_none is_some items iter join json keys last len
    length lock log lower lstrip map match max merge min name new next now ok open parse pop push
    push_back put read readline reduce remove replace reset resolve reverse rstrip search seek set
    setdefault shift size slice some sort split splitlines start startswith startsWith strip sub
    substring take test text then time to_s to_string toString trim unwrap update upper value
    values wait warn warning write Add Close Contains Count Done Equal Equals Error Errorf Get Len
    Lock Name Read Remove Reset Run Set String ToString Unlock Wait Write WriteString
    """.split()  # noqa: SIM905
)


class Symbol:
    """A unit of `text`, read as a definition. Offsets are in `text`.

    `language` matters to `names` and `is_definition`.
    """

    def __init__(self, text: str, unit: Unit, language: str = "") -> None:
        self.unit = unit
        self._text, self._language = text, language

    @property
    def name(self) -> str:
        """The unit's name as code uses it."""
        return bare_name(self.unit.name)

    @property
    def head(self) -> str:
        """The signature or heading on one line, cut short if it is very long."""
        return one_line(self._head.line)

    @property
    def signature(self) -> str:
        """The head, however long."""
        return self._head.line

    @property
    def head_start(self) -> int:
        """Where the head starts, after the comment and decorators."""
        return self._head.start

    @property
    def head_line(self) -> int:
        """The number of the line on which the head starts."""
        above = self._text[self.unit.start : self._head.start]
        return self.unit.start_line + with_newlines(above).count("\n")

    @cached_property
    def comment(self) -> str:
        """The docstring or, failing that, the comment above the unit, without the markers."""
        return read_description(self._text, self.unit, self._head)

    @cached_property
    def is_prototype(self) -> bool:
        """Whether it is a function that is only declared here."""
        if self.unit.category != "function":
            return False
        ending = code_only(
            self._text[max(self.unit.start, self.unit.end - _ENDING) : self.unit.end]
        )
        return ending.rstrip().endswith(";") and "}" not in ending and "=>" not in ending

    @property
    def is_definition(self) -> bool:
        """Whether it defines its name for code.

        A heading does not, nor Rust's `impl`, nor a script's `mount(() => {...})`, which is a call.
        """
        unit, kind = self.unit, family(self._language)
        if not defines(unit) or unit.category == "section":
            return False
        if kind == "javascript" and self._text.startswith(f"{unit.name}(", self.head_start):
            ending = self._text[max(unit.start, unit.end - _ENDING) : unit.end]
            return unit.category != "variable" and not _CALLBACK_END.search(ending)
        return (unit.category, kind) != ("implementation", "rust")

    @property
    def core(self) -> tuple[int, int]:
        """The unit without the notes that a blank line parts from it, and the comments after it."""
        from seamline.structure import prose  # its patterns would be compiled at every search

        text, unit = self._text, self.unit
        margin = self._margin(unit.start)
        breaks = prose.paragraphs(text, unit.start, self._head.start + 1)
        # What is indented further is inside the function, whatever was taken for its head.
        start = max((seam for seam in breaks if self._margin(seam) <= margin), default=unit.start)
        end = line = unit.end
        while (line := text.rfind("\n", start, line - 1) + 1) and starts_comment(text, line, end):
            end = line
        return start, end

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Every bare name that it defines: one, or each of a grouped declaration. No child's."""
        if not defines(self.unit):
            return ()
        unit, names = self.unit, [self.name]
        if not unit.children and (unit.category in GROUPED or self.is_prototype):
            names += declared_names(
                self._text[unit.start : unit.end], self._language, unit.category
            )
        return tuple(dict.fromkeys(names))

    def definition(self) -> "Definition":
        """The record of it that can be kept, or sent to another process, without the text."""
        unit = replace(self.unit, children=())
        return Definition(self.name, self.head, self.is_prototype, unit)

    def _margin(self, line_start: int) -> int:
        return trim_start(self._text, line_start, self.unit.end) - line_start

    @cached_property
    def _head(self) -> Head:
        return read_head(self._text, self.unit)


@dataclass(frozen=True, slots=True)
class Definition:
    """What a name can resolve to. `name` is bare, and `unit` comes without its children."""

    name: str
    head: str
    is_prototype: bool
    unit: Unit

    @property
    def is_callable(self) -> bool:
        return self.unit.category in ("function", "class") or f"{self.name}(" in self.head


def bare_name(name: str) -> str:
    """A name as code uses it: without its qualifiers or sigil, and otherwise whole.

    `DB::Open` and `db.Open` give `Open`, `$count` gives `count`, and `-initWithName:age:` gives
    `initWithName:age:`. `charge!`, `~Reader` and a heading stay as they are.
    """
    if name.isidentifier():
        return name
    name = name.rpartition("::")[2].rpartition(".")[2] or name
    prefixed = _PREFIXED.fullmatch(name)
    return (prefixed[1] or prefixed[2]) if prefixed else name


def qualifiers(name: str) -> list[str]:
    """What `bare_name` takes off the front: `a::B.c` gives `a` and `B`."""
    return [
        part
        for part in re.split(r"::|[.:]", name.removesuffix(bare_name(name)))
        if part.strip("-+$@")
    ]


def owned_units(units: Sequence[Unit]) -> Iterator[tuple[Unit, str]]:
    """Each unit that defines a name, with the name of the type that it is a member of, or ""."""
    owners = [""]
    for unit, depth in descend(units):
        owner, is_named = owners[depth], defines(unit)
        is_owner = is_named and unit.category in _HAS_MEMBERS
        owners[depth + 1 :] = [bare_name(unit.name) if is_owner else owner]
        if is_named:
            yield (
                unit,
                owner if unit.name.isidentifier() else "".join(qualifiers(unit.name)[-1:]) or owner,
            )


def callables(units: Sequence[Unit]) -> dict[str, list[tuple[Unit, str]]]:
    """Those of `owned_units` that a call may mean, by their bare names."""
    named: dict[str, list[tuple[Unit, str]]] = {}
    for unit, owner in owned_units(units):
        if unit.category in _CALLABLE:
            named.setdefault(bare_name(unit.name), []).append((unit, owner))
    return named


def defines(unit: Unit) -> bool:
    """Whether the unit's name is one that it defines, unlike an include's or a condition's."""
    conditional = unit.children and unit.category == "directive"
    return bool(unit.name) and unit.category not in _DEFINES_NOTHING and not conditional


def within_depth(units: Sequence[Unit], depth: int | None) -> Iterator[tuple[Unit, int]]:
    """`descend`, to `depth` levels. Namespaces, include guards and the like use up no level."""
    counted = [0]
    for unit, level in descend(units):
        own = counted[level]
        counted[level + 1 :] = [own + (defines(unit) and unit.category != "namespace")]
        if depth is None or own < depth:
            yield unit, level


def nest(flat: Iterable[tuple[Unit, int]]) -> list[Unit]:
    """The tree of units that come as `descend` gives them, with their levels."""
    # Backwards, a unit comes right after its children, which wait one level deeper.
    waiting: dict[int, list[Unit]] = {}
    for unit, level in reversed(list(flat)):
        children = tuple(reversed(waiting.pop(level + 1, ())))
        whole = replace(unit, children=children) if children or unit.children else unit
        waiting.setdefault(level, []).append(whole)
    return waiting.get(0, [])[::-1]


def is_made_by_macro(unit: Unit, name: str) -> bool:
    """Whether it is the function of that name in `TEST(Suite, name)` or `PHP_FUNCTION(name)`."""
    return unit.category == "function" and unit.name.endswith((f"({name})", f", {name})"))


def symbols_of(text: str, units: Sequence[Unit], language: str) -> Iterator[Symbol]:
    """A symbol for each unit, at any depth, that other code can refer to. Parents come first."""
    for unit, _ in descend(units):
        if defines(unit) and unit.category not in _ONLY_ENCLOSES:
            yield Symbol(text, unit, language)


def opening_unit(text: str, category: str) -> Unit:
    """All of a chunk's text as one unit, so that its opening can be read without a parse."""
    is_docstring = text.lstrip().startswith(('"""', "'''"))
    return Unit(0, len(text), 1, 1, "comment" if is_docstring else category)


def units_named(text: str, units: Sequence[Unit], language: str, name: str) -> Iterator[Unit]:
    """The units that a person may mean by `name`, parents first.

    It may be bare, qualified by the unit around it, or that of a test in `TEST(Suite, name)`.
    """
    wanted, trail = "." + name.replace("::", "."), list[str]()
    for unit, depth in descend(units):
        trail[depth:] = [unit.name]
        qualified = ".".join(["", *trail[-2:]]).replace("::", ".")
        if (
            qualified.endswith(wanted)
            or name == bare_name(unit.name)
            or is_made_by_macro(unit, name)
            or name in Symbol(text, unit, language).names
        ):
            yield unit


def mentions(text: str, language: str) -> frozenset[str]:
    """Every name that the code uses, called or not."""
    code = code_only(text)
    names = name_pattern(language).findall(code)
    if language == "objc":
        names += [selector for _, selector in messages(code)]
    return frozenset(names)


def resolve(
    caller: File,
    definers: Mapping[File, Definition],
    *,
    most_files: int,
    needs_body: bool,
    imported: Collection[File] = (),
    nearness: Callable[[File], int] = lambda _: 0,
) -> File | None:
    """The file whose definition of a name a call in `caller` most likely means, if one can tell.

    That is the caller's own, or else the first of those `imported`, or else the nearest, unless
    more than `most_files` define the name. With `needs_body`, a prototype is the last resort.
    """
    with_body = {file: found for file, found in definers.items() if not found.is_prototype}
    if caller in (with_body if needs_body else definers):
        return caller
    candidates = (with_body or definers) if needs_body else definers
    for file in candidates:
        if file in imported:
            return file
    if len(candidates) > most_files:
        return None
    return max(with_body or definers, key=nearness, default=None)


def by_file(definitions: Iterable[tuple[File, Definition]]) -> dict[File, Definition]:
    """Of the definitions of one name, the first in each file: one with a body, if it has any."""
    definers: dict[File, Definition] = {}
    for file, definition in definitions:
        if file not in definers or definition.is_prototype < definers[file].is_prototype:
            definers[file] = definition
    return definers


@cache
def name_pattern(language: str) -> re.Pattern[str]:
    """A name, as the language writes them."""
    return re.compile(rf"\b{_NAMES.get(language, _WORD)}")


@dataclass
class _Bracket:
    """An open bracket, with the parts of a selector, and the `?` that wait for their `:`, in it."""

    start: int
    selector: str = ""
    conditions: int = 0


def messages(code: str) -> Iterator[tuple[int, str]]:
    """The offset and selector of each Objective-C message: `[a from:1 to:2]` is `from:to:`."""
    opened: list[_Bracket] = []
    for token in _MESSAGE_TOKEN.finditer(code):
        mark, start = token[0], token.start()
        if mark in "([{":
            opened.append(_Bracket(start))
        elif not opened:
            continue
        elif mark in ")]}":
            closed = opened.pop()
            if mark == "]" and closed.selector:
                yield closed.start, closed.selector
        elif mark == "?":
            opened[-1].conditions += 1
        elif mark.endswith(":") and opened[-1].conditions:
            opened[-1].conditions -= 1
        elif mark.endswith(":") or (
            # A last word is a selector only after a receiver: `[a count]`, but not `a[count]`.
            not opened[-1].selector and _RECEIVER_END.search(code, max(start - 200, 0), start)
        ):
            opened[-1].selector += mark

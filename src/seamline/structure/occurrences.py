"""What a name does where it stands in a file: define, call, import, use, or only occur in text.

Units say where most definitions are. The rest, such as fields, nested functions and the methods of
an interface, are told by the tokens around the name, and so are calls. It all works on the code
with its comments and strings blanked, and needs no parser.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from operator import attrgetter

from seamline.deferred import lazy
from seamline.lines import with_newlines
from seamline.records import Unit
from seamline.sources.languages import kind_of
from seamline.structure.comments import blanked
from seamline.structure.imports import Guesses, family, import_spans, imported_names
from seamline.structure.shapes import call_shape, definition_shapes, keywords, type_opened
from seamline.structure.symbols import Symbol, is_made_by_macro, messages, name_pattern
from seamline.structure.units import descend

KINDS = ("definition", "call", "import", "use", "text")  # the most telling first

# The language that a document's functions and classes are taken to have: scripts, or cells.
EMBEDDED = {"html": "javascript", "markdown": "python"}

_NEAR = 160  # how far to each side the tokens around a name are read
_FARTHEST_BRACKET = 4000
_DEEPEST, _TRIES = 64, 100

_BRACKET = lazy(r"[][(){}]")
_RECEIVER = lazy(r"(super\(\)|[\w$]++(?:(?:\.|::|->)\w++)*+)\s*+(?:\??\.|::|->)\Z")
_PACKAGE = lazy(r"^ *+package ([\w.]++)", re.M)
_LINE = lazy(r"([ \t]*+)([^\n]*+)\n?")
_CLOSES = lazy(r"[])}{]|end\b|where\b")
_COMMAND_START = lazy(r"(?:^|[;|&(!]|\b(?:then|do|if))\s*+\Z")


@dataclass(frozen=True, slots=True)
class Defined:
    """A definition: its span in whole lines, and the units around it, outermost first.

    `unit` is set if it is one. One that `is_local` is inside a function.
    """

    start: int
    end: int
    category: str
    around: Sequence[Unit]
    unit: Unit | None = None
    is_local: bool = False
    is_prototype: bool = False


@dataclass(frozen=True, slots=True)
class CallSite:
    """A called name. `receiver` is the dotted name before it: "" if none, "?" for any value."""

    name: str
    offset: int
    receiver: str


def find_all(text: str, wanted: str, as_word: bool) -> Iterator[int]:
    """The offset of each `wanted` in `text`. `as_word` asks what `grep -w` does."""
    start = text.find(wanted)
    while start >= 0:
        end = start + len(wanted)
        if not as_word or not (_in_word(text[start - 1 : start]) or _in_word(text[end : end + 1])):
            yield start
        start = text.find(wanted, start + 1)


def _in_word(letter: str) -> bool:
    return letter.isalpha() or letter.isdecimal() or letter == "_"


class Occurrences:
    """The names in one file. It reads no more than it is asked about."""

    def __init__(self, text: str, units: Sequence[Unit], language: str) -> None:
        self.text, self._units = with_newlines(text), units
        self._is_document = kind_of(language) != "code"
        self._embeds, self._language = language in EMBEDDED, EMBEDDED.get(language, language)
        self._family = family(self._language)
        self._symbols: dict[int, Symbol] = {}
        self._last_line = self._last_statement = 0, 0
        self._declaring: dict[tuple[int, str], int] = {}
        self._openers: dict[int, tuple[list[int], list[int]]] = {}

    @cached_property
    def code(self) -> str:
        """The text with all that is not code blanked."""
        if not self._is_document:
            return blanked(self.text, self._language)
        parts, done = list[str](), 0
        for unit, _ in descend(self._units if self._embeds else ()):
            if unit.start >= done and unit.category not in ("section", "text", "comment"):
                code = blanked(self.text[unit.start : unit.end], self._language)
                parts += " " * (unit.start - done - 1), "\n" * (unit.start > done), code
                done = unit.end
        return "".join(parts).ljust(len(self.text))

    @cached_property
    def import_spans(self) -> list[tuple[int, int]]:
        return import_spans(self.code, self._language)

    @cached_property
    def imported(self) -> dict[str, tuple[str, list[Guesses]]]:
        """For each name that imports bind, what its module calls it, and guesses at the module."""
        found: dict[str, tuple[str, list[Guesses]]] = {}
        for start, end in self.import_spans:
            for name, own, guesses in imported_names(self.text[start:end], self._language):
                found.setdefault(name, (own, []))[1].extend(guesses)
        return found

    @cached_property
    def package(self) -> list[str]:
        """The parts of the name that a `package` clause gives the file."""
        clause = _PACKAGE.search(self.code, 0, _FARTHEST_BRACKET)
        return clause[1].split(".") if clause else []

    def around(self, offset: int) -> list[Unit]:
        """The units that hold the offset, outermost first."""
        found: list[Unit] = []
        level = self._units
        while len(found) < _DEEPEST:
            place = bisect_right(level, offset, key=attrgetter("start")) - 1
            if place < 0 or offset >= level[place].end:
                break
            found.append(level[place])
            level = level[place].children
        return found

    def symbol(self, unit: Unit) -> Symbol:
        if id(unit) not in self._symbols:
            self._symbols[id(unit)] = Symbol(self.text, unit, self._language)
        return self._symbols[id(unit)]

    def kind(self, start: int, end: int) -> str:
        """Which of `KINDS` the name at `start:end` is."""
        if self._is_imported(start):
            return "import" if self.code[start] != " " else "text"
        if not self._is_code(start):
            return "text"
        around = self.around(start)
        if category := self._category(start, end, around):
            # Local variables are too many to come before calls.
            is_binding = category == "variable" and self._family in ("javascript", "go")
            return "use" if is_binding and self._is_local(around, start) else "definition"
        return "call" if self._is_call(start, end) else "use"

    def defined(self, start: int, end: int) -> Defined | None:
        """What the name at `start:end` defines, if anything."""
        if not self._is_code(start) or self._is_imported(start):
            return None
        around = self.around(start)
        if not (category := self._category(start, end, around)):
            return None
        if not self._is_declared_by(around, start, end):
            first, last = self._statement(start)
            code = self.code[start : min(last, start + _FARTHEST_BRACKET)].rstrip()
            is_prototype = category == "function" and "{" not in code and code[-1] in ";)"
            is_local = self._is_local(around, start)
            return Defined(first, last, category, around, None, is_local, is_prototype)
        *outer, unit = around
        symbol = self.symbol(unit)
        is_whole = category == "type_definition" and (
            symbol.name == self.text[start:end] or self._before(start).lstrip().startswith("}")
        )
        if len(symbol.names) == 1 or is_whole:
            return Defined(unit.start, unit.end, category, outer, unit, False, symbol.is_prototype)
        if self._is_in("enum", around, start):
            return Defined(*self._statement(start), "variable", around)
        return Defined(*self._statement(start), category, outer, None, False, symbol.is_prototype)

    def calls(self, start: int, end: int) -> Iterator[CallSite]:
        """The calls in a span, in order."""
        found = [
            CallSite(name[0], name.start(), self.receiver(name.start()))
            for name in name_pattern(self._language).finditer(self.code, start, end)
            if self._is_call(*name.span()) and self.kind(*name.span()) == "call"
        ]
        if self._language == "objc":
            sent = messages(self.code[start:end])
            found += [CallSite(selector, start + offset, "?") for offset, selector in sent]
        return iter(sorted(found, key=attrgetter("offset")))

    def called(self, start: int, end: int) -> list[str]:
        """The names of `calls`, each once."""
        return list(dict.fromkeys(call.name for call in self.calls(start, end)))

    def receiver(self, start: int) -> str:
        """What stands before the dot before the name at `start`, as `CallSite` has it."""
        before = self.code[max(start - _NEAR, 0) : start].rstrip()
        if not before.endswith((".", "::", "->")) or before.endswith(".."):
            return ""
        if before.endswith("->") and self._family not in ("c", "php", "perl"):
            return ""
        found = _RECEIVER.search(before)
        is_whole = found and not before[: found.start()].rstrip().endswith(".")
        return re.sub("::|->", ".", found[1]) if found and is_whole else "?"

    # Calls and imports

    def _is_code(self, offset: int) -> bool:
        return self.code[offset] == self.text[offset] and self.code[offset] not in ' "'

    def _is_imported(self, offset: int) -> bool:
        place = bisect_right(self.import_spans, (offset, len(self.text))) - 1
        return place >= 0 and offset < self.import_spans[place][1]

    def _is_call(self, start: int, end: int) -> bool:
        name, kind = self.code[start:end], self._family
        called = call_shape(kind).match(self.code, end, end + _FARTHEST_BRACKET)
        if not called and kind in ("python", "go", "rust", "c"):
            return False
        before = self._before(start)
        if name in keywords(kind) and not before.endswith((".", "::", "->")):
            return False
        if not called:
            return self._is_call_without_brackets(name, before, self.code[end : end + 2])
        if kind == "rust":
            is_attribute = before.lstrip().startswith(("#[", "#!["))
            return not (
                is_attribute or before.endswith("'") or (called["pattern"] and name[0].isupper())
            )
        return not (kind == "javascript" and before.endswith("$"))  # that is another name

    def _is_call_without_brackets(self, name: str, before: str, after: str) -> bool:
        if self._family == "ruby":
            return before.endswith(".") or name.endswith(("?", "!"))
        if self._language in ("shell", "fish"):
            return bool(_COMMAND_START.search(before)) and not after.startswith("=")
        if self._language in ("lisp", "clojure"):
            return before.endswith("(")
        if self._language in ("kotlin", "swift", "scala", "groovy"):  # a trailing closure
            return after == " {" and name[0].islower() and before.rstrip()[-1:] in ".="
        return before.endswith("new ") and not after.startswith(".")

    # Definitions

    def _category(self, start: int, end: int, around: Sequence[Unit]) -> str:
        """The category of what the name defines, or "" if it defines nothing."""
        if self._is_declared_by(around, start, end):
            return around[-1].category
        before, is_keyword = self._before(start), self.code[start:end] in keywords(self._family)
        if not before.strip() and self.code[max(start - _NEAR, 0) : start].rstrip().endswith("="):
            return ""  # a value, on a line of its own
        # Kotlin and its like share Java's imports, and not its declarations.
        kind = self._language if self._family == "java" else self._family
        for shape, leads, follows in definition_shapes(kind):
            if (
                not (is_keyword and shape.place == "any")
                and follows.match(self.code, end, end + _FARTHEST_BRACKET)
                and leads.search(before)
                and self._is_in(shape.place, around, start - before.endswith("(*") * 3)
            ):
                return shape.category
        return ""

    def _is_local(self, around: Sequence[Unit], offset: int) -> bool:
        functions = (unit for unit in around if unit.category == "function")
        return any(self.symbol(unit).head_start < offset for unit in functions)

    def _is_in(self, place: str, around: Sequence[Unit], offset: int) -> bool:
        """Whether the offset is in that `Shape.place`."""
        if place == "any" or not around:
            return place == "any"
        opener, unit = self._opener(around[0], offset), around[-1]
        if place == "outside":
            if self._family != "python":
                return opener < 0 or (self.code[opener] == "(" and offset == opener + 1)
            return opener < 0 and (unit.category != "function" or self._is_under_class(offset))
        if opener < 0 or self.code[opener] != "{":
            return False
        keyword = type_opened(self.code[max(opener - _NEAR, 0) : opener])
        if place == "enum" or keyword:
            return keyword == place or place == "type"
        types = ("type_definition", "interface")[: 2 if self._family == "javascript" else 1]
        owner = around[-2] if len(around) > 1 and unit.category == "variable" else unit
        return owner.category in types

    def _is_under_class(self, offset: int) -> bool:
        """Whether the nearest line above that is indented less opens a class."""
        *above, own = self.code[max(offset - _FARTHEST_BRACKET, 0) : offset + 1].split("\n")
        margin = len(own) - len(own.lstrip())
        outer = (
            line for line in reversed(above) if line[:margin].strip() and ")" not in line[:margin]
        )
        return next(outer, "").lstrip().startswith("class ")

    def _is_declared_by(self, around: Sequence[Unit], start: int, end: int) -> bool:
        """Whether the name is where the innermost unit declares it."""
        if not around:
            return False
        unit, name = around[-1], self.text[start:end]
        if (id(unit), name) not in self._declaring:
            self._declaring[id(unit), name] = self._find_declaration(unit, name)
        return self._declaring[id(unit), name] == start

    def _find_declaration(self, unit: Unit, name: str) -> int:
        symbol = self.symbol(unit)
        is_selector = symbol.name.startswith(f"{name}:")
        is_own = name in symbol.names or is_selector or is_made_by_macro(unit, name)
        if not (symbol.is_definition and is_own):
            return -1
        head = symbol.head_start
        found = [head + n for n in islice(find_all(self.code[head : unit.end], name, True), _TRIES)]
        if unit.category == "variable" or (unit.category, self._family) == ("type_definition", "c"):
            # In a run of declarations, a value or a field may use the name before it is declared.
            for start in found:
                after = self.code[start + len(name) : start + len(name) + _NEAR].lstrip()[:1]
                is_inside = self._opener(unit, start) >= 0
                if after in ("=,)" if is_inside else "=:;,[){") and self.code[start - 1] != ".":
                    return start
        return found[0] if found else -1

    # The text around a name

    def _before(self, start: int) -> str:
        """The code before `start` on its line, or as much of it as is near."""
        return self.code[max(start - _NEAR, 0) : start].rpartition("\n")[2]

    def _opener(self, unit: Unit, offset: int) -> int:
        """The offset of the unit's innermost bracket that is open after `offset`, or -1."""
        if id(unit) not in self._openers:
            places, openers, stack = [-1], [-1], [-1]
            for bracket in _BRACKET.finditer(self.code, unit.start, unit.end):
                if bracket[0] in "([{":
                    stack.append(bracket.start())
                elif len(stack) > 1:
                    stack.pop()
                places.append(bracket.start())
                openers.append(stack[-1])
            self._openers[id(unit)] = places, openers
        places, openers = self._openers[id(unit)]
        return openers[bisect_right(places, offset) - 1]

    def _statement(self, offset: int) -> tuple[int, int]:
        """The line at `offset`, with its comment and decorators and what is indented under it."""
        if not self._last_line[0] <= offset < self._last_line[1]:  # a line may define many names
            start = self.code.rfind("\n", 0, offset) + 1
            self._last_line = start, self.code.find("\n", offset) + 1 or len(self.code)
            self._last_statement = self._read_statement(start, offset)
        return self._last_statement

    def _read_statement(self, start: int, offset: int) -> tuple[int, int]:
        code, text = self.code, self.text
        lines = _LINE.finditer(code, start)
        first = next(lines)
        margin, end, last = (
            len(text[start:offset]) - len(text[start:offset].lstrip()),
            first.end(),
            first[2],
        )
        for line in lines:
            if not line[2].strip():
                continue
            is_closer = len(line[1]) == margin and _CLOSES.match(line[2])
            if not (len(line[1]) > margin or is_closer or last.rstrip().endswith("\\")):
                break
            end, last = line.end(), line[2]
        while start:
            above = code.rfind("\n", 0, start - 1) + 1
            is_comment = code[above:start].isspace() and not text[above:start].isspace()
            if not (is_comment or code[above:start].lstrip().startswith(("@", "#["))):
                break
            start = above
        return start, end

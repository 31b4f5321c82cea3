"""The names that a file defines, and those that a piece of code calls or mentions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from seamline.records import Unit
from seamline.structure.base import descend
from seamline.structure.heads import head

_WORD = re.compile(r"\b[^\W\d]\w*+")
_CALL = re.compile(r"\b([^\W\d]\w*+)[ \t]?!?\(")
# One pass, so that a quote inside a comment starts no string. What is left open ends with its line.
_NOT_CODE = re.compile(r'/\*(?s:.*?)(?:\*/|\Z)|(?:(?<!:)//|# )[^\n]*+|"(?:[^"\\\n]|\\.)*+"?')
_LAST_NAME = re.compile(r"(?<!\w)\w++(?=\W*+$)")
_HOLDS_NO_DEFINITION = ("include", "comment", "misc", "text", "section", "namespace")


@dataclass(frozen=True, slots=True)
class Definition:
    """`name` is bare. `has_body` is false for a prototype. `unit` comes without its children."""

    name: str
    signature: str
    has_body: bool
    unit: Unit

    @property
    def is_callable(self) -> bool:
        return self.unit.category in ("function", "class") or f"{self.name}(" in self.signature


def bare_name(name: str) -> str:
    """`DB::Open` and `db.Open` are called as `Open`."""
    found = _LAST_NAME.search(name)
    return found[0] if found else ""


def named_units(units: Sequence[Unit]) -> Iterator[tuple[str, Unit]]:
    """Each unit that defines or declares something, with its bare name."""
    for unit, _ in descend(units):
        conditional = unit.category == "directive" and unit.children
        name = bare_name(unit.name)
        if name and not conditional and unit.category not in _HOLDS_NO_DEFINITION:
            yield name, unit


def define(text: str, name: str, unit: Unit) -> Definition:
    ending = text[max(unit.start, unit.end - 200) : unit.end]
    declared = unit.category == "function" and _is_prototype(_NOT_CODE.sub("", ending))
    childless = Unit(unit.start, unit.end, unit.start_line, unit.end_line, unit.category)
    return Definition(name, head(text, unit), not declared, childless)


def _is_prototype(ending: str) -> bool:
    return ending.rstrip().endswith(";") and "}" not in ending and "=>" not in ending


def calls(text: str) -> list[str]:
    """The names that the code calls, each once, in order. Comments and strings are passed over."""
    return list(dict.fromkeys(_CALL.findall(_NOT_CODE.sub(" ", text))))


def mentions(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(_NOT_CODE.sub(" ", text)))


def signature_line(path: str, definition: Definition) -> str:
    return on_one_line([f"{path}:{definition.unit.start_line}:", definition.signature])


def on_one_line(parts: Iterable[str]) -> str:
    return " ".join(" ".join(parts).split())

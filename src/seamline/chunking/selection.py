"""Lays a tree of units out as runs of pieces: all of it, or what a category filter keeps."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from seamline.chunking.pieces import BOUND, BREAK, FREE, Piece, lay_out, open_unit
from seamline.errors import OptionError
from seamline.records import Unit
from seamline.structure.base import CATEGORIES, descend


@dataclass(frozen=True)
class CategoryFilter:
    """Keeps a wanted unit with all that it holds. An unwanted container loses only its frame."""

    wanted: frozenset[str] = frozenset()
    unwanted: frozenset[str] = frozenset()

    @classmethod
    def of(cls, wanted: str | Iterable[str], unwanted: str | Iterable[str]) -> "CategoryFilter":
        return cls(check_categories(wanted), check_categories(unwanted))

    def __bool__(self) -> bool:
        return bool(self.wanted or self.unwanted)


def check_categories(names: str | Iterable[str]) -> frozenset[str]:
    """The categories in a name, a list of names, or names joined by commas."""
    given = [names] if isinstance(names, str) else names or ()
    categories = [part.strip() for name in given for part in str(name).split(",")]
    for category in categories:
        if category not in CATEGORIES:
            raise OptionError(f"unknown category {category!r}; choose from {', '.join(CATEGORIES)}")
    return frozenset(categories)


def select(
    text: str, units: Sequence[Unit], categories: CategoryFilter, one_each: bool
) -> list[list[Piece]]:
    """Runs of touching pieces. With `one_each`, a chunk ends after every unit."""
    tie = BREAK if one_each else FREE
    top = lay_out(text, Piece(0, len(text), 0, FREE, None), units, tie)
    if not (one_each or categories):
        return [top]
    have_functions = _holders(units, lambda unit: one_each and unit.category == "function")
    have_unwanted = _holders(units, lambda unit: unit.category in categories.unwanted)
    runs: list[list[Piece]] = []
    ahead = [(piece, not categories.wanted) for piece in reversed(top)]
    after_bound = False
    while ahead:
        piece, wanted = ahead.pop()
        unit = piece.unit
        owner = unit or (piece.inside and piece.inside.unit)
        category = owner.category if owner else "misc"
        wanted = wanted or category in categories.wanted
        kept = wanted and category not in categories.unwanted
        opens = not kept or id(unit) in have_functions or id(unit) in have_unwanted
        if unit and unit.children and opens:
            ahead.extend((part, wanted) for part in reversed(open_unit(text, piece, unit, tie)))
            continue
        if kept and runs and runs[-1][-1].end == piece.start:
            runs[-1].append(piece)
        # A closing frame goes with the unit that it is bound to.
        elif kept and (unit or not after_bound or not owner or piece.end < owner.end):
            runs.append([piece])
        after_bound = piece.tie == BOUND
    return runs


def _holders(units: Sequence[Unit], matches: Callable[[Unit], bool]) -> set[int]:
    """The identities of the units that hold a match at any depth."""
    holders: set[int] = set()
    path: list[int] = []
    for unit, depth in descend(units):
        del path[depth:]
        if matches(unit):
            for outer in reversed(path):
                if outer in holders:
                    break
                holders.add(outer)
        path.append(id(unit))
    return holders

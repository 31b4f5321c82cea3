"""What every engine gives the fitter: a tree of units, and seams inside its leaves."""

from collections.abc import Callable, Iterator, Sequence

from seamline.records import Unit

CODE_CATEGORIES = (
    "comment",
    "function",
    "class",
    "type_definition",
    "variable",
    "include",
    "directive",
    "namespace",
    "interface",
    "protocol",
    "implementation",
    "misc",
)
CATEGORIES = (*CODE_CATEGORIES, "section", "text")


class Structure:
    """The units of one source, in order, not overlapping, each child inside its parent.

    What lies in a container but in none of its children is the container's frame.
    """

    def __init__(self, units: Sequence[Unit]) -> None:
        self.units = units

    def seams(self, start: int, end: int) -> Sequence[int]:
        """The strongest seams strictly inside `start:end`, in order; none if it has none.

        The fitter asks only about a leaf or frame that is too large, then again about each part
        that is still too large, and at last cuts by lines. So one call gives one level, such as
        a body's statements or a table's rows. A seam is a line start unless the parts share a
        line, and lies above a statement's comment.
        """
        return ()

    def table_header(self, offset: int) -> str:
        """The header of the table whose body holds `offset`, or "" outside tables."""
        return ""


class SeamedStructure(Structure):
    """Units, with a function that finds their seams."""

    def __init__(self, units: Sequence[Unit], seams: Callable[[int, int], Sequence[int]]) -> None:
        super().__init__(units)
        self._seams = seams

    def seams(self, start: int, end: int) -> Sequence[int]:
        return self._seams(start, end)


def descend(units: Sequence[Unit]) -> Iterator[tuple[Unit, int]]:
    """Every unit with its depth from 0, parents first. It does not recurse: depth is unbounded."""
    stack = [iter(units)]
    while stack:
        for unit in stack[-1]:
            yield unit, len(stack) - 1
            if unit.children:
                stack.append(iter(unit.children))
                break
        else:
            stack.pop()

"""Finding nodes by offset, at a cost that no width or depth of tree can blow up."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from operator import attrgetter

from tree_sitter import Node

_MAX_DEPTH = 40
_WIDE = 16
_START = attrgetter("start_byte")
_END = attrgetter("end_byte")


class Navigator:
    """Lookups in one tree. Tree-sitter's own are linear in the tree's depth, and in its errors."""

    def __init__(self, root: Node) -> None:
        self.root = root
        self._wide: dict[int, list[Node]] = {}

    def overlapping(self, node: Node, start: int, end: int) -> list[Node]:
        """The children of `node` that have a part in `start:end`."""
        children = self._wide.get(node.id)
        if children is None:
            children = node.children
            if len(children) > _WIDE:
                self._wide[node.id] = children
        first = bisect_right(children, start, key=_END)
        return children[first : bisect_left(children, end, first, key=_START)]

    def around(self, offset: int, below: Node | None = None) -> Iterator[Node]:
        """The nodes that hold the character at `offset`, outermost first, to a fixed depth."""
        node = below or self.root
        for _ in range(_MAX_DEPTH):
            inside = self.overlapping(node, offset, offset + 1)
            if not inside:
                return
            node = inside[0]
            yield node

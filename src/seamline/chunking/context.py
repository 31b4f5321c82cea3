"""The context of a chunk: its path, the heads around it, and the header of a cut table."""

from collections.abc import Callable
from pathlib import PurePosixPath

from seamline.chunking.pieces import Piece
from seamline.structure.heads import head

_MOST_HEADS = 16


class Contexts:
    """Gives the context, within `budget` tokens, of a chunk that starts with a given piece."""

    def __init__(
        self,
        text: str,
        path: str,
        table_header: Callable[[int], str],
        count: Callable[[str], int],
        budget: int,
    ) -> None:
        self._text = text
        self._path = path
        self._table_header = table_header
        self._count = count
        self._budget = budget
        self._heads: dict[int, str] = {}

    def __call__(self, piece: Piece) -> str:
        heads = []
        for unit in piece.inside.scope(_MOST_HEADS) if piece.inside else ():
            if unit.start < piece.start:  # or else the chunk shows the head itself
                if id(unit) not in self._heads:
                    self._heads[id(unit)] = head(self._text, unit)
                heads.append(self._heads[id(unit)])
        header = self._table_header(piece.start).rstrip("\r\n")
        choices = [(self._path, *heads[shed:], header) for shed in range(len(heads) + 1)]
        name = PurePosixPath(self._path).name
        for lines in (*choices, (name, header), (header or self._path,), (self._path,), (name,)):
            context = "".join(f"{line}\n" for line in lines if line)
            if self._count(context) <= self._budget:
                return context
        return ""

"""From the line model's scores to the likeliest well-formed tree.

Each line has five labels: its place in a leaf, how many containers open and close on it, its
leaf's category, and the category of the innermost container that holds it. The best label of each
line alone may leave a leaf open or close the wrong container. A beam search over the stack of
open containers repairs that at the point where the model is least sure.
"""

from collections.abc import Iterator
from heapq import nsmallest
from itertools import accumulate, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seamline.structure.base import CODE_CATEGORIES
from seamline.structure.neural.spans import Span

FRAME, BEGIN, INSIDE, END, SINGLE = range(5)
MOST_AT_ONCE = 3
NO_HOLDER = len(CODE_CATEGORIES)
# place, opens, closes, category, holder
HEADS = (5, MOST_AT_ONCE + 1, MOST_AT_ONCE + 1, len(CODE_CATEGORIES), NO_HOLDER + 1)

# Costs are in nats, like the model's own.
_BEAM, _MARGIN = 6, 11.0
_UNMATCHED, _WRONG_KIND, _LOOSE_FRAME = 5.0, 5.0, 3.0
_BLOCK = 4096

# What ends a container: `#endif`, `@end` or a brace. `interface` may end in either of the last two.
_CLOSED_BY = {"directive": 0, "implementation": 1, "protocol": 1, "interface": 1}
_KINDS = np.array([_CLOSED_BY.get(name, 2) for name in CODE_CATEGORIES])


class _Move(NamedTuple):
    place: int
    opens: int
    closes: int


_ANY = range(MOST_AT_ONCE + 1)
_FROM_OUTSIDE = [
    *map(_Move._make, product((FRAME, SINGLE), _ANY, _ANY)),
    *(_Move(BEGIN, opens, 0) for opens in _ANY),
]
_FROM_INSIDE = [_Move(INSIDE, 0, 0), *(_Move(END, 0, closes) for closes in _ANY)]

_Options = list[tuple[float, _Move]]
_Trail = tuple[int, _Move, "_Trail"] | None


class _Stacks:
    """Stacks of container kinds, each an integer, so that equal stacks meet in the beam."""

    def __init__(self) -> None:
        self.below, self.top, self.depth = [0], [0], [0]
        self._known: dict[tuple[int, int], int] = {}

    def push(self, stack: int, kind: int) -> int:
        pushed = self._known.setdefault((stack, kind), len(self.below))
        if pushed == len(self.below):
            self.below.append(stack)
            self.top.append(kind)
            self.depth.append(self.depth[stack] + 1)
        return pushed


def decode(scores: NDArray[np.float32]) -> list[Span]:
    """Spans over the rows of `scores`, parents first. Every row is in one top-level span."""
    place, opens, closes, category, holder = np.split(scores, list(accumulate(HEADS))[:-1], axis=1)
    holder = holder[:, :NO_HOLDER]
    holders = holder.argmax(1)
    by_kind = np.column_stack([holder[:, kind == _KINDS].max(1) for kind in range(3)])
    wrong_kind = np.minimum(by_kind.max(1, keepdims=True) - by_kind, _WRONG_KIND)
    moves = _search(
        _options(place, opens, closes, _FROM_OUTSIDE),
        _options(place, opens, closes, _FROM_INSIDE),
        _KINDS[holders].tolist(),
        wrong_kind,
    )
    return _spans(moves, category, holders)


def _options(
    place: NDArray[np.float32],
    opens: NDArray[np.float32],
    closes: NDArray[np.float32],
    moves: list[_Move],
) -> Iterator[_Options]:
    """For each line, the moves worth trying with their costs. There is always one."""
    columns = np.array(moves).T
    for start in range(0, len(place), _BLOCK):
        rows = slice(start, start + _BLOCK)
        costs = -(place[rows, columns[0]] + opens[rows, columns[1]] + closes[rows, columns[2]])
        lines, kept = np.nonzero(costs <= costs.min(1, keepdims=True) + _MARGIN)
        options: list[_Options] = [[] for _ in costs]
        for line, move, cost in zip(
            lines.tolist(), kept.tolist(), costs[lines, kept].tolist(), strict=True
        ):
            options[line].append((cost, moves[move]))
        yield from options


def _search(
    from_outside: Iterator[_Options],
    from_inside: Iterator[_Options],
    kinds: list[int],
    wrong_kind: NDArray[np.float32],
) -> list[tuple[int, _Move]]:
    """The cheapest run of moves, as (line, move), without those inside a leaf."""
    stacks = _Stacks()
    beam: dict[tuple[int, bool], tuple[float, _Trail]] = {(0, False): (0.0, None)}
    for line, options in enumerate(zip(from_outside, from_inside, strict=True)):
        reached: dict[tuple[int, bool], tuple[float, _Trail]] = {}
        for (stack_before, in_leaf), (cost_before, trail) in beam.items():
            for cost, move in options[in_leaf]:
                cost += cost_before
                stack = stack_before
                for _ in range(move.opens):
                    stack = stacks.push(stack, kinds[line])
                if move.place == FRAME and not stack:
                    cost += _LOOSE_FRAME
                for closed in range(move.closes):
                    if not stack:
                        cost += _UNMATCHED
                    elif not closed:
                        cost += wrong_kind.item(line, stacks.top[stack])
                    stack = stacks.below[stack]
                state = (stack, move.place in (BEGIN, INSIDE))
                if state not in reached or cost < reached[state][0]:
                    reached[state] = (cost, trail if move.place == INSIDE else (line, move, trail))
        best = nsmallest(_BEAM, reached.items(), key=lambda item: item[1][0])
        beam = {state: way for state, way in best if way[0] <= best[0][1][0] + 2 * _MARGIN}
    last = min(beam, key=lambda s: beam[s][0] + _UNMATCHED * (stacks.depth[s[0]] + s[1]))
    moves, trail = [], beam[last][1]
    while trail:
        line, move, trail = trail
        moves.append((line, move))
    return moves[::-1]


def _spans(
    moves: list[tuple[int, _Move]], category: NDArray[np.float32], holders: NDArray[np.intp]
) -> list[Span]:
    last = len(category) - 1
    spans: list[Span] = []
    containers: list[int] = []

    def leaf(first: int, last: int) -> Span:
        return Span(first, last, CODE_CATEGORIES[category[first : last + 1].sum(0).argmax()])

    for line, move in moves:
        for _ in range(move.opens):
            containers.append(len(spans))
            spans.append(Span(line, last, CODE_CATEGORIES[holders[line]]))
        if move.place == BEGIN:
            spans.append(Span(line, last, ""))
        elif move.place == END:
            spans[-1] = leaf(spans[-1].first, line)
        elif move.place == SINGLE:
            spans.append(leaf(line, line))
        elif not containers:
            spans.append(Span(line, line, "misc"))
        for _ in range(min(move.closes, len(containers))):
            closed = containers.pop()
            spans[closed] = spans[closed]._replace(last=line)
    if moves[-1][1].place == BEGIN:
        spans[-1] = leaf(spans[-1].first, last)
    return spans

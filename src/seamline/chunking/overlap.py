"""How much of the chunk before a chunk repeats."""

from bisect import bisect_left
from collections.abc import Sequence

from seamline.chunking.pieces import Step
from seamline.tokens import Ruler


def overlap_start(ruler: Ruler, steps: Sequence[Step], start: int, end: int, budget: int) -> int:
    """Where the longest end of `start:end` within `budget` starts.

    It takes the seams of the first of `steps` that give at least a word, or else characters.
    """
    text = ruler.text
    filled_end = start + len(text[start:end].rstrip())

    def earliest(seams: Sequence[int], budget: int) -> int | None:
        index = bisect_left(seams, True, key=lambda seam: ruler.fits(seam, end, budget))
        # Counts are not quite monotonic, so the answer is checked.
        return next((seam for seam in seams[index:] if ruler.size(seam, end) <= budget), None)

    # Tokens that a model adds to every text are paid once, so they may be left out if need be.
    for allowed in dict.fromkeys((budget, budget + ruler.count(""))):
        for step in steps:
            found = earliest(step(start, filled_end), allowed)
            if found is not None:
                return found
            if ruler.fits(start, end, allowed):
                return start
    found = earliest(range(start, end), allowed)
    return end if found is None else found

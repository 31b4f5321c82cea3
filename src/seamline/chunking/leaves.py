"""The hierarchy's leaves: a unit each, disjoint, with short ones joined to a neighbour."""

from seamline.chunking.fitter import Fitter, Span
from seamline.chunking.job import Job
from seamline.chunking.labels import label
from seamline.chunking.strategies import find_strategy
from seamline.records import Chunk
from seamline.sources import kind_of


def cut_leaves(job: Job, id_path: str, minimum: int) -> list[Chunk]:
    strategy = "prose" if kind_of(job.source.language) == "prose" else "units"
    spans = Fitter(find_strategy(strategy).propose(job), job.ruler, job.size).fit()
    return label(job.source, _without_short(spans, job, minimum), id_path, "", frozenset())


def _without_short(spans: list[Span], job: Job, minimum: int) -> list[Span]:
    """A short span stays only if it fits with neither neighbour."""

    def joins(first: Span, second: Span) -> bool:
        if not job.ruler.fits(first.start, second.end, job.size):
            return False
        tokens = job.ruler.size(first.start, second.end)
        if tokens > job.size:
            return False
        first.end, first.tokens = second.end, tokens
        first.pieces += second.pieces
        return True

    kept: list[Span] = []
    for span, following in zip(spans, [*spans[1:], None], strict=True):
        if not (kept and kept[-1].tokens < minimum and joins(kept[-1], span)):
            kept.append(span)
        last = kept[-1]
        if last.tokens >= minimum or len(kept) < 2:
            continue
        # A short span goes with what follows, as a head or an import does, unless it ends a scope.
        goes_on = following and (
            job.ruler.fits(last.start, following.end, job.size)
            and (_siblings(last, following) or not _siblings(kept[-2], last))
        )
        if not goes_on and joins(kept[-2], last):
            kept.pop()
    return kept


def _siblings(first: Span, second: Span) -> bool:
    return first.pieces[-1].inside is second.pieces[0].inside

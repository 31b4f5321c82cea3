"""The seams that units, prose and lines propose."""

from functools import partial

from seamline.chunking import ladders
from seamline.chunking.fitter import SOUND, Seams
from seamline.chunking.job import Job
from seamline.chunking.selection import select
from seamline.structure import prose


def by_units(job: Job, one_each: bool) -> Seams:
    text, room = job.text, job.size - job.overlap
    fits = partial(job.ruler.fits, budget=room)
    return Seams(
        text,
        select(text, job.structure.units, job.categories, one_each),
        ladders.for_structure(text, job.structure, fits, job.is_document),
        ladders.steps(text, prose.lines, prose.words),
        job.fault(),
        least=job.size // 8,
    )


def by_prose(job: Job) -> Seams:
    text = job.text
    return Seams(
        text,
        job.plain_runs(),
        ladders.for_prose(text),
        ladders.steps(text, _sentences_and_paragraphs, prose.lines, prose.words),
        job.fault(),
        least=job.size // 8,
    )


def _sentences_and_paragraphs(text: str, start: int, end: int) -> list[int]:
    return sorted({*prose.sentences(text, start, end), *prose.paragraphs(text, start, end)})


def by_lines(job: Job) -> Seams:
    text = job.text
    return Seams(
        text,
        job.plain_runs(),
        ladders.for_lines(text),
        ladders.steps(text, prose.lines, prose.words),
        job.fault() if job.is_document else lambda offset: SOUND,
        least=0,
    )

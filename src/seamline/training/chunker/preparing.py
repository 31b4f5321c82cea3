"""Turn labelled files into examples, with restyled and damaged copies, on all cores."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from random import Random
from typing import Any

from numpy.typing import NDArray
from tokenizers import Tokenizer

from seamline.chunking.workers import map_in_workers
from seamline.errors import InputError
from seamline.lines import split_lines
from seamline.notices import log_notice
from seamline.structure.neural.line_features import Vocabulary
from seamline.training.chunker.batches import Examples
from seamline.training.chunker.damaging import damaged
from seamline.training.chunker.labelled import Labelled
from seamline.training.chunker.rare_forms import with_rare_forms
from seamline.training.chunker.restyling import Draft, restyled
from seamline.training.chunker.targets import line_example, token_examples

_BATCH_BYTES = 1 << 19
_MOST_EXTRA = 3  # a scarce file type gets up to this many times more copies

_Job = tuple[Labelled, int]


def prepare(
    files: Sequence[Labelled],
    reader: Vocabulary | Tokenizer,
    window: int,
    copies: int,
    seed: int,
    jobs: int,
) -> Examples:
    """Examples that are drawn equally often from each file type, however few files it has."""
    counts = Counter(file.file_type for file in files)
    scarcity = {name: min(len(files) / len(counts) / n, _MOST_EXTRA) for name, n in counts.items()}
    work = [(file, round(copies * max(scarcity[file.file_type], 1))) for file in files]
    task = partial(_examples, reader, window, seed)
    results = map_in_workers(
        task,
        work,
        size_of=lambda job: len(job[0].text) * (1 + job[1]),
        batch_bytes=_BATCH_BYTES,
        jobs=jobs,
        crashed=_crashed,
        on_notice=log_notice,
    )
    arrays, groups = [], []
    for file, examples in zip(files, results, strict=True):
        arrays += examples
        groups += [file.file_type] * len(examples)
    return Examples(arrays, groups, dict.fromkeys(counts, 1.0))


def _examples(
    reader: Vocabulary | Tokenizer, window: int, seed: int, job: _Job
) -> list[NDArray[Any]]:
    file, copies = job
    random = Random(f"{seed} {file.project} {file.text[:200]!r} {len(file.text)}")
    original = Draft([line.rstrip("\r\n") + "\n" for line in split_lines(file.text)], file.spans)
    drafts = [Draft(split_lines(file.text), file.spans)]
    for _ in range(copies):
        drafts.append(damaged(restyled(with_rare_forms(original, random), random), random))
    drafts = [draft for draft in drafts if draft.spans]
    if isinstance(reader, Vocabulary):
        return [line_example(draft, reader) for draft in drafts]
    return [example for draft in drafts for example in token_examples(draft, reader, window)]


def _crashed(job: _Job) -> list[NDArray[Any]]:
    raise InputError(f"a worker died on {job[0].path}: leave that file out, or use fewer --jobs")

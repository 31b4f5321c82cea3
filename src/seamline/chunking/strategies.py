"""The strategies. Each only proposes seams; the fitter makes the chunks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from seamline.chunking.fitter import Seams
from seamline.chunking.job import Job
from seamline.chunking.proposals import by_lines, by_prose, by_units
from seamline.errors import OptionError
from seamline.sources import kind_of
from seamline.tokens import DEFAULT_TOKENIZER


def _by_meaning(job: Job) -> Seams:
    from seamline.chunking.semantic.seams import topic_seams  # no other strategy pays for NumPy

    return topic_seams(job)


def _by_kind(job: Job) -> Seams:
    return by_prose(job) if kind_of(job.source.language) == "prose" else by_units(job, False)


@dataclass(frozen=True)
class Strategy:
    propose: Callable[[Job], Seams]
    size: int = 512
    tokenizer: str = DEFAULT_TOKENIZER


STRATEGIES = {
    "auto": Strategy(_by_kind),
    "syntax": Strategy(partial(by_units, one_each=False)),
    "units": Strategy(partial(by_units, one_each=True)),
    "prose": Strategy(by_prose),
    "semantic": Strategy(_by_meaning),
    "fixed": Strategy(by_lines),
    "code_bytes": Strategy(by_lines, 1000, "bytes"),
    "code_pre_bert": Strategy(partial(by_units, one_each=False), 256, "pre_bert"),
}


def find_strategy(name: str) -> Strategy:
    if not isinstance(name, str) or name not in STRATEGIES:
        raise OptionError(f"unknown strategy {name!r}; choose from {', '.join(STRATEGIES)}")
    return STRATEGIES[name]

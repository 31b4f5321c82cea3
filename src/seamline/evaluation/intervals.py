"""Bootstrap intervals over queries."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seamline.errors import OptionError

_RESAMPLES = 10_000


@dataclass(frozen=True, slots=True)
class Interval:
    """A mean, with its 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.3f} [{self.low:.3f}, {self.high:.3f}]"


def bootstrap(scores: Sequence[float], seed: int = 0) -> Interval:
    """The mean of `scores`, and its percentile interval when queries are drawn again."""
    if not len(scores):
        raise OptionError("there are no scores to average: give at least one query")
    values = np.asarray(scores, dtype=np.float64)
    generator = np.random.default_rng(seed)
    means = [generator.choice(values, len(values)).mean() for _ in range(_RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975])
    return Interval(float(values.mean()), float(low), float(high))


def paired_bootstrap(ours: Sequence[float], theirs: Sequence[float], seed: int = 0) -> Interval:
    """The interval of `ours - theirs`, for two systems' scores on the same queries."""
    return bootstrap([a - b for a, b in zip(ours, theirs, strict=True)], seed)

"""The shapes that can be trained, and the settings of a run."""

from dataclasses import dataclass
from typing import NamedTuple


class Shape(NamedTuple):
    layers: int
    hidden: int
    intermediate: int
    heads: int


SHAPES = {
    "tiny": Shape(2, 64, 96, 2),
    "mini": Shape(4, 96, 128, 3),
    "small": Shape(7, 192, 288, 6),
    # Ettin's four sizes
    "17m": Shape(7, 256, 384, 4),
    "32m": Shape(10, 384, 576, 6),
    "68m": Shape(19, 512, 768, 8),
    "150m": Shape(22, 768, 1152, 12),
}
LONGEST_WINDOW = 7999


@dataclass(frozen=True)
class Settings:
    """What decides a run's result. A field left as None takes the default for its step."""

    kind: str = "tokens"
    base: str | None = None
    shape: str = "17m"
    vocabulary: int | None = None
    window: int | None = None
    batch: int | None = None
    steps: int | None = None
    minutes: float | None = None
    rate: float | None = None
    second_rate: float | None = None
    dropout: float = 0.1
    copies: int = 0
    seed: int = 0

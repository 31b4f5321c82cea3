"""The parameters of the `semantic` strategy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from seamline import checks
from seamline.errors import OptionError

# Sentences are compared in blocks whose size follows the windows, at a quadratic cost.
_WIDEST = 101


@dataclass(frozen=True, kw_only=True)
class SemanticSettings:
    """How topic changes are found. docs/semantic.md describes each parameter."""

    threshold: float = 0.55
    similarity_window: int = 3
    filter_window: int = 5
    filter_polyorder: int = 3
    filter_tolerance: float = 0.2
    skip_window: int = 0
    delimiters: Sequence[str] | None = None
    include_delimiter: str = "prev"
    min_sentences_per_chunk: int = 2
    min_characters_per_sentence: int = 24

    def __post_init__(self) -> None:
        checks.between("threshold", self.threshold, 0, 1)
        checks.between("filter_tolerance", self.filter_tolerance, 0, 1)
        checks.whole("similarity_window", self.similarity_window, 1, _WIDEST)
        checks.whole("filter_window", self.filter_window, 3, _WIDEST, odd=True)
        checks.whole("filter_polyorder", self.filter_polyorder, 2, self.filter_window - 1)
        checks.whole("skip_window", self.skip_window, 0, _WIDEST)
        checks.whole("min_sentences_per_chunk", self.min_sentences_per_chunk, 1, _WIDEST)
        checks.whole("min_characters_per_sentence", self.min_characters_per_sentence, 1)
        if self.include_delimiter not in ("prev", "next"):
            raise OptionError(
                f"include_delimiter cannot be {self.include_delimiter!r}, since chunks lose no "
                "text; choose prev or next"
            )
        if self.delimiters is not None:
            object.__setattr__(self, "delimiters", _checked_delimiters(self.delimiters))


def _checked_delimiters(given: object) -> tuple[str, ...]:
    listed = (
        tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    )
    if not listed or not all(isinstance(one, str) and one for one in listed):
        raise OptionError(f"delimiters cannot be {given!r}; give strings that are not empty")
    return listed

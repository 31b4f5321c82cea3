"""Checks of numeric options, with errors that name the range."""

import numbers

from seamline.errors import OptionError


def whole(name: str, value: object, least: int, odd: bool = False) -> None:
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_whole or value < least or (odd and not value % 2):  # type: ignore[operator]
        kind = "an odd" if odd else "a whole"
        raise OptionError(f"{name} cannot be {value!r}; choose {kind} number of {least} or more")


def between(name: str, value: object, low: float, high: float) -> None:
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_real or not low <= value <= high:  # type: ignore[operator]
        raise OptionError(f"{name} cannot be {value!r}; choose a number from {low} to {high}")

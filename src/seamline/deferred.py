"""NumPy and regular expressions, loaded when they are first used, for the sake of short commands.

Importing NumPy takes as long as all the rest of `defs` or `refs`. The modules that those commands
load take `np` from here, and use it only inside functions. Compiling a pattern takes up to a few
milliseconds, and a short command uses few of those that it imports.
"""

import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, AnyStr, cast

__all__ = ["NDArray", "lazy", "np"]


class _Deferred:
    """Stands in for what `make` gives, and keeps each attribute that it is asked for."""

    def __init__(self, make: Callable[[], object]) -> None:
        self._make = make

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as `copy` and `pickle` ask for, before there is a `_make`
            raise AttributeError(name)
        setattr(self, name, value := getattr(self._make(), name))
        return value


def lazy(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Stands in for `re.compile`. Call its methods: `re`'s own functions do not take it."""
    deferred = _Deferred(partial(re.compile, pattern, flags))
    vars(deferred)["pattern"] = pattern  # which larger patterns are made from
    return cast("re.Pattern[AnyStr]", deferred)


if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
else:
    np = _Deferred(partial(import_module, "numpy"))
    NDArray = list  # for aliases, which only a type checker reads

"""NumPy, imported when it is first used. That takes as long as all the rest of `defs` or `refs`.

The modules that those commands load take `np` from here, and use it only inside functions.
"""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["NDArray", "np"]


class _Deferred:
    """Stands in for what `make` gives, and keeps each attribute that it is asked for."""

    def __init__(self, make: Callable[[], object]) -> None:
        self._make = make

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as `copy` and `pickle` ask for, before there is a `_make`
            raise AttributeError(name)
        setattr(self, name, value := getattr(self._make(), name))
        return value


if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
else:
    np = _Deferred(lambda: import_module("numpy"))
    NDArray = list  # for aliases, which only a type checker reads

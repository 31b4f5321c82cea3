"""Options that mean something under one engine or strategy only."""

from collections.abc import Mapping, Sequence
from typing import Any

SERVES = {
    "semantic": ("strategy", "semantic"),
    "engine_model": ("engine", "neural"),
    "endpoint": ("engine", "llm"),
    "llm_model": ("engine", "llm"),
}


def own_options(options: Mapping[str, Any], among: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """`options`, less those that are there for another of the ways that it is compared `among`."""
    foreign = [
        name
        for name, (option, choice) in SERVES.items()
        if options.get(option) != choice and any(way.get(option) == choice for way in among)
    ]
    return {name: value for name, value in options.items() if name not in foreign}

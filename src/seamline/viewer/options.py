"""From the options of `seamline view` to what it compares."""

from typing import Any

from seamline.chunking.chunker import make_cutter
from seamline.chunking.cutter import Cutter
from seamline.chunking.hierarchy import make_builder
from seamline.chunking.strategies import STRATEGIES
from seamline.errors import OptionError
from seamline.structure.engines import ENGINES
from seamline.viewer.describing import Describer

_COMPARABLE = ("strategy", "engine", "size", "overlap", "tokenizer")
_REGION_OPTIONS = (
    "minimum_chunk_token_length",
    "embedding_batch_size",
    "smoothing_window_size",
    "similarity_drop_threshold",
    "maximum_merged_chunk_token_length",
)
_SHARED_WITH_REGIONS = ("size", "tokenizer", "embedder")
# Options that serve one choice, and so go only to the side that makes it.
_SERVING = {
    "semantic": ("strategy", "semantic"),
    "engine_model": ("engine", "neural"),
    "endpoint": ("engine", "llm"),
    "llm_model": ("engine", "llm"),
}


def make_describer(compare: str | None = None, **options: Any) -> Describer:
    """`options` are `Chunker`'s and the hierarchy's. `compare` says how a second side differs."""
    regions = {name: options.pop(name) for name in _REGION_OPTIONS if name in options}
    regions |= {name: options[name] for name in _SHARED_WITH_REGIONS if name in options}
    sides = [options] if compare is None else [options, options | _differences(compare)]
    cutters = tuple(_cutter(side, sides) for side in sides)
    builder = make_builder(**regions)
    builder.embedder.embed(["load"])  # so that a bad model is one error, not one for each file
    return Describer(cutters, builder)


def _cutter(side: dict[str, Any], sides: list[dict[str, Any]]) -> Cutter:
    foreign = [
        name
        for name, (option, choice) in _SERVING.items()
        if side.get(option) != choice and any(other.get(option) == choice for other in sides)
    ]
    cutter = make_cutter(**{name: value for name, value in side.items() if name not in foreign})
    cutter.check_size()
    return cutter


def _differences(compare: str) -> dict[str, Any]:
    """From "fixed", "neural" or "strategy=units,size=256"."""
    differences: dict[str, Any] = {}
    for part in map(str.strip, compare.split(",")):
        name, _, value = part.partition("=")
        if part in STRATEGIES or part in ENGINES:
            name, value = "strategy" if part in STRATEGIES else "engine", part
        if name not in _COMPARABLE or not value:
            raise OptionError(
                f"cannot compare with {part!r}; name a strategy ({', '.join(STRATEGIES)}), an "
                f"engine, or NAME=VALUE for {', '.join(_COMPARABLE)}"
            )
        is_size = name == "size" and value.isdecimal() and len(value) < 12
        differences[name] = int(value) if is_size else value
    return differences

"""Flags of the `semantic` strategy and of the hierarchy."""

from typing import Any

import click

from seamline.chunking.semantic import SemanticSettings
from seamline.cli.options import given, together

_ESCAPES = {"\\n": "\n", "\\t": "\t"}


def _setting(name: str, kind: Any, text: str) -> Any:
    explained = f"Semantic: {text}  [default: {getattr(SemanticSettings, name)}]"
    return click.option(f"--{name.replace('_', '-')}", type=kind, help=explained)


semantic_options = together(
    _setting("threshold", float, "cut where similarity is below this, 0 to 1. Higher cuts more."),
    _setting("similarity_window", int, "sentences compared on each side."),
    _setting("filter_window", int, "points in the Savitzky-Golay filter."),
    _setting("filter_polyorder", int, "the order of that filter."),
    _setting("filter_tolerance", float, "the steepest slope that counts as level."),
    _setting("skip_window", int, "digressions to bridge when a topic returns."),
    click.option(
        "--delimiter",
        "delimiters",
        multiple=True,
        help="Semantic: a string that ends a sentence; \\n is a line end.  [default: any script's]",
    ),
    _setting("include_delimiter", click.Choice(["prev", "next"]), "the side a delimiter stays on."),
    _setting("min_sentences_per_chunk", int, "fewest sentences between topic changes."),
    _setting("min_characters_per_sentence", int, "a shorter sentence joins its neighbour."),
)

region_options = together(
    click.option(
        "--minimum-chunk-token-length",
        type=int,
        help="A shorter leaf joins a neighbour.  [default: 32]",
    ),
    click.option(
        "--embedding-batch-size", type=int, help="Leaves embedded at once.  [default: 256]"
    ),
    click.option(
        "--smoothing-window-size",
        type=int,
        help="Similarities in the moving average; odd.  [default: 1]",
    ),
    click.option(
        "--similarity-drop-threshold",
        type=float,
        help="A region starts below this cosine.  [default: relative to the file]",
    ),
    click.option(
        "--maximum-merged-chunk-token-length",
        type=int,
        help="Most tokens in a summary.  [default: 256]",
    ),
)


def take_semantic_settings(flags: dict[str, Any]) -> SemanticSettings | None:
    """Remove the flags of `semantic_options` from `flags`. None if none of them was given."""
    chosen = given({name: flags.pop(name) for name in SemanticSettings.__dataclass_fields__})
    for written, meant in _ESCAPES.items() if "delimiters" in chosen else ():
        chosen["delimiters"] = [one.replace(written, meant) for one in chosen["delimiters"]]
    return SemanticSettings(**chosen) if chosen else None

"""The flags of a search's stages, which `search` and its evaluations share."""

from pathlib import Path
from typing import Any

import click

from seamline.cli import options

_NAMES = ("per_file", "mid_level_top_k", "leaf_level_top_k", "flat", "rerank")

stage_options = options.together(
    click.option("--per-file", type=int, help="Most hits from one file."),
    click.option("--mid-level-top-k", type=int, help="Regions that the first stage keeps."),
    click.option("--leaf-level-top-k", type=int, help="Leaves that the second stage keeps."),
    click.option("--flat", is_flag=True, help="Compare with all leaves, and skip the regions."),
    click.option("--rerank", is_flag=True, help="Reorder the best hits with a cross-encoder."),
    click.option("--rerank-model", metavar="NAME", help="Rerank with this folder or hub model."),
)
corpus_option = click.option(
    "--corpus",
    required=True,
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="The folder that holds each set's source tree, under its package's name.",
)


def take_stage_options(flags: dict[str, Any]) -> dict[str, Any]:
    """Remove those flags from `flags`, and give the ones that were set."""
    flags["rerank"] = flags.pop("rerank_model") or flags["rerank"]
    taken = {name: flags.pop(name) for name in _NAMES}
    return {name: value for name, value in options.given(taken).items() if value is not False}

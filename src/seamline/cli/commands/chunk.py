"""`seamline chunk`."""

import sys
from functools import partial
from typing import Any

import click

from seamline.chunking.chunker import make_cutter
from seamline.chunking.cutter import Cutter
from seamline.cli import options
from seamline.cli.inputs import over_inputs, print_results
from seamline.cli.progress import Progress
from seamline.cli.rendering import chunk_as_text, fields
from seamline.cli.terminal import json_line
from seamline.records import Source
from seamline.sources import OnNotice


@click.command("chunk")
@options.paths_argument
@options.chunk_options
@options.language_option
@options.walk_options
@options.jobs_option
@options.format_option
@options.verbose_option
def command(
    paths: tuple[str, ...],
    language: str | None,
    jobs: int | None,
    output_format: str | None,
    verbose: bool,
    **flags: Any,
) -> int:
    """Cut files and folders into chunks. `-` is standard input.

    Piped output is JSON Lines unless --format says otherwise.
    """
    walk_options = options.take_walk_options(flags)
    cutter = make_cutter(**options.given(flags))
    cutter.check_size()
    as_json = output_format == "jsonl" if output_format else not sys.stdout.isatty()
    progress = Progress(verbose)
    job = partial(_render, cutter, as_json)
    results = over_inputs(job, paths, walk_options, progress, language, jobs)
    return print_results(results, progress, "chunk")


def _render(
    cutter: Cutter, as_json: bool, source: Source, id_path: str, on_notice: OnNotice
) -> tuple[int, str]:
    chunks = cutter.cut(source, id_path, on_notice)
    lines = map(json_line, map(fields, chunks)) if as_json else map(chunk_as_text, chunks)
    return len(chunks), "".join(lines)

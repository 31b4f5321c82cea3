"""`seamline search`."""

from typing import Any

import click

from seamline.cli import options
from seamline.cli.index_output import print_hits, show_progress, store_options
from seamline.cli.progress import Progress


@click.command("search")
@click.argument("query")
@click.argument("path", required=False)
@store_options
@click.option("--top", type=int, help="Most hits.  [default: 10]")
@click.option("--per-file", type=int, help="Most hits from one file.")
@click.option("--category", multiple=True, help="Only chunks of this category.")
@click.option("--language", multiple=True, help="Only files in this language.")
@options.pattern_options
@click.option("--similar", is_flag=True, help="QUERY is FILE:LINE. Find code like that.")
@click.option("--mid-level-top-k", type=int, help="Regions that the first stage keeps.")
@click.option("--leaf-level-top-k", type=int, help="Leaves that the second stage keeps.")
@click.option("--flat", is_flag=True, default=None, help="Compare with all leaves, not by region.")
@click.option("--rerank", is_flag=True, help="Reorder the best hits with a cross-encoder.")
@click.option("--rerank-model", metavar="NAME", help="Rerank with this folder or hub model.")
@options.format_option
@options.verbose_option
def command(
    query: str,
    path: str | None,
    store: str | None,
    project: str | None,
    similar: bool,
    rerank: bool,
    rerank_model: str | None,
    output_format: str | None,
    verbose: bool,
    **flags: Any,
) -> int:
    """Find code or text by a question or a name. The index is built or refreshed first.

    PATH is the current folder by default. With --store and no PATH, all its projects are searched.
    """
    from seamline.indexing.opening import open_for_search

    if similar and (rerank or rerank_model):
        raise click.UsageError("--rerank needs a question, so it does not go with --similar")
    progress = Progress(verbose)
    with progress, open_for_search(path, store, project, progress.notice) as index:
        show_progress(index, progress)
        if similar:
            hits = index.similar(*_file_and_line(query), **options.given(flags))
        else:
            hits = index.search(query, rerank=rerank_model or rerank, **options.given(flags))
    print_hits(hits, output_format == "jsonl")
    return progress.status


def _file_and_line(place: str) -> tuple[str, int]:
    file, _, line = place.rpartition(":")
    if not file or not (line.isascii() and line.isdigit() and len(line) < 12):
        raise click.UsageError(f"--similar takes FILE:LINE, such as src/db.c:120, not {place!r}")
    return file, int(line)

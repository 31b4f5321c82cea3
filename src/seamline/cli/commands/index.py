"""`seamline index`."""

from typing import Any

import click

from seamline.cli import options
from seamline.cli.index_output import print_changes, print_status, store_options
from seamline.cli.progress import Progress
from seamline.cli.semantic_options import semantic_options, take_semantic_settings


@click.command("index")
@click.argument("path", required=False)
@store_options
@click.option("--rev", help="Index this git revision, not the working tree.")
@options.embedder_option
@options.chunk_options
@semantic_options
@options.walk_options
@options.jobs_option
@click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
@click.option("--status", is_flag=True, help="Show what the store holds, and change nothing.")
@click.option("--remove", is_flag=True, help="Take the project out of the store.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "jsonl", "gitlab"]),
    default="text",
    help="A summary, a JSON record for each chunk added or deleted, or GitLab's sections.",
)
@options.verbose_option
def command(
    path: str | None,
    dry_run: bool,
    status: bool,
    remove: bool,
    output_format: str,
    verbose: bool,
    **flags: Any,
) -> int:
    """Build or update the index of a folder, a bare repository or a git URL.

    PATH is the current folder by default. Options that are left out keep their stored values, and
    new ones index everything anew.
    """
    from seamline.indexing.index import Index

    if status and (remove or output_format == "gitlab"):
        raise click.UsageError("--status goes with neither --remove nor --format gitlab")
    flags["semantic"] = take_semantic_settings(flags)
    with (
        Progress(verbose) as progress,
        Index(
            "." if path is None else path, on_notice=progress.notice, **options.given(flags)
        ) as index,
    ):
        if status:
            print_status(index.status(), output_format)
        else:
            print_changes(index, progress, output_format, remove, dry_run)
    return progress.status

"""`seamline pack`."""

import sys
from collections.abc import Callable
from typing import Any

import click

from seamline.cli import options
from seamline.cli.progress import Progress, counted
from seamline.cli.rendering import fields
from seamline.cli.settings import WALK, with_settings
from seamline.cli.terminal import harmless, json_line
from seamline.records import Pack
from seamline.sources import walk

_SIZING = (
    click.option(
        "--preset", help="balanced, precision, recall, fast or fewest.  [default: balanced]"
    ),
    click.option(
        "--strategy",
        help="original, fixed_token, syntactic_token, file, project, packed_fixed, "
        "packed_syntactic or packed_related.  [default: the preset's]",
    ),
    click.option(
        "--size", type=int, help="Most tokens in a pack, frame included.  [default: the preset's]"
    ),
    click.option("--overlap", help="Tokens repeated between a file's parts.  [default: 10%]"),
    click.option("--lines", type=int, help="Lines in a window of `original`.  [default: 500]"),
    click.option(
        "--context-window",
        type=int,
        help="The model's context window, for `file` and `project`.  [default: 100000]",
    ),
    click.option("--fraction", type=float, help="The share of it to fill.  [default: 0.7]"),
    click.option("--style", help="xml or markdown.  [default: xml]"),
    options.tokenizer_option,
)


def packing_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_SIZING):
        command = option(command)
    return command


@click.command("pack")
@options.paths_argument
@packing_options
@click.option(
    "--line-numbers/--no-line-numbers",
    default=None,
    help="Start each line with its number in the file.  [default: only for `original`]",
)
@click.option("--query", help="Make one pack, of what best answers this question.")
@click.option("--output", "-o", metavar="DIR", help="Write one file a pack into this folder.")
@options.walk_options
@options.jobs_option
@options.format_option
@options.verbose_option
def command(
    paths: tuple[str, ...],
    output: str | None,
    jobs: int | None,
    output_format: str | None,
    verbose: bool,
    **flags: Any,
) -> int:
    """Pack files and folders into context windows."""
    from seamline.packing.folder import PackFolder
    from seamline.packing.packer import Packer
    from seamline.packing.settings import make_settings

    flags = with_settings(flags, paths, WALK)
    with Progress(verbose) as progress:
        walk_options = options.take_walk_options(flags)
        settings = make_settings(progress.notice, **options.given(flags))
        folder = None if output is None else PackFolder(output, settings.frame)
        entries = walk(paths, walk_options, progress.notice)
        packs = Packer.of(settings, walk_options, progress.notice, jobs).packs(
            paths, (entry for entry in entries if not (folder and folder.holds(entry)))
        )
        progress.start_bar(lambda: None, unit=" packs")
        count = tokens = 0
        for pack in folder.write(packs) if folder else packs:
            count, tokens = count + 1, tokens + pack.tokens
            progress.advance(1)
            if output_format == "jsonl":
                progress.write(_as_json(pack))
            elif not folder:
                progress.write(harmless(pack.text) if sys.stdout.isatty() else pack.text)
        progress.summarise(counted(count, "pack"), counted(tokens, "token"))
    return progress.status


def _as_json(pack: Pack) -> str:
    return json_line({**fields(pack), "chunks": [fields(chunk) for chunk in pack.chunks]})

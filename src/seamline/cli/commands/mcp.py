"""`seamline mcp`."""

from typing import Any

import click

from seamline.cli import options
from seamline.cli.progress import Progress
from seamline.cli.settings import WALK, with_settings
from seamline.extras import require


@click.command("mcp")
@click.argument("folders", nargs=-1)
@options.walk_options
@options.verbose_option
def command(folders: tuple[str, ...], verbose: bool, **flags: Any) -> None:
    """Serve search, outlines and units of FOLDERS (by default, this one) to an MCP client.

    It speaks over standard input and output, and shows only what a walk of the folders sees.
    """
    require("mcp", "seamline mcp", "mcp")
    from seamline.integrations.mcp import make_server

    walk_options = options.take_walk_options(with_settings(flags, folders, WALK))
    make_server(folders or ["."], walk_options, Progress(verbose).notice).run()

"""`--ray` and the flags that go with it, for `chunk` and `index`."""

from typing import Any

import click

from seamline.cli.on_ray import OnRay
from seamline.cli.options import given, together
from seamline.errors import OptionError
from seamline.extras import require

ray_options = together(
    click.option(
        "--ray", metavar="ADDRESS", help="Run on Ray: local, auto, or a head's HOST:PORT."
    ),
    click.option(
        "--from",
        "input_kind",
        type=click.Choice(["list", "parquet"]),
        help="With --ray, each PATH is a list of repositories, or a data set of files.",
    ),
    click.option("--text-column", metavar="NAME", help="[default: text, content or bytes]"),
    click.option("--path-column", metavar="NAME", help="[default: path]"),
    click.option("--project-column", metavar="NAME", help="The column that names each repository."),
)
parquet_option = click.option(
    "--output", "-o", metavar="DIR", help="With --ray, the folder or URI to write Parquet to."
)


def take_ray_options(flags: dict[str, Any]) -> OnRay | None:
    """Remove the flags of `ray_options` and `parquet_option` from `flags`. None without --ray."""
    chosen = given({name: flags.pop(name, None) for name in OnRay.__dataclass_fields__})
    if any(name.endswith("column") for name in chosen) and chosen.get("input_kind") != "parquet":
        raise OptionError("columns are those of a data set: add --from parquet")
    if "ray" not in chosen:
        if chosen:
            raise OptionError("--from and --output go with --ray: add --ray local")
        return None
    require("ray", "--ray", "ray", "pyarrow", "pandas")
    return OnRay(**chosen)

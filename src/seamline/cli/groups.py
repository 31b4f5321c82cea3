"""Command groups that find their commands by file name, and import only the one that runs."""

import pkgutil
from importlib import import_module
from typing import Any

import click


class PackageGroup(click.Group):
    """Each module of `package` is a command, which it defines as `command`."""

    def __init__(self, name: str, package: str, **settings: Any) -> None:
        super().__init__(name, **settings)
        self._package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(import_module(self._package).__path__)
        return sorted(module.name for module in modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            choices = ", ".join(self.list_commands(ctx))
            if ctx.resilient_parsing:
                return None
            raise click.UsageError(f"unknown command {cmd_name!r}; choose from {choices}")
        command: click.Command = import_module(f"{self._package}.{cmd_name}").command
        return command

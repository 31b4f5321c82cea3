"""Write docs/commands.md from the program's own help. A test fails when the two differ."""

from pathlib import Path

import click

from seamline.cli.main import root

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
OPENING = "# Commands\n\nMade from `--help` by `python scripts/command_reference.py`.\n"


def sections(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from sections(command.get_command(context, child), child, context)


def reference():
    return OPENING + "".join(sections(root, "seamline"))


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")

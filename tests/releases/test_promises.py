"""What programs and stored indexes rely on from one release to the next."""

import gzip
import inspect
from hashlib import sha256
from pathlib import Path

import click
from indexes import SHOP, contents, paths, update, write_tree

import seamline
from seamline.chunking import CHUNKING_VERSION
from seamline.cli.main import root

HERE = Path(__file__).parent
SAMPLES = sorted((HERE.parent / "samples").glob("sample.*"))
CUTS = {1: "a4a939606c081b02"}


def calls(name, thing):
    if isinstance(thing, type) and issubclass(thing, Exception):
        yield name, []
        return
    yield name, [each for each in inspect.signature(thing).parameters if each != "self"]
    for attribute, member in vars(thing).items():
        if inspect.isfunction(member) and not attribute.startswith("_"):
            yield from calls(f"{name}.{attribute}", member)


def commands(name, command):
    options = (each for each in command.params if isinstance(each, click.Option))
    yield name, [flag for option in options for flag in option.opts + option.secondary_opts]
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            yield from commands(f"{name} {child}", command.get_command(context, child))


def interface():
    found = (pair for name in seamline.__all__ for pair in calls(name, getattr(seamline, name)))
    return {**dict(found), **dict(commands("seamline", root))}


def test_the_public_interface_is_the_one_listed():
    """Add to interface.txt what is meant to be public. Never take anything out of it."""
    lines = (HERE / "interface.txt").read_text().splitlines()
    listed = {name: parts.split() for name, _, parts in (line.partition(":") for line in lines)}
    assert interface() == listed


def test_cuts_move_only_with_their_version():
    """If a cut was meant to move, raise `CHUNKING_VERSION`, so that stored indexes follow."""
    cuts = [
        (sample.name, chunk.start, chunk.end)
        for strategy in ("auto", "units", "prose", "fixed")
        for size in (24, 96)
        for sample in SAMPLES
        for chunk in seamline.chunk(
            sample.read_bytes().decode(), path=sample.name, strategy=strategy, size=size
        )
    ]
    assert sha256(repr(cuts).encode()).hexdigest()[:16] == CUTS[CHUNKING_VERSION]


def test_an_index_of_format_1_opens_whole_and_can_be_updated(tmp_path):
    old, fresh = tmp_path / "old.sqlite", tmp_path / "fresh.sqlite"
    old.write_bytes(gzip.decompress((HERE / "index-format-1.sqlite.gz").read_bytes()))
    texts = {path: "".join(c.text for c in chunks) for (_, path), chunks in contents(old).items()}
    assert texts == SHOP
    with seamline.Index(store=old) as index:
        assert paths(index.search("hashBytes", 1)) == ["native/hash.c"]

    shop = write_tree(tmp_path / "shop", SHOP | {"shop/refunds.py": "def refund(order): ...\n"})
    update(shop, old, project="shop")
    update(shop, fresh, project="shop", size=32)
    assert contents(old) == contents(fresh)

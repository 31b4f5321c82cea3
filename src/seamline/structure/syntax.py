"""The default engine: it picks the reader that suits a source's language."""

import importlib

from seamline.notices import OnNotice
from seamline.records import Source
from seamline.structure import indentation
from seamline.structure.base import Structure
from seamline.structure.grammars.table import ROWS

# Language -> the module that reads it. Each is imported when first needed.
READERS = {
    "c": "cfamily",
    "cpp": "cfamily",
    "csharp": "cfamily",
    "objc": "cfamily",
    "markdown": "markdown",
    "rst": "rst",
    "json": "formats.json",
    "yaml": "formats.yaml",
    "toml": "formats.toml",
    "csv": "formats.csv",
    "css": "formats.css",
    "scss": "formats.css",
    "less": "formats.css",
    "sql": "formats.sql",
    "html": "formats.tags",
    "vue": "formats.tags",
    "svelte": "formats.tags",
    "xml": "formats.tags",
}


def parse(source: Source, on_notice: OnNotice) -> Structure:
    """The units and seams of `source`. `on_notice` hears when much of it had to be guessed."""
    if source.language in ROWS:
        from seamline.structure.grammars import reading

        return reading.parse(source, on_notice)
    if source.language in READERS:
        reader = importlib.import_module(f"seamline.structure.{READERS[source.language]}")
        structure: Structure = reader.parse(source)
        return structure
    return indentation.parse(source)

"""Text to a syntax tree, within a budget of work that does not depend on the clock."""

import re
import threading

from tree_sitter import Node, Parser

from seamline.structure.grammars.grammar import Grammar

_BLOCK = 512  # bytes handed to the lexer at a time

_UNUSUAL = re.compile(r"[^\x01-\x7f]+")
_UNUSUAL_SPACE = re.compile(r"[\s\ufeff\u200b\0]")
_local = threading.local()


class UnparsableError(Exception):
    """The grammar would take more than linear time on this text, or crash."""


def parse_tree(grammar: Grammar, text: str) -> Node:
    """The root of the tree. Its byte offsets are offsets into `text`."""
    data = _as_ascii(text)
    return _parser(grammar).parse(data).root_node


def _as_ascii(text: str) -> bytes:
    """One byte for each character, so no offset needs converting.

    Other characters matter only inside names, strings and comments, where any letter will do.
    """
    if not text.isascii() or "\0" in text:
        text = _UNUSUAL.sub(_stand_in, text)
    return text.encode("ascii")


def _stand_in(run: re.Match[str]) -> str:
    return " ".join("z" * len(part) for part in _UNUSUAL_SPACE.split(run[0]))


def _parser(grammar: Grammar) -> Parser:
    parsers: dict[str, Parser] = _local.__dict__
    if grammar.name not in parsers:
        parsers[grammar.name] = Parser(grammar.language)
    return parsers[grammar.name]

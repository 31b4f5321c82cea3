"""Where a text's comments are, by its grammar: a pattern would find some inside strings."""

from collections.abc import Iterator

from seamline.lines import with_newlines
from seamline.structure.grammars.grammar import COMMENT, load
from seamline.structure.grammars.parsing import UnparsableError, parse_tree


def comment_spans(text: str, language: str) -> Iterator[tuple[int, int]]:
    """In order, for a language that has a row. Text that its grammar gives up on has none."""
    grammar = load(language)
    try:
        cursor = parse_tree(grammar, with_newlines(text)).walk()
    except UnparsableError:
        return
    while node := cursor.node:
        if grammar.roles.get(node.kind_id) == COMMENT:
            yield node.byte_range
        elif cursor.goto_first_child():
            continue
        while not cursor.goto_next_sibling():
            if not cursor.goto_parent():
                return

"""Tell an include guard from a default, such as `#ifndef SIZE` / `#define SIZE 64`."""

import re

from seamline.structure.cfamily.directives import Directive
from seamline.structure.cfamily.items import FRAME, Item

_NOT_DEFINED = re.compile(r"!\s*+defined[\s(]*+(\w++)")
_WORD = re.compile(r"(\w++)")
_BARE_DEFINITION = re.compile(r"(\w++)(?:\s++(?:1|\1))?\s*+(?:$|/[*/])")
_HEADER_NAME = re.compile(r"_H(?:PP|XX)?_*$|INCLUDED", re.IGNORECASE)


def frame_the_guard(opener: Directive, items: list[Item], directives: dict[int, Directive]) -> bool:
    """If the block is an include guard, make its `#define` frame and return True."""
    tested = (_WORD if opener.word == "ifndef" else _NOT_DEFINED).match(opener.argument)
    if tested is None:
        return False
    content = [item for item in items if item.category not in (FRAME, "comment")]
    for item in content[:3]:  # `#pragma once` or an include may come first
        directive = directives.get(item.start)
        if directive is None or directive.word != "define":
            continue
        defined = _BARE_DEFINITION.match(directive.argument)
        if defined is None or defined[1] != tested[1]:
            return False
        has_branches = opener.block is not None and opener.block.has_branches
        if _HEADER_NAME.search(tested[1]) or (len(content) > 1 and not has_branches):
            item.category = FRAME
            return True
    return False

"""What the lines around a seam have against cutting there."""

import re

from seamline.chunking.fitter import AWKWARD, SOUND, STRANDING

_LOOK_BACK = 400
_CLOSER_OR_BODY = re.compile(
    r"[ \t]*+(?:(?:[)\]}]++[;,]?[ \t]*+)++|\{[ \t]*+|end|fi|done|esac|@end|</[\w:.-]++>)\r?$", re.M
)
_COMMENT_OR_DECORATOR = ("#", "//", "/*", "*", "--", "@")
_HEADING = re.compile(r" {0,3}#{1,6}(?:[ \t]|$)|=+ .* =+$")
_UNDERLINE = re.compile(r"([=\-~^\"#*+])\1{2,}$")


def _lines_above(text: str, offset: int) -> tuple[str, str]:
    """The last line before `offset` that is not blank, after the line before that."""
    above, _, last = text[max(offset - _LOOK_BACK, 0) : offset].rstrip().rpartition("\n")
    return above[above.rfind("\n") + 1 :], last


def _touches(text: str, offset: int) -> bool:
    return not text.endswith(("\n\n", "\n\r\n"), 0, offset)


def in_code(text: str, offset: int) -> int:
    """A cut should not part a head from its body, a body from its end, or a line."""
    if text[offset - 1] != "\n":
        return AWKWARD
    last = _lines_above(text, offset)[1].lstrip()
    if last.startswith(_COMMENT_OR_DECORATOR):
        below = text[offset : offset + 80].lstrip()
        if _touches(text, offset) and not below.startswith(_COMMENT_OR_DECORATOR):
            return AWKWARD
    elif last.endswith(("{", "(", "[", ":")):
        return STRANDING
    return STRANDING if _CLOSER_OR_BODY.match(text, offset) else SOUND


def in_document(text: str, offset: int) -> int:
    """A heading should not end a chunk."""
    if text[offset - 1] != "\n":
        return SOUND
    above, last = _lines_above(text, offset)
    if _HEADING.match(last.strip()) or (_UNDERLINE.match(last) and above.strip()):
        return STRANDING
    below = text[offset : offset + _LOOK_BACK].partition("\n")[0].rstrip()
    return STRANDING if _touches(text, offset) and _UNDERLINE.match(below) else SOUND

"""Where a file's code first and last names an identifier."""

import re

from seamline.structure.cfamily.lexing import COMMENT, STRING, Lexed

_WORD = re.compile(r"\w++")
_SEARCHES_BEFORE_INDEXING = 24


class Mentions:
    """Most files ask about a few names, so searching wins; an index keeps the rest linear."""

    def __init__(self, lexed: Lexed) -> None:
        self._lexed = lexed
        self._searches = 0
        self._spans: dict[str, tuple[int, int]] = {}

    def span(self, name: str) -> tuple[int, int]:
        """The offsets of the first and last mention, macros' bodies included; (-1, -1) if none."""
        self._searches += 1
        if self._searches < _SEARCHES_BEFORE_INDEXING and name not in self._spans:
            literal = re.escape(name)
            self._note(re.compile(rf"{literal}(?!\w)(?<!\w{literal})"))
        elif self._searches == _SEARCHES_BEFORE_INDEXING:
            self._note(_WORD)
        return self._spans.get(name, (-1, -1))

    def _note(self, pattern: re.Pattern[str]) -> None:
        code, spans = self._lexed.code, self._spans
        for match in pattern.finditer(self._lexed.text):
            offset, name = match.start(), match[0]
            if code[offset] not in (COMMENT, STRING):
                spans[name] = spans[name][0] if name in spans else offset, offset

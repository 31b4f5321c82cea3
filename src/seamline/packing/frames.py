"""How a chunk is framed for a model, so that no content or name can close or forge a frame.

A body is the chunk's text and one more `\\n`. So the text can always be recovered exactly.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from seamline.lines import split_lines
from seamline.records import Chunk

_OUR_TAG = r"\s*+/?\s*+code_(?:chunk|context)"
# Code stays as it is but for what would read as a tag of ours, or as the escape of one.
_TAG_START = re.compile(rf"<(?={_OUR_TAG})|&(?=(?:amp;)*+lt;{_OUR_TAG})", re.IGNORECASE)
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", '"': "&quot;"}
_UNSAFE_IN_NAMES = re.compile(
    '[<>&"`\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]'
)
_BACKTICKS = re.compile("```+")


def escape_name(name: str) -> str:
    return _UNSAFE_IN_NAMES.sub(lambda found: _ENTITIES.get(found[0], f"&#{ord(found[0])};"), name)


def escape_tags(text: str) -> str:
    if "code_c" not in text.lower():  # far quicker than the pattern
        return text
    return _TAG_START.sub(lambda found: _ENTITIES[found[0]], text)


def line_prefix(number: int) -> str:
    return f"{number:>3}: "


def numbered(text: str, first_line: int) -> str:
    lines = enumerate(split_lines(text), first_line)
    return "".join([line_prefix(number) + line for number, line in lines])


@dataclass(frozen=True)
class Frame:
    """A style. Each block, and the closing, starts a line with a character that is not blank."""

    line_numbers: bool = False

    extension: ClassVar[str]
    opening: ClassVar[str]
    closing: ClassVar[str]

    def pack(self, blocks: Iterable[str]) -> str:
        return "".join([self.opening, *blocks, self.closing])

    def block(self, chunk: Chunk) -> str:
        """The chunk in its frame, after its context if it has one."""
        body = self.body(chunk.text, chunk.start_line)
        return self._framed(chunk, escape_name(chunk.path), chunk.context.splitlines(), body)

    def notes(self, lines: list[str]) -> str:
        """Lines about the code that are not themselves a stretch of any file."""
        raise NotImplementedError

    def body(self, text: str, first_line: int) -> str:
        text = self._escape(text)
        return numbered(text, first_line) if self.line_numbers else text

    def escapes(self, text: str) -> Iterator[tuple[int, int]]:
        """The offset of each character that is escaped, and how much longer that makes it."""
        return iter(())

    def _escape(self, text: str) -> str:
        return text

    def _framed(self, chunk: Chunk, path: str, context: list[str], body: str) -> str:
        raise NotImplementedError


class Xml(Frame):
    """The study's tags. They are tags for a model: the code inside is not made into XML."""

    extension = "xml"
    opening = "<code_chunks>\n"
    closing = "</code_chunks>\n"

    def notes(self, lines: list[str]) -> str:
        text = escape_tags("\n".join(lines))
        return f"<code_context>\n{text}\n</code_context>\n" if lines else ""

    def escapes(self, text: str) -> Iterator[tuple[int, int]]:
        return ((tag.start(), len(_ENTITIES[tag[0]]) - 1) for tag in _TAG_START.finditer(text))

    def _escape(self, text: str) -> str:
        return escape_tags(text)

    def _framed(self, chunk: Chunk, path: str, context: list[str], body: str) -> str:
        return (
            f'{self.notes(context)}<code_chunk file_path="{path}" '
            f'line_number_start_inclusive="{chunk.start_line}" '
            f'line_number_end_inclusive="{chunk.end_line}">\n{body}\n</code_chunk>\n'
        )


class Markdown(Frame):
    """Nothing in a body is escaped: its fence is longer than any run of backticks inside."""

    extension = "md"
    opening = "# Code chunks\n\n"
    closing = ""

    def notes(self, lines: list[str]) -> str:
        return self._fenced("context", "\n".join(lines)) if lines else ""

    def _framed(self, chunk: Chunk, path: str, context: list[str], body: str) -> str:
        heading = f"## `{path}` lines {chunk.start_line}-{chunk.end_line}\n\n"
        return heading + self.notes(context) + self._fenced(chunk.language, body)

    @staticmethod
    def _fenced(label: str, text: str) -> str:
        fence = "`" * (max(map(len, _BACKTICKS.findall(text)), default=2) + 1)
        return f"{fence}{label}\n{text}\n{fence}\n\n"


STYLES: dict[str, type[Frame]] = {"xml": Xml, "markdown": Markdown}

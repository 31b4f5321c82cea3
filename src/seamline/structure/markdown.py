"""Markdown: sections by heading, and seams between blocks, list items and rows."""

import html
import re

from seamline.lines import with_newlines
from seamline.records import Source
from seamline.sources.languages import code_language
from seamline.structure import embedded, engines
from seamline.structure.comments import block_markers
from seamline.structure.documents import BLOCK, ROW, TITLE, Document, Layout, nested_rank
from seamline.structure.units import MAX_NAME, SOLID, Structure, build_units

_COMMENT_OPENER, _COMMENT_CLOSER = block_markers("markdown")
_LINE = re.compile(r"^([^\S\n]*+)\S.*\n?", re.M)
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t\r]*+\n(?=[\w\"'\[#])")
_FRONT_MATTER_END = {
    mark: re.compile(rf"^(?:{re.escape(mark)}|\.\.\.)[ \t\r]*+$\n?", re.M)
    for mark in ("---", "+++")
}
_OPENER = re.compile(
    r"""(?P<heading>\#{1,6})(?=\s|$)
    |(?P<underline>=++|-++)\s*+$
    |(?P<rule>(?:[-*_][ \t]*+){3,}+)\s*+$
    |(?P<item>(?:[-*+]|\d{1,9}[.)])[ \t]++)?(?P<fence>`{3,}+(?!.*`)|~{3,}+)
    |(?P<bullet>[-*+]|\d{1,9}[.)])(?=\s)"""
    rf"""|(?P<verbatim>{_COMMENT_OPENER}|\$\$(?=\s*+$)|<(?i:pre|script|style|textarea)\b)
    |(?P<quote>>)""",
    re.X,
)
_TABLE_RULE = re.compile(r"[ \t]*+\|?+(?:[ \t]*+:?-++:?[ \t]*+(?:\||(?=\r?$)))++[ \t\r]*+$", re.M)
# These start with a line end, not `^`, which lets the regex engine skip ahead to each.
_FENCE_LINE = r"([ \t]*+)(`{3,}+|~{3,}+)[ \t\r]*+$"
_FENCE = re.compile(rf"\n{_FENCE_LINE}", re.M)
_FENCE_OR_MARGIN = re.compile(rf"\n(?:{_FENCE_LINE}|\S)", re.M)
# A line that can open nothing. One with a bar would head a table if a rule followed.
_TEXT = r"(?:[^-\s\d#=*+_~<>$`]|`(?!``))(?:.*+\n(?![ \t]*+[|:-])|(?<!\|)[^\n|]*+\n)"
_RUNNING_TEXT = re.compile(rf"(?:[ \t]*+{_TEXT})*+")
# The commonest blocks, in the forms that can be nothing else: no item here is a rule or a fence.
_COMMON_BLOCK = re.compile(
    r"(?P<gap>[\r\n]++)?+(?P<indent> {0,3}+)(?:(?<! )(?P<level>#{1,6}) (?P<title>.*+)\n"
    r"|(?:(?P<item>[-*+]|\d{1,9}[.)]) ++[*_`]{0,2}+[^-*_`~\s].*+\n"
    rf"|(?(gap){_TEXT}|(?!))){_RUNNING_TEXT.pattern})"
)
_CLOSERS = {_COMMENT_OPENER: _COMMENT_CLOSER, "$$": "$$"}
_TITLE_KEY = re.compile(
    r"""^["']?title["']?[ \t]*+[:=][ \t]*+(?:[>|][-+]?(?=\s))?(.*+(?:\n[ \t]++\S.*+)*+)""",
    re.I | re.M,
)
_QUOTED = re.compile(r""""((?:[^"\\]|\\.)*+)"|'((?:[^']|'')*+)'""")
_HTML_HEADING = re.compile(r"<h([1-6])\b[^<>]*+>(.{0,1000}?)</h\1>", re.I | re.S)
_TARGET = r"(?:\((?:[^()]|\([^()]*+\))*+\)|\[[^\[\]]*+\])"
# What a title does not show. The group that takes part is what is left of it.
_INLINE = re.compile(
    rf"""(?P<ticks>`++)(?P<code>.+?)(?P=ticks)|\\(?P<escaped>[!-/:-@\[-`{{-~])
    |\\?\{{(?:/\*\s*+)?\#[^{{}}]*+\}}\s*+$|!\[[^\[\]]*+\]{_TARGET}
    |(?<!\w)\[(?P<link>(?:[^\[\]]|\[[^\[\]]*+\])*+)\]{_TARGET}
    |(?<![\w*])(?P<stars>\*{{1,3}}+|~~|_(?!_))(?P<stressed>\S.*?)(?<!\s)(?P=stars)(?![\w*])
    |</?(?:a|b|i|em|strong|code|span|img|br|sup|sub|small|kbd|div|p)\b[^<>]*+>
    |<[A-Z]\w*+\s[^<>]*/>|<!--.*?-->|(?P<entity>&\#?\w++;)""",
    re.X,
)
_MARKED = re.compile(r"[`\\{\[*~_<&]")
_INFO = re.compile(r"[ \t]*+\{?\.?([\w+#-]*+)")
_NOTEBOOKS = (".ipynb", ".qmd", ".rmd")


def parse(source: Source) -> Structure:
    """The sections of a Markdown document and, in a notebook, the definitions in its cells."""
    text, path = with_newlines(source.text), source.path.lower()
    reader = _Reader(text, has_indented_code=not path.endswith(".mdx"))
    document = Document(source.text, text, reader.read())
    if not path.endswith(_NOTEBOOKS):
        return document
    cells, codes = [], []
    for start, end, listing in reader.fences:
        code = engines.read_part(text, *listing)
        if embedded.has_definitions(code):
            whole = build_units(text[start:end], [(0, end - start, "misc", "", SOLID, None)])
            cells.append(embedded.Part(start, end, Structure(whole)))
            codes.append(code)
    return embedded.with_parts(text, embedded.with_parts(text, document, cells), codes)


class _Reader:
    """One pass over the lines. `_block` is the kind of block that the line before was in."""

    def __init__(self, text: str, *, has_indented_code: bool) -> None:
        # The start and end of each fenced block in a language that we know, and its listing.
        self.fences: list[tuple[int, int, tuple[int, int, str]]] = []
        self._has_indented_code = has_indented_code
        self._text = text
        self._layout = Layout()
        self._block = ""
        self._block_start = 0
        self._in_list = False
        self._after_heading = False
        self._unclosed: set[str] = set()

    def read(self) -> Layout:
        text, offset = self._text, self._front_matter()
        while line := _LINE.search(text, offset := self._common_blocks(offset)):
            if line.start() > offset:
                self._block = ""
            offset = self._line(line.start(), line.end(1), line.end())
            if self._block in ("paragraph", "item") and (rest := _RUNNING_TEXT.match(text, offset)):
                offset = rest.end()
        headings = self._layout.headings
        if len(headings) > 1 and headings[0][1] == TITLE and headings[0][2] == headings[1][2]:
            del headings[0]  # the first heading repeats it
        return self._layout

    def _front_matter(self) -> int:
        opener = _FRONT_MATTER.match(self._text)
        if not opener:
            return 0
        found = _FRONT_MATTER_END[opener[1]].search(self._text, opener.end())
        if not found:
            return 0
        self._layout.listings.append((opener.end(), found.start(), ""))
        key = _TITLE_KEY.search(self._text, opener.end(), found.start())
        if key and (title := _plain_title(_scalar(key[1]))):
            self._layout.headings.append((0, TITLE, title))
        return found.end()

    def _common_blocks(self, offset: int) -> int:
        """Take in headings, items and paragraphs, each whole, up to a line that needs `_line`."""
        while block := _COMMON_BLOCK.match(self._text, offset):
            start, first = block.span("indent")
            kind = block.lastgroup
            if kind == "title":
                self._heading(start, len(block["level"]), _atx_title(block["title"]))
            elif kind == "item":
                self._open(start, first - start, "item", item=True)
            else:
                self._open(start, first - start, "paragraph")
            offset = block.end()
        return offset

    def _line(self, start: int, first: int, end: int) -> int:
        """Take in one line, or the block that it opens, and return where to go on."""
        text = self._text
        indent = len(text[start:first].expandtabs(4)) if first > start else 0
        if indent > 3 and not (self._has_indented_code or self._in_list):
            indent = 3
        if text[first] == "<" and indent < 4 and (tag := _HTML_HEADING.match(text, first)):
            self._heading(start, int(tag[1]), tag[2])
            return text.find("\n", tag.end()) + 1 or len(text)
        opener = _OPENER.match(text, first, end)
        kind = opener.lastgroup if opener else None
        if indent > 3 and not self._in_list and kind != "fence":
            kind = None
        if opener is None or kind is None:
            return self._plain(start, indent, end)
        if kind == "fence":
            self._open(start, indent, "", item=bool(opener["item"]))
            return self._fence(opener, start, end)
        if kind == "verbatim":
            self._open(start, indent, "")
            return self._verbatim(opener["verbatim"], first, end)
        if kind == "heading" and indent < (2 if self._in_list else 4):
            self._heading(start, len(opener[0]), _atx_title(text[opener.end() : end]))
        elif kind == "underline" and self._block == "paragraph" and not self._in_list:
            level = 1 if text[first] == "=" else 2
            self._heading(self._block_start, level, text[self._block_start : start])
        elif kind == "bullet":
            self._open(start, indent, "item", item=True)
        elif kind == "quote":
            if self._block != "quote":
                self._open(start, indent, "quote")
            elif not text[first:end].strip("> \t\r\n"):
                self._layout.seams.add(end, ROW)
        else:
            self._open(start, indent, "")
        return end

    def _plain(self, start: int, indent: int, end: int) -> int:
        text = self._text
        if self._block == "table":
            table_start, first_row, _ = self._layout.tables[-1]
            self._layout.tables[-1] = table_start, first_row, end
            if start > first_row:
                self._layout.seams.add(start, ROW)
        elif text.find("|", start, end) >= 0 and (rule := _TABLE_RULE.match(text, end)):
            if "|" in rule[0]:
                self._open(start, indent, "table")
                end = min(rule.end() + 1, len(text))
                self._layout.tables.append((start, end, end))
            elif not self._block:
                self._open(start, indent, "paragraph")
        elif indent > 3 and not self._in_list and self._block in ("", "code"):
            listings = self._layout.listings
            if listings and self._block_start == listings[-1][0] and not self._after_heading:
                listings[-1] = self._block_start, end, ""
            else:
                self._open(start, 0, "code")
                listings.append((start, end, ""))
            self._block = "code"
        elif self._block in ("", "code"):
            self._open(start, indent, "html" if text.startswith("<", start) else "paragraph")
        return end

    def _open(self, start: int, indent: int, block: str, *, item: bool = False) -> None:
        nested = self._in_list and (item or indent > 1)
        if not self._after_heading:
            self._layout.seams.add(start, nested_rank(indent, item=item) if nested else BLOCK)
        self._block, self._block_start = block, start
        self._in_list, self._after_heading = nested or item, False

    def _heading(self, start: int, level: int, title: str) -> None:
        self._open(start, 0, "")
        self._layout.headings.append((start, level, _plain_title(title)))
        self._after_heading = True

    def _fence(self, opener: re.Match[str], start: int, code_start: int) -> int:
        """Pass over a fenced block. An indented one ends, at the latest, where its indent does."""
        fence = opener["fence"]
        indent = len(self._text[start : opener.start("fence")].expandtabs(4))
        code_end = end = len(self._text)
        closer = _FENCE_OR_MARGIN if indent > 3 else _FENCE
        for line in closer.finditer(self._text, code_start - 1):
            if not line[2]:
                code_end = end = line.start() + 1
                break
            if line[2].startswith(fence) and len(line[1].expandtabs(4)) < indent + 4:
                code_end, end = line.start() + 1, min(line.end() + 1, end)
                break
        info = _INFO.match(self._text, opener.end())
        listing = code_start, code_end, code_language(info[1]) if info else ""
        self._layout.listings.append(listing)
        if listing[2]:
            self.fences.append((start, end, listing))
        return end

    def _verbatim(self, opener: str, first: int, line_end: int) -> int:
        closer = _CLOSERS.get(opener, f"</{opener[1:]}>")
        found = -1 if closer in self._unclosed else self._text.find(closer, first + 2)
        if found < 0:
            self._unclosed.add(closer)
            return line_end
        return self._text.find("\n", found) + 1 or len(self._text)


def _scalar(value: str) -> str:
    """A value in YAML or TOML, without its quotes or comment."""
    quoted = _QUOTED.match(value.strip())
    if not quoted:
        return value.partition(" #")[0]
    return quoted[1] or (quoted[2] or "").replace("''", "'")


def _plain_title(written: str) -> str:
    """A title as a reader sees it: without links' targets, emphasis, tags or an anchor."""
    title = " ".join(written[: 5 * MAX_NAME].split())
    return _INLINE.sub(_shown, title).strip() if _MARKED.search(title) else title


def _shown(found: re.Match[str]) -> str:
    if inner := found["link"] or found["stressed"]:
        return _INLINE.sub(_shown, inner) if len(inner) < MAX_NAME else inner
    return found["code"] or found["escaped"] or html.unescape(found["entity"] or "")


def _atx_title(rest: str) -> str:
    title = rest.strip()
    bare = title.rstrip("#")
    return bare if not bare or bare[-1] in " \t" else title

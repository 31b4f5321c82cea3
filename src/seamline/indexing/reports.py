"""Takes a long query apart: a bug report, a traceback or a log.

It finds the title, tells prose from code, reads the frames of tracebacks, and drops what says
nothing about the fault: a template's headings and tick boxes, lists of versions, and links.
"""

import re
from typing import NamedTuple

from seamline.deferred import lazy

# Of a longer text, these many characters are read: its two ends, its errors and its frames.
_MOST_READ = 24_000
_LONGEST_LINE, _LONGEST_TITLE, _MOST_FRAMES = 2_000, 300, 60

_COMMENT = lazy(r"<!--(?:(?!<!--).){0,2000}?-->", re.DOTALL)
_COLOUR = lazy(r"\x1b\[[0-9;]{0,20}m")
_LINK = lazy(r"\bhttps?://[^\s)>\]\"']++|</?(?:img|details|summary|br)\b[^<>]{0,300}>")
_FENCE = lazy(r"\s*+(?:```|~~~|\{\{\{|\}\}\}$)(?!.*```)")
_TEMPLATE = lazy(
    r"\s*+(?:[-*] \[[ xX]\]|_No response_|\#{1,6} [^`]{0,90}$|\*\*[^*`]{0,90}\*\*:?\s*$"
    r"|Description\s*$|\(last modified by|[\w-]+-[Bb]y: )"
)
_VERSION = lazy(r"(?<![\w.])v?\d++\.\d++|: *+None$")
_LOOKS_LIKE_CODE = lazy(
    r"^(?:\t| {3}|>>>|\$ |In ?\[|Out\[|[@#}]|(?:from \S++ )?import \S|(?:def|class) \w++[(:])"
    r"|^[\w.$\[\]]++ ?(?:[-+:]?=|\()|[{;]$"
)
_ERROR = lazy(
    r"(?:Error|Exception|Warning)\b(?!\()|\b(?:error|ERROR|ERR|FATAL|[Ff]atal|CRITICAL|panic|"
    r"panicked|FAILED|Assertion|assertion)\b"
)
_LOG_LINE = lazy(r"\W{0,3}(?:Traceback \(most|\d{2,4}[-/:]\d\d[-/:]\d|(?:INFO|DEBUG)\b)")
# A file and a line, as Python, IPython, pytest, V8, the JVM, .NET, Go, Ruby, PHP, Rust, gdb and
# the sanitizers print them, or as a link to a repository has them.
_PLACE = lazy(
    r"(?<![\w./\\@+-])(?P<path>[\w./\\@+-]{1,300}\.[A-Za-z]\w{0,5}+)"
    r"(?:(?:\", line |:line | on line |:|\(|#L)(?P<line>\d{1,7})\b| in (?=[\w<.]++\())"
)
_DIGITS = lazy(r"0x[0-9a-f]++|\d++")


class Frame(NamedTuple):
    """A place in a traceback. `line` is 0 if unknown."""

    path: str
    line: int


class Report(NamedTuple):
    """The parts of a text, as lines. `frames` has the innermost first."""

    title: str
    prose: list[str]
    code: list[str]
    frames: list[Frame]
    links: list[str]


def read_report(text: str) -> Report:
    """The parts of `text`. It takes linear time, and any text has some reading."""
    lines = _condensed(_COMMENT.sub("", _COLOUR.sub("", text)).strip().splitlines() or [text])
    prose, code, errors, links = list[str](), list[str](), list[str](), list[str]()
    is_fenced = False
    for line in lines[1:]:
        if _FENCE.match(line):
            is_fenced = not is_fenced
            continue
        if not is_fenced and _TEMPLATE.match(line):
            continue
        links += _LINK.findall(line)
        line = _LINK.sub(" ", line).rstrip()
        is_error = bool(_ERROR.search(line))
        if not line or (not is_error and _is_version(line)):
            continue
        is_code = is_fenced or _LOOKS_LIKE_CODE.search(line) or _PLACE.match(line)
        (code if is_code else prose).append(line)
        if is_error and (is_code or ": " in line):
            errors.append(line)
    title = lines[0]
    if _LOG_LINE.match(title) or _FENCE.match(title) or _TEMPLATE.match(title):
        # It has no title, so its last error stands for one.
        code.append(title)
        title = errors[-1] if errors else next(iter(prose), title)
    if len(title) > _LONGEST_TITLE:
        prose.insert(0, title)
        title = title[:_LONGEST_TITLE].rpartition(" ")[0]
    return Report(title, [*dict.fromkeys(prose)], [*dict.fromkeys(code)], _frames(lines), links)


def _is_version(line: str) -> bool:
    return len(line.split()) <= 5 and "(" not in line[:25] and bool(_VERSION.search(line))


def _condensed(lines: list[str]) -> list[str]:
    """The lines that are worth reading, in order. Those of a log differ mostly in their numbers."""
    if len(lines) == 1:
        return [lines[0][:_MOST_READ]]
    lines = [line[:_LONGEST_LINE] for line in lines]
    if sum(map(len, lines)) <= _MOST_READ:
        return lines
    distinct: dict[str, str] = {}
    for line in lines:
        distinct.setdefault(_DIGITS.sub("", line), line)
    lines = list(distinct.values())

    def urgency(place: int) -> tuple[bool, int]:
        line = lines[place]
        is_telling = place < 30 or _ERROR.search(line) or _PLACE.search(line)
        return not is_telling, min(place, len(lines) - place)

    kept, room = [], _MOST_READ
    for place in sorted(range(len(lines)), key=urgency):
        if (room := room - len(lines[place]) - 1) < 0:
            break
        kept.append(place)
    return [lines[place] for place in sorted(kept)]


def _frames(lines: list[str]) -> list[Frame]:
    inward: list[Frame] = []  # Python prints the innermost last, and the others first
    outward: list[Frame] = []
    for line in lines:
        for place in _PLACE.finditer(line) if "." in line else ():
            path = place["path"].replace("\\", "/")
            frame = Frame(path, int(place["line"] or 0))
            (inward if path.endswith(".py") else outward).append(frame)
    return list(dict.fromkeys([*reversed(inward), *outward]))[:_MOST_FRAMES]

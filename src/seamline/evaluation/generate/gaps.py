"""A file with one function taken out: what the model is asked for, and where its answer goes."""

import re
import textwrap
from dataclasses import dataclass, replace

from seamline.errors import InputError
from seamline.evaluation.comments import strip_comments
from seamline.evaluation.generate.tasks import Task
from seamline.evaluation.targets import Target
from seamline.indexing.terms import last_name
from seamline.lines import split_lines
from seamline.records import Source, Unit
from seamline.structure.base import Structure, descend
from seamline.structure.heads import head
from seamline.structure.spacing import MAX_NAME

_NAMING_LINES = 3
# A line such as `static int` or `template <class T>`, which tasks leave above their first line.
_PART_OF_HEAD = re.compile(r"\s*+\w[\w\s*&:<>,=()]*+(?<![:\s])")
_FENCE = re.compile(r"(?m)^[ \t]*+```.*+\n?")


@dataclass(frozen=True, slots=True)
class Gap:
    """`source.text[start:end]` is the function, in whole lines and without its comment."""

    task: Task
    source: Source
    start: int
    end: int
    signature: str
    bare_code: str  # without any comment

    @property
    def code(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def rest(self) -> Source:
        return replace(self.source, text=self.filled(""))

    def filled(self, code: str) -> str:
        """The file with `code` in the gap, at the function's indentation."""
        original = self.code
        margin = original[: len(original) - len(original.lstrip(" \t"))]
        if code and not code.startswith(margin):
            code = textwrap.indent(textwrap.dedent(code), margin)
        line_end = original[len(original.rstrip("\r\n")) :]
        text = self.source.text
        return text[: self.start] + code.rstrip("\r\n") + line_end + text[self.end :]

    def code_in(self, reply: str) -> str:
        """The first fenced block that names the function, or else all of the reply."""
        blocks = _FENCE.split(reply)[1::2]
        naming = [block for block in blocks if last_name(self.task.name) in block]
        return (naming or blocks or [reply])[0].lstrip("\r\n")


def find_gap(task: Task, source: Source, structure: Structure) -> Gap:
    first, last = task.lines
    lines = split_lines(strip_comments(source.text, source.language))
    opening = "".join(lines[first - 1 : last][:_NAMING_LINES])
    holders = [
        unit
        for unit, _ in descend(structure.units)
        if unit.category == "function" and unit.start_line <= first <= unit.end_line
    ]
    if last > len(lines) or last_name(task.name) not in opening:
        raise InputError(
            f"{task.name} does not start at line {first}; check out the revision of the tasks"
        )
    top = holders[-1].start_line if holders else first
    while first > top and _PART_OF_HEAD.fullmatch(lines[first - 2].rstrip()):
        first -= 1
    _, start, end = Target(source.path, (first, last)).span(source.text)
    bare_code = "".join(lines[first - 1 : last])
    signature = head(source.text, Unit(start, end, first, last, "function"))
    if len(signature) >= MAX_NAME - 1:  # a long head is cut short, and a model needs all of it
        signature = _up_to_body(bare_code)
    return Gap(task, source, start, end, signature, bare_code)


def _up_to_body(code: str) -> str:
    return " ".join(re.split(r"\{|(?<=:)[ \t]*+[\r\n]", code, maxsplit=1)[0].split())

"""The functions to be written: YABLoCo's CSV, or a function set's JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seamline.errors import InputError
from seamline.evaluation.label_files import csv_rows, json_records, read_text
from seamline.evaluation.targets import checked_lines
from seamline.notices import OnNotice

_COLUMNS = ("fname", "file", "doc", "pos", "code_length")


@dataclass(frozen=True, slots=True)
class Task:
    """`lines` are the first and last, from 1. `calls` is None if they are to be read off the code.

    `repository` is a folder that YABLoCo writes before the path.
    """

    name: str
    path: str
    doc: str
    lines: tuple[int, int]
    calls: tuple[str, ...] | None = None
    repository: str = ""

    def __post_init__(self) -> None:
        if not (self.name and self.path):
            raise ValueError("its name or its path is empty")


def read_tasks(file: Path, on_notice: OnNotice) -> list[Task]:
    text = read_text(file, on_notice)
    is_json = text.lstrip().startswith(("{", "["))
    rows = (row for _, row in csv_rows(text, file, _COLUMNS))
    tasks = []
    for number, record in enumerate(json_records(text, file) if is_json else rows, 1):
        try:
            tasks.append(_from_json(record) if is_json else _from_row(record))
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
            fields = ("name", "path", "query", "lines") if is_json else _COLUMNS
            raise InputError(
                f"{file}: task {number} cannot be read ({error!r}); give it {', '.join(fields)}"
            ) from None
    if not tasks:
        raise InputError(f"{file} holds no task; add one")
    return tasks


def _from_row(row: Mapping[str, str]) -> Task:
    first = float(row["pos"])
    lines = checked_lines(first, first + float(row["code_length"]))
    name, path, doc = (row[column] for column in _COLUMNS[:3])
    return Task(name, path, doc, lines, repository=row.get("repository", ""))


def _from_json(record: Mapping[str, Any]) -> Task:
    calls = record.get("calls") if record.get("calls_known", True) else None
    if not isinstance(calls, list | None) or not isinstance(record["lines"], list):
        raise TypeError("lines and calls must be lists")
    name, path, doc = (record[field].strip() for field in ("name", "path", "query"))
    names = None if calls is None else tuple(call.strip() for call in calls)
    return Task(name, path, doc, checked_lines(*record["lines"]), names)

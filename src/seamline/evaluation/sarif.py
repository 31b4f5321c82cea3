"""Scores the findings in one SARIF log against those expected in another."""

import json
import posixpath
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from seamline.errors import InputError, OptionError
from seamline.scanning.rules import rule_id

LARGEST_LOG = 256 * 2**20
_BEYOND_ANY = 1 << 40


@dataclass(frozen=True, slots=True)
class Place:
    path: str
    start_line: int
    end_line: int


@dataclass(frozen=True, slots=True)
class Result:
    type: str
    places: tuple[Place, ...]


@dataclass(frozen=True, slots=True)
class Log:
    """`measures` are those that a scan of ours recorded, one for each run."""

    results: list[Result]
    measures: list[dict[str, float]]


@dataclass(frozen=True, slots=True)
class Score:
    """A ratio with nothing to divide by is 0. The last three are None for another tool's log."""

    tp: int
    fp: int
    fn: int
    precision: float
    recall: float
    f1: float
    skipped_lines: int | None
    skipped_per_100k: float | None
    mean_pack_seconds: float | None


def score(found: Log, expected: Log, match_type: bool = False) -> Score:
    """In order, each expected result takes the first free finding on any of its lines."""
    by_path: dict[str, list[tuple[int, Place]]] = defaultdict(list)
    for number, result in enumerate(found.results):
        for place in result.places:
            by_path[place.path].append((number, place))
    taken: set[int] = set()
    for wanted in expected.results:
        matches = [
            number
            for there in wanted.places
            for number, place in by_path[there.path]
            if place.start_line <= there.end_line and there.start_line <= place.end_line
            if number not in taken and (not match_type or found.results[number].type == wanted.type)
        ]
        taken.update(sorted(matches)[:1])
    tp, reported, real = len(taken), len(found.results), len(expected.results)

    def total(name: str) -> float:
        return sum(run[name] for run in found.measures)

    timed = [run for run in found.measures if run["mean_pack_seconds"]]
    seconds = sum(run["mean_pack_seconds"] * run["packs"] for run in timed)
    return Score(
        tp,
        reported - tp,
        real - tp,
        _ratio(tp, reported),
        _ratio(tp, real),
        _ratio(2 * tp, reported + real),
        int(total("skipped_lines")) if found.measures else None,
        _ratio(100_000 * total("skipped_lines"), total("lines")) if found.measures else None,
        _ratio(seconds, sum(run["packs"] for run in timed)) if timed else None,
    )


def read_log(path: str) -> Log:
    try:
        with Path(path).open("rb") as file:
            data = file.read(LARGEST_LOG + 1)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        raise OptionError(f"no such file: {path}; name a SARIF log") from None
    if len(data) > LARGEST_LOG:
        raise InputError(
            f"{path} is over {LARGEST_LOG >> 20} MiB; split its runs into several logs"
        )
    try:
        log = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}); name a SARIF 2.1.0 log") from None
    try:
        if not isinstance(runs := log["runs"], list):
            raise TypeError
        results = [_result(run, result) for run in runs for result in run.get("results") or ()]
        own = [
            run["properties"]["seamline"]
            for run in runs
            if "seamline" in (run.get("properties") or ())
        ]
        names = ("packs", "lines", "skipped_lines", "mean_pack_seconds")
        return Log(results, [{name: _measure(run[name]) for name in names} for run in own])
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        raise InputError(
            f"{path} is not SARIF 2.1.0; check its runs, their results' locations, and its numbers"
        ) from None


def _result(run: dict[str, Any], result: dict[str, Any]) -> Result:
    places = []
    for location in result.get("locations") or ():
        physical = location.get("physicalLocation") or {}
        if artifact := physical.get("artifactLocation"):
            uri = artifact.get("uri") or run["artifacts"][artifact["index"]]["location"]["uri"]
            region = physical.get("region") or {}
            start = int(region.get("startLine") or 0)
            end = int(region.get("endLine") or start or _BEYOND_ANY)
            places.append(Place(_path(uri), start, end))
    kind = (result.get("properties") or {}).get("type") or result.get("ruleId") or ""
    return Result(rule_id(kind), tuple(places))


def _measure(value: Any) -> float:
    if not 0 <= (number := float(value or 0)) < _BEYOND_ANY:  # as NaN is not
        raise ValueError
    return number


def _path(uri: str) -> str:
    path = unquote(uri.removeprefix("file://"), errors="surrogateescape")
    return posixpath.normpath(path.replace("\\", "/"))


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0

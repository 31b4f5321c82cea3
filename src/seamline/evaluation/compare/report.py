"""A comparison as one HTML page, which has no script and fetches nothing."""

from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template

from seamline.evaluation.compare import plots
from seamline.evaluation.compare.comparison import Comparison
from seamline.evaluation.compare.plots import Mark, Row
from seamline.evaluation.compare.table import HEADS, advice, cells


def as_page(comparison: Comparison, title: str) -> bytes:
    series: dict[str, int] = {}
    marks = [
        Mark(setting.name, series.setdefault(setting.series, len(series)), row)
        for setting, row in zip(comparison.settings, comparison.rows, strict=True)
    ]
    ranked = sorted(marks, key=lambda mark: -mark.row["found"])
    verdict, *notes = advice(comparison)
    page = Template(_asset("report.html")).substitute(
        style=_asset("report.css"),
        title=escape(title),
        summary=escape(comparison.summary),
        verdict=escape(verdict),
        notes=_each("p", notes),
        heads=_each("th", HEADS),
        rows="\n".join(
            f'<tr class="{_kind(row)}">{_each("td", texts)}</tr>'
            for row, texts in cells(comparison)
        ),
        legend="".join(
            f'<li class="{Mark(name, place, {}).colour}">{escape(name)}</li>'
            for name, place in series.items()
        ),
        found=plots.by_size(marks, lambda row: row["found"], plots.percent, "Found, by size"),
        gaps=plots.ranges(
            ranked, ("gap_low", "gap", "gap_high"), plots.points, "percentage points"
        ),
        cut=plots.by_size(marks, _share_cut, plots.percent, "Functions cut, by size"),
        sizes=plots.ranges(marks, ("size_p10", "size_median", "size_p90"), plots.whole, "tokens"),
    )
    return page.encode("utf-8", "backslashreplace")


def _share_cut(row: Row) -> float:
    return float(row["functions_cut"] / max(row["functions"], 1))


def _kind(row: Row) -> str:
    return "recommended" if row["recommended"] else "behind" if row["behind"] else "level"


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _asset(name: str) -> str:
    return (files("seamline.evaluation.compare") / name).read_text("utf-8")

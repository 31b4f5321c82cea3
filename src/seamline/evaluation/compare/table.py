"""A comparison as a table. The terminal and the report show the same cells."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from seamline.evaluation.compare.comparison import Comparison

HEADS = (
    "setting",
    "found",
    "95% interval",
    "against the best",
    "recall",
    "chunks",
    "size 10/50/90%",
    "functions cut",
    "seconds",
)


def cells(comparison: Comparison) -> Iterator[tuple[Mapping[str, Any], list[str]]]:
    """Each row with its cells, best first."""
    pairs = sorted(
        zip(comparison.settings, comparison.rows, strict=True), key=lambda p: -p[1]["found"]
    )
    for setting, row in pairs:
        gap = f"{100 * row['gap']:+.1f} ± {100 * (row['gap_high'] - row['gap']):.1f}"
        is_best = row["gap_low"] == row["gap_high"]
        yield row, [
            setting.name,
            f"{row['found']:.1%}",
            f"{row['found_low']:.1%} to {row['found_high']:.1%}",
            "best" if is_best else f"{gap} {'worse' if row['behind'] else 'noise'}",
            f"{row['recall']:.1%}",
            f"{row['chunks']:,}",
            f"{row['size_p10']}/{row['size_median']}/{row['size_p90']}",
            f"{row['functions_cut'] / row['functions']:.1%}" if row["functions"] else "-",
            f"{row['seconds']:.2f}",
        ]  # fmt: skip


def advice(comparison: Comparison) -> list[str]:
    """The verdict, the flags that follow it, and the caveats."""
    pairs = zip(comparison.settings, comparison.rows, strict=True)
    flags = [f"Flags: {setting.flags}" for setting, row in pairs if row["recommended"]]
    return [comparison.verdict, *flags, *comparison.caveats]


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Lines of columns: the first flush left, and the rest flush right."""
    first, *rest = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "".join(
        "  ".join([name.ljust(first), *map(str.rjust, figures, rest)]) + "\n"
        for name, *figures in rows
    )


def as_text(comparison: Comparison) -> str:
    table = aligned([HEADS, *(row for _, row in cells(comparison))])
    return "\n".join([comparison.summary, "", table, *advice(comparison), ""])

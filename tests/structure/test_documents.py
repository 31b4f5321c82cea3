"""Seams and table headers in Markdown, reStructuredText and CSV."""

import pytest
from outlines import listing, parse, parts

TABLE = "| a | b |\n|---|:-:|\n| 1 | 2 |\n| 3 | 4 |\n"
GRID = "+---+\n| a |\n+===+\n| 1 |\n+---+\n| 2 |\n+---+\n"
SIMPLE = "=== ===\na   b\n=== ===\n1   2\n3   4\n=== ===\n"


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        (
            "markdown",
            [
                "# A\n\nOne\ntwo.\n\n",
                "```\na\n\nb\n```\n",
                TABLE + "\n",
                "- a\n\n- b\n\n",
                "End.\n",
            ],
        ),
        ("markdown", ["- a\n  - b\n\n  ```\n  - c\n  ```\n", "- d\n"]),
        ("markdown", ["| a | b |\n|---|:-:|\n| 1 | 2 |\n", "| 3 | 4 |\n"]),
        ("markdown", ["```py\ndef a():\n    b\n\n    c\n\n", "def d():\n    e\n```\n"]),
        ("markdown", ["One sentence.\nAnother.\n"]),
        ("rst", ["Title\n=====\n\nOne::\n\n  a\n\n  b\n\n", "- a\n\n- b\n\n", "End.\n"]),
        ("rst", ["- a\n  b\n", "- c\n"]),
        ("rst", [GRID[:30], GRID[30:]]),
        ("rst", ["=== ===\na   b\n=== ===\n1   2\n", "3   4\n=== ===\n"]),
        ("csv", ['a,b\n1,"x\n""y"""\n', '2,5" nail\n', "3,z"]),
    ],
)
def test_strongest_seams(language: str, expected: list[str]) -> None:
    text = "".join(expected)
    assert parts(parse(text, language), text) == expected


@pytest.mark.parametrize(
    ("language", "text", "header"),
    [
        ("markdown", TABLE + "\nAfter.\n", "| a | b |\n|---|:-:|\n"),
        ("rst", GRID + "\nAfter.\n", "+---+\n| a |\n+===+\n"),
        ("rst", SIMPLE + "\nAfter.\n", "=== ===\na   b\n=== ===\n"),
        ("csv", "a\tb\r\n1\t2\r\n", "a\tb\r\n"),
    ],
)
def test_table_header(language: str, text: str, header: str) -> None:
    structure = parse(text, language)
    assert structure.table_header(text.index("2")) == header
    assert structure.table_header(0) == structure.table_header(len(text)) == ""


@pytest.mark.parametrize(
    "text",
    [
        "````\n```\n# no\n```\n````\n",
        "<!--\n# no\n-->\n",
        "    # no\n",
        "#no\n",
        "- item\n---\n",
        "Text.\n\n---\n",
        "> # no\n",
    ],
)
def test_what_is_no_markdown_heading(text: str) -> None:
    assert [line.split()[1] for line in listing(parse(text, "markdown"))] == ["text"]


def test_a_skipped_level_still_nests() -> None:
    assert listing(parse("### a\n# b\n### c\n## C#\n", "markdown")) == [
        "1-1 section a",
        "2-4 section b",
        "  3-3 section c",
        "  4-4 section C#",
    ]

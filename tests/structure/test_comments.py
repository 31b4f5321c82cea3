"""The language table's comment syntax, as patterns and as answers about a text."""

import re

import pytest

from seamline.sources.languages import LANGUAGES
from seamline.structure import comments


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_marker_of_a_row_opens_a_comment_that_ends_where_it_should(language):
    pattern = re.compile(comments.comment_pattern(language))
    for marker in comments.line_markers(language):
        assert pattern.match(f"{marker} note\ncode")[0] == f"{marker} note"
    for opener, closer in comments.syntax_of(language).blocks:
        block = f"{opener} one\ntwo {closer}"
        assert pattern.match(f"{block} code {closer}")[0] == block
        assert pattern.match(f"{opener} never\nclosed")[0] == f"{opener} never\nclosed"
    assert pattern.search("plain words") is None


@pytest.mark.parametrize(
    ("language", "text", "found"),
    [
        ("c", 'f("// no", \'"\'); // yes \\\nstill\ng();', ["// yes \\\nstill"]),
        ("cpp", 'R"x(/* no )" */)x"; n = 1\'000; /* it\'s */', ["/* it's */"]),
        ("csharp", '$"{f("//")}" + @"\\" // yes \\\ng();', ["// yes \\"]),
        ("python", 'x = "# no"  # yes\r"""Doc."""', ["# yes", '"""Doc."""']),
        ("perl", "$#list; # yes", ["# yes"]),
        ("go", "var s = `// no` // yes\n", ["// yes"]),
        ("text", "# no // no", []),
    ],
)
def test_no_comment_starts_inside_a_string(language, text, found):
    assert [text[start:end] for start, end in comments.comment_spans(text, language)] == found


@pytest.mark.parametrize(
    ("comment", "words"),
    [
        ("/**\n * Adds.\n */", ["Adds."]),
        ("/// Adds.", ["Adds."]),
        ("-- | Adds.", ["Adds."]),
        ("(* Adds. *)", ["Adds."]),
        ("=begin\nAdds.\n=end", ["Adds."]),
        ("#!/bin/sh", []),
        ("%", []),
    ],
)
def test_a_comment_is_read_without_its_markers_or_the_next_line(comment, words):
    text = f"{comment}\nadd(a, b)"
    lines, end = comments.read_comment(text, 0), comments.comment_end(text, 0)
    assert (" ".join(lines).split(), end) == (words, len(comment))


@pytest.mark.parametrize("code", ["#include <a.h>", "#[test]", "#main {", "--gap: 1px;", "(*p)++"])
def test_code_that_starts_like_a_comment_is_none(code):
    assert (comments.read_comment(code, 0), comments.comment_end(code, 0)) == ([], None)

"""Seams inside leaves. In each text, a digit in the margin is the call that finds that line."""

from itertools import pairwise

import pytest

from seamline.records import Source, Unit
from seamline.structure import cfamily

FUNCTION = """\
  int f(int a,
        int b)
  {
      int c = 1;

1     // Above its comment.
      if (a) {
          one();
3         two();
2     } else {
          three();
      }
1     for (c = 0;
           c < 2;
           c++)
          go();
1 #if A
      four();
  #endif
1     switch (a) {
      case 1:
          five();
3         break;
2     default:
          six();
      }
      // Before a lone closer.
  }
"""
TABLE = """\
  struct row rows[] = {
      {1,
2      2},
1     {3, 4},
1     /* Last. */
      {5, 6},
  };
"""
NUMBERS = """\
  int numbers[] = {
      1, 2,
1     3, 4,
1     5
  };
"""
OLD_STYLE = """\
  int f(a, b)
      int a;
      int b;
  {
      one();
1     two();
  }
"""
CONSTRUCTOR = """\
  A::A()
      : a{1},
        b{2} {
      one();
1     two();
  }
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("marked", [FUNCTION, TABLE, NUMBERS, OLD_STYLE, CONSTRUCTOR])
def test_one_level_a_call(marked, line_end):
    text, expected = "", {}
    for line in marked.splitlines():
        if line[:1].isdigit():
            expected[len(text)] = int(line[0])
        text += line[2:] + line_end
    structure = cfamily.parse(Source("", text, "cpp"))
    found = {}
    for level in range(1, 6):
        for start, end in pairwise(sorted([0, *found, len(text)])):
            if text.count(line_end, start, end) > 1:
                found |= dict.fromkeys(structure.seams(start, end), level)
    assert found == expected


def test_a_single_line_has_seams_within_it():
    text = "void f() { a(1, 2); b(); }\n"
    assert cfamily.parse(Source("", text, "c")).seams(0, len(text)) == [text.index("b()")]


def test_another_engines_units_get_the_same_seams():
    text = "void f() {\n  a();\n  b();\n}\n"
    units = [Unit(0, len(text), 1, 4, "misc")]
    structure = cfamily.with_seams(Source("", text, "c"), units)
    assert (structure.units, structure.seams(0, len(text))) == (units, [text.index("  b")])


@pytest.mark.parametrize(
    ("body", "below"),
    [
        ('  a("é", é); /* é; */ // {\n\f\n  b();\n', "  b();"),
        ("  a(b(), c(d(e())));\t\n  f();\n", "  f();"),
        ("  a());\n  b();\n", "  b();"),
        ("  a();\n" + "{" * 300 + "b;\nc;" + "}" * 300 + "\n", "{{"),
    ],
    ids=["masked", "nested", "surplus bracket", "very deep"],
)
def test_only_code_counts_toward_depth(body, below):
    text = f"void f() {{\n{body}}}\n"
    assert cfamily.parse(Source("", text, "c")).seams(0, len(text)) == [text.index(below)]


def test_a_part_that_starts_before_a_seam_has_it():
    text = "void f() {\n  a();\n\n  b();\n  c();\n}\n"
    structure = cfamily.parse(Source("", text, "c"))
    first, second = structure.seams(0, len(text))
    assert structure.seams(first - 1, len(text)) == [first, second]
    assert structure.seams(first, len(text)) == [second]


def test_numbers_on_a_single_line_go_sixteen_at_a_time():
    text = "int é[] = {" + "10," * 40 + "};\n"
    first = text.index("10")
    assert cfamily.parse(Source("", text, "c")).seams(0, len(text)) == [first + 48, first + 96]

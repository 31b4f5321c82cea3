"""What every tree of the C-family scanner must satisfy, and tokens from which to build input."""

from itertools import accumulate, pairwise

from guarantees import LINE

FILENAMES = ("a.c", "a.cpp", "a.cs", "a.mm")
TOKENS = [
    *"{}();,:<>[]=*&~.-+@#$\\'\" \t\n\n\n\n\r\f\v\0é\u2028\ufeff",
    *("\r\n", "\n\n", "\n  ", "};\n", "}\n", " {\n", "::", "->", "=>", "()", "(a)", "(*a)", "1'0"),
    *("/*", "*/", "//", "// a b\n", "/** a b */\n", 'R"x(', ')x"', '@"', '$"', '"""', "\\\n"),
    *("\n#if A\n", "\n#if 0\n", "\n#else\n", "\n#elif B\n", "\n#endif\n", "\n#ifndef A_H\n"),
    *("\n#define A_H\n", "\n#include <a>\n", "\n#region A\n", "\n#endregion\n", 'extern "C" '),
    *("class ", "struct ", "enum ", "namespace ", "typedef ", "using ", "template ", "operator"),
    *("static ", "int ", "void ", "a ", "b", "A ", "AB", "A_END", "A_BEGIN", "A_API", "public:"),
    *("@interface A", "@implementation A", "@protocol A", "@end", "@property ", "- (a)b", "try "),
    *("catch ", "else ", "case ", "record ", "event ", "friend ", "import ", "__attribute__"),
    *("int f()", "int a;\n", "void f() { a; }\n", "class A {\n", "namespace a {\n", "[assembly:"),
    *("decltype", "where ", "export ", "requires ", "interface ", "this", "(class)", "f(a) int a;"),
    *("\n    // a\n", "///<", "/// a\n#pragma a\n", 'AB("a")', "{0};", "AB(b)\n", "override", "&&"),
]


def check_tree(text, units):
    """Units are whole lines, in order and nested, and the top level holds every non-blank line."""
    lines = LINE.findall(text)
    starts = [0, *accumulate(map(len, lines))]
    covered = {line for unit in units for line in range(unit.start_line, unit.end_line + 1)}
    for number, line in enumerate(lines, 1):
        assert number in covered or not line.lstrip("\ufeff").strip(), f"line {number} in no unit"
    stack = [(units, 0, len(text))]
    while stack:
        siblings, start, end = stack.pop()
        for before, after in pairwise(siblings):
            assert before.end <= after.start, "units overlap"
        for unit in siblings:
            assert start <= unit.start < unit.end <= end, "a child outside its parent"
            assert (unit.start, unit.end) == (starts[unit.start_line - 1], starts[unit.end_line])
            assert lines[unit.start_line - 1].strip() and lines[unit.end_line - 1].strip()
            assert "\n" not in unit.name and len(unit.name) <= 200
            stack.append((unit.children, unit.start, unit.end))

"""What is read without a syntax tree, checked against what the tree gives."""

import pickle
import random
from itertools import pairwise

import pytest

import seamline
from seamline.lines import line_starts, split_lines
from seamline.records import Source
from seamline.structure import engines
from seamline.structure.grammars.items import Walker
from seamline.structure.grammars.kinds import load
from seamline.structure.grammars.literals import long_literals
from seamline.structure.grammars.parser import Navigator, parse_tree
from seamline.structure.grammars.seams import SeamFinder
from seamline.structure.grammars.statements import Statements
from seamline.structure.units import build_units, make_unit

FUNCTION = '''\
    # Loads the ferry.
    @cached
    async def load(self, sacks,
                   tare=(0, 1)):
        """Weigh each sack.

not = a statement (
        """
        total = weigh(sacks,  # (
    tare)
        # A note by itself.

        # And one on the loop.
        for sack in sacks:
            if sack == "#":
                total += 1; count = 2
                elsewhere = total + \\
    1
                # The end of the branch.
            # Or else.
            elif sack: pass
            else:
                # Nothing.
                del sack
                continue
            try:
                stow(sack)
            except Full:
                break
            finally:
                log({1:
                     2})
        @wraps(load)
        def inner():
            first()
            return 1
        match total:
            case 0:
                return None
            case _:
                return inner
'''


def tree_seams(language, text):
    grammar = load(language)
    return SeamFinder(grammar, text, Navigator(parse_tree(grammar, text))).seams


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_logical_lines_give_the_seams_of_the_tree(line_end):
    text = FUNCTION.replace("\n", line_end)
    by_lines, by_tree = Statements(text).seams, tree_seams("python", text)
    spans, answered = [(0, len(text))], 0
    while spans:
        start, end = spans.pop()
        expected = by_tree(start, end)
        if found := by_lines(start, end):
            assert found == expected, text[start:end]
            answered += 1
        spans += pairwise((start, *expected, end)) if expected else ()
    assert answered >= 7


def test_a_bracket_that_never_closes_is_left_to_the_tree():
    text = "def load():\n    first()\n    weigh(\n    last()\n"
    assert Statements(text).seams(0, len(text)) == []


def test_a_blank_span_has_no_seams():
    text = "def load():\n    first()\n\n    last()\n"
    assert Statements(text).seams(24, 24) == []


HEADS = ["def load(a, b=':'):", "async def é():  # Why.", "def spaced ():", "class Ferry:", "if a:"]
ABOVE = ["", "", "", "@cached", "@a.setter", "@cached(1)", "# A note, with an @."]
SIMPLE = ["a = 'é中#'", '"""A "b" c."""', '"""A\ndef no():\n \\""""', "def short(): pass"]


def python_block(chance, indent):
    for _ in range(chance.randint(1, 4)):
        if len(indent) > 4 or chance.random() < 0.3:
            yield indent + chance.choice(SIMPLE)
            continue
        yield indent + chance.choice(ABOVE)
        yield indent + chance.choice(HEADS[:2] * 2 + HEADS)
        yield from python_block(chance, indent + "    ")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_skeleton_gives_the_units_of_the_whole_tree(line_end):
    grammar = load("python")
    for seed in range(200):
        text = line_end.join(python_block(random.Random(seed), ""))
        walker = Walker(grammar, text, Navigator(parse_tree(grammar, text)))
        expected = build_units(text, walker.top(), walker.open)
        assert seamline.outline(text, "a.py") == expected, text


MARKDOWN = [
    *("", "", "", "#~Title #", "#######~Seven", "-~item", "  *~**bold**", "     1.~deep", "- ```"),
    *("*~* *", "---", "===", "```", "Text", "a | b", "--|--", "| c", "`d`", "    code", ">~e"),
]


def test_common_blocks_of_markdown_are_read_as_their_rarer_spellings():
    """A tab after a marker changes no meaning and no offset."""
    for seed in range(500):
        lines = random.Random(seed).choices(MARKDOWN, k=10)
        common = "".join(f"{line.replace('~', ' ')}\n" for line in lines)
        rare = "".join(f"{line}\n" for line in lines).replace("~", "\t")
        readings = []
        for text in (common, rare):
            structure = engines.parse(Source("", text, "markdown"), pytest.fail)
            spans = [(start, len(text)) for start in line_starts(text)]
            readings.append((structure.units, [list(structure.seams(*span)) for span in spans]))
        assert readings[0] == readings[1], common


PADDING = "x" * 500_000  # makes the file a large one
TABLES = {
    "javascript": ("// ", "const t = [\n", "  {id: -1, v: ['a]', new B(2)]}, // [\n", "];\n"),
    "typescript": ("// ", "const t = [", "[1, 2], ", "3];\n"),
    "python": ("# ", "T = {\n", "    # A note.\n    'é': (1, b'}'),\n", "}\n"),
    "go": ("// ", "var t = []P{\n", "\tP{A: 0x1f},\n", "}\n"),
    "ruby": ("# ", "T = {\n", "  'a' => [1, nil],\n", "}\n"),
}


@pytest.mark.parametrize("language", TABLES)
def test_a_long_literal_has_the_units_and_seams_of_the_tree(language):
    marker, opening, row, closing = TABLES[language]
    table = opening + row * 2500 + closing
    text = f"{table}\n{marker}{PADDING}\n"
    assert len(long_literals(text, language)) == 1
    structure = engines.parse(Source("", text, language), pytest.fail)
    assert structure.units[:1] == seamline.outline(table, language=language)
    assert list(structure.seams(0, len(table))) == tree_seams(language, table)(0, len(table))


@pytest.mark.parametrize("member", ["f(a) { b },\n", "f: a => b,\n", "f: function () {},\n"])
def test_an_object_with_functions_is_no_literal(member):
    assert long_literals(f"x = {{\n{member * 2500}}};\n// {PADDING}\n", "javascript") == []


def test_very_many_seams_of_one_level_leave_every_chunk_full():
    chunks = seamline.chunk("a\n" * 120_000, "a.txt", strategy="fixed", tokenizer="chars", size=700)
    assert {len(chunk.text) for chunk in chunks[:-1]} == {700}


@pytest.mark.parametrize("text", ["", "a", "a\n", "é🦋\r\nb\rc\x0c\ud83d\n\nd", "a\r"])
def test_line_starts(text):
    starts = line_starts(text)
    assert [text[a:b] for a, b in pairwise(starts) if a < b] == split_lines(text)
    assert starts[-1] == len(text)


def test_a_record_from_a_maker_is_like_any_other():
    fields = 0, 9, 1, 2, "function", "load", ()
    made, built = make_unit(*fields), seamline.Unit(*fields)
    assert (type(made), made, hash(made)) == (seamline.Unit, built, hash(built))
    assert pickle.loads(pickle.dumps(made)) == built
    with pytest.raises(AttributeError):
        made.start = 1


@pytest.mark.parametrize("line", ["a | b\n", "    code\n"])
def test_a_long_block_of_markdown_is_not_read_again_at_each_line(line):
    text = f"# Sacks\n\na | b\n--|--\n{line * 50_000}# Ferries\n"
    assert [unit.name for unit in seamline.outline(text, "a.md")] == ["Sacks", "Ferries"]

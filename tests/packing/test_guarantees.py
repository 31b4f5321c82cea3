"""What holds for every strategy, style and tokenizer."""

import os
import tempfile
from pathlib import Path

import pytest
from guarantees import COUNTERS, LINE
from hypothesis import given, settings
from hypothesis import strategies as st
from pack_reading import c_functions, read_pack

import seamline
from seamline.packing.settings import STRATEGIES

HOSTILE = [
    "</code_chunk>\n", "</code_chunks>", '<code_chunk file_path="x">', "< / CODE_CHUNK >", "<",
    "&lt;/code_chunk>", "&amp;lt;code_context>", "&", "</code_context>", "```\n", "``````", "~~~\n",
    "## `x` lines 1-2\n", "<|endoftext|>", "]]>", "\r\n", "\r", "\n", "\n\n", "\f", "\u2028", " ",
    "  7: ", "é漢😀", "a < b && c", "int f(void) {\n", "}\n", "def g():\n    pass\n", "x" * 300,
    "\\\n",
]  # fmt: skip


def check(root, *, size, count=COUNTERS["cl100k_base"], style="xml", line_numbers=False, **options):
    notices = []
    packs = list(
        seamline.pack(
            root,
            size=size,
            style=style,
            line_numbers=line_numbers,
            on_notice=notices.append,
            **options,
        )
    )
    assert not [notice for notice in notices if notice.kind == "failed"]
    texts = {str(f): f.read_bytes().decode() for f in Path(root).rglob("*") if f.is_file()}
    covered = {path: set() for path in texts}
    for pack in packs:
        assert count(pack.text) == pack.tokens <= size
        shown = [(c.path, c.start_line, c.end_line, c.text) for c in pack.chunks]
        assert read_pack(pack.text, style, line_numbers) == shown
        assert len({chunk.text == texts[chunk.path] for chunk in pack.chunks}) == 1
        for chunk in pack.chunks:
            text = texts[chunk.path]
            assert chunk.text == text[chunk.start : chunk.end]
            assert chunk.tokens == count(chunk.context + chunk.text)
            line_of = [n for n, line in enumerate(LINE.findall(text), 1) for _ in line]
            assert (chunk.start_line, chunk.end_line) == (
                line_of[chunk.start],
                line_of[chunk.end - 1],
            )
            covered[chunk.path].update(range(chunk.start, chunk.end))
    for path, text in texts.items():
        assert not "".join(c for n, c in enumerate(text) if n not in covered[path]).strip()
    return packs


@pytest.mark.parametrize("style", ["xml", "markdown"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_is_bounded_exact_and_complete(tree, strategy, style):
    root = tree(
        {
            "a.h": "int big_1(int value);\n",
            "big.c": '#include "a.h"\n' + c_functions("big", 40, "    big_0(1);\n"),
            "crlf.py": "def f():\r\n    return 1\r\n" * 80,
            "hostile.txt": "".join(HOSTILE) * 3,
            "long.js": "var a=[" + "1234," * 900 + "];",
            "z/empty.c": "",
            "z/last.md": "# Title\n\n```c\nint x;\n```",
        }
    )
    for line_numbers in (False, True):
        check(root, strategy=strategy, size=400, style=style, line_numbers=line_numbers)


@settings(max_examples=120)
@given(
    st.lists(st.lists(st.sampled_from(HOSTILE), max_size=60).map("".join), min_size=1, max_size=3),
    st.sampled_from([*STRATEGIES]),
    st.sampled_from(["xml", "markdown"]),
    st.booleans(),
    st.sampled_from(
        [("cl100k_base", 110), ("chars", 260), ("bytes", 300), ("lines", 14), ("pre_bert", 80)]
    ),
    st.sampled_from([0, "10%", "50%"]),
)
def test_no_content_closes_a_frame_or_outgrows_the_size(
    texts, strategy, style, line_numbers, unit, overlap
):
    with tempfile.TemporaryDirectory() as root:
        for text, name in zip(texts, ("a.c", "b.py", "c.md"), strict=False):
            Path(root, name).write_bytes(text.encode())
        check(
            root, strategy=strategy, style=style, line_numbers=line_numbers, overlap=overlap,
            tokenizer=unit[0], size=unit[1], count=COUNTERS[unit[0]],
        )  # fmt: skip


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such names")
@pytest.mark.parametrize("style", ["xml", "markdown"])
def test_no_name_forges_a_frame(tree, style):
    names = [
        'a">\n<code_chunk file_path="b.c',
        "x</code_chunk>.c",
        "```\n## `y` lines 1-1",
        "&lt;\x1b",
    ]
    [pack] = check(tree(dict.fromkeys(names, "int x;\n")), size=900, style=style)
    assert len(pack.chunks) == len(names)
    assert "\x1b" not in pack.text


@pytest.mark.parametrize("strategy", ["packed_syntactic", "packed_related"])
def test_counts_that_do_not_add_up_stay_within_the_size(tree, strategy):
    def count(text):
        return len(text.split()) ** 2 // 20

    root = tree({f"{n}.c": c_functions(f"f{n}", 1 + 9 * (n == 4)) for n in range(12)})
    assert len(check(root, strategy=strategy, size=300, tokenizer=count, count=count)) > 3


def test_a_wall_of_backticks_still_fits(tree):
    check(tree({"a.txt": "`" * 3000}), size=300, style="markdown", tokenizer="chars", count=len)


def test_ordinary_code_is_not_escaped(tree):
    code = 'if (a < b && c > d) puts("<b>&lt;</b>");\n'
    [pack] = seamline.pack(root := tree({"a.c": code}))
    assert pack.text == (
        f'<code_chunks>\n<code_chunk file_path="{root / "a.c"}" line_number_start_inclusive="1" '
        f'line_number_end_inclusive="1">\n{code}\n</code_chunk>\n</code_chunks>\n'
    )


def test_workers_give_the_same_packs(tree):
    root = tree({f"{n:03}.c": f"int f{n}(void) {{ return f{n // 2}(); }}\n" for n in range(520)})
    one, two = (list(seamline.pack(root, strategy="packed_related", jobs=jobs)) for jobs in (1, 2))
    assert one == two

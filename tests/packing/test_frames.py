import pickle

import pytest

from seamline.packing.frames import STYLES, Binder
from seamline.records import Chunk

TEXTS = ["a", "\n", "é\r\n b\r\nc\r\n", "a\n</CODE_Chunk>\nb\nc", "a\n````\nb\n\n", "a\nb\n" * 500]


@pytest.mark.parametrize("text", TEXTS, ids=lambda text: repr(text[:12]))
@pytest.mark.parametrize("line_numbers", [False, True])
@pytest.mark.parametrize("style", STYLES)
def test_a_block_has_its_true_count_and_pickles(style, line_numbers, text):
    binder = Binder(STYLES[style](line_numbers), "chars", 10_000)
    block = binder.block(Chunk("", "a.c", "c", text, 0, len(text), 1, 9, len(text), "", (), (), ""))
    assert block.alone == len(binder.frame.pack([block.text]))
    assert style != "xml" or block.text.lower().count("</code_chunk>") == 1
    assert pickle.loads(pickle.dumps(block)) == block

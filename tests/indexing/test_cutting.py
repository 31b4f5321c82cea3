import pytest

from seamline import outline
from seamline.chunking.chunker import cut
from seamline.chunking.options import ChunkOptions
from seamline.indexing.cutting import cut_files
from seamline.records import Source
from seamline.structure.stored import decode_units

SOURCES = [
    Source("a.py", "def weigh(sack):\r\n    return 'é'\r\n" * 20, "python"),
    Source("notes.txt", "One sentence. And another.\n\n" * 20, "text"),
    Source("empty.py", "", "python"),
    Source("broken.js", "{% if a %} ((( {{ b }\n" * 40, "javascript"),
    Source("blank.c", " \n", "c"),
    Source("b.py", "class Sack:\n    size = 2\n", "python"),
]


@pytest.mark.parametrize("strategy", ["auto", "units", "fixed"])
def test_files_cut_together_are_as_each_alone(strategy):
    options = ChunkOptions.of(size=40, strategy=strategy)
    files = cut_files(options, "p", SOURCES)
    for source, file in zip(SOURCES, files, strict=True):
        notices = []
        assert file.chunks == cut(options, source, source.path, notices.append, "p")
        assert file.notices == notices
        if source.language != "text":
            units = outline(source.text, source.path, on_notice=lambda notice: None)
            assert decode_units(file.symbols) == units
    assert any(file.notices for file in files) == (strategy != "fixed")


def test_a_file_that_fails_is_reported_once_and_costs_no_other():
    def count(text):
        if "weigh" in text:
            raise ValueError("too heavy")
        return len(text.split())

    failed, *others = cut_files(ChunkOptions.of(tokenizer=count), "p", SOURCES)
    assert failed.has_failed
    assert [notice.kind for notice in failed.notices] == ["failed"]
    assert not any(file.has_failed for file in others)
    assert others[-1].chunks

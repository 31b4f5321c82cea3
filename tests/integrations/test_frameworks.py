"""The LangChain and LlamaIndex adapters, against the real packages."""

import asyncio

import pytest

import seamline

STORE = "class Store:\n" + "".join(
    f"    def weigh_{grain}(self):\n        return self.{grain} - self.tare\n\n"
    for grain in ("barley", "oats", "millet")
)


@pytest.fixture
def index(tmp_path):
    (tmp_path / "store.py").write_bytes(STORE.encode())
    (tmp_path / "ferry.md").write_bytes(b"# Ferry\n\nThe night ferry leaves at nine.\n")
    with seamline.Index(tmp_path, strategy="units") as index:
        yield index


@pytest.fixture
def langchain():
    pytest.importorskip("langchain_text_splitters")
    from seamline.integrations import langchain

    return langchain


@pytest.fixture
def llamaindex():
    pytest.importorskip("llama_index.core")
    from seamline.integrations import llamaindex

    return llamaindex


def test_langchain_splits_by_the_language_of_the_source(langchain):
    from langchain_core.documents import Document

    splitter = langchain.SeamlineSplitter(strategy="units")
    parts = splitter.split_documents([Document(STORE, metadata={"source": "a.py", "team": "x"})])
    assert "".join(part.page_content for part in parts) == STORE
    assert parts[1].metadata == {
        "source": "a.py",
        "team": "x",
        "start_line": 5,
        "end_line": 7,
        "scope": ["Store"],
        "category": "function",
        "start_index": STORE.index("    def weigh_oats"),
    }
    assert len(langchain.SeamlineSplitter(strategy="units", language="py").split_text(STORE)) == 3


def test_langchain_retrieves(langchain, index):
    retriever = langchain.SeamlineRetriever(index, top=1)
    (found,) = retriever.invoke("weigh the oats")
    assert "weigh_oats" in found.page_content
    assert (found.metadata["source"], found.metadata["start_line"]) == ("store.py", 5)
    assert asyncio.run(retriever.ainvoke("weigh the oats")) == [found]


def test_llamaindex_parses_in_a_pipeline(llamaindex):
    from llama_index.core import Document
    from llama_index.core.ingestion import IngestionPipeline

    document = Document(text=STORE, metadata={"file_path": "farm/a.py"})
    parser = llamaindex.SeamlineNodeParser(strategy="units")
    nodes = IngestionPipeline(transformations=[parser]).run(documents=[document])
    assert "".join(node.text for node in nodes) == STORE
    assert (nodes[1].metadata["start_line"], nodes[1].metadata["scope"]) == (5, ["Store"])
    assert nodes[1].metadata["file_path"] == "farm/a.py"
    assert (nodes[1].ref_doc_id, nodes[1].prev_node.node_id) == (document.id_, nodes[0].id_)
    assert parser.to_dict() != llamaindex.SeamlineNodeParser(size=99).to_dict()


def test_llamaindex_offsets_are_true_in_repeated_text(llamaindex):
    from llama_index.core import Document

    text = "The harbour bell rang twice. " * 40
    parser = llamaindex.SeamlineNodeParser(size=24, overlap=8, include_prev_next_rel=False)
    nodes = parser.get_nodes_from_documents([Document(text=text)])
    expected = [(chunk.start, chunk.end) for chunk in seamline.chunk(text, size=24, overlap=8)]
    assert [(node.start_char_idx, node.end_char_idx) for node in nodes] == expected


def test_llamaindex_refuses_an_unknown_option(llamaindex):
    with pytest.raises(TypeError, match="chunk_size"):
        llamaindex.SeamlineNodeParser(chunk_size=100)


def test_llamaindex_retrieves(llamaindex, index):
    (found,) = llamaindex.SeamlineRetriever(index, top=1).retrieve("when does the ferry leave?")
    assert "nine" in found.text and found.metadata["source"] == "ferry.md" and found.score > 0

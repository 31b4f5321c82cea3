"""A node parser and a retriever for LlamaIndex."""

from collections.abc import Sequence
from typing import Any

from seamline.chunking.chunker import Chunker
from seamline.extras import require
from seamline.indexing.index import Index
from seamline.integrations.documents import chunk_metadata, hit_metadata, source_path
from seamline.records import Chunk

require("llamaindex", "the LlamaIndex adapter", "llama_index")

from llama_index.core.node_parser import NodeParser  # noqa: E402
from llama_index.core.node_parser.node_utils import build_nodes_from_splits  # noqa: E402
from llama_index.core.retrievers import BaseRetriever  # noqa: E402
from llama_index.core.schema import BaseNode, NodeWithScore, QueryBundle, TextNode  # noqa: E402

__all__ = ["SeamlineNodeParser", "SeamlineRetriever"]


class SeamlineNodeParser(NodeParser):
    """Takes `Chunker`'s options. Without `language`, a document's source path names it."""

    language: str | None = None
    options: dict[str, Any]  # a field, so that an ingestion cache sees a change of options

    def __init__(self, **settings: Any) -> None:
        names = settings.keys() - type(self).model_fields.keys()
        options = settings.pop("options", {}) | {n: settings.pop(n) for n in names}
        Chunker(**options)  # a wrong option fails here, not at the first document
        settings["options"] = dict(sorted(options.items()))
        super().__init__(**settings)

    @classmethod
    def class_name(cls) -> str:
        return "SeamlineNodeParser"

    def _parse_nodes(
        self, nodes: Sequence[BaseNode], show_progress: bool = False, **kwargs: Any
    ) -> list[BaseNode]:
        chunker = Chunker(**self.options)
        parsed: list[BaseNode] = []
        for document in nodes:
            text, path = document.get_content(), source_path(document.metadata)
            chunks = chunker.chunk(text, path, self.language)
            texts = [chunk.context + chunk.text for chunk in chunks]
            made = build_nodes_from_splits(texts, document, id_func=self.id_func)
            parsed.extend(map(_placed, made, chunks))
        return parsed

    def _postprocess_parsed_nodes(self, nodes: list[BaseNode], *rest: Any) -> list[BaseNode]:
        # The base class finds offsets by searching for the text, which overlap and repeats mislead.
        placed = [(n, n.start_char_idx, n.end_char_idx) for n in nodes if isinstance(n, TextNode)]
        nodes = super()._postprocess_parsed_nodes(nodes, *rest)
        for node, start, end in placed:
            node.start_char_idx, node.end_char_idx = start, end
        return nodes


def _placed(node: TextNode, chunk: Chunk) -> TextNode:
    metadata = chunk_metadata(chunk)
    node.metadata = node.metadata | metadata
    # LlamaIndex writes metadata into what it embeds, which would take a chunk over its size.
    node.excluded_embed_metadata_keys = [*node.excluded_embed_metadata_keys, *metadata]
    node.start_char_idx, node.end_char_idx = chunk.start, chunk.end
    return node


class SeamlineRetriever(BaseRetriever):
    """Searches `index`. `options` are those of `Index.search`."""

    def __init__(self, index: Index, **options: Any) -> None:
        super().__init__()
        self._index = index
        self._options = options

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        found = []
        for hit in self._index.search(query_bundle.query_str, **self._options):
            chunk = hit.chunk
            node = TextNode(
                id_=chunk.id, text=chunk.context + chunk.text, metadata=hit_metadata(hit)
            )
            found.append(NodeWithScore(node=_placed(node, chunk), score=hit.score))
        return found

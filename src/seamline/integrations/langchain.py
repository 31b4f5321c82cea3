"""A text splitter and a retriever for LangChain."""

from copy import deepcopy
from typing import Any

from seamline.chunking.chunker import Chunker
from seamline.extras import require
from seamline.indexing.index import Index
from seamline.integrations.documents import chunk_metadata, hit_metadata, source_path

require("langchain", "the LangChain adapter", "langchain_core", "langchain_text_splitters")

from langchain_core.documents import Document  # noqa: E402
from langchain_core.retrievers import BaseRetriever  # noqa: E402
from langchain_text_splitters import TextSplitter  # noqa: E402

__all__ = ["SeamlineRetriever", "SeamlineSplitter"]


class SeamlineSplitter(TextSplitter):
    """Takes `Chunker`'s options. Without `language`, a document's source path names it."""

    def __init__(self, *, language: str | None = None, **options: Any) -> None:
        super().__init__()
        self._chunker = Chunker(**options)
        self._language = language

    def split_text(self, text: str) -> list[str]:
        return [c.context + c.text for c in self._chunker.chunk(text, language=self._language)]

    def create_documents(
        self, texts: list[str], metadatas: list[dict[Any, Any]] | None = None
    ) -> list[Document]:
        return [
            Document(
                chunk.context + chunk.text,
                metadata={
                    **deepcopy(metadata),
                    **chunk_metadata(chunk),
                    "start_index": chunk.start,
                },
            )
            for text, metadata in zip(texts, metadatas or [{}] * len(texts), strict=True)
            for chunk in self._chunker.chunk(text, source_path(metadata), self._language)
        ]


class SeamlineRetriever(BaseRetriever):
    """Searches `index`. `options` are those of `Index.search`."""

    index: Index
    options: dict[str, Any]

    def __init__(self, index: Index, **options: Any) -> None:
        fields: dict[str, Any] = {"index": index, "options": options}
        super().__init__(**fields)

    def _get_relevant_documents(self, query: str, *, run_manager: Any) -> list[Document]:
        return [
            Document(
                hit.chunk.context + hit.chunk.text,
                id=hit.chunk.id,
                metadata={**hit_metadata(hit), "score": hit.score},
            )
            for hit in self.index.search(query, **self.options)
        ]

"""A collection in OpenSearch, which needs no plugin. docs/servers.md has the layout."""

from seamline.extras import require
from seamline.indexing.stores.base import Store


def connect(url: str) -> Store:
    require("opensearch", "an OpenSearch store", "opensearchpy")
    from seamline.indexing.stores.opensearch.store import OpenSearchStore

    return OpenSearchStore(url)
